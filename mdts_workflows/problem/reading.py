"""Structures from files, and from pymatgen's and ASE's objects."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mdts_workflows.errors import InputError, suggest
from mdts_workflows.problem.crystal import Crystal
from mdts_workflows.problem.labels import Label, split_label
from mdts_workflows.problem.layout import blaming
from mdts_workflows.problem.limits import MAX_FILE_BYTES, MAX_SITES, refuse_above

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core.structure import IStructure

StructureSource: TypeAlias = "str | PathLike[str] | IStructure | Atoms | Crystal"

# What readers, builders and past calculations note on sites. It describes no candidate.
_BOOKKEEPING = re.compile(
    r"final_\w+|(bulk_)?(wyckoff|equivalent)\w*|spacegroup_kinds|tags|id|type|labels?|forces"
    r"|velocities|momenta|predictor_corrector|energies|stresses|numbers|positions|occupancy"
)
_ASE_NAMES = {"initial_magmoms": "magmom", "initial_charges": "charge"}
# Empty space, in Å, given to a structure along an axis for which it has no cell vector.
_VACUUM = 20.0


def read_crystal(source: StructureSource) -> Crystal:
    if isinstance(source, Crystal):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        return read_file(path, str(path))
    with blaming("structure"):
        return _checked(_from_object(source))


def read_file(path: Path, shown_as: str) -> Crystal:
    from monty.io import zopen

    with blaming(shown_as):
        try:
            with zopen(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except FileNotFoundError:
            beside = [other.name for other in path.parent.glob(f"*{path.suffix}")][:20]
            hint = f"; {suggest(path.name, beside)}" if beside else ""
            raise InputError(f"there is no such file{hint}") from None
        except (OSError, EOFError) as error:
            raise InputError(f"it cannot be read: {error}") from None
        refuse_above(MAX_FILE_BYTES, len(data), "or more bytes")
        if not data.strip():
            raise InputError("the file is empty")
        if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
            raise InputError("the file is saved as UTF-16; save it as UTF-8")
        name = re.sub(r"\.(gz|bz2|xz|lzma)$", "", path.name, flags=re.IGNORECASE)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _checked(_from_bytes(bytes(data), name))


def _from_bytes(data: bytes, name: str) -> Crystal:
    is_cif = name.lower().endswith("cif")
    if is_cif or b"\0" not in data:
        lines = data.replace(b"\0", b" ").decode("utf-8-sig", errors="replace").splitlines()
        text = "\n".join(lines) + "\n"
        if is_cif or re.search(r"^\s*_cell[_.]length_a", text, re.MULTILINE):
            from mdts_workflows.problem.cif import is_magnetic, read_cif, read_magnetic_cif

            return _from_object(read_magnetic_cif(text)) if is_magnetic(text) else read_cif(text)
        data = text.encode()
    with TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(data)
        return _from_object(_read_by_library(path))


def _read_by_library(path: Path) -> Any:
    import ase.io
    from pymatgen.core.structure import Structure

    # Without this, a POSCAR that names no elements is read as hydrogen and helium.
    warnings.filterwarnings("error", message=".*Elements in POSCAR cannot be determined")
    causes = []
    for library, read in (
        ("pymatgen", Structure.from_file),
        ("ASE", lambda file: ase.io.read(file, do_not_split_by_at_sign=True)),
    ):
        try:
            return read(path)
        except Exception as error:  # the readers raise anything at all on a damaged file
            cause = str(error).replace(str(path), path.name).partition(". ")[0]
            causes.append(f"{library}: {cause or type(error).__name__:.150}")
    raise InputError(f"no structure can be read from it ({'; '.join(causes)})")


def _from_object(source: Any) -> Crystal:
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
    spins = [getattr(next(iter(site.species), None), "spin", None) for site in structure]
    if any(spins):
        properties.setdefault("magmom", spins)
    lattice = structure.lattice
    along_a, along_b, along_c = map(bool, lattice.pbc)
    periodic = (along_a, along_b, along_c)
    return Crystal(lattice.matrix.copy(), structure.frac_coords, occupancies, properties, periodic)


def _from_atoms(atoms: Atoms) -> Crystal:
    from ase.constraints import FixAtoms, FixCartesian, FixScaled

    refuse_above(MAX_SITES, len(atoms), "sites")
    if not len(atoms):
        raise InputError("it has no atoms")
    has_vector = atoms.cell.mask()
    # Files of formats that cannot say so are still meant as periodic if they give a whole cell.
    periodic = has_vector & (atoms.pbc | (has_vector.all() and not atoms.pbc.any()))
    if not has_vector.all():
        atoms = atoms.copy()
        atoms.center(vacuum=_VACUUM / 2, axis=np.flatnonzero(~has_vector))
    occupancies = [{symbol: 1.0} for symbol in atoms.get_chemical_symbols()]
    if shares := atoms.info.get("occupancy"):
        kinds = atoms.arrays.get("spacegroup_kinds", atoms.get_tags())
        occupancies = [dict(shares[str(kind)]) for kind in kinds]
    occupancies = [{s: float(x) for s, x in site.items() if s != "X"} for site in occupancies]
    properties: dict[str, Any] = {
        _ASE_NAMES.get(name, name): values for name, values in atoms.arrays.items()
    }
    if "oxi_states" in properties:
        occupancies = [
            {str(Label(symbol, float(state))): share for symbol, share in site.items()}
            for site, state in zip(occupancies, properties.pop("oxi_states"), strict=True)
        ]
    fixed = np.zeros((len(atoms), 3), dtype=bool)
    for constraint in atoms.constraints:
        if not isinstance(constraint, FixAtoms | FixScaled | FixCartesian):
            raise InputError(
                f"the constraint {type(constraint).__name__} cannot be kept; remove it"
            )
        fixed[constraint.index] |= getattr(constraint, "mask", True)
    if fixed.any():
        properties["selective_dynamics"] = ~fixed
    lattice = np.array(atoms.cell[:])
    fractions = atoms.positions @ np.linalg.pinv(lattice)
    return Crystal(lattice, fractions, occupancies, properties, tuple(periodic.tolist()))


def _checked(crystal: Crystal) -> Crystal:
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
    properties = {
        name: [_plain(name, value) for value in values]
        for name, values in crystal.properties.items()
        if not _BOOKKEEPING.fullmatch(name)
    }
    if moments := properties.get("magmom"):
        properties["magmom"] = [0.0 if moment is None else moment for moment in moments]
    return replace(crystal, occupancies=occupancies, properties=properties)


def _plain(name: str, value: Any) -> Any:
    if name == "selective_dynamics":
        return np.broadcast_to(np.array(True if value is None else value, dtype=bool), 3).tolist()
    if value is None or isinstance(value, str):
        return value
    array = np.asarray(getattr(value, "global_moment", value))
    if array.dtype.kind not in "biufU":
        raise InputError(f"the site property '{name}' is no number, text or array; remove it")
    return array.tolist()
