"""Tree search whose playouts are steered by a surrogate that knows the crystal."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.model.supercell.layers import layers_of
from mdts_workflows.model.surrogate import Surrogate, one_thread
from mdts_workflows.search.guided.acquisition import Acquisition
from mdts_workflows.search.guided.playouts import Playouts
from mdts_workflows.search.strategy import Proposal, SearchContext
from mdts_workflows.search.tree import Tree

RANDOM_STARTS = 3
MOST_LISTED = 100_000  # patterns, symmetric copies included
MOST_SCORED = 2500  # distinct patterns


class Guided:
    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self.surrogate = Surrogate(context)
        self.tree = Tree(context, layers_of(context).line.tolist())

    def observe(self, numbers: Sequence[int]) -> None:
        self.tree.observe(numbers)

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        context, surrogate = self._context, self.surrogate
        if self.tree.root.done < RANDOM_STARTS or not surrogate.features.names:
            return None
        with one_thread():
            acquisition = Acquisition(surrogate, np.array(sorted(context.history.pending), int))
            ranked = self._candidates(acquisition, rng)
            # Telling whether a pattern is new costs a pass over the whole group.
            most = max(500_000_000 // (context.symmetry.order * context.space.size), 30)
            pattern = next(filter(context.is_new, ranked[:most]), None)
            if pattern is None:
                return None
        mean, deviation = surrogate.predict(pattern[None])
        return Proposal(pattern, self.tree.origin(self._depth(pattern)), (mean[0], deviation[0]))

    def _depth(self, pattern: Pattern) -> int:
        """Of the node that the trial adds to the tree: the first on its path that has none."""
        node = self.tree.root
        for depth, species in enumerate(pattern[self.tree.order].tolist(), 1):
            if species not in node.children or not (node := node.children[species]).trials:
                return depth
        return len(pattern)

    def _candidates(self, acquisition: Acquisition, rng: np.random.Generator) -> Pattern:
        if self._listed is None:
            return self._playouts.candidates(acquisition, rng)
        patterns, features = self._listed
        rows = rng.permutation(self._context.unseen.rows())
        if not len(rows):
            return patterns[:0]
        worth = acquisition(patterns[rows], features[rows])
        return patterns.take(rows[np.argsort(-worth, kind="stable")], axis=0)

    @cached_property
    def _playouts(self) -> Playouts:
        return Playouts(self._context, self.surrogate.features, self.tree)

    @cached_property
    def _listed(self) -> tuple[Pattern, Floats] | None:
        """Every distinct pattern and its features, if there are few enough to score them all."""
        context = self._context
        most = min(
            MOST_LISTED, MOST_SCORED * context.symmetry.order, 4_000_000 // context.space.size
        )
        if context.space.all_patterns(most) is None:
            return None
        patterns = context.unseen.listing
        if patterns is None or len(patterns) > 2 * MOST_SCORED:
            return None
        return patterns, self.surrogate.features.of(patterns)
