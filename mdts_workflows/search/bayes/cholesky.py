"""The rank-one update of a Cholesky factor."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, fastmath=True)
def add_outer_product(upper: NDArray[np.float64], vector: NDArray[np.float64]) -> None:
    """Turn the U of A = UᵀU into that of A + vvᵀ, in place, by Givens rotations."""
    rest = vector.copy()
    for i in range(len(rest)):
        length = np.hypot(upper[i, i], rest[i])
        cosine, sine = upper[i, i] / length, rest[i] / length
        row, tail = upper[i, i:], rest[i:]
        for j in range(len(row)):
            row[j], tail[j] = cosine * row[j] + sine * tail[j], cosine * tail[j] - sine * row[j]
