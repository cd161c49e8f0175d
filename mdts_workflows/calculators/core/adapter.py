"""An ASE calculator around a function that computes everything at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator

from mdts_workflows.calculators.core.failure import Failure


class FunctionCalculator(Calculator):
    """`compute(atoms)` gives the energy, the forces and the stress, in ASE's units."""

    def __init__(self, compute: Callable[[Atoms], dict[str, Any]]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.implemented_properties = ["energy", "free_energy", "forces", "stress"]
        self._compute = compute

    def calculate(self, atoms: Any = None, properties: Any = (), system_changes: Any = ()) -> None:
        self.results = {}
        self.atoms = atoms = self.atoms if atoms is None else atoms.copy()
        results = self._compute(atoms)
        if not all(np.isfinite(values).all() for values in results.values()):
            raise Failure("not finite", "the energy, a force or the stress is NaN or infinite")
        self.results = {"free_energy": results["energy"], **results}
