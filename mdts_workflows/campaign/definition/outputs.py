"""Which of a result's outputs to show, and how."""

from collections.abc import Iterable, Mapping
from typing import Any

from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.figures import figures, grid_error
from mdts_workflows.goals.table import VALUE


def written(
    value: float | None, error: float | None, properties: Mapping[str, Any], output: str
) -> tuple[str, str]:
    """An output and its error, or its grid error; empty where there is none."""
    if value is not None and (of_grid := grid_error(properties, output)):
        return figures(value, of_grid)
    return "" if value is None else f"{value:.8g}", "" if error is None else f"{error:.2g}"


def listed(
    names: Iterable[str],
    outputs: Mapping[str, float],
    errors: Mapping[str, float],
    units: Mapping[str, str],
    properties: Mapping[str, Any],
) -> str:
    """As in `gap 1.2 ± 0.1 eV, energy -4 eV`. The `value` goes without its name."""
    parts = []
    for name in filter(outputs.__contains__, names):
        figure = " ± ".join(
            filter(None, written(outputs[name], errors.get(name) or None, properties, name))
        )
        parts.append(f"{name * (name != VALUE)} {figure} {units.get(name, '')}".strip())
    return ", ".join(parts)


def shown_outputs(goal: Goal, objectives: Iterable[str]) -> list[str]:
    """Those that the goal needs, then the objectives' own."""
    first, *others = objectives
    needed = [first if name == VALUE else name for name in goal.outputs]
    return list(dict.fromkeys([*needed, first, *others]))
