"""Calculated structures as rows: matched to the lattice, and put on the search's own footing."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.errors import InputError, blaming
from mdts_workflows.goals.table import VALUE
from mdts_workflows.search.known.calculations import Calculated
from mdts_workflows.search.known.rows import Footing, Reading, Row, other_physics

if TYPE_CHECKING:
    from ase import Atoms

    from mdts_workflows.problem.problem import Problem

# Loose, since others relax less tightly, and a last static run changes forces a little.
RELAXED_FORCE = 0.1  # eV/Å
RELAXED_STRESS = 0.0125  # eV/Å³, or 2 GPa
UNMOVED = 0.01  # Å
UNSTRAINED = 0.002

_CODES = {"vasp": "VASP", "espresso": "pw.x"}


def read_structures(
    source: str, calculations: Iterable[Calculated], problem: Problem, footing: Footing
) -> Reading:
    """The rows are by rising energy, so that the first of an ordering is its most relaxed."""
    reading = Reading(source)
    with blaming(source):
        found = list(calculations)
    methods = Counter((each.code, each.settings) for each in found if each.atoms is not None)
    for each in found:
        with blaming(f"{source}, {each.place}"):
            if each.code and footing.code not in (None, each.code):
                raise other_physics(_CODES[each.code])
            info = {k.lower(): v for k, v in each.atoms.info.items()} if each.atoms else {}
            is_ours = footing.is_same_physics(str(info.get("physics", "")))
        try:
            if not each.atoms:
                raise InputError(each.fault or "it has no atoms")
            if (each.code, each.settings) != (usual := methods.most_common(1)[0][0]):
                raise InputError(f"it has {each.settings}, and most of the runs {usual[1]}")
            read = _exported if is_ours else _matched
            row = read(each.place, each.atoms, info, problem, footing)
        except InputError as error:
            reading.left_out.append((each.place, str(error)))
        else:
            row.physics = str(info.get("physics", ""))
            reading.rows.append(row)
    if all("energy" in row.outputs for row in reading.rows):
        reading.rows.sort(key=lambda row: row.outputs["energy"] / len(row.labels))
    return reading


def _exported(
    place: str, atoms: Atoms, info: dict[str, Any], problem: Problem, footing: Footing
) -> Row:
    """From a campaign of the same physics, so its labels and value stand as they are."""
    labels = " ".join(map(str, np.atleast_1d(info.get("labels", ""))))
    row = Row(place=place, labels=labels.split(), outputs={}, cell=int(info.get("cell_number", 0)))
    row.is_vouched = not info.get("imported")
    _take_value(row, atoms.info)
    if footing.relaxes in ("positions", "cell"):
        row.relaxed = atoms
    if (energy := _energy(atoms, info)) is not None and row.is_vouched:
        row.properties = {"energy": energy}
    return row


def _matched(
    place: str, atoms: Atoms, info: dict[str, Any], problem: Problem, footing: Footing
) -> Row:
    if str(info.get("converged", True)).lower() in ("false", "f", "0", "no"):
        raise InputError("it is marked as not converged")
    energy = _energy(atoms, info) if footing.value_of else None
    if energy is None and VALUE not in info:
        lacks = "energy" if footing.value_of else "`value`, and the objective is no energy"
        raise InputError(f"it has no {lacks}")
    _check_relaxed(atoms, footing)
    found = problem.match(atoms)
    if footing.relaxes == "none" and found.displacement > UNMOVED:
        raise InputError(f"atoms have moved {found.displacement:.2f} Å, and `relax` is none")
    if footing.relaxes in ("none", "positions") and found.strain > UNSTRAINED:
        raise InputError(f"its cell is strained {found.strain:.1%}, and `relax` keeps the cell")
    row = Row(place=place, labels=found.labels, outputs={}, cell=found.cell)
    row.relaxed = None if footing.relaxes == "none" else atoms
    if energy is None or footing.value_of is None:
        if info.get("physics") and footing.physics:
            raise InputError("its value is for another cell or in other terms")
        if found.scale != 1:
            raise InputError("its `value` is for a cell of another size, and may grow with it")
        footing.check_unit(info.get("unit"))
        _take_value(row, {**atoms.info, VALUE: info[VALUE]})
        return row
    total = energy * found.scale
    own = {"energy": total, "volume": float(atoms.cell.volume * found.scale)}
    row.outputs = {name: own[name] for name in own if name not in footing.objective_names}
    row.outputs[VALUE] = footing.value_of(total, _as_atoms(found.structure))
    if found.scale == 1:  # exports attach this energy to the structure
        row.properties = {"energy": energy}
    return row


def _energy(atoms: Atoms, info: dict[str, Any]) -> float | None:
    energy = _results(atoms).get("energy", info.get("energy", info.get("ref_energy")))
    return None if energy is None else _finite("energy", energy)


def _take_value(row: Row, info: dict[str, Any]) -> None:
    if VALUE not in info:
        raise InputError("it has no value")
    for plain, prefix, taken in [
        (VALUE, "output_", row.outputs),
        ("uncertainty", "error_", row.errors),
    ]:
        for key, number in info.items():
            if key == plain or key.startswith(prefix):
                taken[VALUE if key == plain else key.removeprefix(prefix)] = _finite(key, number)


def _finite(name: str, number: object) -> float:
    if not isinstance(number, Real) or isinstance(number, bool) or not math.isfinite(number):
        raise InputError(f"its {name} is {number}")
    return float(number)


def _check_relaxed(atoms: Atoms, footing: Footing) -> None:
    if footing.relaxes not in ("positions", "cell"):
        return
    results = _results(atoms)
    if "forces" in results:
        force = np.linalg.norm(atoms.get_forces(), axis=1).max()
        if not force <= max(RELAXED_FORCE, footing.max_force):
            raise InputError(f"it is not relaxed: a force of {force:.2f} eV/Å remains")
    if footing.relaxes == "cell" and "stress" in results and atoms.pbc.all():
        stress = np.abs(results["stress"]).max()
        if not stress <= RELAXED_STRESS:
            raise InputError(
                f"its cell is not relaxed: a stress of {160.2 * stress:.1f} GPa remains"
            )


def _results(atoms: Atoms) -> dict[str, Any]:
    return dict(atoms.calc.results) if atoms.calc else {}


def _as_atoms(structure: Any) -> Atoms:
    from ase import Atoms

    return Atoms(structure.atomic_numbers)
