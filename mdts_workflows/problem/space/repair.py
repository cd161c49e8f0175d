"""Rids a pattern of its conflicts by annealing, so that a tight minimum distance is no obstacle."""

from __future__ import annotations

import numpy as np
from numba import njit

from mdts_workflows.arrays import Ints, Mask, Pattern
from mdts_workflows.problem.space.conditions import Conditions
from mdts_workflows.problem.space.conflicts import Conflicts

# In conflicts. Cold, a loose constraint is met at once; a tight one needs the sites to order.
_COLD, _HOT = 0.12, 0.6


def repaired(
    conditions: Conditions,
    pairs: Conflicts,
    pattern: Pattern,
    free: Mask,
    sweeps: int,
    rng: np.random.Generator,
) -> Pattern | None:
    """`pattern` meets the count rules. Each attempt is four times as long, up to `sweeps`."""
    counts, movable = conditions.counts, np.flatnonzero(free)
    if not len(movable):
        return None
    species = pattern.astype(np.int64)
    is_met = _anneal(
        species,
        movable,
        conditions.pool,
        conditions.allowed,
        np.ascontiguousarray(counts.weights.transpose(1, 2, 0)),
        counts.low,
        counts.high,
        pairs.starts,
        pairs.targets,
        sweeps,
        int(rng.integers(1, 2**63)),
    )
    return species.astype(np.int8) if is_met else None


@njit(cache=True)
def _place(placement: int, change: int, rivals: Ints, starts: Ints, targets: Ints) -> int:
    """Adds or removes a placement, and returns the change in the number of conflicts."""
    for edge in range(starts[placement], starts[placement + 1]):
        rivals[targets[edge]] += change
    return int(change * rivals[placement])


@njit(cache=True)
def _shared(one: int, other: int, old: int, new: int, starts: Ints, targets: Ints) -> int:
    """What the conflicts between two positions add to the change that swapping them makes."""
    total = 0
    for mine in (old, new):
        for edge in range(starts[one + mine], starts[one + mine + 1]):
            theirs = targets[edge] - other
            if theirs in (old, new):
                total += -1 if theirs == mine else 1
    return total


@njit(cache=True)
def _random(state: np.ndarray) -> float:
    """Xorshift; a NumPy generator takes longer to pass in than a small repair does."""
    x = state[0]
    x ^= x << np.uint64(13)
    x ^= x >> np.uint64(7)
    x ^= x << np.uint64(17)
    state[0] = x
    return float(x >> np.uint64(11)) / 2.0**53


@njit(cache=True)
def _anneal(  # noqa: C901
    species: Ints,
    movable: Ints,
    pool: Ints,
    allowed: Mask,
    weights: Ints,
    low: Ints,
    high: Ints,
    starts: Ints,
    targets: Ints,
    sweeps: int,
    seed: int,
) -> bool:
    kinds = allowed.shape[1]
    state = np.full(1, seed, dtype=np.uint64)
    rivals = np.zeros(allowed.size, dtype=np.int64)
    sums, after = np.zeros(len(low), dtype=np.int64), np.zeros(len(low), dtype=np.int64)
    conflicts, excess = 0, 0.0
    for position in range(len(species)):
        conflicts += _place(position * kinds + species[position], 1, rivals, starts, targets)
        for rule in range(len(low)):
            sums[rule] += weights[pool[position], species[position], rule]
    length, hottest = min(30, sweeps), _COLD
    while sweeps > 0:
        steps = length * len(movable)
        for step in range(steps):
            one = other = movable[int(_random(state) * len(movable))]
            old, new = species[one], int(_random(state) * kinds)
            # A quench leaves alone what is in no conflict, so that the change stays small.
            if hottest == _COLD and excess == 0 and rivals[one * kinds + old] == 0:
                continue
            if _random(state) < 0.7:
                other = movable[int(_random(state) * len(movable))]
                new = species[other]
            if new == old or not (allowed[one, new] and allowed[other, old]):
                continue
            broken = 0.0
            for rule in range(len(low)):
                after[rule] = sums[rule] + weights[pool[one], new, rule]
                after[rule] -= weights[pool[one], old, rule]
                if other != one:
                    after[rule] += weights[pool[other], old, rule] - weights[pool[other], new, rule]
                broken += 0.5 * max(low[rule] - after[rule], after[rule] - high[rule], 0)
            change = rivals[one * kinds + new] - rivals[one * kinds + old]
            if other != one:
                change += rivals[other * kinds + old] - rivals[other * kinds + new]
            temperature = _COLD + (hottest - _COLD) * (1 - step / steps)
            room = excess - broken - temperature * np.log(_random(state) + 1e-300)
            # A swap's own two placements shift this first guess by at most two.
            if change - 2 * (other != one) > room:
                continue
            if other != one:
                change += _shared(one * kinds, other * kinds, old, new, starts, targets)
                if change > room:
                    continue
                _place(other * kinds + new, -1, rivals, starts, targets)
                _place(other * kinds + old, 1, rivals, starts, targets)
                species[other] = old
            _place(one * kinds + old, -1, rivals, starts, targets)
            _place(one * kinds + new, 1, rivals, starts, targets)
            species[one] = new
            conflicts, excess = conflicts + change, broken
            sums, after = after, sums
            if conflicts == 0 and excess == 0:
                return True
        sweeps -= length
        length, hottest = min(4 * length, sweeps), _HOT
    return False
