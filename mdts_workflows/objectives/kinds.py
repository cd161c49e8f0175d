"""The `objective:` section: a mapping with a `kind`, an Objective, or a plain function."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo, field_validator

from mdts_workflows.inputs.by_kind import validate_kind
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.objectives.base import Objective

KINDS = {
    "conductance": "mdts_workflows.objectives.conductance:Conductance",
    "energy": "mdts_workflows.objectives.energy:Energy",
    "ewald": "mdts_workflows.objectives.ewald:Ewald",
    "lammps": "mdts_workflows.objectives.lammps_script:LammpsScript",
    "python": "mdts_workflows.objectives.python:PythonFunction",
}


def _choose(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, Objective):
        return value
    if callable(value):
        value = {"kind": "python", "function": value}
    return validate_kind(value, info, KINDS)


AnyObjective = Annotated[SerializeAsAny[Objective], BeforeValidator(_choose)]


class _Section(Settings):
    objective: AnyObjective


class ObjectiveKeys(Settings):
    """A campaign has one of these two keys."""

    objective: AnyObjective | None = None
    objectives: dict[str, AnyObjective] | None = None

    @field_validator("objective", mode="before")
    @classmethod
    def _is_one(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) or (
            _has_names(given)
            and all(isinstance(x, Mapping | Objective) or callable(x) for x in given.values())
        ):
            raise ValueError(f"for several, give `objectives` {_NAMES}")
        return given

    @field_validator("objectives", mode="before")
    @classmethod
    def _are_named(cls, given: Any) -> Any:
        if given is not None and not _has_names(given):
            raise ValueError(f"give them {_NAMES}; or one, under `objective`")
        return given


_NAMES = "by name, as in {energy: {kind: energy, …}, gap: {kind: python, …}}"


def _has_names(given: Any) -> bool:
    return isinstance(given, Mapping) and not any(str(key).lower() == "kind" for key in given)


def parse_objective(value: object, source: str = "", folder: Path | None = None) -> Objective:
    """Errors name `source`, and relative paths start from `folder`."""
    return _Section.parse({"objective": value}, source, folder).objective
