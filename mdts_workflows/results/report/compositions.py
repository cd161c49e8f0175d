"""A hull's results, placed within the range of compositions that they span."""

from collections.abc import Mapping

import numpy as np

from mdts_workflows.arrays import Floats, Mask
from mdts_workflows.goals import stability
from mdts_workflows.goals.envelope import Envelope, directions
from mdts_workflows.goals.hull import Hull
from mdts_workflows.goals.table import Table
from mdts_workflows.results.report.quantities import subscript

_TRIANGLE = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])


class Range:
    """Its ends are the results' own: against an anode, a cathode's orderings would all look alike.

    Outside phases still count for what lies `above` the hull. Energies are in eV an atom.
    """

    def __init__(self, goal: Hull, table: Table, cells: Floats) -> None:
        """`cells` is by row: how many of the host's cells its structure has."""
        self.diagram = diagram = goal.diagram(table)
        own = Hull(output=goal.outputs[0]).diagram(table) if goal.phases else diagram
        self.ends = own.end_members
        self.corners = diagram.fractions[self.ends]
        self._axes = directions(self.corners)
        self.dimensions = self._axes.shape[1]
        self._hull = Envelope(diagram.fractions, diagram.energies)
        self._mixture = Envelope(self.corners, diagram.energies[self.ends])
        shares, by_atom = (
            diagram.fractions[: len(table)],
            cells / np.sum([*table.atoms.values()], 0),
        )
        self._cells_by_atom = np.linalg.lstsq(shares, by_atom)[0]
        self.fills_sites = bool(np.ptp(by_atom) > 1e-9) and np.allclose(
            shares @ self._cells_by_atom, by_atom
        )
        """Whether atoms come and go in a framework, as in a cathode or on a surface."""

    def atoms_in_a_cell(self, fractions: Floats) -> Floats:
        """If it `fills_sites`."""
        return np.asarray(1 / (fractions @ self._cells_by_atom))

    def holds(self, fractions: Floats) -> Mask:
        return Envelope(self.corners, np.zeros(len(self.ends))).level(fractions) < 1e-6

    def formation(self, fractions: Floats, energies: Floats) -> Floats:
        return (energies - self._mixture.level(fractions)).round(9) + 0.0

    def above(self, fractions: Floats, energies: Floats) -> Floats:
        return energies - self._hull.level(fractions)

    def varying(self) -> list[int]:
        """The columns of the elements whose share changes. Those that can be absent come last."""
        spans, least = np.ptp(self.corners, axis=0).round(6), self.corners.min(axis=0)
        return sorted(np.flatnonzero(spans).tolist(), key=lambda n: (least[n] < 1e-9, spans[n]))

    def in_plane(self, fractions: Floats) -> Floats:
        """For two dimensions. Three end members make an equilateral triangle."""
        if len(self.ends) == 3:
            return np.asarray(np.linalg.lstsq(self.corners.T, fractions.T)[0].T @ _TRIANGLE)
        places = (fractions - self.corners[0]) @ self._axes
        sides = (self.corners[1:] - self.corners[0]) @ self._axes
        cos, sin = min(sides, key=np.linalg.norm)  # one side lies level
        return np.asarray(places @ [[cos, -sin], [sin, cos]] / np.hypot(cos, sin))


def formula_of(atoms: Mapping[str, float]) -> str:
    return subscript(stability.formula_of(atoms))
