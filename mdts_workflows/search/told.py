"""What a user tells a search, checked and put in the form of a `Record`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from mdts_workflows.errors import InputError
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.table import VALUE
from mdts_workflows.scorable import is_scorable
from mdts_workflows.search.record import Record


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
    errors = {name: _error(name, error) for name, error in uncertainty.items() if error is not None}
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


def _naming(what: str, output: str) -> str:
    return f"the {what}" if output == VALUE else f"the {what} of '{output}'"


def _number(what: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a number, not {value!r:.80}") from None


def _error(output: str, given: Any) -> float:
    what = _naming("uncertainty", output)
    if not 0 <= (error := _number(what, given)) < math.inf:
        raise InputError(f"{what} must be finite and not negative, not {error}")
    return error
