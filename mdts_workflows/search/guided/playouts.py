"""One playout: choose a subgroup of the symmetry, and anneal among the patterns that keep it."""

import numpy as np

from mdts_workflows.arrays import Integers, Pattern
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.problem.symmetry.group import Symmetry
from mdts_workflows.search.guided.annealing import Model, anneal
from mdts_workflows.search.guided.branches import Branch
from mdts_workflows.search.guided.moves import Limits, is_allowed, mutate
from mdts_workflows.search.guided.superstructures import (
    FEWEST_ORBITS,
    folded,
    orbits_of,
    symmetrised,
)

SWEEPS = 25  # annealing moves for each ring of positions
HEAT = 0.25  # the highest first temperature, over a typical move's gain
MUTANTS = 20  # of what it found, since annealing sees only a part of the model
SHIFTS = 0.2  # share of the operations tried at the root that are pure translations
NEAREST = 48  # operations that a node's subgroups are drawn from
GENERATORS = (0.04, 0.4, 0.36, 0.2)  # the chance of a node's subgroup having none, one, …
MOST_COMPARED = 128  # positions, to tell how nearly an operation keeps a pattern


class Playouts:
    def __init__(
        self, symmetry: Symmetry, features: Features, limits: Limits, line: Integers
    ) -> None:
        self._symmetry, self._roles, self._limits, self._line = (
            symmetry,
            features.roles,
            limits,
            line,
        )
        # What waves make of a stack seldom has its symmetry.
        self._has_subgroups = symmetry.order > 1 and not features.is_stack

    def play(
        self, model: Model, like: Pattern, node: Branch | None, most: int, rng: np.random.Generator
    ) -> tuple[Pattern, int]:
        """The patterns worth scoring, and how many moves it made, which is about `most` at most.

        From the root it takes only the composition of `like`. From a node it keeps what it can.
        """
        limits, line, start = self._limits, self._line, like
        if self._has_subgroups:
            orbit = self._near(node, rng) if node else self._any(rng)
            ordered, following = symmetrised(like, limits.pool, orbit, 0.1 if node else 10.0, rng)
            if is_allowed(limits, ordered):
                start, limits = ordered, limits._replace(following=following)
        # One position of each ring, whose members fall, but for the step back to the last.
        free = line[limits.following[line] >= line]
        if len(free) < len(line):
            incidence, gains = folded(model.incidence, self._roles, model.by_row, limits.following)
            model = model._replace(incidence=incidence, by_row=gains)
        steps = min(SWEEPS * len(free), most) + 40
        heat = HEAT * 0.2 ** rng.random() if node else HEAT
        found = np.tile(anneal(limits, model, start, free, steps, heat, rng), (MUTANTS + 2, 1))
        mutate(limits, found[2:], free, rng)
        found[1] = start
        return found, steps

    def _any(self, rng: np.random.Generator) -> Integers:
        """The orbits of a subgroup, large or small."""
        symmetry = self._symmetry
        is_shift = (rng.random(12) < SHIFTS) & (symmetry.shifts > 1)
        numbers = rng.integers(np.where(is_shift, symmetry.shifts, symmetry.order))
        wanted = FEWEST_ORBITS * (len(self._line) / FEWEST_ORBITS) ** rng.random()
        return orbits_of(symmetry.members(numbers), wanted, rng)

    def _near(self, node: Branch, rng: np.random.Generator) -> Integers:
        """Those of one that the node keeps, or nearly: it drops a symmetry, or heals a defect."""
        if node.operations is None:
            some = rng.permutation(len(self._line))[:MOST_COMPARED]
            agreements = self._symmetry.agreements(node.pattern, some)[1:]
            node.operations = 1 + np.argsort(rng.random(len(agreements)) - agreements)[:NEAREST]
        among = node.operations[: int(2 * (NEAREST / 2) ** rng.random())]
        numbers = rng.choice(among, rng.choice(len(GENERATORS), p=GENERATORS))
        return orbits_of(self._symmetry.members(numbers), 0.0, rng)
