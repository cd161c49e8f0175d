"""Patterns that keep a subgroup of the crystal's symmetry, whose orbits are rings of positions.

Ground states mostly do, and annealing a large cell site by site ends in domains instead.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.supercell.counting import Incidence, Roles

FEWEST_ORBITS = 4
POWERS = 0.5  # share of the operations that are squared or cubed, for a smaller subgroup


@njit(cache=True)
def orbits_of(operations: Integers, wanted: float, rng: np.random.Generator) -> Integers:
    """By position: the lowest of its orbit, under as many operations as leave `wanted` orbits."""
    size = operations.shape[1]
    orbit = np.arange(size)
    for drawn in operations:
        operation = drawn
        if rng.random() < POWERS:
            power = drawn[drawn] if rng.random() < 0.6 else drawn[drawn[drawn]]
            operation = power if (power != np.arange(size)).any() else drawn
        joined = orbit.copy()
        for position in range(size):
            one, other = position, operation[position]
            while joined[one] != one:
                one = joined[one]
            while joined[other] != other:
                other = joined[other]
            joined[max(one, other)] = joined[position] = min(one, other)
        count = 0
        for position in range(size):
            joined[position] = joined[joined[position]]
            count += joined[position] == position
        if count >= FEWEST_ORBITS:
            orbit = joined
            if count <= wanted:
                break
    return orbit


@njit(cache=True)
def symmetrised(
    pattern: Pattern, pool: Integers, orbit: Integers, chance: float, rng: np.random.Generator
) -> tuple[Pattern, Integers]:
    """The same species, one to an orbit; and by position, the next one round its ring.

    An orbit takes its commonest species, or with much `chance` any. One that the counts leave no
    room for is broken up.
    """
    size, kinds = len(pattern), pattern.max() + 1
    result, following = pattern.copy(), np.arange(size)
    left, votes = np.zeros((pool.max() + 1, kinds), np.int64), np.zeros((size, kinds))
    for position in range(size):
        first = orbit[position] if pool[orbit[position]] == pool[position] else position
        following[position], following[first] = following[first], position
        left[pool[position], pattern[position]] += 1
        votes[first, pattern[position]] += 1
    members = votes.sum(axis=1)
    for first in np.argsort(-members - rng.random(size) / 2):
        if not members[first]:
            break
        stock, species, most = left[pool[first]], -1, 0.0
        for kind in range(kinds):
            share = votes[first, kind] / members[first]
            claim = share + chance * (0.1 + rng.random()) * stock[kind] / stock.sum()
            if stock[kind] >= members[first] and claim > most:
                species, most = kind, claim
        position = first
        for _ in range(int(members[first])):
            step = following[position]
            if species < 0:
                following[position] = position
                kind = pattern[position] if stock[pattern[position]] else stock.argmax()
            else:
                kind = species
            result[position] = kind
            stock[kind] -= 1
            position = step
    return result, following


@njit(cache=True)
def folded(
    incidence: Incidence, roles: Roles, gains: Floats, following: Integers
) -> tuple[Incidence, Floats]:
    """The same sum over patterns that keep the rings, with each set of like clusters taken once."""
    base, digit, starts, cluster, stride = incidence
    # A cluster is known by its class, and by the rings in each of its roles.
    names, ring = _scrambled(base.astype(np.uint64)), np.full(len(following), -1)
    for position in range(len(following)):
        member = position
        while ring[member] < 0:
            ring[member], member = position, following[member]
        marks = _scrambled(np.arange(4).astype(np.uint64) + np.uint64(2**32 + 4 * ring[position]))
        for entry in range(starts[position], starts[position + 1]):
            names[cluster[entry]] += marks[roles[entry]]
    copies = _copies(names)
    kept = np.flatnonzero(copies)
    weights = np.flatnonzero(np.bincount(copies[kept]))
    bases = base[kept] + len(gains) * np.searchsorted(weights, copies[kept])
    number = np.cumsum(copies > 0) - 1
    few_starts, few_clusters, few_strides, count = starts.copy(), cluster.copy(), stride.copy(), 0
    for position in range(len(following)):
        for entry in range(starts[position], starts[position + 1]):
            few_clusters[count], few_strides[count] = number[cluster[entry]], stride[entry]
            count += copies[cluster[entry]] > 0
        few_starts[position + 1] = count
    few = Incidence(bases.astype(np.int32), digit, few_starts, few_clusters, few_strides)
    return few, np.outer(weights.astype(np.float64), gains).ravel()


@njit(cache=True)
def _copies(names: NDArray[np.uint64]) -> Integers:
    """How often each name occurs, at its first place; zero at the others."""
    slots = np.full(2 ** int(np.log2(4 * len(names) + 4)), -1, np.int32)
    copies = np.zeros(len(names), np.int64)
    for index, name in enumerate(names):
        slot = np.int64(name >> np.uint64(8)) & (len(slots) - 1)
        while slots[slot] >= 0 and names[slots[slot]] != name:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = index
        copies[slots[slot]] += 1
    return copies


@njit(cache=True)
def _scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    numbers = (numbers + np.uint64(1)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> np.uint64(32))
