"""What VASP says that it used, against what it was given."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from ase import Atoms

from mdts_workflows.calculators.core.read_back import Comparison
from mdts_workflows.calculators.vasp.hubbard import LISTS

_AS_GIVEN = ("ISPIN", "ISMEAR", "LASPH", "LHFCALC", "LSORBIT", "NELECT", "NUPDOWN", "PSTRESS")


def structure_used(given: Atoms, run: Any, incar: Mapping[str, Any]) -> Iterator[Comparison]:
    """Of its last step, and so only what the run was not free to move."""
    last = run.ionic_steps[-1]["structure"]
    yield "the atoms", list(given.symbols), run.atomic_symbols, 0
    if incar["ISIF"] != 3:
        yield "the cell", given.cell[:], last.lattice.matrix, 1e-4
    if not incar["NSW"]:
        places = given.get_scaled_positions(wrap=False)
        yield "positions", places, last.frac_coords - np.round(last.frac_coords - places), 1e-5


def method_used(incar: Mapping[str, Any], run: Any, outcar: str) -> Iterator[Comparison]:
    used = run.parameters
    for tag in (*_AS_GIVEN, "SIGMA", "POMASS"):
        if tag in incar and tag in used:
            yield tag, incar[tag], used[tag], 1e-3
    if "ENCUT" in incar:
        yield "ENCUT", incar["ENCUT"], used.get("ENMAX"), 1e-3
    if incar.get("ISPIN") == 2 and "MAGMOM" in incar and not _is_noncollinear(used):
        yield "MAGMOM", incar["MAGMOM"], used.get("MAGMOM"), 1e-3
    if "METAGGA" in incar:  # which is not among the parameters
        yield "METAGGA", _word(incar["METAGGA"]), _word(run.incar.get("METAGGA")), 0
    elif "GGA" in incar and "XC" not in incar:
        yield "GGA", _word(incar["GGA"]), _word(used.get("GGA")), 0
    yield "LDAU", bool(incar.get("LDAU")), bool(used.get("LDAU")), 0
    # vasprun.xml may hold only the first type's values. OUTCAR has all, to one decimal place.
    for tag in LISTS if incar.get("LDAU") else ():
        values = "".join(re.findall(rf"for each species {tag} *=(.*)", outcar)[:1]).split()
        yield tag, incar[tag], np.array(values, float), 0.051


def final_moments(outcar: str) -> list[float]:
    """Each atom's, if LORBIT had them printed."""
    table = outcar.rpartition("magnetization (x)")[2] if "magnetization (x)" in outcar else ""
    rows = re.findall(r"^ *\d+ .* (\S+) *$", table.partition("\ntot")[0], re.MULTILINE)
    return [float(moment) for moment in rows]


def _is_noncollinear(tags: Mapping[str, Any]) -> bool:
    return bool(tags.get("LNONCOLLINEAR") or tags.get("LSORBIT"))


def _word(value: Any) -> str:
    return str(value).strip().upper()
