"""LAMMPS as a calculator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mdts_workflows.calculators.lammps.settings import LammpsSettings

if TYPE_CHECKING:
    from ase.calculators.calculator import BaseCalculator

    from mdts_workflows.calculators.core.workspace import Workspace


class Lammps(LammpsSettings):
    def create(self, workspace: Workspace) -> BaseCalculator:
        from mdts_workflows.calculators.core.adapter import FunctionCalculator
        from mdts_workflows.calculators.lammps.engines import ByCommand, InProcess

        engine = ByCommand if workspace.env.get("lammps_command") else InProcess
        return FunctionCalculator(engine(self, workspace).compute)
