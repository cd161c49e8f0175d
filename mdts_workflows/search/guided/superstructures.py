"""Patterns that keep some of the crystal's symmetry.

Ground states mostly do, and annealing a large cell site by site ends in domains instead.
"""

import numpy as np

from mdts_workflows.arrays import Integers, Pattern
from mdts_workflows.problem.space.space import Space
from mdts_workflows.problem.symmetry.group import Symmetry

FEWEST_ORBITS = 4
SHIFTS = 0.75  # share of the operations tried that are pure translations


def random_orbits(symmetry: Symmetry, size: int, rng: np.random.Generator) -> Integers:
    """By position: the lowest that a random subgroup takes it to."""
    wanted = FEWEST_ORBITS * (max(size / 2 / FEWEST_ORBITS, 1)) ** rng.random()
    orbit = np.arange(size)
    kept: list[Integers] = []
    for _ in range(12):
        operation = symmetry.draw(rng, SHIFTS)
        joined = _closed(orbit, [*kept, operation])
        if (count := np.count_nonzero(joined == np.arange(size))) >= FEWEST_ORBITS:
            orbit = joined
            kept.append(operation)
            if count <= wanted:
                break
    return orbit


def _closed(orbit: Integers, operations: list[Integers]) -> Integers:
    while True:
        lower = np.minimum.reduce([orbit[orbit], *(orbit[each] for each in operations)])
        if (lower == orbit).all():
            return orbit
        orbit = lower


def symmetrised(
    space: Space, pattern: Pattern, orbit: Integers, rng: np.random.Generator
) -> tuple[Pattern, Integers]:
    """The same species, one to an orbit; and by position, the next one round its orbit.

    An orbit that the counts leave no room for is broken up.
    """
    result, following = pattern.copy(), np.arange(len(pattern))
    kinds = space.allowed.shape[1]
    left = np.zeros((space.pool.max() + 1, kinds), int)
    np.add.at(left, (space.pool, pattern), 1)
    names = space.pool * len(orbit) + orbit
    order = np.argsort(names, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(names[order])) + 1)
    draws = rng.random((len(groups), kinds))
    for index in np.lexsort((draws[:, 0], -np.array([len(members) for members in groups]))):
        members = groups[index]
        stock = left[space.pool[members[0]]]
        if stock.max() >= len(members):
            species = np.argmax(stock * (stock >= len(members)) * (0.1 + draws[index]))
            result[members], following[members] = species, np.roll(members, 1)
            stock[species] -= len(members)
        else:
            result[members] = np.arange(kinds).repeat(stock)[: len(members)]
            stock -= np.bincount(result[members], minlength=kinds)
    return result, following
