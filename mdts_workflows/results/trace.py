"""The best value so far, as the results came in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

TRACE_FIELDS = ("number", "state", "value", "imported", "started_at", "finished_at")


def frame_of(columns: Mapping[str, list[Any]]) -> pd.DataFrame:
    """A column has its type even when it is empty, or when no trial has a value for it."""
    floats = ("value", "uncertainty", "predicted", "predicted_std", "seconds")
    types = {"number": "int64", "imported": "bool", "fw_id": "Int64"}
    types |= dict.fromkeys(floats, "float64")
    types |= dict.fromkeys(("started_at", "finished_at"), "datetime64[ms]")
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=types.get(name)) for name, cells in columns.items()}
    )


def trace_of(trials: pd.DataFrame, goal: str) -> pd.DataFrame:
    """A row for each done or failed trial. Imported ones come first, and are no evaluation."""
    ended = trials[trials["state"].isin(["done", "failed"])]
    ended = ended.sort_values(["finished_at", "number"], na_position="first")
    start = ended[["started_at", "finished_at"]].min().min()
    running_best = np.fmin if goal == "min" else np.fmax
    return pd.DataFrame(
        {
            "evaluation": (~ended["imported"]).cumsum(),
            "number": ended["number"],
            "elapsed": (ended["finished_at"] - start).dt.total_seconds().fillna(0),
            "value": ended["value"],
            "best": running_best.accumulate(ended["value"].to_numpy()),
        }
    ).reset_index(drop=True)
