"""An open system: the atoms that scatter phonons, between two endless leads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from ase import Atoms
from numpy.typing import NDArray

from mdts_workflows.errors import CalculationError
from mdts_workflows.phonons.frame import SAME_PLACE, Frame
from mdts_workflows.phonons.lead import Lead
from mdts_workflows.phonons.repeats import find_lead


@dataclass(frozen=True)
class Junction:
    """`core` holds the variable sites and any fixed atoms that are no part of a lead."""

    core: Atoms
    left: Lead
    right: Lead
    span: tuple[float, float]  # the heights between which the core's atoms may be
    lead_atoms: int  # how many of the host's atoms belong to the leads

    @classmethod
    def of(cls, host: Atoms, variable: NDArray[np.bool_], axis: int) -> Self:
        frame = Frame.of(host, axis)
        host = frame.place(host)
        left, right = (find_lead(host, variable, frame, side) for side in ("left", "right"))
        heights = host.positions @ frame.normal
        inside = (heights > left.edge + SAME_PLACE / 2) & (heights < right.edge - SAME_PLACE / 2)
        span = heights[inside].min(), heights[inside].max()
        return cls(host[inside], left, right, span, int((~inside).sum()))

    @property
    def frame(self) -> Frame:
        return self.left.frame

    @property
    def leads(self) -> tuple[Lead, Lead]:
        return self.left, self.right

    def holding(self, atoms: Atoms) -> Self:
        """With the core of `atoms`, a pattern on the same host."""
        atoms = self.frame.place(atoms)
        inside = self.in_core(atoms)
        if (~inside).sum() != self.lead_atoms:
            raise CalculationError("this structure's leads are not those of the host")
        heights = atoms.positions[inside] @ self.frame.normal
        span = heights.min(initial=self.span[0]), heights.max(initial=self.span[1])
        order = np.flatnonzero(inside)[np.argsort(heights.round(3), kind="stable")]
        return replace(self, core=atoms[order], span=span)

    def in_core(self, placed: Atoms) -> NDArray[np.bool_]:
        heights, margin = placed.positions @ self.frame.normal, SAME_PLACE / 2
        return np.asarray(
            (heights > self.left.edge + margin) & (heights < self.right.edge - margin)
        )

    def repeats_within(self, radius: float) -> tuple[int, int]:
        """How many repeats of each lead have an atom within `radius` of the core's planes."""
        left, right = (
            max(1, int((radius - abs(lead.edge - height)) // abs(lead.rise)) + 1)
            for lead, height in zip(self.leads, self.span, strict=True)
        )
        return left, right

    def periodic_cell(self, layers: tuple[int, int], padding: float) -> Atoms:
        """For a calculator: the left layer, the core, the right layer, then each one's padding."""
        left, left_growth = self.left.padding(layers[0], padding)
        right, right_growth = self.right.padding(layers[1], padding)
        atoms = self.left.atoms(0, layers[0])
        for part in (self.core, self.right.atoms(0, layers[1]), left, right):
            atoms += part
        atoms.cell = self.core.cell.array + np.outer([0, 0, 1], left_growth + right_growth)
        return atoms
