"""How busy the workers were."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mdts_workflows.arrays import Floats

_BINS = 100


@dataclass(frozen=True)
class Usage:
    edges: Floats  # seconds since the first calculation began
    busy: Floats  # the mean number of calculations between each two edges
    seconds: float  # of calculation, in all
    typical: float  # the median calculation
    hosts: int


def usage_of(trials: pd.DataFrame) -> Usage | None:
    """None until some time has been spent."""
    ran = trials.dropna(subset=["started_at", "finished_at"])
    first = ran["started_at"].min()
    starts, ends = (
        (ran[key] - first).dt.total_seconds().to_numpy() for key in ("started_at", "finished_at")
    )
    if not len(ran) or ends.max() <= 0:
        return None
    times = np.concatenate([starts, ends])
    order = np.argsort(times, kind="stable")
    running = np.repeat([1, -1], len(ran))[order].cumsum()
    worked = np.append(0, np.cumsum(running[:-1] * np.diff(times[order])))
    edges = np.linspace(0, ends.max(), _BINS + 1)
    busy = np.diff(np.interp(edges, times[order], worked)) / np.diff(edges)
    typical = float(np.median(ends - starts))
    return Usage(edges, busy, float(worked[-1]), typical, int(ran["host"].nunique()))
