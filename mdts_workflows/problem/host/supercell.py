"""A supercell as users write it: one number, three numbers, or three rows of three."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdts_workflows.errors import InputError

Supercell = Sequence[int] | Sequence[Sequence[int]]
_BETWEEN = re.compile(r" *[xX×,] *| +")


def check_supercell(value: Any) -> Supercell | None:
    if value is None:
        return None
    try:
        words = _BETWEEN.split(value.strip("[]() ")) if isinstance(value, str) else value
        numbers = np.array(words, dtype=float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim == 0:
        numbers = np.repeat(numbers, 3)
    is_whole = (np.abs(numbers) <= 1e6).all() and (numbers == np.rint(numbers)).all()
    if not is_whole or not (
        numbers.shape == (3, 3) or (numbers.shape == (3,) and min(numbers) > 0)
    ):
        raise InputError(
            f"supercell: write three whole numbers above 0, like [2, 2, 1], or a 3×3 matrix of "
            f"whole numbers, not {value!r}"
        )
    supercell: Supercell = numbers.astype(int).tolist()
    return supercell
