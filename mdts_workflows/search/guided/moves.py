"""Compiled walks through the patterns that keep every constraint but the user's predicate."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mdts_workflows.search.guided.counting import Incidence, rows_of
from mdts_workflows.search.guided.neighbours import Floats, Integers
from mdts_workflows.search.guided.waves import Stack, reflect
from mdts_workflows.search.history import Pattern

if TYPE_CHECKING:
    from mdts_workflows.problem.space import Space

_PROBES = 24  # moves that measure the energy scale, and are not made
_COOLING = 0.08  # the last temperature over the first
_SLIDE = 0.3


class Limits(NamedTuple):
    """A space's constraints. Entry p × species + s of `starts` finds the conflicts of s at p."""

    allowed: NDArray[np.bool_]
    block: Integers
    cell: Integers
    weights: Integers
    """By cell, species and rule."""
    bounds: Integers
    starts: Integers
    conflicts: Integers
    swaps_suffice: bool


class Model(NamedTuple):
    """A merit that is linear in the clusters' rows and in the reflectance at each frequency."""

    incidence: Incidence
    by_row: Floats
    stack: Stack
    matrices: Floats
    by_frequency: Floats


def limits_of(space: "Space") -> Limits:
    kinds = space.allowed.shape[1]
    conflicts = np.array(space.conflicts, np.int64).reshape(-1, 4)
    conflicts = np.vstack([conflicts, conflicts[:, [2, 3, 0, 1]]])
    entries = conflicts[:, 0] * kinds + conflicts[:, 1]
    order = np.argsort(entries, kind="stable")
    return Limits(
        np.array(space.allowed, bool, order="C"),
        np.array(space.block, np.int64),
        np.array(space.cell, np.int64),
        np.array(space.counts.weights.transpose(1, 2, 0), np.int64, order="C"),
        np.array([space.counts.low, space.counts.high], np.int64),
        np.searchsorted(entries[order], np.arange(space.allowed.size + 1)),
        np.array(conflicts[order, 2:], order="C"),
        bool(space.swaps_suffice),
    )


@njit(cache=True)
def anneal(
    limits: Limits,
    model: Model,
    start: Pattern,
    free: Integers,
    steps: int,
    heat: float,
    rng: np.random.Generator,
) -> Pattern:
    """The best pattern met, other than `start`, by the `model`.

    Only the `free` positions change. The first temperature is `heat` times a typical move's gain.
    """
    incidence, gains, stack, matrices, by_frequency = model
    _, digit, starts, cluster, stride = incidence
    pattern, best = start.copy(), start.copy()
    rows, trial = rows_of(incidence, pattern), rows_of(incidence, pattern)
    sums = _sums(limits, pattern)
    where, what = np.zeros(len(free) + 4, np.int64), np.zeros(len(free) + 4, np.int8)
    work = np.zeros((8, len(by_frequency)))
    wave = _wave(stack, matrices, by_frequency, pattern, work)
    total, highest, temperature, probed = 0.0, -np.inf, 0.0, 0
    cooling = _COOLING ** (1 / steps)
    for _ in range(steps):
        if len(by_frequency) and rng.random() < _SLIDE:
            count = _slide(pattern, free, where, what, rng)
        else:
            count = _choose(limits, pattern, free, where, what, rng)
        if not _admit(limits, pattern, sums, where, what, count):
            continue
        new_wave = _wave(stack, matrices, by_frequency, pattern, work) if len(by_frequency) else 0.0
        gain = new_wave - wave
        for index in range(count):
            position = where[index]
            step = digit[pattern[position]] - digit[what[index]]
            for entry in range(np.uint64(starts[position]), np.uint64(starts[position + 1])):
                old = trial[cluster[entry]]
                new = old + step * stride[entry]
                trial[cluster[entry]] = new
                gain += gains[np.uint32(new)] - gains[np.uint32(old)]
        probed += 1
        if probed <= _PROBES:
            temperature += heat * abs(gain) / _PROBES
        accept = probed > _PROBES and gain >= temperature * np.log(1.0 - rng.random())
        temperature *= cooling
        source, target = (trial, rows) if accept else (rows, trial)
        for index in range(count):
            position = where[index]
            for entry in range(np.uint64(starts[position]), np.uint64(starts[position + 1])):
                target[cluster[entry]] = source[cluster[entry]]
        if total + gain > highest and abs(total + gain) > 1e-12:
            highest = total + gain
            best = pattern.copy()
        if accept:
            total, wave = total + gain, new_wave
        else:
            _exchange(limits, pattern, sums, where, what, count)
    return best


@njit(cache=True)
def _wave(stack: Stack, matrices: Floats, weights: Floats, pattern: Pattern, work: Floats) -> float:
    reflect(stack, matrices, pattern, work, work[7])
    total = 0.0
    for frequency in range(len(weights)):
        total += weights[frequency] * work[7, frequency]
    return total


@njit(cache=True)
def mutate(limits: Limits, patterns: Pattern, line: Integers, rng: np.random.Generator) -> None:
    """Make one move or more in each pattern. `line` is the positions in order along an axis."""
    where, what = np.zeros(len(line) + 4, np.int64), np.zeros(len(line) + 4, np.int8)
    for pattern in patterns:
        sums = _sums(limits, pattern)
        for _ in range(30):
            if rng.random() < _SLIDE:
                count = _slide(pattern, line, where, what, rng)
            else:
                count = _choose(limits, pattern, line, where, what, rng)
            if _admit(limits, pattern, sums, where, what, count) and rng.random() < 0.75:
                break


@njit(cache=True, inline="always")
def _choose(
    limits: Limits,
    pattern: Pattern,
    free: Integers,
    where: Integers,
    what: Pattern,
    rng: np.random.Generator,
) -> int:
    """Write a swap or, where counts can change, a few new species. Returns how many changes."""
    if limits.swaps_suffice or rng.random() < 0.5:
        for _ in range(100):
            one, other = free[int(rng.random() * len(free))], free[int(rng.random() * len(free))]
            if pattern[one] != pattern[other] and limits.block[one] == limits.block[other]:
                where[0], what[0], where[1], what[1] = one, pattern[other], other, pattern[one]
                return 2
        return 0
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
def _admit(
    limits: Limits, pattern: Pattern, sums: Integers, where: Integers, what: Pattern, count: int
) -> bool:
    """Make the changes if they are valid. `what` then holds the species that they replaced."""
    _exchange(limits, pattern, sums, where, what, count)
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
        _exchange(limits, pattern, sums, where, what, count)
    return is_valid


@njit(cache=True)
def _exchange(
    limits: Limits, pattern: Pattern, sums: Integers, where: Integers, what: Pattern, count: int
) -> None:
    for index in range(count):
        position = where[index]
        cell, old, new = limits.cell[position], pattern[position], what[index]
        for rule in range(len(sums)):
            sums[rule] += limits.weights[cell, new, rule] - limits.weights[cell, old, rule]
        pattern[position], what[index] = new, old


@njit(cache=True)
def _sums(limits: Limits, pattern: Pattern) -> Integers:
    sums = np.zeros(limits.weights.shape[2], np.int64)
    for position in range(len(pattern)):
        for rule in range(len(sums)):
            sums[rule] += limits.weights[limits.cell[position], pattern[position], rule]
    return sums
