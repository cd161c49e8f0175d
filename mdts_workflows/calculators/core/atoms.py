"""From pymatgen's structures to ASE's atoms and back, in the same order."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import PropertyNotImplementedError, SCFError
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixScaled
from numpy.typing import ArrayLike, NDArray
from pymatgen.core.structure import IStructure, Structure

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import InputError
from mdts_workflows.problem.built import with_geometry

VACUUM = 6.0  # Å; wider than any van der Waals gap


def to_atoms(structure: Any) -> Atoms:
    """Moments and oxidation states become the initial ones; selective dynamics, constraints."""
    if isinstance(structure, Atoms):
        atoms: Atoms = structure.copy()
        return atoms
    if not isinstance(structure, IStructure):
        raise InputError(f"a calculator needs a Structure or Atoms, not {structure!r:.80}")
    species, given = structure.species, structure.site_properties
    atoms = Atoms(
        [kind.symbol for kind in species],
        positions=structure.cart_coords,
        cell=structure.lattice.matrix,
        pbc=structure.lattice.pbc,
    )
    if "mass" in given:
        atoms.set_masses(given["mass"])
    elif any(kind.name == "D" for kind in set(species)):
        atoms.set_masses([float(kind.atomic_mass) for kind in species])
    moments = _per_site(structure, "magmom", "spin")
    if moments.any() or "magmom" in given:
        atoms.set_initial_magnetic_moments(moments)
    if (charges := charges_of(structure)).any():
        atoms.set_initial_charges(charges)
    if "selective_dynamics" in given:
        free = [(True,) * 3 if row is None else row for row in given["selective_dynamics"]]
        atoms.set_constraint(constraints_of(~np.array(free, dtype=bool)))
    return atoms


def charges_of(structure: IStructure) -> NDArray[np.float64]:
    """The site property `charge`, else the oxidation state, else 0."""
    return _per_site(structure, "charge", "oxi_state")


def _per_site(structure: IStructure, name: str, of_species: str) -> NDArray[np.float64]:
    stated = [site.properties.get(name) for site in structure]
    species = [next(iter(site.species)) for site in structure]
    own = {kind: getattr(kind, of_species, 0) or 0 for kind in set(species)}  # slow if it has none
    values = [
        own[kind] if value is None else getattr(value, "moment", value)
        for kind, value in zip(species, stated, strict=True)
    ]
    return np.array(values, dtype=float)


def constraints_of(fixed: NDArray[np.bool_]) -> list[Any]:
    """`fixed` has a row an atom, and a column for each lattice vector."""
    constraints = []
    for mask in np.unique(fixed[fixed.any(axis=1)], axis=0):
        indices = np.flatnonzero((fixed == mask).all(axis=1))
        constraints.append(FixAtoms(indices) if mask.all() else FixScaled(indices, mask))
    return constraints


def require_vacuum(atoms: Atoms, axes: Iterable[int]) -> None:
    """For a method that repeats the cell along these axes, whether or not the structure does."""
    inverse = np.linalg.inv(atoms.cell.complete())
    gaps = (1 - np.ptp(atoms.positions @ inverse, axis=0)) / np.linalg.norm(inverse, axis=0)
    for axis in axes:
        if not atoms.pbc[axis] and gaps[axis] <= VACUUM:
            raise InputError(
                f"the structure is not periodic along {'abc'[axis]}, but this calculation repeats "
                f"its cell, which leaves a gap of {gaps[axis]:.1f} Å; make it over {VACUUM:g} Å"
            )


def to_structure(atoms: Atoms, like: Any = None) -> Structure:
    """The geometry of `atoms`, with the species and site properties of `like`."""
    if isinstance(like, IStructure):
        return with_geometry(atoms, like.species, like.site_properties)
    masses = {"mass": atoms.get_masses().tolist()} if atoms.has("masses") else {}
    return with_geometry(atoms, atoms.get_chemical_symbols(), masses)


def results_of(atoms: Atoms, with_energy: bool = True) -> dict[str, Any]:
    """The energy and, if the calculator has them, the forces: converged and finite, or raises."""
    results: dict[str, Any] = {}
    try:
        with suppress(PropertyNotImplementedError):  # first, as it brings the energy with it
            results["forces"] = atoms.get_forces(apply_constraint=False)
        if with_energy:
            results["energy"] = float(atoms.get_potential_energy())
    except SCFError as error:
        raise Failure("unconverged", f"the SCF cycle did not converge: {error}") from error
    if getattr(atoms.calc, "converged", None) in (False, np.False_):
        raise Failure("unconverged", "the calculator reports that it did not converge")
    if not all(np.isfinite(values).all() for values in results.values()):
        raise Failure("not finite", "the energy or a force is NaN or infinite")
    return results


def moved(atoms: Atoms, cell: ArrayLike, positions: ArrayLike, **results: Any) -> Atoms:
    """A copy with another geometry, which knows the `results` computed there."""
    copy: Atoms = atoms.copy()
    copy.set_cell(cell, apply_constraint=False)
    copy.set_positions(positions, apply_constraint=False)
    if results:
        copy.calc = SinglePointCalculator(copy, **results)
    return copy


def right_handed(atoms: Atoms) -> Atoms:
    """The same atoms in the same places. A left-handed cell's vectors are reversed."""
    cell = atoms.cell.complete()
    return moved(atoms, cell[:] * cell.handedness, atoms.positions)
