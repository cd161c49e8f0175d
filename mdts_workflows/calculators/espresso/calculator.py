"""Quantum ESPRESSO's pw.x as a calculator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.espresso.settings import EspressoSettings

if TYPE_CHECKING:
    from ase import Atoms
    from ase.calculators.calculator import BaseCalculator

    from mdts_workflows.calculators.core.workspace import Workspace


class Espresso(EspressoSettings):
    def create(self, workspace: Workspace) -> BaseCalculator:
        from mdts_workflows.calculators.core.adapter import FunctionCalculator
        from mdts_workflows.calculators.espresso.run import single_point

        return FunctionCalculator(lambda atoms: single_point(self, atoms, workspace))

    def relax(self, atoms: Atoms, workspace: Workspace, convergence: Convergence) -> Atoms:
        from mdts_workflows.calculators.espresso.run import can_relax, relax

        # The first cell's grid throughout, or it could jump between one pattern and the next.
        fixed = self.model_copy(update={"kpoints": self.grid(atoms), "kspacing": None})
        if can_relax(self, atoms, convergence):
            return relax(fixed, atoms, workspace, convergence)
        return EspressoSettings.relax(fixed, atoms, workspace, convergence)
