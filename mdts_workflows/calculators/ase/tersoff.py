"""Tersoff's potential for silicon and germanium: Phys. Rev. B 39, 5566 (1989)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes
from ase.stress import full_3x3_to_voigt_6_stress
from numpy.typing import NDArray
from pymatgen.optimization.neighbors import find_points_in_spheres

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.errors import CalculationError

ELEMENTS = ("Si", "Ge")


def _geometric(si: float, ge: float) -> Floats:
    return np.asarray(np.sqrt(np.outer([si, ge], [si, ge])))


def _arithmetic(si: float, ge: float) -> Floats:
    return np.asarray(np.add.outer([si, ge], [si, ge]) / 2)


# By pair of elements, in eV and Å.
_A = _geometric(1830.8, 1769.0)
_B = _geometric(471.18, 419.23) * np.array([[1, 1.00061], [1.00061, 1]])
_LAMBDA, _MU = _arithmetic(2.4799, 2.4451), _arithmetic(1.7322, 1.7047)
_R, _S = _geometric(2.7, 2.8), _geometric(3.0, 3.1)
# By central element: β, n, c, d, h.
_ANGULAR = np.array(
    [
        [1.1e-6, 0.78734, 1.0039e5, 16.217, -0.59825],
        [9.0166e-7, 0.75627, 1.0643e5, 15.652, -0.43884],
    ]
)

_STEP = 1e-5  # Å; the forces are exact, so a small step costs no precision
_NO_BOND = (10.0, 0.0, 0.0)  # fills the rows of atoms that have fewer neighbours than others


class TersoffSiGe(Calculator):
    """Energy, forces and stress, and force constants without moving atoms one by one."""

    implemented_properties = ["energy", "free_energy", "energies", "forces", "stress"]  # noqa: RUF012

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: list[str] = all_changes,
    ) -> None:
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        assert self.atoms is not None
        kinds = _kinds(self.atoms)
        neighbours, _, bonds, _ = _neighbours(self.atoms, kinds)
        energies, gradients = _site_energies(kinds, kinds[neighbours], bonds)
        forces = gradients.sum(axis=1)
        np.subtract.at(forces, neighbours, gradients)
        energy = float(energies.sum())
        self.results = {"energy": energy, "free_energy": energy, "energies": energies}
        self.results["forces"] = forces
        if self.atoms.cell.rank == 3:
            virial = np.einsum("sna,snb->ab", gradients, bonds)
            self.results["stress"] = full_3x3_to_voigt_6_stress(virial) / self.atoms.get_volume()

    def force_constants(self, atoms: Atoms) -> tuple[Integers, Integers, Integers, Floats]:
        """First atom, second atom, the second's cell shift and a 3×3 block, for distinct atoms."""
        kinds = _kinds(atoms)
        neighbours, shifts, bonds, bonded = _neighbours(atoms, kinds)
        surroundings = np.dstack([bonds.round(9) + 0.0, kinds[neighbours] * bonded])
        hessians = np.array(
            [_site_hessian(*site) for site in zip(kinds, map(bytes, surroundings), strict=True)]
        )
        # Each site's energy couples the atom itself, in slot 0, and its neighbours.
        members = np.column_stack([np.arange(len(atoms)), neighbours])
        cells = np.concatenate([np.zeros((len(atoms), 1, 3), np.int64), shifts], axis=1)
        used = np.column_stack([np.ones(len(atoms), bool), bonded])
        pairs = used[:, :, None] & used[:, None, :] & ~np.eye(used.shape[1], dtype=bool)
        site, a, b = np.nonzero(pairs)
        return members[site, a], members[site, b], cells[site, b] - cells[site, a], hessians[pairs]


def _kinds(atoms: Atoms) -> Integers:
    if not np.isin(atoms.numbers, (14, 32)).all():
        others = sorted(set(atoms.get_chemical_symbols()) - set(ELEMENTS))
        raise CalculationError(f"tersoff-sige describes only Si and Ge, not {', '.join(others)}")
    return np.asarray(atoms.numbers == 32, dtype=np.int64)


def _neighbours(
    atoms: Atoms, kinds: Integers
) -> tuple[Integers, Integers, Floats, NDArray[np.bool_]]:
    """By `[atom, slot]`: the neighbour, its cell shift, the bond, and whether there is one."""
    positions, cell = np.ascontiguousarray(atoms.positions), atoms.cell.complete().array
    first, second, images, lengths = find_points_in_spheres(
        positions, positions, _S.max(), atoms.pbc.astype(np.int64), np.ascontiguousarray(cell)
    )
    itself = (first == second) & ~images.any(axis=1)
    keep = ~itself & (lengths < _S[kinds[first], kinds[second]])
    if (lengths[keep] < 1e-6).any():
        raise CalculationError("two atoms are in the same place")
    first, second, images = first[keep], second[keep], images[keep]
    vectors = positions[second] + images @ cell - positions[first]
    order = np.lexsort([*vectors.round(6).T, first])  # equal surroundings, equal rows
    counts = np.bincount(first, minlength=len(atoms))
    bonded = np.arange(max(counts.max(), 1)) < counts[:, None]

    neighbours, shifts = np.zeros(bonded.shape, np.int64), np.zeros((*bonded.shape, 3), np.int64)
    bonds = np.full(shifts.shape, _NO_BOND)
    neighbours[bonded], shifts[bonded], bonds[bonded] = second[order], images[order], vectors[order]
    return neighbours, shifts, bonds, bonded


def _site_energies(centres: Integers, neighbours: Integers, bonds: Floats) -> tuple[Floats, Floats]:
    """Each site's energy, and its gradient by each of its bonds."""
    pair = centres[:, None], neighbours
    beta, n, c, d, h = _ANGULAR[centres].T[:, :, None]
    r = np.linalg.norm(bonds, axis=2)
    unit = bonds / r[:, :, None]

    width = _S[pair] - _R[pair]
    turn = np.pi * np.clip((r - _R[pair]) / width, 0, 1)
    cut = (1 + np.cos(turn)) / 2
    cut_slope = np.where(turn < np.pi, -np.pi / 2 * np.sin(turn) / width, 0)
    repulsion = _A[pair] * np.exp(-_LAMBDA[pair] * r) / 2
    attraction = _B[pair] * np.exp(-_MU[pair] * r) / 2

    cosine = unit @ unit.transpose(0, 2, 1)
    others = 1 - np.eye(r.shape[1])
    away, c2, d2 = h[:, None] - cosine, c[:, None] ** 2, d[:, None] ** 2
    g = others * (1 + c2 * away**2 / (d2 * (d2 + away**2)))
    g_slope = others * -2 * c2 * away / (d2 + away**2) ** 2
    zeta = (g * cut[:, None, :]).sum(axis=2)
    power = (beta * zeta) ** n
    order = (1 + power) ** (-0.5 / n)
    order_slope = -0.5 * order * power / (1 + power) / np.where(zeta > 0, zeta, 1)

    bond_energy = repulsion - order * attraction
    by_zeta = -cut * attraction * order_slope
    by_length = cut * (_MU[pair] * order * attraction - _LAMBDA[pair] * repulsion)
    by_length += cut_slope * (bond_energy + (g * by_zeta[:, None, :]).sum(axis=2))
    by_cosine = by_zeta[:, :, None] * cut[:, None, :] * g_slope
    by_cosine = (by_cosine + by_cosine.transpose(0, 2, 1)) / r[:, :, None]
    along = by_length - (by_cosine * cosine).sum(axis=2)
    return (cut * bond_energy).sum(axis=1), along[:, :, None] * unit + by_cosine @ unit


@lru_cache(maxsize=4096)
def _site_hessian(centre: int, surroundings: bytes) -> NDArray[Any]:
    """`[slot, slot, 3, 3]` for one site's energy, given each neighbour's bond and element."""
    rows = np.frombuffer(surroundings).reshape(-1, 4)
    slots = len(rows)
    steps = _STEP * np.eye(3 * slots).reshape(-1, slots, 3)
    moved = rows[:, :3] + np.concatenate([steps, -steps])
    kinds = np.tile(rows[:, 3].astype(np.int64), (len(moved), 1))
    ahead, behind = np.split(_site_energies(np.full(len(moved), centre), kinds, moved)[1], 2)
    by_bonds = ((ahead - behind) / (2 * _STEP)).reshape(slots, 3, slots, 3)
    bond_of_slot = np.column_stack([-np.ones(slots), np.eye(slots)])
    return np.asarray(np.einsum("ia,ixjy,jb->abxy", bond_of_slot, by_bonds, bond_of_slot))
