"""The best value so far, as the results came in."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mdts_workflows.campaign.storage.columns import named_columns
from mdts_workflows.campaign.storage.leaders import goal_of, table_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.stability import FIGURE_NAMES

TRACE_FIELDS = (
    "number",
    "state",
    "value",
    "imported",
    "started_at",
    "finished_at",
    "outputs",
    "atoms",
    "sites",
)


def frame_of(columns: Mapping[str, list[Any]]) -> pd.DataFrame:
    """A column has its type even when it is empty, or when no trial has a value for it."""
    floats = ("value", "uncertainty", "predicted", "predicted_std", "seconds", *FIGURE_NAMES)
    types = {"number": "int64", "imported": "bool", "fw_id": "Int64", "degeneracy": "Int64"}
    types |= dict.fromkeys(floats, "float64")
    types |= dict.fromkeys(("started_at", "finished_at"), "datetime64[ms]")
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=types.get(name)) for name, cells in columns.items()}
    )


def stored_trace(store: Store) -> pd.DataFrame:
    return trace_of(frame_of(named_columns(store, TRACE_FIELDS)), goal_of(store.campaign()))


def trace_of(trials: pd.DataFrame, goal: Goal) -> pd.DataFrame:
    """A row for each done or failed trial. Imported ones come first, and are no evaluation."""
    ended = trials[trials["state"].isin(["done", "failed"])]
    ended = ended.sort_values(["finished_at", "number"], na_position="first")
    start = ended[["started_at", "finished_at"]].min().min()
    # A failed trial keeps the outputs of the objectives that finished, and is never scored.
    outputs: list[dict[str, float]] = [
        each if state == "done" else {}
        for each, state in zip(ended["outputs"], ended["state"], strict=True)
    ]
    table = table_of(goal, outputs, ended["atoms"].tolist(), ended["sites"].tolist())
    return pd.DataFrame(
        {
            "evaluation": (~ended["imported"]).cumsum(),
            "number": ended["number"],
            "elapsed": (ended["finished_at"] - start).dt.total_seconds().fillna(0),
            "value": table.column(goal.outputs[0]),
            "best": goal.best_so_far(table),
        }
    ).reset_index(drop=True)
