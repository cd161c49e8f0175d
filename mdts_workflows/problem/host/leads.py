"""A cell whose fixed ends continue as leads along one axis, so that it is not periodic there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Mask
from mdts_workflows.problem.host.crystal import Crystal


@dataclass(frozen=True, eq=False)
class Leads:
    crystal: Crystal
    axis: int
    variable: Mask
    # Of each site above the cell's floor, and how far two may differ and be level; both in Å.
    heights: Floats
    slack: float

    @classmethod
    def find(cls, crystal: Crystal, variable: Mask, kind: str, tolerance: float) -> Leads | None:
        """None unless `kind` is an axis and an outermost plane along it is wholly fixed."""
        if kind not in ("x", "y", "z"):
            return None
        axis, slack = "xyz".index(kind), max(3 * tolerance, 0.1)
        thickness = crystal.heights[axis]
        heights = crystal.fractions[:, axis] * thickness
        if crystal.periodic[axis]:
            heights = (heights + slack) % thickness - slack
        leads = cls(crystal, axis, variable, heights, slack)
        return leads if max(leads.padding) > slack else None

    def keeps_order(self, images: Ints, sign: int) -> bool:
        """Whether the variable sites move as one piece, none passing through the cell's end."""
        moves = self.heights[images[self.variable]] - sign * self.heights[self.variable]
        return bool(np.ptp(moves) <= 2 * self.slack)

    def may_reverse(self, colours: Ints) -> bool:
        """Whether turning the periodic cell over also turns the leads into each other.

        With unequal padding the longer side's surplus passes through the cell's end, so it must
        be nothing but more of the crystal that both sides end in.
        """
        below, above = self.padding
        if abs(below - above) <= self.slack:
            return True
        crystal, thickness = self.crystal, self.crystal.heights[self.axis]
        # Measured from the shorter side's end: negative in its padding, positive in the surplus.
        outwards = self.heights if below > above else -self.heights
        depth = (outwards - outwards.max() + thickness / 2) % thickness - thickness / 2
        depth = np.where(outwards - outwards.min() <= max(below, above), depth % thickness, depth)
        depth = np.where(
            outwards >= outwards[self.variable].min(), outwards - outwards.max(), depth
        )
        surplus, start = abs(below - above), int(outwards.argmax())
        for source in np.flatnonzero(~self.variable & (colours == colours[start])):
            period = depth[source]
            if not self.slack < period <= min(below, above) + self.slack:
                continue
            moved = ~self.variable & (depth > self.slack - period) & (depth < surplus + self.slack)
            shift = crystal.coordinates[source] - crystal.coordinates[start]
            points, sites, _ = crystal.neighbours(crystal.coordinates[moved] + shift, self.slack)
            if len(set(points[colours[moved][points] == colours[sites]])) == moved.sum():
                return True
        return False

    @property
    def padding(self) -> tuple[float, float]:
        inner = self.heights[self.variable]
        return inner.min() - self.heights.min(), self.heights.max() - inner.max()
