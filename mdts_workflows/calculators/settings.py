"""The `calculator:` key: a preset's name, or a mapping with a `kind`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from mdts_workflows.calculators.base import CalculatorKind
from mdts_workflows.inputs.by_kind import validate_kind

KINDS = {
    "emt": "mdts_workflows.calculators.presets:Emt",
    "tersoff-sige": "mdts_workflows.calculators.presets:TersoffPreset",
    "ase": "mdts_workflows.calculators.imported:AseCalculator",
    "lammps": "mdts_workflows.calculators.lammps:Lammps",
    "espresso": "mdts_workflows.calculators.espresso:Espresso",
    "vasp": "mdts_workflows.calculators.vasp:Vasp",
}


def _choose(value: Any, info: ValidationInfo) -> Any:
    return value if isinstance(value, CalculatorKind) else validate_kind(value, info, KINDS)


CalculatorSettings = Annotated[SerializeAsAny[CalculatorKind], BeforeValidator(_choose)]
