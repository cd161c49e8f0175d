"""A playout: simulated annealing on a linear model, with incremental updates."""

from typing import NamedTuple

import numpy as np
from numba import njit

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.supercell.counting import Incidence, rows_of
from mdts_workflows.model.waves import Medium, Stack, reflect
from mdts_workflows.search.guided.moves import (
    Limits,
    admit,
    choose,
    exchange,
    round_the_rings,
    rule_sums,
)

_PROBES = 24  # moves that measure the energy scale, and are not made
_COOLING = 0.08  # the last temperature over the first


class Model(NamedTuple):
    """A merit that is linear in the clusters' rows and in the reflectance at each frequency."""

    incidence: Incidence
    by_row: Floats
    stack: Stack
    matrices: Floats
    by_frequency: Floats

    @classmethod
    def of_clusters(cls, incidence: Incidence, by_row: Floats) -> "Model":
        medium = Medium.absent()
        return cls(incidence, by_row, medium.stack, medium.matrices, np.zeros(0))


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

    `free` has one position of each ring.
    The first temperature is `heat` times a typical move's gain.
    """
    incidence, gains, stack, matrices, by_frequency = model
    _, digit, starts, cluster, stride = incidence
    pattern, best = start.copy(), start.copy()
    rows, trial = rows_of(incidence, pattern), rows_of(incidence, pattern)
    sums = rule_sums(limits, pattern)
    where, what = np.zeros(len(start) + 4, np.int64), np.zeros(len(start) + 4, np.int8)
    work = np.zeros((8, len(by_frequency)))
    wave = _wave(stack, matrices, by_frequency, pattern, work)
    total, highest, temperature, probed = 0.0, -np.inf, 0.0, 0
    is_bold = len(by_frequency) > 0 and (limits.following == np.arange(len(start))).all()
    cooling = _COOLING ** (1 / steps)
    for _ in range(steps):
        count = choose(limits, pattern, free, is_bold, where, what, rng)
        count = round_the_rings(limits, where, what, count)
        if not admit(limits, pattern, sums, where, what, count):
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
            exchange(limits, pattern, sums, where, what, count)
    return best


@njit(cache=True)
def _wave(stack: Stack, matrices: Floats, weights: Floats, pattern: Pattern, work: Floats) -> float:
    reflect(stack, matrices, pattern, work, work[7])
    total = 0.0
    for frequency in range(len(weights)):
        total += weights[frequency] * work[7, frequency]
    return total
