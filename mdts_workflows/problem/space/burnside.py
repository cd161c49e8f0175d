"""Exact numbers of patterns, and of distinct ones by Burnside's lemma."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import comb, prod
from typing import TYPE_CHECKING

import numpy as np

from mdts_workflows.arrays import Ints
from mdts_workflows.problem.space.counts import Counts, Numbers, advanced, choices

if TYPE_CHECKING:
    from mdts_workflows.problem.symmetry.group import Symmetry

# Terms that one count may add up before it is given up; a few seconds' work.
_MAX_TERMS = 1_000_000
# Of a pool that an operation maps to itself: how many cycles have each length.
Cycles = Mapping[int, int]


def count_distinct(counts: Counts, pool: Ints, symmetry: Symmetry) -> int | None:
    """The mean, over the operations, of the patterns that each leaves unchanged."""
    first_member = np.unique(pool, return_index=True)[1]
    types: Counter[tuple[Numbers, Numbers, Numbers]] = Counter()
    for permutation, copies in symmetry.classes():
        codes, positions = np.unique(
            pool * (len(pool) + 1) + _cycle_lengths(permutation), return_counts=True
        )
        orbit = _cycle_names(pool[permutation[first_member]])
        types[tuple(orbit.tolist()), tuple(codes.tolist()), tuple(positions.tolist())] += copies
    total, budget = 0, [_MAX_TERMS]
    for (orbit_of, kinds, numbers), copies in types.items():
        # Pools that the operation exchanges hold the same table row, so they count as one.
        leaders = sorted(set(orbit_of))
        cycles: dict[int, dict[int, int]] = {leader: {} for leader in leaders}
        for code, number in zip(kinds, numbers, strict=True):
            member, length = divmod(code, len(pool) + 1)
            if member in cycles:
                visits = length // orbit_of.count(member)
                cycles[member][visits] = number // visits
        merged = counts
        if len(leaders) < len(orbit_of):
            weights = np.einsum(
                "rpk,pl->rlk", counts.weights, np.equal.outer(orbit_of, leaders) * 1
            )
            sizes, allowed = counts.sizes[leaders], counts.allowed[leaders]
            merged = Counts(sizes, allowed, weights, counts.low, counts.high)
        unchanged = count_tables(merged, list(cycles.values()), budget)
        if unchanged is None:
            return None
        total += copies * unchanged
    return total // symmetry.order


def count_tables(
    counts: Counts, cycles: Sequence[Cycles], budget: list[int] | None = None
) -> int | None:
    """The ways to give each cycle one species within the rules; None if `budget` runs out."""
    budget = budget or [_MAX_TERMS]
    if counts.solve(*counts.state(np.zeros(counts.allowed.shape, dtype=int))) is None:
        return 0
    windows = counts.windows(counts.sizes.tolist())
    ways: dict[tuple[Numbers, Numbers], int] = {((), (0,) * len(counts.low)): 1}
    skipped = -1
    for depth, step in enumerate(counts.steps):
        if step.pool == skipped:
            continue
        lengths = sorted(cycles[step.pool], reverse=True)
        whole = tuple(cycles[step.pool][length] for length in lengths)
        rest = [later for later in counts.steps[depth:] if later.pool == step.pool]
        following: dict[tuple[Numbers, Numbers], int] = defaultdict(int)
        # Species that no rule counts are shared out by one power, not one by one.
        is_free = not any(term[1] for later in rest for term in later.terms)
        skipped = step.pool if is_free else skipped
        for (left, sums), number in ways.items():
            left = left or whole
            room = sum(length * cycle for length, cycle in zip(lengths, left, strict=True))
            span = choices(step, room, sums, windows[step.pool])
            if is_free:
                following[(), sums] += number * len(rest) ** sum(left) * bool(span)
                continue
            for taken, positions in _takings(lengths, left, span.start, span.stop - 1):
                after = advanced(step, sums, positions)
                kept = tuple(after[r] if r in step.open_rules else 0 for r in range(len(after)))
                others = tuple(had - took for had, took in zip(left, taken, strict=True))
                factor = prod(map(_binomial, left, taken))
                following[() if step.is_last else others, kept] += number * factor
                budget[0] -= 1 + number.bit_length() // 300
                if budget[0] < 0:
                    return None
        ways = following
    return sum(ways.values())


_binomial = lru_cache(maxsize=20_000)(comb)


def _takings(
    lengths: Sequence[int], left: Numbers, low: int, high: int
) -> Iterator[tuple[Numbers, int]]:
    """How many cycles of each length cover `low` to `high` positions, and how many they cover."""
    if not lengths:
        yield (), 0
        return
    length = lengths[0]
    later = sum(size * number for size, number in zip(lengths[1:], left[1:], strict=True))
    for number in range(max(0, -((later - low) // length)), min(left[0], high // length) + 1):
        covered = number * length
        for taken, more in _takings(lengths[1:], left[1:], low - covered, high - covered):
            yield (number, *taken), covered + more


def _cycle_names(permutation: Ints) -> Ints:
    """The least member of each element's cycle."""
    names, jump = np.arange(len(permutation)), permutation.astype(np.intp)
    while True:
        further = np.minimum(names, names[jump])
        if (further == names).all():
            return names
        names, jump = further, jump[jump]


def _cycle_lengths(permutation: Ints) -> Ints:
    names = _cycle_names(permutation)
    return np.bincount(names)[names]
