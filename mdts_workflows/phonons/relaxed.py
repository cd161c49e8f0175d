"""Relaxes a junction between rigid leads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms
from ase.geometry import find_mic
from pymatgen.optimization.neighbors import find_points_in_spheres

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import InputError
from mdts_workflows.phonons.force_constants import ForceConstants
from mdts_workflows.phonons.frame import SAME_PLACE
from mdts_workflows.phonons.junction import Junction

_AT_REST = 0.05  # eV/Å
_ROUNDS = 20
_PROBE = 0.02  # Å of stretch, to measure the stiffness
_MOST_STRAIN = 0.03  # in one round


@dataclass(frozen=True)
class Relaxer:
    """The core is free, and so are `layers` repeats of each lead, which then count as core.

    `optimise` takes a periodic cell with constraints, and the number of the round.
    """

    optimise: Callable[[Atoms, int], Atoms]
    source: ForceConstants
    layers: tuple[int, int]
    radius: float

    def freed(self, junction: Junction) -> Junction:
        for lead in junction.leads:
            if (force := np.abs(self.source.forces(lead.unit)).max()) > _AT_REST:
                raise InputError(
                    f"the {lead.side} lead ({lead}) has forces of {force:.2g} eV/Å, so relaxed "
                    "atoms would not fit it. Relax the host crystal with this calculator first"
                )
        left, right = junction.leads
        core = left.atoms(0, self.layers[0]) + junction.core + right.atoms(0, self.layers[1])
        core.cell = junction.core.cell
        return self._with(
            junction, core, left=left.moved(self.layers[0]), right=right.moved(self.layers[1])
        )

    def positions(self, junction: Junction, round_: int = 0) -> Junction:
        cell, free = self._cell(junction)
        cell.pbc = True
        cell.set_constraint(FixAtoms(np.delete(np.arange(len(cell)), free)))
        moves = self.optimise(cell, round_).positions[free] - cell.positions[free]
        core = junction.core.copy()
        core.positions += find_mic(moves, cell.cell)[0]
        return self._with(junction, core)

    def length(self, junction: Junction, max_force: float) -> Junction:
        """Also moves the leads apart until the core bears the same stress as they do."""
        pull = self._pull(junction)
        stiffest = (pull - self._pull(self._stretched(junction, _PROBE))) / _PROBE
        stiffness, limit = stiffest, _MOST_STRAIN * (junction.right.edge - junction.left.edge)
        for round_ in range(_ROUNDS if stiffest > 0 else 0):
            step = float(np.clip(pull / stiffness, -limit, limit))
            junction = self.positions(self._stretched(junction, step), round_)
            before, pull = pull, self._pull(junction)
            if abs(pull) < max_force:
                return junction
            # A relaxed core is softer than one stretched evenly, and never stiffer.
            stiffness = float(np.clip((before - pull) / (step or _PROBE), stiffest / 5, stiffest))
        raise Failure(
            "unconverged",
            f"the distance between the leads did not settle: {abs(pull):.3g} eV/Å an atom is left",
        )

    def _cell(self, junction: Junction) -> tuple[Atoms, slice]:
        start = self.layers[0] * junction.left.atoms_per_repeat
        cell = junction.periodic_cell(self.layers, self.radius)
        return cell, slice(start, start + len(junction.core))

    def _pull(self, junction: Junction) -> float:
        """The force that pushes the leads apart, for each atom of a repeat."""
        cell, free = self._cell(junction)
        forces = self.source.forces(cell) @ junction.frame.normal
        right = forces[free.stop :][: self.layers[1] * junction.right.atoms_per_repeat]
        atoms = junction.left.atoms_per_repeat + junction.right.atoms_per_repeat
        return float((right.sum() - forces[: free.start].sum()) / atoms)

    def _stretched(self, junction: Junction, step: float) -> Junction:
        left, right, normal = junction.left, junction.right, junction.frame.normal
        core = junction.core.copy()
        along = (core.positions @ normal - left.edge) / (right.edge - left.edge)
        core.positions += np.outer(along * step, normal)
        core.cell[2] += step * normal
        return self._with(junction, core, right=right.moved(lift=step))

    @staticmethod
    def _with(junction: Junction, core: Atoms, **leads: Any) -> Junction:
        heights = core.positions @ junction.frame.normal
        return replace(junction, core=core, span=(heights.min(), heights.max()), **leads)


def displaced(atoms: Atoms, start: Junction, end: Junction) -> Atoms:
    """`atoms`, in their own cell and order, moved as the junction moved from `start` to `end`."""
    frame = start.frame
    placed = np.ascontiguousarray(frame.place(atoms).positions)
    stretch = end.core.cell.array[2] - start.core.cell.array[2]
    moves = np.outer(placed @ frame.normal > start.span[1], stretch)
    own, in_core, _, _ = find_points_in_spheres(
        np.ascontiguousarray(start.core.positions),
        placed,
        2 * SAME_PLACE,
        np.array(frame.across, np.int64),
        frame.cell,
    )
    moves[own] = (end.core.positions - start.core.positions)[in_core]
    moved: Atoms = atoms.copy()
    moved.positions += moves
    moved.cell[frame.axis] += stretch
    return moved
