"""The budget and the optional stopping rules."""

import time
from collections.abc import Callable

import numpy as np

from mdts_workflows.search.history import History
from mdts_workflows.search.record import Result
from mdts_workflows.search.settings import SearchSettings


def stop_reason(
    settings: SearchSettings, history: History, started: float, best: Callable[[], Result | None]
) -> str | None:
    """Why no more candidates should be handed out. `best` is called only if a rule needs it."""
    target, patience = settings.target, settings.patience
    if (target is not None or patience is not None) and (leader := best()) is not None:
        if target is not None and history.sign * leader.estimate >= history.sign * target:
            return f"the target of {target:g} is reached"
        if patience is not None and _results_after(leader.number, history) >= patience:
            return f"no gain in the last {patience:,} results"
    if settings.budget is not None and history.spent >= settings.budget:
        return f"the budget of {settings.budget:,} is spent"
    if settings.wall_time is not None and time.time() - started >= settings.wall_time:
        return f"the wall time of {settings.wall_time:g} s has passed"
    return None


def _results_after(number: int, history: History) -> int:
    later = slice(number + 1, None)
    return int(np.count_nonzero(~np.isnan(history.merits[later]) & ~history.imported[later]))
