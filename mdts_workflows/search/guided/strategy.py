"""Tree search whose playouts are steered by a surrogate that knows the crystal."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.model.supercell.layers import layers_of
from mdts_workflows.model.threads import one_thread
from mdts_workflows.search.guided.acquisition import Acquisition, for_a_limit
from mdts_workflows.search.guided.playouts import Playouts
from mdts_workflows.search.strategy import Proposal, SearchContext
from mdts_workflows.search.tree import Tree

STARTS = 2  # results before the model is trusted; one more in a stack, where both are random
CONTENDERS = 100
MOST_LISTED = 100_000  # patterns, symmetric copies included
MOST_SCORED = 2500  # distinct patterns


class Guided:
    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self.tree = Tree(context, layers_of(context.problem, context.symmetry_kind).line.tolist())

    def observe(self, numbers: Sequence[int]) -> None:
        self.tree.observe(numbers)

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        context, goal = self._context, self._context.goal
        if not context.models.features.names:
            return None
        if self.tree.root.done < STARTS + context.models.features.is_stack:
            start = self._start(rng)
            return None if start is None or not context.space.is_valid(start) else Proposal(start)
        with one_thread():
            pattern = self._moving_a_limit(rng)
            if pattern is None:
                pattern = next(
                    self._new(Acquisition(context.models, context.history, goal), rng), None
                )
        if pattern is None:
            return None
        surrogate = context.models.of(goal.outputs[0])
        mean, deviation = surrogate.predict(pattern[None])
        prediction = surrogate.sign * mean[0], deviation[0]
        return Proposal(pattern, self.tree.origin(self._depth(pattern)), prediction)

    def contenders(
        self, acquisition: Acquisition, rng: np.random.Generator
    ) -> tuple[Pattern, Floats]:
        patterns = np.array(list(islice(self._new(acquisition, rng), CONTENDERS)), np.int8)
        patterns = patterns.reshape(-1, self._context.space.size)
        return patterns, self._context.models.features.of(patterns)

    def _start(self, rng: np.random.Generator) -> Pattern | None:
        """The screen's best, then the best by rough chemistry; the rest are random."""
        screen, turn = self._context.screen, len(self._context.history)
        if screen and turn == 0:
            return screen.history.pattern(screen.history.best or 0)
        return self._playouts.start(rng) if turn == bool(screen) else None

    def _moving_a_limit(self, rng: np.random.Generator) -> Pattern | None:
        context = self._context
        if (detour := for_a_limit(context.models, context.history, context.goal)) is None:
            return None
        acquisition, least = detour
        if (pattern := next(self._new(acquisition, rng), None)) is None:
            return None
        worth = acquisition(pattern[None], context.models.features.of(pattern[None]))[0]
        return pattern if worth > least else None

    def _new(self, acquisition: Acquisition, rng: np.random.Generator) -> Iterator[Pattern]:
        context = self._context
        # Telling whether a pattern is new costs a pass over the whole group.
        most = max(500_000_000 // (context.symmetry.order * context.space.size), 30)
        return filter(context.is_new, self._candidates(acquisition, rng)[:most])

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
        return Playouts(self._context, self._context.models.features, self.tree)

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
        return patterns, self._context.models.features.of(patterns)
