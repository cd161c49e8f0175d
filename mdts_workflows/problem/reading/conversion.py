"""From pymatgen's and ASE's objects to a `Crystal`, losing nothing that a calculation needs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.arrays import Mask
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal, keeps_freedom
from mdts_workflows.problem.host.labels import Label, split_label
from mdts_workflows.problem.host.limits import MAX_SITES, refuse_above
from mdts_workflows.problem.reading.flags import free_directions

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core.structure import IStructure

# What readers, builders and past calculations note on sites. It describes no candidate.
_BOOKKEEPING = re.compile(
    r"final_\w+|(bulk_)?(wyckoff|equivalent)\w*|spacegroup_kinds|tags|id|type|labels?|forces"
    r"|velocities|momenta|predictor_corrector|energies|stresses|numbers|positions|occupancy"
    r"|masses|mmcharges|atomtypes"
)
_ASE_NAMES = {"initial_magmoms": "magmom", "initial_charges": "charge"}
# Empty space, in Å, given to a structure along an axis for which it has no cell vector.
_VACUUM = 20.0


def from_object(source: Any) -> Crystal:
    from ase import Atoms

    if isinstance(source, Atoms):
        return _from_atoms(source)
    from pymatgen.core.structure import IStructure

    if isinstance(source, IStructure):
        return _from_structure(source)
    raise InputError(f"give a path, a Structure, an Atoms or a number, not {source!r:.60}")


def _from_structure(structure: IStructure) -> Crystal:
    from pymatgen.core.periodic_table import DummySpecies

    refuse_above(MAX_SITES, len(structure), "sites")
    occupancies = [
        {
            str(Label(kind.symbol, getattr(kind, "oxi_state", None))): float(share)
            for kind, share in site.species.items()
            if not isinstance(kind, DummySpecies)
        }
        for site in structure
    ]
    properties = dict(structure.site_properties)
    spins = [{getattr(kind, "spin", None) for kind in site.species} for site in structure]
    if any(len(of_site) > 1 for of_site in spins):
        raise InputError(
            "species with different spins share a site; remove the spins and give `moments`, "
            "with labels like Fe_up and Fe_down for two of one element"
        )
    if any(moments := [next(iter(of_site), None) for of_site in spins]):
        properties.setdefault("magmom", moments)
    lattice = structure.lattice
    along_a, along_b, along_c = map(bool, lattice.pbc)
    periodic = (along_a, along_b, along_c)
    return Crystal(lattice.matrix.copy(), structure.frac_coords, occupancies, properties, periodic)


def _from_atoms(atoms: Atoms) -> Crystal:
    refuse_above(MAX_SITES, len(atoms), "sites")
    if not len(atoms):
        raise InputError("it has no atoms")
    has_vector = atoms.cell.mask()
    # Files of formats that cannot say so are still meant as periodic if they give a whole cell.
    periodic = has_vector & (atoms.pbc | (has_vector.all() and not atoms.pbc.any()))
    if not has_vector.all():
        atoms = atoms.copy()
        atoms.center(vacuum=_VACUUM / 2, axis=np.flatnonzero(~has_vector))
    occupancies = list(_occupancies(atoms))
    properties: dict[str, Any] = {
        _ASE_NAMES.get(name, name): values for name, values in atoms.arrays.items()
    }
    if "oxi_states" in properties:
        occupancies = [
            {str(Label(symbol, float(state))): share for symbol, share in site.items()}
            for site, state in zip(occupancies, properties.pop("oxi_states"), strict=True)
        ]
    if (fixed := fixed_directions(atoms)).any():
        properties["selective_dynamics"] = ~fixed
    lattice = np.array(atoms.cell[:])
    fractions = atoms.positions @ np.linalg.pinv(lattice)
    return Crystal(lattice, fractions, occupancies, properties, tuple(periodic.tolist()))


def _occupancies(atoms: Atoms) -> Iterator[dict[str, float]]:
    """ASE keeps a CIF's occupancies as they were, even where atoms were replaced or added."""
    by_kind = atoms.info.get("occupancy") or {}
    kinds = atoms.arrays.get("spacegroup_kinds", atoms.get_tags())
    for symbol, kind in zip(atoms.get_chemical_symbols(), kinds, strict=True):
        shares = by_kind.get(str(kind), {})
        if not shares or shares.get(symbol) != max(shares.values()):
            shares = {symbol: 1}
        yield {label: float(share) for label, share in shares.items() if label != "X"}


def fixed_directions(atoms: Atoms) -> Mask:
    """bool[atoms, 3]: the lattice vectors along which each atom may not move."""
    from ase.constraints import FixAtoms, FixCartesian, FixScaled

    fixed = np.zeros((len(atoms), 3), dtype=bool)
    for held in atoms.constraints:
        if not isinstance(held, FixAtoms | FixScaled | FixCartesian):
            raise InputError(f"the constraint {type(held).__name__} cannot be kept; remove it")
        if isinstance(held, FixCartesian) and not keeps_freedom(atoms.cell[:], [~held.mask]):
            raise InputError("FixCartesian cannot be kept across this cell's axes; use FixScaled")
        fixed[held.index] |= getattr(held, "mask", True)
    return fixed


def checked(crystal: Crystal) -> Crystal:
    """The crystal with plain properties, and without oxidation states that are all zero."""
    if not len(crystal):
        raise InputError("it has no atoms")
    if not (np.isfinite(crystal.lattice).all() and np.isfinite(crystal.fractions).all()):
        raise InputError("its cell or a coordinate is not a number")
    if abs(np.linalg.det(crystal.lattice)) < 1e-3 or crystal.heights.min() < 0.3:
        raise InputError("its cell has almost no volume; lengths are in Å")
    occupancies = crystal.occupancies
    if not any(split_label(label).charge for site in occupancies for label in site):
        occupancies = [{split_label(s).element: x for s, x in site.items()} for site in occupancies]
    _check_masses(crystal)
    properties = {
        name: [_plain(name, value) for value in values]
        for name, values in crystal.properties.items()
        if not _BOOKKEEPING.fullmatch(name)
    }
    if moments := properties.get("magmom"):
        properties["magmom"] = [0.0 if moment is None else moment for moment in moments]
    return replace(crystal, occupancies=occupancies, properties=properties)


def _check_masses(crystal: Crystal) -> None:
    """Calculators take each element's own mass, so another would be lost without a word."""
    from ase.data import atomic_masses, atomic_numbers

    for site, mass in zip(crystal.occupancies, crystal.properties.get("masses", ()), strict=False):
        element = split_label(next(iter(site), "X")).element
        own = atomic_masses[atomic_numbers[element]] if element in atomic_numbers else mass
        if mass and abs(mass - own) > 0.02 * own:
            raise InputError(f"the mass {mass:g} is not that of {element}, and cannot be kept")


def _plain(name: str, value: Any) -> Any:
    if name == "selective_dynamics":
        return free_directions(value)
    if value is None or isinstance(value, str):
        return value
    array = np.asarray(getattr(value, "global_moment", value))
    if array.dtype.kind not in "biufU":
        raise InputError(f"the site property '{name}' is no number, text or array; remove it")
    return array.tolist()
