"""What the DFT calculators share: k-points, and checks of their input."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import PositiveFloat, PositiveInt

from mdts_workflows.calculators.core.base import CalculatorKind
from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from ase import Atoms

    from mdts_workflows.calculators.core.workspace import Workspace

Grid = tuple[int, int, int]
_REVISION = 2  # raise it when a fix changes results, so that cached ones are not used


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

    def check_structures(self, samples: Callable[[], Sequence[Any]]) -> None:
        from mdts_workflows.calculators.core.atoms import to_atoms

        self.check_atoms([to_atoms(structure) for structure in samples()])

    def check_atoms(self, samples: Sequence[Atoms]) -> None:
        for atoms in samples:
            _require_collinear(atoms)

    def identity(self, workspace: Workspace, elements: Collection[str]) -> dict[str, Any]:
        return {**super().identity(workspace, elements), "revision": _REVISION}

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


def refuse_fixed_moment(key: str, samples: Sequence[Atoms]) -> None:
    """For a setting that holds the cell's moment at one value."""
    totals = sorted({abs(round(a.get_initial_magnetic_moments().sum(), 3)) for a in samples})
    if len(totals) > 1:
        raise InputError(
            f"leave out '{key}': it would give one total moment to structures whose own "
            f"range from {totals[0]:g} to {totals[-1]:g}"
        )


def require_computable(atoms: Atoms) -> None:
    from mdts_workflows.calculators.core.atoms import require_vacuum

    _require_collinear(atoms)
    require_vacuum(atoms, range(3))


def _require_collinear(atoms: Atoms) -> None:
    if atoms.get_initial_magnetic_moments().ndim > 1:
        raise InputError("this calculator takes collinear moments only: one number an atom")
