"""The pattern that a model of the crystal expects to gain most from."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.goals.table import VALUE
from mdts_workflows.model.screened import LEAST_SKILL
from mdts_workflows.model.threads import one_thread
from mdts_workflows.search.guided.acquisition import Acquisition, for_a_limit, prediction_of
from mdts_workflows.search.guided.tree_search import TreeSearch
from mdts_workflows.search.strategy import Proposal, SearchContext

GUESS = 0.7  # the weight of the first guess in the later starts, beside that of chance
DOUBTED_TURN = 7  # of the best pattern of a screen that looks misleading
LEAST_JUDGED = 15  # results of a screen, before it can be doubted
CONTENDERS = 100
MOST_LISTED = 100_000  # patterns, symmetric copies included
MOST_SCORED = 2500  # distinct patterns


class Guided:
    def __init__(self, context: SearchContext) -> None:
        self._context = context

    def observe(self, numbers: Sequence[int]) -> None:
        pass

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        context, goal = self._context, self._context.goal
        features, results = context.models.features, (context.history.states == "done").sum()
        if not features.names:
            return None
        with one_thread():
            if (pattern := self._screens_best()) is not None:
                return Proposal(pattern)
            # What is expected of an energy is enough to go on from one result.
            is_early = results < (1 if features.may_be_energy else 2 + features.is_stack)
            if is_early or self._is_chemistrys_turn():
                pattern = self._start(rng)
            elif (pattern := self._moving_a_limit(rng)) is None:
                acquisition = Acquisition(context.models, context.history, goal)
                pattern = next(self._new(acquisition, rng), None)
        if pattern is None:
            return None
        return Proposal(pattern, prediction=prediction_of(context, pattern))

    def contenders(
        self, acquisition: Acquisition, rng: np.random.Generator
    ) -> tuple[Pattern, Floats]:
        patterns = np.array(list(islice(self._new(acquisition, rng), CONTENDERS)), np.int8)
        patterns = patterns.reshape(-1, self._context.space.size)
        return patterns, self._context.models.features.of(patterns)

    def _screens_best(self) -> Pattern | None:
        context, screen = self._context, self._context.screen
        if screen is None or len(context.history) != self._screens_turn:
            return None
        best = screen.history.pattern(screen.history.best or 0)
        return best if context.space.is_valid(best) and context.is_new(best) else None

    @cached_property
    def _screens_turn(self) -> int | None:
        """First, unless the screen's values are irregular or run against rough chemistry."""
        if (screen := self._context.screen) is None:
            return None
        posterior = screen.models.of(VALUE).posterior()
        guess = self._context.models.features.first_guess
        guessed = posterior.features[:, : len(guess)] @ guess
        if len(guessed) < LEAST_JUDGED or not guess.any():
            return 0
        favours_high = (guessed - guessed.mean()) @ posterior.targets > 0
        is_upside_down = favours_high and screen.goal.signs[VALUE] < 0
        return DOUBTED_TURN if is_upside_down or posterior.skill < LEAST_SKILL else 0

    def _is_chemistrys_turn(self) -> bool:
        """First, or next after a screen's best: it is often right where the screen is not."""
        is_due = len(self._context.history) == (self._screens_turn == 0)
        return is_due and bool(self._context.models.features.first_guess.any())

    def _start(self, rng: np.random.Generator) -> Pattern | None:
        """The most stable by rough chemistry, and then by chemistry with random errors.

        These are ordered, so each teaches far more than a random pattern, and may be the best.
        """
        context, features = self._context, self._context.models.features
        if not features.may_be_energy or (like := context.unseen.draw(rng)) is None:
            return None
        slopes = -features.first_guess
        if not self._is_chemistrys_turn():
            spreads = features.priors[0].spreads(features.group_of)
            slopes = GUESS * slopes + spreads * rng.standard_normal(len(slopes))
        found = self._tree_search.ground_states(slopes, like, rng)
        return next((p for p in found if context.space.is_valid(p) and context.is_new(p)), like)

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

    def _candidates(self, acquisition: Acquisition, rng: np.random.Generator) -> Pattern:
        if self._listed is None:
            return self._tree_search.candidates(acquisition, rng)
        patterns, features = self._listed
        rows = rng.permutation(self._context.unseen.rows())
        if not len(rows):
            return patterns[:0]
        worth = acquisition(patterns[rows], features[rows])
        return patterns.take(rows[np.argsort(-worth, kind="stable")], axis=0)

    @cached_property
    def _tree_search(self) -> TreeSearch:
        return TreeSearch(self._context)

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
