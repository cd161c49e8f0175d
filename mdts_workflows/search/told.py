"""What a user tells a search, checked and put in the form of a `Record`."""

import math
import sys
from collections.abc import Iterable, Mapping, Sized
from dataclasses import replace
from numbers import Real
from typing import Any

from mdts_workflows.errors import InputError
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.table import VALUE
from mdts_workflows.scorable import is_scorable
from mdts_workflows.search.record import Known, Record


def with_result(record: Record, goal: Goal, value: Any, uncertainty: Any) -> Record:
    """`record` as done. The outputs may be NaN; one that the goal needs may not be absent."""
    first = goal.outputs[0]
    given = dict(value) if isinstance(value, Mapping) else {first: value}
    if goal.outputs == (VALUE,) and len(given) == 1:
        given[VALUE] = next(iter(given.values()))
    if missing := goal.missing(given):
        raise InputError(f"{missing} (give the outputs as a mapping, and name them in `goal`)")
    given.setdefault(VALUE, given[first])
    outputs = {
        str(name): _number(_naming("value", name), number)
        for name, number in given.items()
        if name in goal.outputs or isinstance(number, Real)
    }
    if not isinstance(uncertainty, Mapping):
        uncertainty = {first: uncertainty}
    errors = {
        name: amount(_naming("uncertainty", name), error)
        for name, error in uncertainty.items()
        if error is not None
    }
    for name in errors.keys() - outputs.keys():
        raise InputError(f"there is an uncertainty of '{name}', but no such output")
    is_first = outputs[VALUE] == outputs[first]
    main_error = errors.pop(VALUE, errors.get(first) if is_first else None)
    main = outputs.pop(VALUE)
    return replace(
        record, state="done", value=main, uncertainty=main_error, outputs=outputs, errors=errors
    )


def why_unscored(record: Record, goal: Goal) -> str | None:
    """Which of the outputs that the goal needs is not finite, if any is."""
    for name in goal.outputs:
        value = record.value if name == VALUE else record.outputs[name]
        if value is None or not is_scorable(value):
            return f"{_naming('value', name)} is {value}"
    return None


def known_rows(rows: Any) -> list[Known]:
    form = "give rows of (labels, value) or (labels, value, uncertainty)"
    if not is_collection(rows):
        raise InputError(f"{form}, not {rows!r:.80}; `read_known` makes them from a file")
    known = []
    for row in rows:
        parts: tuple[Any, ...] = tuple(row) if is_collection(row) else ()
        if not 2 <= len(parts) <= len(Known._fields) or not isinstance(parts[0], Sized):
            raise InputError(f"{form}; one row is {row!r:.80}")
        known.append(Known(*parts))
    return known


def is_collection(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | Mapping)


def how_many(name: str, given: Any) -> int:
    """A negative number is none, as when more is pending than a user's loop allows."""
    if not isinstance(given, int | Real) or math.isnan(given):
        raise InputError(f"{name}: give a whole number, not {given!r:.80}")
    return math.ceil(min(max(float(given), 0), sys.maxsize))


def amount(name: str, given: Any) -> float:
    if not 0 <= (number := _number(name, given)) < math.inf:
        raise InputError(f"{name} must be finite and not negative, not {number}")
    return number


def _naming(what: str, output: str) -> str:
    return f"the {what}" if output == VALUE else f"the {what} of '{output}'"


def _number(what: str, value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a number, not {value!r:.80}") from None
