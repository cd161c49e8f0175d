"""The energy of a structure."""

from __future__ import annotations

from typing import Any, Literal

from mdts_workflows.calculators.settings import CalculatorSettings
from mdts_workflows.objectives.base import Context, Objective, Outcome


class Energy(Objective):
    kind: Literal["energy"] = "energy"
    calculator: CalculatorSettings

    @property
    def unit(self) -> str:
        return "eV"

    @property
    def declared_symmetry(self) -> str:
        return "crystal"

    def summary(self) -> str:
        return f"Total energies were computed with {self.calculator.summary()}."

    def citations(self) -> list[str]:
        return self.calculator.citations()

    def compute(self, structure: Any, context: Context) -> Outcome:
        from mdts_workflows.calculators.atoms import to_atoms

        atoms = to_atoms(structure)
        atoms.calc = self.calculator.create(context)
        energy = atoms.get_potential_energy()
        return Outcome(energy, properties={"energy": energy, "forces": atoms.get_forces()})
