"""Sublattices of the whole-number lattice, each known by its Hermite normal form.

A form is `(a, b, c, d, e, f)`, for the rows `(a, b, c)`, `(0, d, e)` and `(0, 0, f)`, with
`b < d` and `c, e < f`. Its *number* is its place among all forms, by size. Trials store that
number, so the order is part of the stored format.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Mask

Form = tuple[int, int, int, int, int, int]
# The number of the first form of each size from 1 on, as far as has been needed.
_FIRST = [0]


def form_of(vectors: Iterable[Sequence[int]]) -> Form:
    """Of the lattice that three or more vectors span."""
    rows = [list(row) for row in vectors]
    for axis in range(3):
        top = rows[axis]
        for number in range(axis + 1, len(rows)):
            row = rows[number]
            while row[axis]:
                n = top[axis] // row[axis]
                top, row = row, [top[0] - n * row[0], top[1] - n * row[1], top[2] - n * row[2]]
            rows[number] = row
        rows[axis] = top if top[axis] > 0 else [-x for x in top]
    (a, b, c), (_, d, e), (_, _, f) = rows[:3]
    return a, b % d, (c - b // d * e) % f, d, e % f, f


def rows_of(form: Form) -> Ints:
    a, b, c, d, e, f = form
    return np.array([[a, b, c], [0, d, e], [0, 0, f]])


def point_index(form: Form | Ints, points: Ints) -> Ints:
    """Which point of the cell each lattice point is an image of. 0 is the origin."""
    a, b, c, d, e, f = form
    along_a, x = np.divmod(points[..., 0], a)
    along_b, y = np.divmod(points[..., 1] - along_a * b, d)
    return np.asarray((x * d + y) * f + (points[..., 2] - along_a * c - along_b * e) % f)


def number_of(form: Form) -> int:
    a, b, c, d, e, f = form
    earlier = sum(y * z * z for x, y, z in _diagonals(a * d * f) if (x, y) < (a, d))
    return _first(a * d * f) + earlier + (b * f + c) * f + e


def numbered_form(number: int) -> Form:
    while _FIRST[-1] <= number:
        _first(len(_FIRST) + 1)
    size = bisect_right(_FIRST, number)
    left = number - _first(size)
    for a, d, f in _diagonals(size):
        if left < d * f * f:
            return a, left // f**2, left // f % f, d, left % f, f
        left -= d * f * f
    raise AssertionError


def count_forms(size: int, repeats: Mask) -> int:
    x, y, _ = repeats.tolist()
    return int(sum((d * f) ** x * f**y for _, d, f in _diagonals(size, repeats)))


def forms_of_size(size: int, repeats: Mask) -> Iterator[Ints]:
    """Arrays with a form in each column, in order; only those along the axes that repeat."""
    x, y, _ = repeats.tolist()
    for a, d, f in _diagonals(size, repeats):
        b, c, e = np.indices((d if x else 1, f if x else 1, f if y else 1)).reshape(3, -1)
        yield np.array(np.broadcast_arrays(a, b, c, d, e, f))


def well_shaped(rows: Ints, lattice: Floats, repeats: Mask) -> Ints:
    """The same lattice by its shortest vectors (Minkowski's reduction), of the same hand."""
    rows, axes = rows.copy(), np.flatnonzero(repeats).tolist()
    steps = np.array(list(product((0, 1, -1), repeat=max(len(axes) - 1, 0))), dtype=int)
    is_shorter = len(axes) > 1
    while is_shorter:
        is_shorter = False
        for axis in axes:
            others = rows[[other for other in axes if other != axis]]
            shadow = np.linalg.lstsq((others @ lattice).T, rows[axis] @ lattice, rcond=None)[0]
            # The offset and the rounding let every machine settle a tie alike.
            whole = np.floor(shadow + 0.499).astype(int)
            tried = np.vstack([rows[axis], rows[axis] - (whole + steps) @ others])
            lengths = np.linalg.norm(tried @ lattice, axis=1)
            if best := int((lengths < lengths.min() + 1e-4).argmax()):
                rows[axis], is_shorter = tried[best], True
    return rows


def _first(size: int) -> int:
    while len(_FIRST) < size:
        _FIRST.append(_FIRST[-1] + sum(d * f * f for _, d, f in _diagonals(len(_FIRST))))
    return _FIRST[size - 1]


def _diagonals(size: int, repeats: Mask | None = None) -> list[tuple[int, int, int]]:
    every = [(a, d, size // a // d) for a in divisors(size) for d in divisors(size // a)]
    if repeats is None:
        return every
    return [row for row in every if (repeats | (np.array(row) == 1)).all()]


@cache
def divisors(number: int) -> list[int]:
    tried = np.arange(1, number + 1)
    found: list[int] = tried[number % tried == 0].tolist()
    return found
