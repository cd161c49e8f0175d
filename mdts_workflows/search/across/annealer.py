"""Candidates in cells too large to list: annealing on draws from the model, then climbing."""

import math
from collections import defaultdict
from functools import lru_cache

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.problem.space.space import Space
from mdts_workflows.search.across.candidates import Candidates
from mdts_workflows.search.guided.acquisition import Acquisition
from mdts_workflows.search.guided.annealing import Model, anneal
from mdts_workflows.search.guided.moves import Limits, limits_of, mutate
from mdts_workflows.search.strategy import SearchContext

POSITIONS = 500  # in all the cells that are visited for one proposal
RUNS = 3  # in each
SWEEPS = 40
HEAT = 0.35  # the first temperature, over a typical move's gain
LEADERS = 12
FROM_LEADERS = 0.3  # share of the cells that are multiples of a leader's
OUTWARDS = 0.1  # share of the runs that head for the ends of the range of compositions
ROUNDS, PARENTS, MUTANTS = 2, 6, 24

Crystal = tuple[int, Pattern]  # a cell's number, and a pattern there


class Annealer:
    def __init__(self, context: SearchContext, cells_by_size: list[list[int]]) -> None:
        self._context, self._lattice = context, context.models.lattice
        self._by_size = cells_by_size
        self._limits = lru_cache(64)(_limits)
        self._multiples = lru_cache(256)(self._multiples_of)

    def candidates(self, acquisition: Acquisition | None, rng: np.random.Generator) -> Candidates:
        """New crystals, each in its smallest cell."""
        seen: set[str] = set()
        leaders = self._leaders(acquisition, rng)
        found = self._new(self._annealed(acquisition, leaders, rng), seen)
        for _ in range(ROUNDS if acquisition else 0):
            parents = _best(acquisition, found, PARENTS)
            mutants = [each for row in parents for each in self._mutants(*row, rng)]
            found = Candidates.joined(self._lattice, [found, self._new(mutants, seen)])
        return found

    def _leaders(self, acquisition: Acquisition | None, rng: np.random.Generator) -> list[Crystal]:
        if acquisition is None:
            return []
        history = self._context.history
        numbers = acquisition.leaders(rng)[:LEADERS].tolist()
        return [(int(history.cells[number]), history.pattern(number)) for number in numbers]

    def _annealed(
        self, acquisition: Acquisition | None, leaders: list[Crystal], rng: np.random.Generator
    ) -> list[Crystal]:
        found: list[Crystal] = []
        points = [self._lattice.of(pattern[None], cell)[0] for cell, pattern in leaders]
        draws = [_Slopes(acquisition, p, self._lattice.species) for p in points if acquisition]
        left = POSITIONS * self._context.effort()
        while left > 0:
            leader = int(rng.integers(len(leaders))) if leaders else None
            cell, start = self._start(None if leader is None else leaders[leader], rng)
            space = self._space(cell)
            left -= space.size + 4
            if start is None:
                continue
            found += self._mutants(cell, start, rng, 3)
            for _ in range(RUNS):
                if leader is None or rng.random() < OUTWARDS:
                    slopes = np.zeros(self._lattice.width)
                    slopes[: self._lattice.species] = rng.standard_normal(self._lattice.species)
                else:
                    slopes = draws[leader].drawn(rng)
                gains = self._lattice.row_gains(slopes)
                model = Model.of_clusters(self._lattice.leading(cell), gains)
                limits = self._limits(space)
                # Free compositions end at the model's own corners; held ones fill the gaps between.
                if slopes[self._lattice.species :].any() and rng.random() < 0.3:
                    limits = limits._replace(swaps_suffice=True)
                steps, free = SWEEPS * space.size + 50, np.arange(space.size)
                heat = HEAT * 0.3 ** rng.random()
                found.append((cell, anneal(limits, model, start, free, steps, heat, rng)))
        return found

    def _start(
        self, leader: Crystal | None, rng: np.random.Generator
    ) -> tuple[int, Pattern | None]:
        """A leader repeated in a larger cell, or any pattern in any cell, small ones more often."""
        cells = self._context.cells
        if leader is not None and rng.random() < FROM_LEADERS:
            if cells is None:
                return leader
            if multiples := self._multiples(leader[0]):
                small, large = cells[leader[0]], cells[_any_of(multiples, rng)]
                start = leader[1][small.position(large.basis, large.translations)]
                if cells.space(large).is_valid(start):
                    return large.number, start
        space = self._space(cell := _any_of(self._by_size, rng))
        return cell, space.complete(space.empty(), rng)

    def _multiples_of(self, number: int) -> list[list[int]]:
        """By size: the cells that this one tiles."""
        cells = self._context.cells
        assert cells is not None
        small = cells[number]
        sizes = [same for same in self._by_size if cells[same[0]].size % small.size == 0]
        tiled = [[n for n in same if not small.position(0, cells[n].hnf).any()] for same in sizes]
        return list(filter(None, tiled))

    def _mutants(
        self, cell: int, pattern: Pattern, rng: np.random.Generator, count: int = MUTANTS
    ) -> list[Crystal]:
        space, mutants = self._space(cell), np.tile(pattern, (count, 1))
        mutate(self._limits(space), mutants, np.arange(space.size), rng)
        # Charges can tie more changes together than random choices would ever hit upon.
        if not space.swaps_suffice and (changed := space.mutate(pattern, rng)) is not None:
            mutants[0] = changed
        return [(cell, mutant) for mutant in mutants]

    def _new(self, crystals: list[Crystal], seen: set[str]) -> Candidates:
        context, by_cell = self._context, defaultdict(list)
        for cell, pattern in {
            (cell, row.tobytes()): (cell, row) for cell, row in crystals
        }.values():
            if context.space.predicate and not context.space.predicate(pattern):
                continue
            smallest, pattern, key = context.unseen.identify(pattern, cell)
            if key not in seen and context.unseen.trial_of(key) is None:
                by_cell[smallest].append(pattern)
            seen.add(key)
        parts = (Candidates.of(self._lattice, n, np.array(rows)) for n, rows in by_cell.items())
        return Candidates.joined(self._lattice, parts)

    def _space(self, cell: int) -> Space:
        cells = self._context.cells
        return self._context.space if cells is None else cells.space(cells[cell])


class _Slopes:
    """Of draws from the model at `point`, less those of the mark to beat there."""

    def __init__(self, acquisition: Acquisition, point: Floats, species: int) -> None:
        self._acquisition, self._point, self._species = acquisition, point, species
        self._draws = [belief.slope_draws(point) for belief in acquisition.posteriors]

    def drawn(self, rng: np.random.Generator) -> Floats:
        exploration, slopes = rng.random(), np.zeros(len(self._point))
        for weight, draw in zip(self._acquisition.direction(rng), self._draws, strict=True):
            slopes += weight * draw(exploration, rng)
        # A little aside, so that each of the facets that meet at a ground state has its turn.
        aside, species = self._point.copy(), self._species
        aside[:species] += 0.05 * (rng.dirichlet(np.ones(species)) - aside[:species])
        potentials = self._acquisition.potentials(aside)
        return slopes if potentials is None else slopes - potentials


def _limits(space: Space) -> Limits:
    return limits_of(space, np.tile(np.arange(space.size), (space.size, 1)))


def _any_of(by_size: list[list[int]], rng: np.random.Generator) -> int:
    same = by_size[math.floor(len(by_size) * rng.random() ** 2)]
    return same[rng.integers(len(same))]


def _best(acquisition: Acquisition | None, among: Candidates, count: int) -> list[Crystal]:
    if acquisition is None or not len(among):
        return []
    worth = acquisition(among.patterns, among.features) - among.log_costs
    return [(int(among.cells[row]), among.pattern(row)) for row in np.argsort(-worth)[:count]]
