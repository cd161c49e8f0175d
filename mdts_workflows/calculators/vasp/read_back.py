"""What VASP says that it used, against what it was given."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from ase import Atoms

from mdts_workflows.calculators.core.read_back import Comparison
from mdts_workflows.calculators.vasp.hubbard import LISTS

_AS_GIVEN = (
    *("ENCUT", "ISMEAR", "SIGMA", "LASPH", "LHFCALC", "LSORBIT", "LDAU"),
    *("NELECT", "NUPDOWN", "PSTRESS", "POMASS"),
)


def structure_used(given: Atoms, run: Any, incar: Mapping[str, Any]) -> Iterator[Comparison]:
    """Of its last step, and so only what the run was not free to move."""
    last = run.ionic_steps[-1]["structure"]
    yield "the atoms", list(given.symbols), run.atomic_symbols, 0
    if incar["ISIF"] != 3:
        yield "the cell", given.cell[:], last.lattice.matrix, 1e-4
    if not incar["NSW"]:
        places = given.get_scaled_positions(wrap=False)
        yield "positions", places, last.frac_coords - np.round(last.frac_coords - places), 2e-4


def method_used(incar: Mapping[str, Any], run: Any, outcar: str) -> Iterator[Comparison]:
    """Versions differ in which tags they report."""
    asked, used = {"LDAU": False, **incar}, dict(run.parameters)
    used |= {"ENCUT": used.get("ENMAX"), "METAGGA": run.incar.get("METAGGA")}
    # vasprun.xml may hold only the first type's U. OUTCAR has all, to one decimal place.
    for tag in LISTS:
        printed = re.search(rf"for each species {tag} *=(.*)", outcar)
        used[tag] = [float(word) for word in printed[1].split()] if printed else used.get(tag)
    tags = [*_AS_GIVEN, *LISTS]
    if not (asked.get("LNONCOLLINEAR") or asked.get("LSORBIT")):  # or VASP rewrites these
        tags += ["ISPIN", "MAGMOM"] if asked.get("ISPIN") == 2 else ["ISPIN"]
    for tag in tags:
        if tag in asked and used.get(tag) is not None:
            yield tag, asked[tag], used[tag], 0.051 if tag in LISTS else 1e-3
    functional = "METAGGA" if "METAGGA" in asked else "GGA"
    if functional in asked and used.get(functional) and "XC" not in asked:
        wanted, found = (str(each[functional]).strip().upper() for each in (asked, used))
        yield functional, wanted, found, 0


def final_moments(outcar: str) -> list[float]:
    """Each atom's, if LORBIT had them printed."""
    tables = re.findall(r"magnetization \(x\)\s+# of ion.*\n-+\n((?: *\d+ .*\n)+)", outcar)
    return [float(row.split()[-1]) for table in tables[-1:] for row in table.splitlines()]
