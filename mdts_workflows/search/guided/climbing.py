"""Improving candidates by the acquisition itself: each round mutates the most worthwhile."""

import math
from itertools import islice

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.problem.space.space import Space
from mdts_workflows.search.guided.acquisition import Acquisition
from mdts_workflows.search.guided.moves import Limits, mutate

ROUNDS = 3
MUTANTS = 160  # a round
PARENTS = 12


class Climber:
    def __init__(self, space: Space, features: Features, limits: Limits, line: Integers) -> None:
        self._space, self._features, self._limits, self._line = space, features, limits, line

    def climb(
        self,
        acquisition: Acquisition,
        leaders: Pattern,
        starts: Pattern,
        effort: float,
        rng: np.random.Generator,
    ) -> Pattern:
        """All that it meets from the `starts` on but the `leaders`, the most worthwhile first."""
        seen = {pattern.tobytes() for pattern in leaders}
        ranked, worth, fresh = leaders[:0], np.zeros(0), starts
        for rounds_left in range(math.ceil(ROUNDS * math.sqrt(effort)), -1, -1):
            unseen = {key: row for row in fresh if (key := row.tobytes()) not in seen}
            seen.update(unseen)
            if unseen:
                new, new_worth = self._valued(np.array(list(unseen.values())), acquisition)
                ranked, worth = np.vstack([ranked, new]), np.append(worth, new_worth)
                # Symmetric copies score alike, and would crowd out the other parents.
                _, order = np.unique(-worth.round(7), return_index=True)
                ranked, worth = ranked[order], worth[order]
            if rounds_left:
                fresh = self.mutants(ranked if len(ranked) else leaders, effort, rng)
        return ranked

    def mutants(self, ranked: Pattern, effort: float, rng: np.random.Generator) -> Pattern:
        """Mostly of the first few."""
        count = math.ceil(MUTANTS * math.sqrt(effort))
        ranks = rng.random(count) ** 2 * min(PARENTS, len(ranked))
        mutants: Pattern = ranked[np.sort(ranks.astype(int))]
        mutate(self._limits, mutants, self._line, rng)
        space = self._space
        if not space.swaps_suffice:
            # Charges can tie more changes together than random choices would ever hit upon.
            for row in range(0, len(mutants), 16):
                if (changed := space.mutate(mutants[row], rng)) is not None:
                    mutants[row] = changed
                loosened = np.where(rng.random(space.size) < rng.random(), -1, mutants[row])
                if (redrawn := space.sampler.quick(loosened.astype(np.int8), rng)) is not None:
                    mutants[row - 1] = redrawn
        return mutants

    def _valued(self, patterns: Pattern, acquisition: Acquisition) -> tuple[Pattern, Floats]:
        """Those that the predicate allows, and their worth."""
        worth = acquisition(patterns, self._features.of(patterns))
        if (predicate := self._space.predicate) is None:
            return patterns, worth
        # It may build a structure at each call, so it sees only those that could matter.
        valid = (row for row in np.argsort(-worth, kind="stable") if predicate(patterns[row]))
        kept = list(islice(valid, 2 * PARENTS))
        return patterns[kept], worth[kept]
