"""From the settings `goal` and `subject_to` to a `Goal`."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any

from mdts_workflows import goals
from mdts_workflows.errors import InputError, blaming, suggest
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.best import Best
from mdts_workflows.goals.limits import SIGNS, sign_of
from mdts_workflows.goals.pareto import MOST_OUTPUTS, Pareto
from mdts_workflows.goals.table import VALUE


def make_goal(goal: object = "min", subject_to: object = None) -> Goal:
    with blaming("goal"):
        unlimited = goal if isinstance(goal, Goal) else _read(tidy_goal(goal))
    return unlimited.within(subject_to) if subject_to else unlimited


def tidy_goal(goal: object) -> str | dict[str, Any]:
    """The one spelling that is stored."""
    if isinstance(goal, str):
        word = goal.strip().lower()
        if word not in SIGNS and word not in named_goals():
            raise InputError(
                f"unknown goal '{goal}'; {suggest(word, ['min', 'max', *named_goals()])}"
            )
        return word[:3] if word in SIGNS else word
    if not isinstance(goal, Mapping) or not goal:
        raise InputError(
            f"give 'min', 'max', or outputs as in {{energy: min, gap: max}}, not {goal!r:.80}"
        )
    tidy: dict[str, Any] = {}
    for name, given in goal.items():
        with blaming(name := str(name).strip()):
            if len(goal) == 1 and name.lower() in named_goals() and not isinstance(given, str):
                tidy[name.lower()] = given
            else:
                tidy[name] = "max" if sign_of(given) > 0 else "min"
    return tidy


@cache
def named_goals() -> dict[str, type[Goal]]:
    """The classes in this folder that have a `word`."""
    modules = [
        import_module(f"{goals.__name__}.{module.name}")
        for module in pkgutil.iter_modules(goals.__path__)
    ]
    found = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
    return {each.word: each for each in found if issubclass(each, Goal) and each.word}


def _read(goal: str | dict[str, Any]) -> Goal:
    if isinstance(goal, str):
        goal = {VALUE: goal} if goal in SIGNS else {goal: {}}
    name, options = next(iter(goal.items()))
    if not isinstance(options, str):
        with blaming(name):
            return _named(named_goals()[name], options or {})
    if len(goal) > MOST_OUTPUTS:
        raise InputError(
            f"a front can have at most {MOST_OUTPUTS} outputs, not {len(goal)}; "
            "hold the others in range with `subject_to`"
        )
    signs = {output: sign_of(word) for output, word in goal.items()}
    return Best(signs) if len(signs) == 1 else Pareto(signs)


def _named(kind: type[Goal], options: Any) -> Goal:
    if not isinstance(options, Mapping):
        raise InputError(f"give a mapping of its options, not {options!r:.80}")
    keywords = {str(key).strip().lower(): value for key, value in options.items()}
    known = signature(kind).parameters
    for key in keywords.keys() - known.keys():
        raise InputError(f"unknown key '{key}'; {suggest(key, known)}")
    return kind(**keywords)
