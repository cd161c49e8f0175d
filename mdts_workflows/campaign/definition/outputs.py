"""Which of a result's outputs to show, and how."""

from collections.abc import Iterable, Mapping

from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.table import VALUE


def listed(
    names: Iterable[str],
    outputs: Mapping[str, float],
    errors: Mapping[str, float],
    units: Mapping[str, str],
) -> str:
    """As in `gap 1.2 ± 0.1 eV, energy -4 eV`. The `value` goes without its name."""
    parts = []
    for name in filter(outputs.__contains__, names):
        error = f" ± {errors[name]:.2g}" if errors.get(name) else ""
        parts.append(
            f"{name * (name != VALUE)} {outputs[name]:.8g}{error} {units.get(name, '')}".strip()
        )
    return ", ".join(parts)


def shown_outputs(goal: Goal, objectives: Iterable[str]) -> list[str]:
    """Those that the goal needs, then the objectives' own."""
    first, *others = objectives
    needed = [first if name == VALUE else name for name in goal.outputs]
    return list(dict.fromkeys([*needed, first, *others]))
