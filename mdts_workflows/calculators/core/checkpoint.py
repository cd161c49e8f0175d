"""The last geometry of a relaxation, for the attempt that follows a killed one."""

from contextlib import suppress
from pathlib import Path

import ase.io
from ase import Atoms

from mdts_workflows.cache import digest
from mdts_workflows.calculators.core.atoms import moved
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.drafts import draft_of


class Checkpoint:
    """Its file is named after the starting geometry, so no other relaxation takes it up."""

    def __init__(self, start: Atoms, workspace: Workspace) -> None:
        self.start, self.workspace = start, workspace
        rounded = [array.round(5) + 0.0 for array in (start.positions, start.cell[:])]
        self.name = f"relaxing-{digest([start.numbers, *rounded])[:8]}.extxyz"

    def was_begun(self) -> bool:
        previous = self.workspace.previous_directory
        return previous is not None and (previous / self.name).is_file()

    def resume(self) -> Atoms:
        """A copy of the start, moved to where the killed attempt had got."""
        previous = self.workspace.previous_directory
        if previous and self.was_begun():
            with suppress(OSError, ValueError, StopIteration):
                last = ase.io.read(previous / self.name, format="extxyz")
                assert isinstance(last, Atoms)
                atoms = moved(self.start, last.cell[:], last.positions)
                self.save(atoms)  # this attempt may be killed too
                return atoms
        return moved(self.start, self.start.cell[:], self.start.positions)

    def save(self, atoms: Atoms) -> None:
        bare = Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=atoms.pbc)
        with draft_of(self.workspace.directory / self.name) as draft:
            ase.io.write(draft, bare, format="extxyz")

    def discard(self) -> None:
        (self.workspace.path / self.name).unlink(missing_ok=True)
        if self.workspace.path.resolve() != Path.cwd():
            with suppress(OSError):
                self.workspace.path.rmdir()  # if it held nothing else
