"""Relaxes atoms with any ASE calculator."""

import time
from typing import Any

from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.filters import UnitCellFilter
from ase.optimize import FIRE, LBFGS

from mdts_workflows.calculators.core.atoms import results_of
from mdts_workflows.calculators.core.checkpoint import Checkpoint
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace

# A relaxation that is over sooner than this writes no file.
SAVE_SECONDS = 2.0


def optimise(
    start: Atoms, calculator: BaseCalculator, workspace: Workspace, convergence: Convergence
) -> Atoms:
    checkpoint = Checkpoint(start, workspace)
    atoms = checkpoint.resume()
    atoms.calc = calculator
    moving: Any = UnitCellFilter(atoms) if convergence.cell else atoms
    saved = time.monotonic()
    # FIRE is slower, and finishes where the forces are too rough for a quasi-Newton method.
    first = (convergence.max_steps + 1) // 2
    for method, steps in ((LBFGS, first), (FIRE, convergence.max_steps - first)):
        for converged in method(moving, logfile=None).irun(fmax=convergence.max_force, steps=steps):
            results_of(atoms)
            if converged:
                checkpoint.discard()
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
