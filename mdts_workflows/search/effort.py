"""`effort: auto`: design time follows simulation time."""

import numpy as np

from mdts_workflows.search.history import History

DEFAULT_SECONDS = 1.0  # calculations this long get the default effort
LEAST, MOST = 0.1, 16.0
RECENT = 100


def effort_for(history: History) -> float:
    """The square root of a recent calculation's time: thought grows, but its share shrinks."""
    seconds = history.seconds[-(RECENT + len(history.pending)) :]
    seconds = seconds[seconds >= 0]
    if not len(seconds):
        return 1.0
    return float(np.clip(np.sqrt(np.median(seconds) / DEFAULT_SECONDS), LEAST, MOST))
