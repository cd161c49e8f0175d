"""Relaxes atoms with any ASE calculator."""

import time
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.filters import UnitCellFilter
from ase.optimize import FIRE, LBFGS

from mdts_workflows.calculators.core.atoms import moved, results_of, right_handed
from mdts_workflows.calculators.core.checkpoint import Checkpoint
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace

# A relaxation that is over sooner than this writes no file.
SAVE_SECONDS = 2.0


class _PeriodicCellFilter(UnitCellFilter):
    """Strains the cell along its periodic axes only, so that a slab keeps its vacuum."""

    def get_forces(self, **keywords: Any) -> Any:
        forces = super().get_forces(**keywords)  # type: ignore[no-untyped-call]
        if not self.atoms.pbc.all():
            axes = self.atoms.cell[:] * self.atoms.pbc[:, None]
            along_them = np.linalg.pinv(axes) @ axes
            forces[-3:] = along_them @ forces[-3:] @ along_them
        return forces


def optimise(
    start: Atoms, calculator: BaseCalculator, workspace: Workspace, convergence: Convergence
) -> Atoms:
    checkpoint = Checkpoint(start, workspace)
    atoms = checkpoint.resume()
    # Some calculators divide by the signed volume, and so negate a left-handed cell's stress.
    if is_reversed := convergence.cell and start.cell.handedness < 0:
        atoms = right_handed(atoms)
    atoms.calc = calculator
    moving: Any = _PeriodicCellFilter(atoms) if convergence.cell else atoms
    saved = time.monotonic()
    # FIRE is slower, and finishes where the forces are too rough for a quasi-Newton method.
    first = (convergence.max_steps + 1) // 2
    for method, steps in ((LBFGS, first), (FIRE, convergence.max_steps - first)):
        for converged in method(moving, logfile=None).irun(fmax=convergence.max_force, steps=steps):
            results = results_of(atoms)
            if converged:
                checkpoint.discard()
                if is_reversed:
                    results["stress"] = atoms.get_stress()
                    return moved(atoms, -atoms.cell[:], atoms.positions, **results)
                return atoms
            if time.monotonic() - saved > SAVE_SECONDS:
                checkpoint.save(atoms)
                saved = time.monotonic()
    checkpoint.save(atoms)
    force = (moving.get_forces() ** 2).sum(axis=1).max() ** 0.5
    raise Failure(
        "unconverged",
        f"after max_steps = {convergence.max_steps} of relaxation a force of {force:.3g} eV/Å "
        f"is left; max_force is {convergence.max_force:g}",
    )
