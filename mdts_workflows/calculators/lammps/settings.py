"""The settings of LAMMPS: a pair style and its potential files."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mdts_workflows.calculators.core.base import CalculatorKind
from mdts_workflows.calculators.lammps.files import LAMMPS_CITATION, LammpsFiles
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import AnyCase

if TYPE_CHECKING:
    from mdts_workflows.calculators.core.workspace import Workspace

_SINGLES_OUT = re.compile(r"\s*(region|set\s+atom|fix\s+\S+\s+\S+\s+(?!qeq|acks2)\S)")


def _lines(value: Any) -> Any:
    if isinstance(value, str):
        return [line for line in value.splitlines() if line.strip()]
    return value


Lines = Annotated[tuple[str, ...], BeforeValidator(_lines)]


class LammpsSettings(LammpsFiles, CalculatorKind):
    """`commands` follow the pair style: a `kspace_style`, a `pair_modify`, a `fix qeq`."""

    kind: Literal["lammps"] = "lammps"
    pair_style: str = Field(pattern=r"^.*\S.*\s*$")
    pair_coeff: Lines = Field(min_length=1)
    commands: Lines = ()
    units: Annotated[Literal["metal", "real"], AnyCase] = "metal"

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        lines = self._stated_lines()
        self.store_files_of(lines, context)
        self.settle_species(lines)
        if not self.species:
            raise InputError("species: list the element of each atom type, like [Si, Ge]")

    def _stated_lines(self) -> list[str]:
        stated = [("pair_style", self.pair_style), *(("pair_coeff", c) for c in self.pair_coeff)]
        pairs = [f"{name} {text.strip().removeprefix(name).strip()}" for name, text in stated]
        return [*pairs, *self.commands]

    def potential_lines(self) -> list[str]:
        return [self.localised(line) for line in self._stated_lines()]

    @property
    def keeps_symmetry(self) -> bool:
        return not any(map(_SINGLES_OUT.match, self.with_included(self.commands)))

    @property
    def needs_charges(self) -> bool:
        sets_them = any("charge" in line or "qeq" in line for line in self.commands)
        return "coul" in self.pair_style and not sets_them

    def check(self, elements: Collection[str]) -> None:
        self.check_species(elements)

    def register_files(self, workspace: Workspace, elements: Collection[str]) -> None:
        for key in self.worker_files.values():
            workspace.named_file(key)

    def summary(self) -> str:
        files = f" ({', '.join(self.file_names())})" if self.file_names() else ""
        return f"LAMMPS and its {self.potential_lines()[0].split()[1]} pair style{files}"

    def citations(self) -> list[str]:
        return [LAMMPS_CITATION]
