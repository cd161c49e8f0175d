"""The `calculator:` key: a preset's name, or a mapping with a `kind`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from mdts_workflows.calculators.core.base import CalculatorKind
from mdts_workflows.inputs.by_kind import validate_kind

KINDS = {
    "emt": "mdts_workflows.calculators.ase.presets:Emt",
    "tersoff-sige": "mdts_workflows.calculators.ase.presets:TersoffPreset",
    "chgnet": "mdts_workflows.calculators.ase.chgnet:Chgnet",
    "ase": "mdts_workflows.calculators.ase.imported:AseCalculator",
    "lammps": "mdts_workflows.calculators.lammps.calculator:Lammps",
    "espresso": "mdts_workflows.calculators.espresso.calculator:Espresso",
    "vasp": "mdts_workflows.calculators.vasp.calculator:Vasp",
}


def _choose(value: Any, info: ValidationInfo) -> Any:
    return value if isinstance(value, CalculatorKind) else validate_kind(value, info, KINDS)


CalculatorSettings = Annotated[SerializeAsAny[CalculatorKind], BeforeValidator(_choose)]
