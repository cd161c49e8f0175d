"""Finished calculations in other programs' files."""

from __future__ import annotations

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from ase import Atoms

_PACKED = ("", ".gz", ".bz2", ".xz")
_VASP_FILES = [name + ending for name in ("vasprun.xml", "OUTCAR") for ending in _PACKED]
_VASP_PHYSICS = ("ENCUT", "GGA", "METAGGA", "LHFCALC", "IVDW", "LSORBIT", "PSTRESS")

_TRUNCATED = "its output ends early"
_SCF = "its SCF cycle did not converge"
_RELAXATION = "its relaxation did not converge"
_DYNAMICS = "it is molecular dynamics"


@dataclass
class Calculated:
    """Has `atoms`, with any results in their calculator, or a `fault`."""

    place: str
    atoms: Atoms | None = None
    fault: str = ""
    code: str = ""
    settings: str = ""  # those that must agree for energies to compare


def calculations_in(path: Path) -> Iterator[Calculated] | None:
    """None for a file of another kind."""
    if path.is_dir():
        return _runs_below(path)
    name = re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())
    if not path.is_file():
        return None
    if name.endswith((".extxyz", ".xyz", ".db")):
        return _frames(path, _database if name.endswith(".db") else _extxyz)
    if name.endswith(".xml") or name.startswith("outcar"):
        return iter([_run(path.name, path, _vasprun if name.endswith(".xml") else _outcar)])
    return iter([_run(path.name, path, _espresso)]) if _is_espresso(path) else None


def _frames(path: Path, read: Callable[[Path], Iterator[Calculated]]) -> Iterator[Calculated]:
    place = ""
    try:
        for frame in read(path):
            place = frame.place
            yield frame
    except Exception as error:  # ASE's readers raise whatever their parsing meets
        if not place:
            raise InputError(f"cannot read it: {error or type(error).__name__}") from None
        yield Calculated(f"all after {place}", fault=f"it cannot be read ({error})")


def _extxyz(path: Path) -> Iterator[Calculated]:
    from ase.io.extxyz import read_extxyz

    # Frame by frame: ASE alone stops at an empty line, and a damaged frame would lose the rest.
    frames = re.split(r"(?m)^(?=[ \t]*\d+[ \t]*$)", re.sub(r"(?m)^\s*\n", "", _text(path)))
    if len(frames) < 2:
        raise ValueError("no line gives a number of atoms")
    for number, text in enumerate(frames[1:], 1):
        try:
            frame = Calculated(f"frame {number}", next(read_extxyz(io.StringIO(text))))
        except Exception as error:
            frame = Calculated(f"frame {number}", fault=f"it is cut short or damaged ({error})")
        yield frame


def _database(path: Path) -> Iterator[Calculated]:
    from ase.db import connect

    for row in connect(path, "db", use_lock_file=False).select():
        atoms = row.toatoms()
        atoms.info = {**row.data, **row.key_value_pairs}
        yield Calculated(f"row {row.id}", atoms)


def _runs_below(top: Path) -> Iterator[Calculated]:
    seen, has_runs = set(), False
    for where, below, names in os.walk(top, followlinks=True):
        folder = Path(where)
        seen.add(folder.resolve())
        below[:] = sorted(name for name in below if (folder / name).resolve() not in seen)
        place = str(folder.relative_to(top.parent))
        if vasp := next((name for name in _VASP_FILES if name in names), None):
            has_runs = True
            yield _run(place, folder / vasp, _vasprun if "xml" in vasp else _outcar)
        elif "INCAR" in names:
            yield Calculated(place, fault="it has no vasprun.xml or OUTCAR")
        for name in () if vasp else sorted(names):
            if _is_espresso(folder / name):
                has_runs = True
                yield _run(f"{place}/{name}", folder / name, _espresso)
    if not has_runs:
        raise InputError("there is no vasprun.xml, OUTCAR or output of pw.x in or below it")


def _run(place: str, path: Path, read: Callable[[Path], tuple[Atoms, str]]) -> Calculated:
    try:
        with warnings.catch_warnings(action="ignore"):  # of what is tested here
            atoms, settings = read(path)
    except InputError as error:
        return Calculated(place, fault=str(error))
    except Exception:  # the parsers raise whatever they meet where a file breaks off
        return Calculated(place, fault=f"{path.name} is cut short or cannot be read")
    code = "espresso" if read is _espresso else "vasp"
    return Calculated(place, atoms, code=code, settings=settings)


def _vasprun(path: Path) -> tuple[Atoms, str]:
    import numpy as np
    from ase import Atoms, units
    from ase.calculators.singlepoint import SinglePointCalculator
    from ase.constraints import FixAtoms
    from pymatgen.io.vasp.outputs import Vasprun

    run = Vasprun(path, parse_dos=False, parse_eigen=False, parse_potcar_file=False)
    tags = {**run.parameters, **run.incar}
    moves = _check_vasp_task(tags)
    _require(run.converged_electronic, _SCF)
    # pymatgen takes a relaxation that was stopped before its last step for a converged one.
    if moves and (outcar := next(path.parent.glob("OUTCAR*"), None)):
        _require("reached required accuracy" in _text(outcar), _RELAXATION)
    else:
        _require(not moves or len(run.ionic_steps) < tags["NSW"], _RELAXATION)
    step = run.ionic_steps[-1]
    structure = step["structure"]
    atoms = Atoms(structure.atomic_numbers, structure.cart_coords, cell=structure.lattice.matrix)
    atoms.pbc = True
    if flags := run.initial_structure.site_properties.get("selective_dynamics"):
        atoms.set_constraint(FixAtoms(mask=[not all(free) for free in flags]))
    results = {"energy": float(run.final_energy), "forces": np.array(step["forces"])}
    if "stress" in step:
        results["stress"] = -0.1 * units.GPa * np.array(step["stress"])
    atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms, _vasp_settings({"ENCUT": run.parameters.get("ENMAX"), **tags})


def _check_vasp_task(tags: Mapping[str, Any]) -> bool:
    """Whether the run is a relaxation."""
    method = int(tags.get("IBRION", 0))
    moves = int(tags.get("NSW", 0)) > 0 and method != -1
    _require(not moves or method != 0, _DYNAMICS)
    _require(method < 4, "it displaces atoms, and does not relax them")
    _require(int(tags.get("ICHARG", 0)) < 10, "it is not self-consistent")
    return moves


def _vasp_settings(tags: Mapping[str, Any]) -> str:
    """Spelt alike from either file, and without what is the default."""
    spelt = {tag: str(tags.get(tag)).upper().removesuffix(".0") for tag in _VASP_PHYSICS}
    unset = ("NONE", "--", "PE", "F", "FALSE", "0")
    return ", ".join(
        f"{tag} = {v.replace('TRUE', 'T')}" for tag, v in spelt.items() if v not in unset
    )


def _outcar(path: Path) -> tuple[Atoms, str]:
    from ase.io import read

    text = _text(path)
    _require("General timing and accounting" in text, _TRUNCATED)
    tags = dict(re.findall(r"\b([A-Z]{3,8}) *= *([-\w.]+)", text[: text.index("Iteration")]))
    moves = _check_vasp_task(tags)
    _require(int(re.findall(r"Iteration +\d+\( *(\d+)\)", text)[-1]) < int(tags["NELM"]), _SCF)
    _require(not moves or "reached required accuracy" in text, _RELAXATION)
    [atoms] = read(path, "-1:", "vasp-out")
    return atoms, _vasp_settings(tags)


def _espresso(path: Path) -> tuple[Atoms, str]:
    from ase import units
    from ase.io.espresso import read_espresso_out
    from ase.io.espresso import units as its_units

    text = _text(path)
    text = text[text.rindex("Program PWSCF") :]  # a restart may be appended
    _require("convergence NOT achieved" not in text, _SCF)
    _require("JOB DONE" in text, _TRUNCATED)
    _require(not re.search("Maximum CPU time exceeded|stopped by user request", text), _TRUNCATED)
    _require(
        not re.search("Molecular Dynamics Calculation|Entering Dynamics: +it =", text), _DYNAMICS
    )
    if re.search("BFGS Geometry Optimization|Damped Dynamics|FIRE", text):
        is_done = re.search("bfgs converged|(Damped Dynamics|FIRE): convergence achieved", text)
        _require(bool(is_done) and "bfgs failed" not in text, _RELAXATION)
    _require(bool(re.search(r"(?m)^!+ +total energy", text)), "it has no total energy")
    # Without the bands, which ASE misreads in the output of some versions.
    text = text.replace("End of self-consistent calculation", "")
    [atoms] = read_espresso_out(io.StringIO(text), slice(-1, None))
    atoms.calc.results["energy"] *= units.Ry / its_units["Ry"]  # as the calculator converts it
    stated = re.findall(r"(kinetic-energy cutoff|Exchange-correlation) *= *(\S+)", text)[:2]
    return atoms, ", ".join(f"{key} = {value}" for key, value in stated)


def _is_espresso(path: Path) -> bool:
    from monty.io import zopen

    try:
        if not path.is_file():
            return False
        with zopen(path, "rb") as file:
            return b"Program PWSCF" in file.read(20_000)  # after what MPI or a job script prints
    except (OSError, EOFError):
        return False


def _text(path: Path) -> str:
    from monty.io import zopen

    with zopen(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        return str(file.read())


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(fault)
