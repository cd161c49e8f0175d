"""What `Problem.build` gives is a `Structure`, an `Atoms`, or whatever else a builder makes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core.structure import IStructure, Structure


def as_structure(built: Any) -> IStructure | None:
    """A `Structure` itself, an `Atoms` as one with its charges, and None for anything else."""
    # Neither library is loaded just to learn that a problem is no crystal.
    pymatgen, ase = sys.modules.get("pymatgen.core.structure"), sys.modules.get("ase.atoms")
    if pymatgen and isinstance(built, pymatgen.IStructure):
        structure: IStructure = built
        return structure
    if not (ase and isinstance(built, ase.Atoms)):
        return None
    properties = {}
    if built.has("initial_charges"):
        properties["charge"] = built.get_initial_charges().tolist()
    if built.has("masses"):
        properties["mass"] = built.get_masses().tolist()
    return with_geometry(built, built.get_chemical_symbols(), properties)


def with_geometry(atoms: Atoms, species: Sequence[Any], properties: dict[str, Any]) -> Structure:
    """These species and site properties, in the cell and at the places of `atoms`."""
    from pymatgen.core.lattice import Lattice
    from pymatgen.core.structure import Structure

    lattice = Lattice(atoms.cell.complete()[:], pbc=tuple(atoms.pbc.tolist()))
    return Structure(
        lattice, species, atoms.positions, coords_are_cartesian=True, site_properties=properties
    )
