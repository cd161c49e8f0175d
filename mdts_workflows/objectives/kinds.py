"""The `objective:` section: a mapping with a `kind`, an Objective, or a plain function."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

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


def parse_objective(value: object, source: str = "", folder: Path | None = None) -> Objective:
    """Errors name `source`, and relative paths start from `folder`."""
    return _Section.parse({"objective": value}, source, folder).objective
