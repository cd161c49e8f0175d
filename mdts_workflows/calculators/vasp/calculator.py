"""VASP as a calculator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.vasp.settings import VaspSettings

if TYPE_CHECKING:
    from ase import Atoms
    from ase.calculators.calculator import BaseCalculator

    from mdts_workflows.calculators.core.workspace import Workspace


class Vasp(VaspSettings):
    def create(self, workspace: Workspace) -> BaseCalculator:
        from mdts_workflows.calculators.core.adapter import FunctionCalculator
        from mdts_workflows.calculators.vasp.run import VaspRun

        return FunctionCalculator(
            lambda atoms: VaspRun(self, atoms, workspace).run(atoms).calc.results
        )

    def relax(self, atoms: Atoms, workspace: Workspace, convergence: Convergence) -> Atoms:
        from mdts_workflows.calculators.core.adapter import FunctionCalculator
        from mdts_workflows.calculators.core.optimiser import optimise
        from mdts_workflows.calculators.vasp.run import VaspRun

        vasp = VaspRun(self, atoms, workspace)
        if atoms.pbc.all() or not convergence.cell or "LATTICE_CONSTRAINTS" in self.incar:
            return vasp.relax(convergence)
        # VASP's own relaxation would let the vacuum close.
        smearing = self.smearing_for_forces(vasp.elements)
        steps = FunctionCalculator(lambda step: vasp.run(step, **smearing).calc.results)
        relaxed = optimise(atoms, steps, workspace, convergence)
        return vasp.run(relaxed) if smearing else relaxed
