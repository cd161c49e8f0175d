"""`guided` on the parent lattice: the crystal that is worth most for what its cell costs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.model.gaussian.kernel import factorise
from mdts_workflows.model.threads import one_thread
from mdts_workflows.search.across.candidates import Candidates
from mdts_workflows.search.across.pool import Pool
from mdts_workflows.search.guided.acquisition import (
    MOST_PENDING,
    Acquisition,
    for_a_limit,
    prediction_of,
)
from mdts_workflows.search.strategy import Proposal, SearchContext

LEAST_RESULTS = 2
# Of the logarithm of the worth. The seed chooses among crystals that are about as good. More
# would favour those of low symmetry, which are many and alike, and seldom ground states.
TIE = 0.03


class GuidedAcrossCells:
    serves_cells = True

    def __init__(self, context: SearchContext) -> None:
        self._context = context

    def observe(self, numbers: Sequence[int]) -> None:
        pass

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        context, goal = self._context, self._context.goal
        with one_thread():
            if (context.history.states == "done").sum() < LEAST_RESULTS:
                return self._choose(None, rng)
            detour = for_a_limit(context.models, context.history, goal)
            proposal = detour and self._choose(detour[0], rng, detour[1])
            proposal = proposal or self._choose(
                Acquisition(context.models, context.history, goal), rng
            )
        if proposal is not None:
            proposal.prediction = prediction_of(context, proposal.pattern, proposal.cell)
        return proposal

    def contenders(
        self, acquisition: Acquisition, rng: np.random.Generator
    ) -> tuple[Pattern, Floats]:
        found = self.pool.candidates(acquisition, rng)
        return found.patterns, found.features

    @cached_property
    def pool(self) -> Pool:
        return Pool(self._context)

    def _choose(
        self, acquisition: Acquisition | None, rng: np.random.Generator, least: float = -np.inf
    ) -> Proposal | None:
        found = self.pool.candidates(acquisition, rng)
        if not len(found):
            return None
        worth = acquisition(found.patterns, found.features) if acquisition else self._novelty(found)
        row = int(np.argmax(worth - found.log_costs + TIE * rng.gumbel(size=len(found))))
        return (
            Proposal(found.pattern(row), cell=int(found.cells[row])) if worth[row] > least else None
        )

    def _novelty(self, found: Candidates) -> Floats:
        """The log of the variance that the trials will leave. That of end members is the most."""
        models, history = self._context.models, self._context.history
        kernel = models.prior.typical()
        numbers = np.flatnonzero(np.isin(history.states, ["done", "pending", "failed"]))
        tried = models.look_up(numbers[-MOST_PENDING:])[1]
        variance = kernel.variance(found.features) + kernel.noise
        if len(tried):
            lower = factorise(kernel.between(tried, tried), np.full(len(tried), kernel.noise))
            explained = np.linalg.solve(lower, kernel.between(tried, found.features))
            variance -= (explained**2).sum(axis=0)
        return np.asarray(np.log(np.maximum(variance, kernel.noise)))
