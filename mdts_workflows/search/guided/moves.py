"""Small changes to a pattern that keep every constraint but the user's predicate."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mdts_workflows.arrays import Integers, Pattern

if TYPE_CHECKING:
    from mdts_workflows.problem.space.space import Space

_SLIDE = 0.3  # share of the moves
_SHORT = 0.6  # share of the swaps


class Limits(NamedTuple):
    """A space's constraints. Entry p × species + s of `starts` finds the conflicts of s at p."""

    allowed: NDArray[np.bool_]
    block: Integers
    pool: Integers
    weights: Integers
    """By pool, species and rule."""
    bounds: Integers
    starts: Integers
    conflicts: Integers
    swaps_suffice: bool
    nearest: Integers
    """By position: those that a short swap may be with."""
    following: Integers
    """By position: the next in a ring of those that change together."""


def limits_of(space: "Space", nearest: Integers) -> Limits:
    kinds = space.allowed.shape[1]
    conflicts = np.array(space.conflicts, np.int64).reshape(-1, 4)
    conflicts = np.vstack([conflicts, conflicts[:, [2, 3, 0, 1]]])
    entries = conflicts[:, 0] * kinds + conflicts[:, 1]
    order = np.argsort(entries, kind="stable")
    return Limits(
        np.array(space.allowed, bool, order="C"),
        np.array(space.block, np.int64),
        np.array(space.pool, np.int64),
        np.array(space.counts.weights.transpose(1, 2, 0), np.int64, order="C"),
        np.array([space.counts.low, space.counts.high], np.int64),
        np.searchsorted(entries[order], np.arange(space.allowed.size + 1)),
        np.array(conflicts[order, 2:], order="C"),
        bool(space.swaps_suffice),
        nearest,
        np.arange(space.size),
    )


@njit(cache=True)
def is_allowed(limits: Limits, pattern: Pattern) -> bool:
    everywhere = np.arange(len(pattern))
    return admit(
        limits, pattern, rule_sums(limits, pattern), everywhere, pattern.copy(), len(pattern)
    )


@njit(cache=True)
def mutate(limits: Limits, patterns: Pattern, line: Integers, rng: np.random.Generator) -> None:
    """Make one move or more in each pattern. `line` has a position of each ring, along an axis."""
    size = patterns.shape[1]
    where, what = np.zeros(size + 4, np.int64), np.zeros(size + 4, np.int8)
    for pattern in patterns:
        sums = rule_sums(limits, pattern)
        for _ in range(30):
            count = choose(limits, pattern, line, len(line) == size, where, what, rng)
            count = round_the_rings(limits, where, what, count)
            if admit(limits, pattern, sums, where, what, count) and rng.random() < 0.75:
                break


@njit(cache=True, inline="always")
def choose(
    limits: Limits,
    pattern: Pattern,
    free: Integers,
    is_bold: bool,
    where: Integers,
    what: Pattern,
    rng: np.random.Generator,
) -> int:
    """Write a move, as positions and their new species. Returns how many positions change.

    Bold moves are slides and swaps at any distance, which interference problems need.
    """
    if is_bold and rng.random() < _SLIDE:
        return _slide(pattern, free, where, what, rng)
    if limits.swaps_suffice or rng.random() < 0.5:
        # In an ordered crystal, nearly all of the swaps that cost little are short.
        is_short = not is_bold and rng.random() < _SHORT
        return _swap(limits, pattern, free, is_short, where, what, rng)
    # Charges and shared counts tie changes together, so that one alone may never be valid.
    wanted, count = 1 + int(4 * rng.random() ** 2), 0
    for _ in range(100):
        position = free[int(rng.random() * len(free))]
        species = int(rng.random() * limits.allowed.shape[1])
        is_change = limits.allowed[position, species] and species != pattern[position]
        for index in range(count):
            is_change &= where[index] != position
        if is_change:
            where[count], what[count] = position, species
            count += 1
            if count == wanted:
                break
    return count


@njit(cache=True, inline="always")
def _swap(
    limits: Limits,
    pattern: Pattern,
    free: Integers,
    is_short: bool,
    where: Integers,
    what: Pattern,
    rng: np.random.Generator,
) -> int:
    for _ in range(100):
        one, draw = free[int(rng.random() * len(free))], rng.random()
        other = free[int(draw * len(free))]
        if is_short:
            other = limits.nearest[one, int(draw * limits.nearest.shape[1])]
        if pattern[one] != pattern[other] and limits.block[one] == limits.block[other]:
            where[0], what[0], where[1], what[1] = one, pattern[other], other, pattern[one]
            return _balanced(limits, pattern, free, where, what, rng)
    return 0


@njit(cache=True, inline="always")
def _balanced(
    limits: Limits,
    pattern: Pattern,
    free: Integers,
    where: Integers,
    what: Pattern,
    rng: np.random.Generator,
) -> int:
    """Add small rings to a swap of two unequal ones, until it keeps the counts."""
    excess, count = _ring_size(limits, where[0]) - _ring_size(limits, where[1]), 2
    larger = 0 if excess > 0 else 1
    excess, first = abs(excess), int(rng.random() * len(free)) if excess else 0
    for index in range(len(free) if excess else 0):
        position = free[(first + index) % len(free)]
        if pattern[position] != what[larger] or limits.block[position] != limits.block[where[0]]:
            continue
        member, size = position, 0
        while not size or member != position:
            member, size = limits.following[member], size + 1
            if member == where[1 - larger]:
                size += len(pattern)
        if size <= excess:
            where[count], what[count] = position, what[1 - larger]
            excess, count = excess - size, count + 1
            if not excess:
                break
    return 0 if excess and limits.swaps_suffice else count


@njit(cache=True, inline="always")
def _ring_size(limits: Limits, position: int) -> int:
    member, size = limits.following[position], 1
    while member != position:
        member, size = limits.following[member], size + 1
    return size


@njit(cache=True)
def _slide(
    pattern: Pattern, line: Integers, where: Integers, what: Pattern, rng: np.random.Generator
) -> int:
    """Write a stretch of the line, rotated or reversed: it moves whole layers as one."""
    one, other = int(rng.random() * len(line)), int(rng.random() * len(line))
    first, length = min(one, other), abs(one - other) + 1
    shift = 1 + int(rng.random() ** 2 * length / 2)
    kind, count = rng.random(), 0
    for index in range(length):
        source = (index + shift if kind < 0.5 else index - shift) % length
        species = pattern[line[first + (length - 1 - index if kind > 0.8 else source)]]
        if species != pattern[line[first + index]]:
            where[count], what[count] = line[first + index], species
            count += 1
    return count


@njit(cache=True, inline="always")
def round_the_rings(limits: Limits, where: Integers, what: Pattern, count: int) -> int:
    """Extend a move to the positions that change with its own, each of which is in another ring."""
    total = count
    for index in range(count):
        position = limits.following[where[index]]
        while position != where[index]:
            where[total], what[total] = position, what[index]
            position, total = limits.following[position], total + 1
    return total


@njit(cache=True, inline="always")
def admit(
    limits: Limits, pattern: Pattern, sums: Integers, where: Integers, what: Pattern, count: int
) -> bool:
    """Make the changes if they are valid. `what` then holds the species that they replaced."""
    exchange(limits, pattern, sums, where, what, count)
    is_valid = count > 0
    for rule in range(len(sums)):
        is_valid &= (limits.bounds[0, rule] <= sums[rule]) & (sums[rule] <= limits.bounds[1, rule])
    for index in range(count):
        position = where[index]
        is_valid &= limits.allowed[position, pattern[position]]
        entry = position * limits.allowed.shape[1] + pattern[position]
        for conflict in range(limits.starts[entry], limits.starts[entry + 1]):
            is_valid &= pattern[limits.conflicts[conflict, 0]] != limits.conflicts[conflict, 1]
    if not is_valid:
        exchange(limits, pattern, sums, where, what, count)
    return is_valid


@njit(cache=True)
def exchange(
    limits: Limits, pattern: Pattern, sums: Integers, where: Integers, what: Pattern, count: int
) -> None:
    for index in range(count):
        position = where[index]
        pool, old, new = limits.pool[position], pattern[position], what[index]
        for rule in range(len(sums)):
            sums[rule] += limits.weights[pool, new, rule] - limits.weights[pool, old, rule]
        pattern[position], what[index] = new, old


@njit(cache=True)
def rule_sums(limits: Limits, pattern: Pattern) -> Integers:
    sums = np.zeros(limits.weights.shape[2], np.int64)
    for position in range(len(pattern)):
        for rule in range(len(sums)):
            sums[rule] += limits.weights[limits.pool[position], pattern[position], rule]
    return sums
