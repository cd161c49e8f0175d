"""Runs pw.x, with the usual remedies for an SCF cycle that does not converge."""

import re
import shutil
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from ase import Atoms, units
from ase.stress import full_3x3_to_voigt_6_stress

from mdts_workflows.calculators.core.atoms import moved
from mdts_workflows.calculators.core.checkpoint import Checkpoint
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.plane_waves import require_computable
from mdts_workflows.calculators.core.program import Program, last_lines
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.espresso.input_file import PwInput, can_constrain
from mdts_workflows.calculators.espresso.read_back import (
    numbers,
    refuse_ignored_cards,
    require_as_asked,
)
from mdts_workflows.calculators.espresso.settings import EspressoSettings, Value
from mdts_workflows.errors import WorkerError

# Each changes the way to the ground state, and none changes the ground state.
REMEDIES: tuple[dict[str, Value], ...] = (
    {"mixing_beta": 0.3, "electron_maxstep": 200},
    {"mixing_beta": 0.1, "electron_maxstep": 300, "mixing_mode": "local-TF", "mixing_ndim": 12},
    {"mixing_beta": 0.1, "electron_maxstep": 300, "diagonalization": "cg"},
)
_BANNER = r"Program PWSCF v\.(\S+)"
_SCF_TROUBLE = re.compile(r"convergence NOT achieved.*|Error in routine\s+([cr]diaghg|c_bands).*")
_MAX_RUNS = 4
_SAME_BASIS = 0.02


def single_point(settings: EspressoSettings, atoms: Atoms, workspace: Workspace) -> dict[str, Any]:
    results: dict[str, Any] = _solve(settings, atoms, workspace, {"calculation": "scf"})[
        0
    ].calc.results
    return results


def can_relax(settings: EspressoSettings, atoms: Atoms, convergence: Convergence) -> bool:
    """Whether pw.x can itself hold still all that must not move."""
    keeps_vacuum = atoms.pbc.all() or "cell_dofree" in settings.parameters or _is_flat(atoms)
    return can_constrain(atoms) and (keeps_vacuum or not convergence.cell)


def _is_flat(atoms: Atoms) -> bool:
    return atoms.pbc.tolist() == [True, True, False] and np.allclose(atoms.cell[:2, 2], 0)


def relax(
    settings: EspressoSettings, start: Atoms, workspace: Workspace, convergence: Convergence
) -> Atoms:
    checkpoint = Checkpoint(start, workspace)
    atoms = checkpoint.resume()
    if workspace.previous_directory and checkpoint.was_begun():
        atoms = last_geometry(atoms, workspace.previous_directory / "pw.out")
    checkpoint.save(atoms)
    task: dict[str, Value] = {
        "calculation": "vc-relax" if convergence.cell else "relax",
        "nstep": convergence.max_steps,
        # On each component.
        "forc_conv_thr": convergence.max_force / 3**0.5 / (units.Ry / units.Bohr),
    }
    if convergence.cell and _is_flat(start):
        task["cell_dofree"] = settings.parameters.get("cell_dofree", "2Dxy")
    for _ in range(_MAX_RUNS):
        volume = atoms.cell.volume
        atoms, text = _solve(settings, atoms, workspace, task)
        if "maximum number of steps has been reached" in text:
            break
        # A run keeps the basis of the cell that it began with, so a large change needs another.
        is_settled = abs(atoms.cell.volume / volume - 1) < _SAME_BASIS
        if "bfgs converged" in text and "bfgs failed" not in text and is_settled:
            checkpoint.discard()
            return atoms
        checkpoint.save(atoms)
    steps = convergence.max_steps
    raise Failure("unconverged", f"pw.x did not relax the structure (max_steps = {steps})")


def last_geometry(atoms: Atoms, output: Path) -> Atoms:
    """The last whole geometry that a relaxation printed, in Å as its input was."""
    text = output.read_text(errors="replace") if output.exists() else ""
    number = r" +-?\d+\.\d+"
    steps = re.findall(
        rf"(?:CELL_PARAMETERS \(angstrom\)\n((?:(?:{number}){{3}}\n){{3}})\s*)?"
        rf"ATOMIC_POSITIONS \(angstrom\)\n((?:\w+(?:{number}){{3}}.*\n){{{len(atoms)}}})",
        text,
    )
    if not steps:
        return atoms
    cell, positions = (block.splitlines() for block in steps[-1])
    rows = np.loadtxt(positions, usecols=(1, 2, 3), ndmin=2)
    return moved(atoms, np.loadtxt(cell) if cell else atoms.cell[:], rows)


def _solve(
    settings: EspressoSettings, atoms: Atoms, workspace: Workspace, task: dict[str, Value]
) -> tuple[Atoms, str]:
    try:
        return _run_with_remedies(settings, atoms, workspace, task)
    finally:  # wave functions, which would fill a quota
        shutil.rmtree(workspace.path / "scratch", ignore_errors=True)


def _run_with_remedies(
    settings: EspressoSettings, atoms: Atoms, workspace: Workspace, task: dict[str, Value]
) -> tuple[Atoms, str]:
    require_computable(atoms)
    settings.register_files(workspace, set(atoms.symbols))
    program = Program(workspace, "espresso_command", "pw.x")
    directory = workspace.directory
    output, scratch = directory / "pw.out", directory / "scratch"
    for attempt, remedy in enumerate(({}, *REMEDIES)):
        if attempt:
            atoms = last_geometry(atoms, output)
            for name in ("in", "out"):
                (directory / f"pw.{name}").replace(directory / f"pw.attempt{attempt}.{name}")
        shutil.rmtree(scratch, ignore_errors=True)
        asked = PwInput(settings, atoms, {**task, **remedy})
        (directory / "pw.in").write_text(asked.text(settings.pseudo_folder(workspace)))
        status, text = program.run(["-in", "pw.in"], output, _BANNER)
        workspace.versions["espresso"] = re.findall(_BANNER, text)[0]
        refuse_ignored_cards(text, workspace.versions["espresso"])
        # "bfgs failed ... convergence not achieved" is in lower case, and is no SCF trouble.
        if not (trouble := _SCF_TROUBLE.search(text)):
            _require_end(status, text)
            root = _read_xml(xml := scratch / "pw.save" / "data-file-schema.xml")
            xml.replace(directory / "pw.xml")
            require_as_asked(asked, root, text)
            return _results(atoms, root, text, settings.pressure * 0.1 * units.GPa), text
    raise Failure("unconverged", f"pw.x, after {len(REMEDIES)} remedies: {trouble and trouble[0]}")


def _require_end(status: int, text: str) -> None:
    if error := re.search(r"Error in routine.*\n.*", text):
        raise Failure("crash", f"pw.x: {' '.join(error[0].split())}")
    if "Program stopped by user request" in text:  # as some builds answer a scheduler's signal
        raise WorkerError("pw.x was told to stop before it had finished")
    if "Maximum CPU time exceeded" in text:
        raise Failure("truncated", "pw.x reached its max_seconds")
    if "JOB DONE" not in text:
        how = f"pw.x stopped early (exit status {status}): {last_lines(text)}"
        raise Failure("crash" if status else "truncated", how)


def _read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise Failure("truncated", f"pw.x left no whole {path.name}: {error}") from None


def _results(atoms: Atoms, root: ElementTree.Element, text: str, pressure: float) -> Atoms:
    """The XML has all the digits. Under a `pressure`, in eV/Å³, the energy is the enthalpy."""

    cell = numbers(root, "output/atomic_structure/cell/*").reshape(3, 3) * units.Bohr
    positions = numbers(root, "output/atomic_structure/atomic_positions/atom") * units.Bohr
    energy = numbers(root, "output/total_energy/etot")[0] * units.Hartree
    if pressure:  # after a relaxation, the XML of some versions has the enthalpy already
        energy = float(re.findall(r"^!+ +total energy += +(\S+)", text, re.M)[-1]) * units.Ry
    results = {"energy": energy + pressure * abs(np.linalg.det(cell))}
    if (forces := numbers(root, "output/forces")).size:
        results["forces"] = forces.reshape(-1, 3) * units.Hartree / units.Bohr
    if (stress := numbers(root, "output/stress")).size:
        tensor = -stress.reshape(3, 3) * units.Hartree / units.Bohr**3
        results["stress"] = full_3x3_to_voigt_6_stress(tensor + pressure * np.eye(3))
    return moved(atoms, cell, positions.reshape(-1, 3), **results)
