"""The two strategies that learn nothing from results."""

from collections.abc import Sequence

import numpy as np

from mdts_workflows.search.strategy import Proposal, SearchContext


class Random:
    """Any new pattern."""

    def __init__(self, context: SearchContext) -> None:
        self._unseen = context.unseen

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        pattern = self._unseen.draw(rng)
        return None if pattern is None else Proposal(pattern)

    def observe(self, numbers: Sequence[int]) -> None:
        pass


class Exhaustive:
    """Every distinct pattern, in a fixed order."""

    def __init__(self, context: SearchContext) -> None:
        self._unseen = context.unseen
        self._listing = context.unseen.require_listing("exhaustive")
        self._rows = context.unseen.rows()
        self._next = 0

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        # Many trials arrive at once on a resume; the listing skips those in one step.
        if self._next < len(self._rows) and not self._is_new(self._next):
            self._rows, self._next = self._unseen.rows(), 0
        if self._next == len(self._rows):
            return None
        self._next += 1
        return Proposal(self._listing[self._rows[self._next - 1]])

    def observe(self, numbers: Sequence[int]) -> None:
        pass

    def _is_new(self, index: int) -> bool:
        return self._unseen.includes(self._listing[self._rows[index]])
