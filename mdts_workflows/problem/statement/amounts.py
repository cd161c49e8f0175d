"""How much of a species a composition asks for: counts, shares like 25%, or any number."""

import re
from fractions import Fraction
from math import ceil, floor
from typing import Any

import numpy as np

from mdts_workflows.errors import InputError
from mdts_workflows.problem.statement.selection import SPAN

# A count, a share as text or "free"; or the least and the most.
Amount = int | str | tuple[int | str, int | str]
_SHARE = r"(?:\d+\.?\d*|\.\d+)\s*%|\d+\s*/\s*[1-9]\d*"
_SHARE_SPAN = re.compile(r"(\d+\.?\d*)\s*%?\s*(?:-|–|\.\.)\s*(\d+\.?\d*\s*%)")


def read_amount(value: Any) -> Amount:
    given = value
    if isinstance(value, str):
        value = value.strip()
        if value.lower() in ("free", "rest"):
            return "free"
        if span := SPAN.fullmatch(value):
            value = (int(span[1]), int(span[2] or span[1]))
        elif span := _SHARE_SPAN.fullmatch(value):
            value = (f"{span[1]}%", span[2])
    if isinstance(value, range) and value.step == 1:
        value = (value.start, value.stop - 1)
    ends = list(value) if isinstance(value, list | tuple | np.ndarray) else [value, value]
    if len(ends) == 2 and all(map(is_count, ends)):
        low, high = map(int, ends)
        if low <= high:
            return low if low == high else (low, high)
    elif len(ends) == 2 and all(_is_share(end) or (is_count(end) and end == 0) for end in ends):
        least, most = ("".join(end.split()) if end else "0%" for end in ends)
        if _share(least) <= _share(most) <= 1:
            return least if least == most else (least, most)
    raise ValueError(
        f"{given!r} is no count; write a whole number of sites (not a fraction), "
        "a share like 25%, a range like [2, 6] or [0%, 50%], or free"
    )


def is_count(value: Any) -> bool:
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    return is_number and value >= 0 and float(value).is_integer()


def bounds(amount: Amount, size: int) -> tuple[int, int]:
    """The least and the most of `size` positions."""
    low, high = amount if isinstance(amount, tuple) else (amount, amount)
    if isinstance(low, int) and isinstance(high, int):
        return low, high
    share, top = shares(amount)
    least, most = whole_range(share, top, size)
    if least > most:
        typed = low if low == high else f"{low} to {high}"
        raise InputError(f"{typed} of {size} positions is no whole number")
    return least, most


def shares(amount: Amount) -> list[float]:
    """The least and the most share, from 0 to 1."""
    if amount == "free":
        return [0.0, 1.0]
    ends = amount if isinstance(amount, tuple) else (amount, amount)
    if any(isinstance(end, int) and end for end in ends):
        typed = list(amount) if isinstance(amount, tuple) else amount
        raise InputError(
            f"the count {typed} cannot hold in cells of every size; with `cells`, "
            "write a share like 25% or 1/3, or a range like [0%, 50%]"
        )
    return [_share(end) if isinstance(end, str) else 0.0 for end in ends]


def whole_range(least: float, most: float, size: int) -> tuple[int, int]:
    return ceil(least * size - 1e-9), floor(most * size + 1e-9)


def _is_share(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(_SHARE, value.strip()))


def _share(text: str) -> float:
    if not text.endswith("%"):
        return float(Fraction(text))
    typed = Fraction(text[:-1]) / 100
    # 33%, 67% and 17% are how thirds and sixths are typed, and 8.3% a twelfth.
    sixths, simple = Fraction(round(typed * 6), 6), typed.limit_denominator(48)
    if "." not in text:
        return float(sixths if abs(sixths - typed) < 0.007 else typed)
    if sixths.denominator > 2 and 0 < sixths - typed < 0.0007:
        return float(sixths)
    return float(simple if simple and abs(simple - typed) < 0.0005 else typed)
