"""A problem's symmetry groups and numbers of distinct patterns, each found once."""

from mdts_workflows.problem.resolved.invariance import find_symmetry
from mdts_workflows.problem.space.space import Space
from mdts_workflows.problem.space.tally import Tally, tally
from mdts_workflows.problem.statement.layout import Layout
from mdts_workflows.problem.symmetry.group import Symmetry


class Census:
    def __init__(self, layout: Layout, space: Space) -> None:
        self.layout, self.space = layout, space
        self._symmetries: dict[str, Symmetry] = {}
        self._tallies: dict[str, Tally] = {}

    def symmetry(self, kind: str) -> Symmetry:
        if kind not in self._symmetries:
            tolerance = self.layout.tolerance
            self._symmetries[kind] = find_symmetry(self.layout, self.space, kind, tolerance)
        return self._symmetries[kind]

    def tally(self, kind: str) -> Tally:
        if kind not in self._tallies:
            self._tallies[kind] = tally(self.space, self.symmetry(kind))
        return self._tallies[kind]
