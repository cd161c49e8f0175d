"""Energy, forces and stress from LAMMPS: by its library, or by the worker's command."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.stress import full_3x3_to_voigt_6_stress, voigt_6_to_full_3x3_stress
from numpy.typing import ArrayLike

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.lammps.box import Box
from mdts_workflows.calculators.lammps.run import explain, print_result, refuse_warnings, run_lammps
from mdts_workflows.calculators.lammps.settings import LammpsSettings
from mdts_workflows.errors import InputError, WorkerError

# For each system: its energy unit in eV, and its pressure units in one energy unit per Å³.
_UNITS = {"metal": (1.0, 1.6021765e6), "real": (units.kcal / units.mol, 68568.415)}
_QUANTITIES = ("pe", "pxx", "pyy", "pzz", "pyz", "pxz", "pxy")  # at rest, the virial alone


def _opening(settings: LammpsSettings, box: Box) -> list[str]:
    style = ["atom_style charge", "atom_modify map array sort 0 0"]
    return [f"units {settings.units}", f"boundary {box.boundary}", *style]


def _potential(settings: LammpsSettings, box: Box) -> list[str]:
    if settings.needs_charges and not any(box.charges):
        raise InputError("the pair style needs charges: state `charges` in the problem")
    return [*settings.potential_lines(), f"thermo_style custom step {' '.join(_QUANTITIES)}"]


def _results(
    settings: LammpsSettings, atoms: Atoms, box: Box, numbers: list[float], forces: ArrayLike
) -> dict[str, Any]:
    energy_unit, pressure_units = _UNITS[settings.units]
    results = {"energy": numbers[0] * energy_unit, "forces": forces @ box.rotation * energy_unit}
    if atoms.cell.rank == 3:
        virial = voigt_6_to_full_3x3_stress(numbers[1:]) * np.prod(box.lengths) / pressure_units
        stress = -box.rotation.T @ virial @ box.rotation * energy_unit / atoms.cell.volume
        results["stress"] = full_3x3_to_voigt_6_stress(stress)
    return results


class ByCommand:
    """One run of `lammps_command` a structure, on as many MPI ranks as it starts."""

    def __init__(self, settings: LammpsSettings, workspace: Workspace) -> None:
        self.settings, self.workspace = settings, workspace

    def compute(self, atoms: Atoms) -> dict[str, Any]:
        box, directory = Box(atoms, self.settings.species), self.workspace.directory
        self.settings.place_files(directory, self.workspace)
        (directory / "structure.data").write_text(box.data_file("charge"))
        script = [
            *_opening(self.settings, box),
            "read_data structure.data",
            *_potential(self.settings, box),
            "dump forces all custom 1 forces.dump id fx fy fz",
            "dump_modify forces sort id format float %.17g",
            "run 0",
            "undump forces",
            *(print_result(name, name) for name in _QUANTITIES),
        ]
        numbers, _ = run_lammps(self.workspace, "forces.in", "\n".join(script))
        forces = np.loadtxt(directory / "forces.dump", skiprows=9, ndmin=2)[:, 1:]
        if len(forces) != len(atoms):
            raise Failure("truncated", f"LAMMPS gave {len(forces)} forces for {len(atoms)} atoms")
        return _results(self.settings, atoms, box, list(numbers.values()), forces)


class InProcess:
    """Keeps LAMMPS set up while only the geometry changes, as in a relaxation."""

    def __init__(self, settings: LammpsSettings, workspace: Workspace) -> None:
        self.settings, self.workspace = settings, workspace
        settings.register_files(workspace, ())
        try:
            self._lammps = _library().lammps(cmdargs=["-screen", "none", "-log", "none", "-nocite"])
        except (ImportError, OSError) as error:
            raise WorkerError(
                f"this worker cannot load LAMMPS ({error}): `pip install 'lammps[mpi]'`, or set "
                "`lammps_command` under `env` in the worker's my_fworker.yaml"
            ) from None
        self._holds: object = None
        workspace.versions["lammps"] = str(self._lammps.version())

    def compute(self, atoms: Atoms) -> dict[str, Any]:
        box = Box(atoms, self.settings.species)
        holds, self._holds = self._holds, None
        wanted = (box.types, box.charges, box.boundary)
        try:
            with self._heeding_warnings() if self.settings.commands else nullcontext():
                if holds == wanted:
                    self._move(box)
                else:
                    self._set_up(box)
        except Exception as error:
            if type(error) is Exception or type(error).__name__ == "MPIAbortException":
                raise explain(str(error)) from None  # the library has no class of its own
            raise
        if self._lammps.get_natoms() != len(atoms):
            raise Failure("fell apart", "LAMMPS lost atoms")
        self._holds = wanted
        numbers = [self._lammps.get_thermo(name) for name in _QUANTITIES]
        forces = np.ctypeslib.as_array(self._lammps.gather_atoms("f", 1, 3)).reshape(-1, 3)
        return _results(self.settings, atoms, box, numbers, forces)

    @contextmanager
    def _heeding_warnings(self) -> Iterator[None]:
        """Only a log shows that a `fix qeq` failed. It costs as much as a cheap potential does."""
        with NamedTemporaryFile("r", errors="replace") as log:
            self._lammps.command(f'log "{log.name}"')
            yield
            self._lammps.command("log none")
            refuse_warnings(log.read())

    def _set_up(self, box: Box) -> None:
        lammps, count = self._lammps, len(box.types)
        region = "region cell prism 0 {} 0 {} 0 {} {} {} {}".format(*box.lengths, *box.tilts)
        masses = [f"mass {number} {mass}" for number, mass in enumerate(box.masses, 1)]
        make_box = [region, f"create_box {len(masses)} cell", *masses]
        lammps.commands_list(["clear", *_opening(self.settings, box), *make_box])
        lammps.create_atoms(count, range(1, count + 1), box.types, box.positions.ravel().tolist())
        lammps.scatter_atoms("q", 1, 1, np.ctypeslib.as_ctypes(np.array(box.charges)))
        with TemporaryDirectory() as folder, chdir(folder):
            self.settings.place_files(Path(folder), self.workspace, link=True)
            lammps.commands_list(_potential(self.settings, box))
            lammps.commands_list(["thermo_modify warn always", "run 0 post no"])
        self._cell = box.cell

    def _move(self, box: Box) -> None:
        if not np.array_equal(box.cell, self._cell):
            sizes = "x final 0 {} y final 0 {} z final 0 {} xy final {} xz final {} yz final {}"
            self._lammps.command(f"change_box all {sizes.format(*box.lengths, *box.tilts)} remap")
            self._cell = box.cell
        self._lammps.scatter_atoms("x", 1, 3, np.ctypeslib.as_ctypes(box.positions.ravel()))
        self._lammps.command("run 0 post no")


@cache
def _library() -> Any:
    # One process is its own MPI world, whatever launcher started the worker.
    for name in [name for name in os.environ if name.startswith(("PMI_", "PMIX_"))]:
        del os.environ[name]
    # LAMMPS from PyPI does not know where pip put MPI.
    for path in Path(sys.prefix, "lib").glob("libmpi.*12*"):
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    import lammps

    return lammps
