"""What the DFT calculators share: k-points, and checks of their input."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import PositiveFloat, PositiveInt

from mdts_workflows.calculators.core.base import CalculatorKind
from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from ase import Atoms

Grid = tuple[int, int, int]


class PlaneWaveCode(CalculatorKind):
    """A Γ-centred grid: `kpoints` as it is, or points at most `kspacing` apart (1/Å, with 2π)."""

    kpoints: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    kspacing: PositiveFloat | None = None

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if self.kpoints and self.kspacing:
            raise InputError("give kpoints or kspacing, not both")

    @property
    def suits_any_cell(self) -> bool:
        return self.kpoints is None

    def grid(self, atoms: Atoms) -> Grid | None:
        if self.kspacing is None:
            return self.kpoints
        lengths = 2 * math.pi * atoms.cell.reciprocal().lengths() * atoms.pbc
        a, b, c = (max(1, math.ceil(length / self.kspacing - 1e-9)) for length in lengths)
        return a, b, c

    def grid_words(self) -> str:
        if self.kpoints:
            return f", a {'×'.join(map(str, self.kpoints))} k-point grid"
        return f", k-points {self.kspacing:g} Å⁻¹ apart" if self.kspacing else ""


def refuse_reserved(given: Mapping[str, Any], reserved: Mapping[str, str]) -> None:
    """`reserved` says for each key what sets it."""
    for key in given.keys() & reserved.keys():
        raise InputError(f"leave out '{key}': {reserved[key]}")


def require_computable(atoms: Atoms) -> None:
    from mdts_workflows.calculators.core.atoms import require_vacuum

    if atoms.get_initial_magnetic_moments().ndim > 1:
        raise InputError("this calculator takes collinear moments only: one number an atom")
    require_vacuum(atoms, range(3))
