"""Candidates from a space too large to list: playouts from the tree, then climbs from the best."""

import math

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.model.waves import Medium
from mdts_workflows.search.guided.acquisition import Acquisition
from mdts_workflows.search.guided.annealing import Model, anneal
from mdts_workflows.search.guided.climbing import Climber
from mdts_workflows.search.guided.moves import is_allowed, limits_of
from mdts_workflows.search.guided.superstructures import random_orbits, symmetrised
from mdts_workflows.search.mdts import upper_bound
from mdts_workflows.search.strategy import SearchContext
from mdts_workflows.search.tree import Node, Tree

PLAYOUTS = 6
SWEEPS = 50  # annealing moves a position, in each playout
MOST_WORK = 1.3e7  # moves in all the playouts of a proposal, times the clusters a position
FROM_TREE = 0.5  # share of the playouts that descend the tree first
HEAT = 0.35  # the highest first temperature, over a typical move's gain
SHORTLIST = 100  # of a screen's results, which are candidates too
SUBGROUPS = 4  # that every other playout is shared among
LEAST_ORDER = 8  # of a group whose subgroups are worth trying


class Playouts:
    def __init__(self, context: SearchContext, features: Features, tree: Tree) -> None:
        self._context, self._features, self._tree = context, features, tree
        self._line = tree.order.astype(np.int64)
        self._limits = limits_of(context.space, features.nearest, self._line)
        self._climber = Climber(context.space, features, self._limits, self._line)
        # What a move costs: the clusters that a position is in.
        self._work = max(len(features.incidence.cluster) / context.space.size, 50)

    def candidates(self, acquisition: Acquisition, rng: np.random.Generator) -> Pattern:
        """Valid patterns, the most worthwhile first. Some may have been tried."""
        context, effort = self._context, self._context.effort()
        leaders = context.history.patterns[acquisition.leaders(rng)]
        count, steps = self._share(acquisition, effort)
        starts = []
        for turn in range(count):
            starts += self._play_out(acquisition, steps, turn % 2 == 0, rng)
        starts.append(self._climber.mutants(leaders, effort, rng))
        if screen := context.screen:
            shortlist = screen.goal.ranking(screen.history.table)[:SHORTLIST]
            starts.append(screen.history.patterns[shortlist])
        return self._climber.climb(acquisition, leaders, np.vstack(starts), effort, rng)

    def start(self, rng: np.random.Generator) -> Pattern | None:
        """The most stable pattern by rough chemistry, or a random one if that says nothing."""
        context, terms = self._context, self._features.energy_terms
        pattern = context.unseen.draw(rng)
        if pattern is None or not terms.size:
            return pattern
        medium = Medium.absent()
        model = Model(
            self._features.incidence, -terms.sum(axis=1), medium.stack, medium.matrices, np.zeros(0)
        )
        steps = int(min(4 * SWEEPS * len(pattern), MOST_WORK / self._work))
        return anneal(self._limits, model, pattern, self._line, steps, HEAT, rng)

    def _share(self, acquisition: Acquisition, effort: float) -> tuple[int, int]:
        """How many playouts, and how many moves each: a large problem gets fewer and longer."""
        size, work = self._context.space.size, self._work
        for medium in (posterior.fit.medium for posterior in acquisition.posteriors):
            work += len(medium.stack.line) * len(medium.bands) / 8
        moves = effort * min(PLAYOUTS * SWEEPS * size, MOST_WORK / work)
        count = max(round(moves / (SWEEPS * size * math.sqrt(effort))), 2)
        return count, int(moves / count) + 50

    def _play_out(
        self, acquisition: Acquisition, steps: int, keeps_symmetry: bool, rng: np.random.Generator
    ) -> list[Pattern]:
        """Anneal the best pattern below a node on a draw from the surrogate, linearised there."""
        weights = acquisition.direction(rng)
        if self._context.goal.is_plain:
            node = self._select(rng)
            number = node.best_number
        else:
            node, number = self._tree.root, acquisition.best_along(weights)
        start = self._context.history.patterns[number]
        model = self._linearised(acquisition, weights, start, rng)
        heat = HEAT * 0.2 ** rng.random()
        if keeps_symmetry and (ordered := self._superstructures(model, start, steps, rng)):
            return ordered
        return [anneal(self._limits, model, start, self._line[node.depth :], steps, heat, rng)]

    def _superstructures(
        self, model: Model, like: Pattern, steps: int, rng: np.random.Generator
    ) -> list[Pattern]:
        """For the work of `steps` moves: anneals that each keep a random part of the symmetry."""
        space, symmetry, line = self._context.space, self._context.symmetry, self._line
        found = []
        for _ in range(SUBGROUPS if symmetry.order >= LEAST_ORDER else 0):
            orbit = random_orbits(symmetry, space.size, rng)
            start, following = symmetrised(space, like, orbit, rng)
            if not is_allowed(self._limits, start):
                continue
            # One position of each ring, whose members rise, but for the step back to the first.
            free = line[following[line] >= line]
            moves = steps * len(free) // (SUBGROUPS * space.size) + 40
            in_rings = self._limits._replace(following=following)
            found += [start, anneal(in_rings, model, start, free, moves, HEAT, rng)]
        return found

    def _linearised(
        self, acquisition: Acquisition, weights: Floats, start: Pattern, rng: np.random.Generator
    ) -> Model:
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
        # Each output has a medium of its own, and their frequencies stand side by side.
        media = [medium for medium in media if len(medium.bands)] or media[:1]
        return Model(
            features.incidence,
            features.row_gains(by_cluster),
            media[0].stack,
            np.concatenate([medium.matrices for medium in media], axis=2),
            np.concatenate(by_frequency),
        )

    def _select(self, rng: np.random.Generator) -> Node:
        """The root, or any node on the path of highest upper confidence bounds."""
        node = self._tree.root
        if rng.random() > FROM_TREE:
            return node
        path = [node]
        while node.depth + 2 < len(self._tree.order):
            children = [child for child in node.children.values() if child.done]
            if not children:
                break
            node = max(children, key=lambda child: upper_bound(child, path[-1], 1.0))
            path.append(node)
        return path[rng.integers(len(path))]
