"""Which label the good structures put on which position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.problem.problem import Problem

MOST_TRIALS = 30
_MOST_ENTRIES = 20_000_000  # operations times positions


@dataclass(frozen=True)
class Preference:
    shares: Floats  # by position and species
    trials: int
    operations: int
    is_aligned: bool


def preference(problem: Problem, symmetry: str, ranking: Sequence[Trial], done: int) -> Preference:
    """Among the best tenth of the results.

    The search computes an arbitrary one of a pattern's symmetric copies, so an average of them
    as stored would blur any order. Each is first replaced by its copy that is most like the best.
    """
    good = ranking[: min(max(done // 10, 3), MOST_TRIALS)]
    patterns = np.array([problem.encode(trial.labels) for trial in good])
    group = problem.symmetry(symmetry)
    is_aligned = 1 < group.order <= _MOST_ENTRIES // patterns.shape[1]
    if is_aligned:
        for pattern in patterns[1:]:
            copies = pattern[group.permutations]
            pattern[:] = copies[np.count_nonzero(copies == patterns[0], axis=1).argmax()]
    shares = (patterns[:, :, None] == np.arange(len(problem.species))).mean(axis=0)
    return Preference(shares, len(good), group.order, is_aligned)


def position_names(problem: Problem) -> list[str]:
    """A site's number, or a group's first with a plus."""
    return [f"{sites[0]}{'+' * (len(sites) > 1)}" for sites in problem.positions]
