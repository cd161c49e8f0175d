"""Runs VASP under custodian, which mends the usual errors a bounded number of times."""

import re
import subprocess
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.stress import full_3x3_to_voigt_6_stress
from custodian.custodian import Custodian, CustodianError
from custodian.vasp import handlers
from custodian.vasp.jobs import VaspJob
from monty.io import zopen
from pymatgen.io.vasp.inputs import Incar, Kpoints, Poscar
from pymatgen.io.vasp.outputs import Vasprun

from mdts_workflows.calculators.core.atoms import moved, to_structure
from mdts_workflows.calculators.core.checkpoint import Checkpoint
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.plane_waves import require_computable
from mdts_workflows.calculators.core.program import Program, last_lines
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.vasp.settings import WORKER_TAGS, VaspSettings
from mdts_workflows.errors import WorkerError
from mdts_workflows.problem.reading.conversion import fixed_directions

MAX_REMEDIES = 5
# A remedy that changes one of these gives an energy that the other trials' cannot be ranked with.
_PHYSICS_TAGS = ("ENCUT", "PREC", "ISMEAR", "SIGMA", "KSPACING", "LREAL", "ISPIN", "ADDGRID")
_STALE = ("vasprun.xml", "OUTCAR", "OSZICAR", "CONTCAR", "WAVECAR", "CHGCAR", "KPOINTS")
_POLL_SECONDS, _MONITOR_SECONDS = 0.1, 300


class VaspRun:
    """Calculations of one set of atoms. VASP sees them grouped by element; callers never do."""

    def __init__(self, settings: VaspSettings, start: Atoms, workspace: Workspace) -> None:
        require_computable(start)
        self.settings, self.start, self.workspace = settings, start, workspace
        self.order = np.argsort(start.numbers, kind="stable")
        self.back = np.argsort(self.order)
        elements = list(dict.fromkeys(start.symbols[self.order]))
        self.potcars = settings.potcar_paths(workspace, elements)
        self.program = Program(workspace, "vasp_command", "vasp_std")

    def relax(self, convergence: Convergence) -> Atoms:
        checkpoint = Checkpoint(self.start, self.workspace)
        atoms = checkpoint.resume()
        if self.workspace.previous_directory and checkpoint.was_begun():
            with suppress(OSError, ValueError, IndexError):  # empty, or cut short by the kill
                contcar = (self.workspace.previous_directory / "CONTCAR").read_text()
                atoms = self._in_our_order(Poscar.from_str(contcar).structure)
        tags = {
            "NSW": convergence.max_steps,
            "ISIF": 3 if convergence.cell else 2,
            "EDIFFG": -convergence.max_force,
        }
        # The basis belongs to the cell that a run began with, so a new cell is relaxed again.
        for _ in range(2 if convergence.cell else 1):
            checkpoint.save(atoms)
            atoms = self.run(atoms, IBRION=2, **tags)
        if convergence.cell:
            checkpoint.save(atoms)
            atoms = self.run(atoms)
        checkpoint.discard()
        return atoms

    def run(self, atoms: Atoms | None = None, **tags: Any) -> Atoms:
        directory = self.workspace.directory
        with warnings.catch_warnings(action="ignore"):  # advice on sets, for every trial
            asked = self._write_inputs(atoms or self.start, tags or {"NSW": 0, "IBRION": -1})
            gave_up = self._supervise(directory)
            run = _read_run(directory, gave_up)
        self.workspace.versions["vasp"] = run.vasp_version.strip()
        if changed := [key for key, value in _physics(directory).items() if value != asked[key]]:
            raise Failure(
                "unconverged",
                f"VASP finished only after custodian changed {', '.join(changed)}, so its energy "
                "is not comparable; make that change under `incar` for every trial",
            )
        # pymatgen takes any relaxation that ends before its last step for a converged one.
        if tags and "reached required accuracy" not in _outcar(directory):
            ending = last_lines(_printed(directory))
            raise Failure("unconverged", f"VASP's relaxation ended short of max_force: {ending}")
        step = run.ionic_steps[-1]
        results = {"energy": float(run.final_energy), "forces": np.array(step["forces"])[self.back]}
        if "stress" in step:
            results["stress"] = full_3x3_to_voigt_6_stress(
                -0.1 * units.GPa * np.array(step["stress"])
            )
        (directory / "POTCAR").unlink()  # licensed, and on the worker already
        return self._in_our_order(step["structure"], **results)

    def _in_our_order(self, structure: Any, **results: Any) -> Atoms:
        return moved(
            self.start, structure.lattice.matrix, structure.cart_coords[self.back], **results
        )

    def _sorted_structure(self, atoms: Atoms) -> Any:
        structure = to_structure(Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=True))
        if atoms.has("initial_magmoms"):
            structure.add_site_property("magmom", atoms.get_initial_magnetic_moments().tolist())
        if (fixed := fixed_directions(atoms)).any():
            structure.add_site_property("selective_dynamics", (~fixed).tolist())
        return structure.from_sites([structure[index] for index in self.order.tolist()])

    def _write_inputs(self, atoms: Atoms, tags: dict[str, Any]) -> dict[str, Any]:
        directory = self.workspace.directory
        for name in _STALE:
            (directory / name).unlink(missing_ok=True)
        tags = {"ISIF": 2, "LWAVE": False, "LCHARG": False, "LAECHG": False, "LVHAR": False, **tags}
        # From the first geometry, so that the k-points stay the same as the cell relaxes.
        generator = self.settings.generator(self._sorted_structure(self.start), **tags)
        if grid := self.settings.grid(self.start):
            generator.user_kpoints_settings = Kpoints.gamma_automatic(grid)
        incar, kpoints = generator.incar, generator.kpoints
        if tags["NSW"] == 0:
            incar["IBRION"] = -1
        for tag, value in self.workspace.env.get("vasp_incar", {}).items():
            if tag.upper() not in WORKER_TAGS:
                raise WorkerError(f"vasp_incar may set only {', '.join(WORKER_TAGS)}, not {tag}")
            incar[tag.upper()] = value
        incar.write_file(directory / "INCAR")
        if kpoints:
            kpoints.write_file(directory / "KPOINTS")
        Poscar(self._sorted_structure(atoms)).write_file(directory / "POSCAR")
        with (directory / "POTCAR").open("wb") as potcar:
            for path in self.potcars:
                with zopen(path, "rb") as part:
                    potcar.write(part.read())
        return _physics(directory)

    def _supervise(self, directory: Path) -> str:
        """Why custodian gave up, or nothing."""
        remedies = [
            handlers.VaspErrorHandler(),
            handlers.MeshSymmetryErrorHandler(),
            handlers.UnconvergedErrorHandler(),
            handlers.NonConvergingErrorHandler(),
            handlers.PotimErrorHandler(),
            handlers.PositiveEnergyErrorHandler(),
            handlers.StdErrHandler(),
        ]
        job = _Job(self.program.words, auto_gamma=False, backup=False)
        gave_up = ""
        try:
            Custodian(
                remedies,
                [job],
                max_errors=MAX_REMEDIES + 1,  # the last error is counted, and its remedy not run
                polling_time_step=_POLL_SECONDS,
                monitor_freq=round(_MONITOR_SECONDS / _POLL_SECONDS),
                directory=str(directory),
            ).run()  # type: ignore[no-untyped-call]
        except CustodianError as error:
            gave_up = error.message
        text = _printed(directory)
        started = (directory / "OUTCAR").exists()
        self.program.blame_machine(job.process.returncode, text, directory, started)
        # By a STOPCAR, which job scripts write as their time runs out.
        if re.search("(soft|hard) stop encountered", text + _outcar(directory)):
            raise WorkerError("VASP was told to stop before it had finished")
        return gave_up


class _Job(VaspJob):
    def run(self, directory: str = "./") -> subprocess.Popen[bytes]:
        process: subprocess.Popen[bytes] = super().run(directory)  # type: ignore[no-untyped-call]
        self.process = process  # custodian keeps the exit status to itself
        return process


def _printed(directory: Path) -> str:
    names = ("vasp.out", "std_err.txt")
    return "\n".join((directory / name).read_text(errors="replace") for name in names)


def _outcar(directory: Path) -> str:
    return (directory / "OUTCAR").read_text(errors="replace")


def _physics(directory: Path) -> dict[str, Any]:
    incar = Incar.from_file(directory / "INCAR")
    mesh = None
    if (directory / "KPOINTS").exists():
        kpoints = Kpoints.from_file(directory / "KPOINTS")
        mesh = (kpoints.style, kpoints.kpts)
    return {**{tag: incar.get(tag) for tag in _PHYSICS_TAGS}, "KPOINTS": mesh}


def _read_run(directory: Path, gave_up: str) -> Any:
    ending = last_lines(_printed(directory))
    try:
        run = Vasprun(
            directory / "vasprun.xml", parse_dos=False, parse_eigen=False, parse_potcar_file=False
        )
    except (OSError, SyntaxError, ValueError, IndexError, AttributeError):
        if gave_up:
            raise Failure("crash", f"VASP failed ({gave_up}): {ending}") from None
        raise Failure("truncated", f"VASP left no whole vasprun.xml: {ending}") from None
    if not run.converged:
        part = "relaxation" if run.converged_electronic else "SCF cycle"
        raise Failure("unconverged", f"VASP's {part} did not converge ({gave_up or ending})")
    if gave_up:
        raise Failure("crash", f"VASP failed ({gave_up}): {ending}")
    return run
