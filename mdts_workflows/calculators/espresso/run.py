"""Runs pw.x, with the usual remedies for an SCF cycle that does not converge."""

import re
import shutil
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from ase import Atoms, units
from ase.constraints import FixCartesian
from ase.io.espresso import write_espresso_in
from ase.stress import full_3x3_to_voigt_6_stress

from mdts_workflows.calculators.core.atoms import moved
from mdts_workflows.calculators.core.checkpoint import Checkpoint
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.plane_waves import require_computable
from mdts_workflows.calculators.core.program import Program, last_lines
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.espresso.settings import EspressoSettings, Value, namelists
from mdts_workflows.errors import WorkerError
from mdts_workflows.problem.reading.conversion import fixed_directions

# Each changes the way to the ground state, and none changes the ground state.
REMEDIES: tuple[dict[str, Value], ...] = (
    {"mixing_beta": 0.3, "electron_maxstep": 200},
    {"mixing_beta": 0.1, "electron_maxstep": 300, "mixing_mode": "local-TF", "mixing_ndim": 12},
    {"mixing_beta": 0.1, "electron_maxstep": 300, "diagonalization": "cg"},
)
# pw.x's own default, fixed occupations, silently treats a metal as an insulator.
_SMEARING: dict[str, Value] = {"occupations": "smearing", "smearing": "cold", "degauss": 0.01}
_BANNER = r"Program PWSCF v\.(\S+)"
_SCF_TROUBLE = re.compile(r"convergence NOT achieved.*|Error in routine\s+([cr]diaghg|c_bands).*")
_HUBBARD_TERM = r"([ \t]*(?i:U|J0?|B|E[23]|ALPHA)[ \t]+)"
_MAX_RUNS = 4
_SAME_BASIS = 0.02


def single_point(settings: EspressoSettings, atoms: Atoms, workspace: Workspace) -> dict[str, Any]:
    results: dict[str, Any] = _solve(settings, atoms, workspace, {"calculation": "scf"})[
        0
    ].calc.results
    return results


def can_constrain(atoms: Atoms) -> bool:
    """pw.x fixes Cartesian components, which are those of the lattice only if it is aligned."""
    fixed = fixed_directions(atoms)
    aligned = np.allclose(atoms.cell[:], np.diag(np.diag(atoms.cell[:])))
    return bool(aligned or (fixed.all(axis=1) == fixed.any(axis=1)).all())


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
        _write_input(settings, atoms, workspace, {**task, **remedy})
        status, text = program.run(["-in", "pw.in"], output, _BANNER)
        workspace.versions["espresso"] = re.findall(_BANNER, text)[0]
        # "bfgs failed ... convergence not achieved" is in lower case, and is no SCF trouble.
        if not (trouble := _SCF_TROUBLE.search(text)):
            _require_end(status, text)
            result = _read_results(atoms, scratch / "pw.xml")
            (scratch / "pw.xml").replace(directory / "pw.xml")
            shutil.rmtree(scratch)  # wave functions, which would fill a quota
            return result, text
    shutil.rmtree(scratch, ignore_errors=True)
    raise Failure("unconverged", f"pw.x, after {len(REMEDIES)} remedies: {trouble and trouble[0]}")


def _write_input(
    settings: EspressoSettings, atoms: Atoms, workspace: Workspace, task: dict[str, Value]
) -> None:
    smears = settings.parameters.get("occupations", "smearing") == "smearing"
    parameters: dict[str, Value] = {
        **(_SMEARING if smears else {}),
        "conv_thr": 1e-8,
        "tprnfor": True,
        "tstress": True,
        **settings.parameters,
        "pseudo_dir": str(settings.pseudo_folder(workspace)),
        "outdir": "scratch",
        "prefix": "pw",
        **task,
    }
    written = atoms.copy()
    fixed = fixed_directions(atoms) if can_constrain(atoms) else np.zeros((0, 3), bool)
    written.set_constraint([FixCartesian(i, row) for i, row in enumerate(fixed) if row.any()])
    # Every version of pw.x reads a value inside (-1, 1) as a fraction of the valence charge.
    moments = atoms.get_initial_magnetic_moments()
    written.set_initial_magnetic_moments(np.clip(moments / 10, -0.99, 0.99).round(2))
    with (workspace.directory / "pw.in").open("w") as file:
        write_espresso_in(
            file,
            written,
            input_data=namelists(parameters),
            pseudopotentials=settings.pseudopotentials,
            kpts=settings.grid(atoms),
            additional_cards=_cards_for(written, settings.cards),
        )


def _cards_for(atoms: Atoms, cards: str) -> str:
    """Each Hubbard term once for every species of its element: Fe, Fe1 and so on, or none."""
    kinds = set(zip(atoms.symbols, atoms.get_initial_magnetic_moments().tolist(), strict=True))

    def for_each_species(term: re.Match[str]) -> str:
        count = sum(symbol == term[2] for symbol, _ in kinds)
        return "".join(f"{term[1]}{term[2]}{number or ''}{term[3]}" for number in range(count))

    text = re.sub(rf"(?m)^{_HUBBARD_TERM}([A-Z][a-z]?)(-\d.*\n)", for_each_species, f"{cards}\n")
    return re.sub(rf"(?im)^ *HUBBARD.*\n(?!\s*{_HUBBARD_TERM})", "", text)  # if no term is left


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


def _read_results(atoms: Atoms, path: Path) -> Atoms:
    """From the XML file, which has all the digits that the text output lacks."""
    try:
        root = ElementTree.parse(path)
    except (OSError, ElementTree.ParseError) as error:
        raise Failure("truncated", f"pw.x left no whole {path.name}: {error}") from None

    def numbers(query: str) -> Any:
        return np.array(
            " ".join(e.text or "" for e in root.findall(f"output/{query}")).split(), float
        )

    results = {"energy": numbers("total_energy/etot")[0] * units.Hartree}
    if (forces := numbers("forces")).size:
        results["forces"] = forces.reshape(-1, 3) * units.Hartree / units.Bohr
    if (stress := numbers("stress")).size:
        tensor = -stress.reshape(3, 3) * units.Hartree / units.Bohr**3
        results["stress"] = full_3x3_to_voigt_6_stress(tensor)
    cell = numbers("atomic_structure/cell/*").reshape(3, 3) * units.Bohr
    positions = numbers("atomic_structure/atomic_positions/atom").reshape(-1, 3) * units.Bohr
    return moved(atoms, cell, positions, **results)
