"""Counting clusters. A *row* is one class of cluster with one choice of species."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mdts_workflows.arrays import Floats, Integers, Pattern

Roles = NDArray[np.uint8]  # by entry; members of a cluster in one role can change places


class Incidence(NamedTuple):
    """A cluster's row is its `base`, plus `stride` times the digit of each member's species."""

    base: NDArray[np.int32]
    digit: NDArray[np.int32]
    starts: Integers
    """Position p's entries in the next two arrays are starts[p]:starts[p + 1]."""
    cluster: NDArray[np.uint32]
    stride: NDArray[np.int32]


@njit(cache=True)
def rows_of(incidence: Incidence, pattern: Pattern) -> NDArray[np.int32]:
    base, digit, starts, cluster, stride = incidence
    rows = base.copy()
    for position in range(len(pattern)):
        step = digit[pattern[position]]
        if step:
            for entry in range(starts[position], starts[position + 1]):
                rows[cluster[entry]] += step * stride[entry]
    return rows


@njit(cache=True)
def count_features(
    incidence: Incidence,
    row_starts: Integers,
    columns: NDArray[np.uint32],
    values: Floats,
    patterns: Pattern,
    features: Floats,
) -> None:
    """Add each pattern's row counts, times a CSR matrix, to `features`.

    Only the positions that differ from the previous pattern are visited. The counts are whole
    numbers, so the result does not depend on the order of the patterns.
    """
    base, digit, starts, cluster, stride = incidence
    rows = base.copy()
    counts = np.zeros(len(row_starts) - 1, np.int32)
    for row in rows:
        counts[row] += 1
    digits = np.zeros(patterns.shape[1], np.int32)
    for index in range(len(patterns)):
        for position in range(len(digits)):
            step = digit[patterns[index, position]] - digits[position]
            if step:
                digits[position] += step
                for entry in range(np.uint64(starts[position]), np.uint64(starts[position + 1])):
                    old = rows[cluster[entry]]
                    new = old + step * stride[entry]
                    rows[cluster[entry]] = new
                    counts[np.uint32(old)] -= 1
                    counts[np.uint32(new)] += 1
        for row in range(len(counts)):
            if counts[row]:
                for entry in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
                    features[index, columns[entry]] += counts[row] * values[entry]
