"""Structures from files, in any format that pymatgen or ASE reads."""

from __future__ import annotations

import re
import warnings
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

from mdts_workflows.errors import InputError, InputWarning, blaming, suggest
from mdts_workflows.inputs.paths import expand_home
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.limits import MAX_FILE_BYTES, refuse_above
from mdts_workflows.problem.reading.conversion import checked, from_object
from mdts_workflows.problem.reading.flags import with_plain_flags

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core.structure import IStructure

StructureSource: TypeAlias = "str | PathLike[str] | IStructure | Atoms | Crystal"
# pymatgen says these of sound POSCARs too, and `with_plain_flags` has checked what they doubt.
_HARMLESS = "Selective dynamics toggled with Fluorine|Ignoring selective dynamics tag"
_MAX_WARNINGS = 5
# The libraries would drop a typographic minus sign, and take a no-break space for part of a word.
_AS_PASTED = str.maketrans("\0\N{NO-BREAK SPACE}\N{MINUS SIGN}\N{EN DASH}", "  --")


def read_crystal(source: StructureSource) -> Crystal:
    if isinstance(source, Crystal):
        return source
    if isinstance(source, str | PathLike):
        path = expand_home(source)
        return read_file(path, str(path))
    with blaming("structure"):
        return checked(from_object(source))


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
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", UserWarning)
            warnings.filterwarnings("ignore", _HARMLESS)
            crystal = checked(_from_bytes(bytes(data), name))
    for text in list(dict.fromkeys(str(warning.message) for warning in caught))[:_MAX_WARNINGS]:
        warnings.warn(f"{shown_as}: {text}", InputWarning, stacklevel=2)
    return crystal


def _from_bytes(data: bytes, name: str) -> Crystal:
    is_cif = name.lower().endswith("cif")
    if is_cif or b"\0" not in data:
        lines = data.decode("utf-8-sig", errors="replace").translate(_AS_PASTED).splitlines()
        text = "\n".join(lines) + "\n"
        if is_cif or re.search(r"^\s*_cell[_.]length_a", text, re.MULTILINE):
            from mdts_workflows.problem.reading.cif import is_magnetic, read_cif, read_magnetic_cif

            return from_object(read_magnetic_cif(text)) if is_magnetic(text) else read_cif(text)
        data = with_plain_flags(lines).encode()
        # LAMMPS' data files have no usual name, and ASE knows them only by this one.
        if re.search(r"\sxlo\s+xhi\b", text) and re.search(r"^\s*Atoms\b", text, re.MULTILINE):
            name = "structure.lammps-data"
    with TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(data)
        found = _read_by_library(path)
    arrays = getattr(found, "arrays", {})
    # ASE then takes type 1 for hydrogen.
    if "type" in arrays and "masses" not in arrays and (arrays["type"] == arrays["numbers"]).all():
        raise InputError(
            "it numbers its atom types but names no elements; a LAMMPS data file needs its Masses "
            "section, and a dump the column `element`"
        )
    return from_object(found)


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
