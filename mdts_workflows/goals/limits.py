"""`subject_to`: the range that an output must lie in for a result to count."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.errors import InputError, blaming, suggest

SIGNS = {"min": -1.0, "minimise": -1.0, "minimize": -1.0, "minimum": -1.0}
SIGNS |= {"max": 1.0, "maximise": 1.0, "maximize": 1.0, "maximum": 1.0}
_KEYS = ("min", "max", "within", "of")
_FORMS = "give [least, most] with null for no bound, {min: …}, {max: …} or {within: …}"


@dataclass(frozen=True)
class Limit:
    """`within` is measured from the highest value so far if `sign` is 1, else from the lowest."""

    output: str
    low: float = -math.inf
    high: float = math.inf
    within: float | None = None
    sign: float = -1.0

    def bounds(self, values: Floats) -> tuple[float, float]:
        if self.within is None or np.isnan(values).all():
            return self.low, self.high
        if self.sign > 0:
            return max(self.low, float(np.nanmax(values)) - self.within), self.high
        return self.low, min(self.high, float(np.nanmin(values)) + self.within)

    def excess(self, values: Floats) -> Floats:
        """How far outside the bounds each value is."""
        low, high = self.bounds(values)
        return np.maximum(np.maximum(low - values, values - high), 0)

    def describe(self) -> str:
        parts = [f"at least {self.low:g}"] if self.low > -math.inf else []
        parts += [f"at most {self.high:g}"] if self.high < math.inf else []
        if self.within is not None:
            parts.append(f"within {self.within:g} of the {superlative(self.sign)}")
        return f"{self.output} {' and '.join(parts)}"


def superlative(sign: float) -> str:
    return "highest" if sign > 0 else "lowest"


def sign_of(word: object) -> float:
    if (sign := SIGNS.get(str(word).strip().lower())) is None:
        raise InputError(f"give 'min' or 'max', not {word!r:.80}")
    return sign


def read_limits(subject_to: object, signs: Mapping[str, float]) -> tuple[Limit, ...]:
    """`signs` says which way `within` looks, for the outputs that the goal itself seeks."""
    if not isinstance(subject_to, Mapping | None):
        raise InputError(f"give a mapping from outputs to their limits, not {subject_to!r:.80}")
    limits = []
    for name, given in (subject_to or {}).items():
        with blaming(output := str(name).strip()):
            limits.append(_read(output, given, signs.get(output, -1.0)))
    return tuple(limits)


def _read(output: str, given: Any, sign: float) -> Limit:
    if isinstance(given, list | tuple) and len(given) == 2:
        given = {"min": given[0], "max": given[1]}
    if not isinstance(given, Mapping):
        raise InputError(f"{_FORMS}, not {given!r:.80}")
    stated = {str(key).strip().lower(): value for key, value in given.items()}
    for key in stated.keys() - _KEYS:
        raise InputError(f"unknown key '{key}'; {suggest(key, _KEYS)}")
    low, high, within = (_bound(stated.get(key)) for key in _KEYS[:3])
    if (low, high, within) == (None,) * 3:
        raise InputError(f"this limits nothing; {_FORMS}")
    if within is not None and within < 0:
        raise InputError(f"within: must be 0 or more, not {within:g}")
    if "of" in stated:
        with blaming("of"):
            sign = sign_of(stated["of"])
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if low > high:
        raise InputError(f"nothing is at least {low:g} and at most {high:g}")
    return Limit(output, low, high, within, sign)


def _bound(given: Any) -> float | None:
    if given is None or str(given).strip().lower() in ("none", "null"):
        return None
    try:
        number = float(given)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number) or isinstance(given, bool):
        raise InputError(f"{given!r:.80} is not a plain number, in the output's own unit")
    return number if math.isfinite(number) else None
