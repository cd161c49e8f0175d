"""From pymatgen's structures to ASE's atoms and back, in the same order."""

from typing import Any

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms, FixScaled
from pymatgen.core import IStructure, Lattice, Structure

from mdts_workflows.errors import InputError


def to_atoms(structure: Any) -> Atoms:
    """Moments and oxidation states become the initial ones; selective dynamics, constraints."""
    if isinstance(structure, Atoms):
        return structure.copy()
    if not isinstance(structure, IStructure):
        raise InputError(f"a calculator needs a Structure or Atoms, not {structure!r:.80}")
    species, given = structure.species, structure.site_properties
    atoms = Atoms(
        [kind.symbol for kind in species],
        positions=structure.cart_coords,
        cell=structure.lattice.matrix,
        pbc=structure.lattice.pbc,
    )
    moments = _per_site(given.get("magmom"), [getattr(kind, "spin", 0) for kind in species])
    if moments.any() or "magmom" in given:
        atoms.set_initial_magnetic_moments(moments)
    charges = _per_site(given.get("charge"), [getattr(kind, "oxi_state", 0) for kind in species])
    if charges.any():
        atoms.set_initial_charges(charges)
    if "selective_dynamics" in given:
        free = [(True,) * 3 if row is None else row for row in given["selective_dynamics"]]
        atoms.set_constraint(_constraints(~np.array(free, dtype=bool)))
    return atoms


def _per_site(stated: Any, fallback: list[Any]) -> np.ndarray:
    pairs = zip(stated or [None] * len(fallback), fallback, strict=True)
    values = [np.array(list(v) if hasattr(v, "moment") else v, float) for v in _first(pairs)]
    if all(value.ndim == 0 for value in values):
        return np.array(values)
    return np.array([value if value.ndim else (0, 0, value) for value in values])


def _first(pairs: Any) -> list[Any]:
    return [(fallback or 0) if stated is None else stated for stated, fallback in pairs]


def _constraints(fixed: np.ndarray) -> list[Any]:
    constraints = []
    for mask in np.unique(fixed[fixed.any(axis=1)], axis=0):
        indices = np.flatnonzero((fixed == mask).all(axis=1))
        constraints.append(FixAtoms(indices) if mask.all() else FixScaled(indices, mask))
    return constraints


def fixed_directions(atoms: Atoms) -> np.ndarray:
    """bool[atoms, 3]: the lattice vectors along which each atom may not move."""
    fixed = np.zeros((len(atoms), 3), dtype=bool)
    for constraint in atoms.constraints:
        if not isinstance(constraint, FixAtoms | FixScaled):
            raise InputError(f"this calculator cannot apply the constraint {constraint!r:.80}")
        fixed[constraint.index] |= getattr(constraint, "mask", True)
    return fixed


def to_structure(atoms: Atoms, like: Any = None) -> Structure:
    """The geometry of `atoms`, with the species and site properties of `like`."""
    alike = isinstance(like, IStructure)
    return Structure(
        Lattice(atoms.cell.complete()[:], pbc=tuple(atoms.pbc.tolist())),
        like.species if alike else atoms.get_chemical_symbols(),
        atoms.positions,
        coords_are_cartesian=True,
        site_properties=like.site_properties if alike else None,
    )
