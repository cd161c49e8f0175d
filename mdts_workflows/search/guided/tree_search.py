"""Candidates from a space too large to list: a tree search on the model, then a climb."""

from collections.abc import Callable

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.model.supercell.layers import layers_of, likely_symmetry
from mdts_workflows.model.waves import Medium
from mdts_workflows.search.guided.acquisition import Acquisition
from mdts_workflows.search.guided.annealing import Model
from mdts_workflows.search.guided.branches import Branch, Branches
from mdts_workflows.search.guided.climbing import Climber
from mdts_workflows.search.guided.moves import limits_of
from mdts_workflows.search.guided.playouts import Playouts
from mdts_workflows.search.strategy import SearchContext

MOVES = 600  # a position, in all the playouts of a proposal
MOST_WORK = 2e7  # those moves, times the clusters that a position is in
OVERHEAD = 450  # of a playout, in moves, besides one for each position
AT_ONCE = 4  # playouts that are scored together
LEADERS = 2  # results that are nodes from the start
SHORTLIST = 100  # of a screen's results, which are candidates too

# For a playout from a node: the outputs' weights, the pattern to start from, and what to raise.
Plan = tuple[Floats | None, Pattern, Model]


class TreeSearch:
    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self._features = features = context.models.features
        line = layers_of(context.problem, context.symmetry_kind).line.astype(np.int64)
        limits = limits_of(context.space, features.nearest)
        symmetry = likely_symmetry(context.problem, context.symmetry_kind)
        self._playouts = Playouts(symmetry, features, limits, line)
        self._climber = Climber(context.space, features, limits, line)

    def candidates(self, acquisition: Acquisition, rng: np.random.Generator) -> Pattern:
        """Valid patterns, the most worthwhile first. Some may have been tried."""
        context, effort = self._context, self._context.effort()
        patterns = context.history.patterns
        leaders = patterns[acquisition.leaders(rng)]

        def plan(node: Branch | None) -> Plan:
            inherited = node.weights if node else None
            weights = acquisition.direction(rng) if inherited is None else inherited
            start = node.pattern if node else patterns[acquisition.best_along(weights)]
            return weights, start, self._linearised(acquisition, weights, start, rng)

        def worth(found: Pattern) -> Floats:
            return acquisition(found, self._features.of(found))

        media = [posterior.fit.medium for posterior in acquisition.posteriors]
        starts = [
            self._grow(leaders[:LEADERS], plan, worth, self._moves(media), rng),
            self._climber.mutants(leaders, effort, rng),
        ]
        if screen := context.screen:
            shortlist = screen.goal.ranking(screen.history.table)[:SHORTLIST]
            starts.append(screen.history.patterns[shortlist])
        return self._climber.climb(acquisition, leaders, np.vstack(starts), effort, rng)

    def ground_states(self, slopes: Floats, like: Pattern, rng: np.random.Generator) -> Pattern:
        """Patterns with a high sum of these `slopes` times their features, the highest first."""
        features = self._features
        model = Model.of_clusters(features.incidence, features.row_gains(slopes))
        return self._grow(
            like[None][:0],
            lambda node: (None, node.pattern if node else like, model),
            lambda found: features.of(found) @ slopes,
            self._moves([]),
            rng,
        )

    def _grow(
        self,
        leaders: Pattern,
        plan: Callable[[Branch | None], Plan],
        worth_of: Callable[[Pattern], Floats],
        moves: int,
        rng: np.random.Generator,
    ) -> Pattern:
        """The best of each playout, the most worthwhile first."""
        tree, left, found = Branches(leaders), moves, {}
        while left > 0:
            played: list[tuple[Pattern, Branch | None, Floats | None]] = []
            while len(played) < AT_ONCE and left > 0:
                weights, start, model = plan(node := tree.select())
                patterns, made = self._playouts.play(model, start, node, moves // 2, rng)
                left -= made + OVERHEAD + len(start)
                played.append((patterns, node, weights))
            worths = worth_of(np.vstack([each[0] for each in played])).round(7)
            for (patterns, node, weights), worth in zip(
                played, worths.reshape(len(played), -1), strict=True
            ):
                found[worth.max()] = best = patterns[worth.argmax()]
                tree.add(Branch(best, node, weights), worth.max())
        return np.array([found[worth] for worth in sorted(found, reverse=True)])

    def _moves(self, media: list[Medium]) -> int:
        size = self._context.space.size
        work = max(len(self._features.incidence.cluster) / size, 50)
        work += sum(len(medium.stack.line) * len(medium.bands) / 8 for medium in media)
        return int(self._context.effort() * min(MOVES * size, MOST_WORK / work)) + 1

    def _linearised(
        self, acquisition: Acquisition, weights: Floats, start: Pattern, rng: np.random.Generator
    ) -> Model:
        """A random draw from the models, as a plane through `start`."""
        features, success = self._features, acquisition.success
        correlations, exploration = features.of(start[None]), rng.random()
        by_cluster, by_frequency = np.zeros(len(features.group_of)), []
        media = [posterior.fit.medium for posterior in acquisition.posteriors]
        for weight, posterior, medium in zip(weights, acquisition.posteriors, media, strict=True):
            point = posterior.fit.describe(start[None], correlations)[0]
            slopes = weight * posterior.slope_draws(point)(exploration, rng)
            by_cluster += slopes[: len(by_cluster)]
            by_frequency.append(medium.bands @ slopes[len(by_cluster) :])
        if success is not None and rng.random() < 0.5:
            safety = success.fit.scale * success.slope_draws(correlations[0])(0.0, rng)
            by_cluster += 3 * rng.random() * safety
        medium = Medium.side_by_side(media)
        return Model(
            features.incidence,
            features.row_gains(by_cluster),
            medium.stack,
            medium.matrices,
            np.concatenate(by_frequency),
        )
