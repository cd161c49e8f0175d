"""Patterns of one value that the supercell's own symmetry does not relate.

A crystal that a smaller cell holds can lie in the supercell in more ways than the supercell's
operations reach. Between endless leads, a pattern can be shifted.
"""

from collections.abc import Callable
from functools import cached_property

from mdts_workflows.arrays import Pattern
from mdts_workflows.problem.cells.embedding import Embedding
from mdts_workflows.problem.resolved.slides import Slides
from mdts_workflows.problem.space.space import Space
from mdts_workflows.problem.statement.layout import Layout
from mdts_workflows.problem.symmetry.group import Symmetry


class Twins:
    def __init__(self, layout: Layout, space: Space, symmetry: Callable[[str], Symmetry]) -> None:
        self._layout, self._space, self._symmetry = layout, space, symmetry
        self._slides: dict[str, Slides] = {}

    @cached_property
    def embedding(self) -> Embedding:
        return Embedding(self._layout)

    def of(self, pattern: Pattern, kind: str) -> list[Pattern]:
        layout, crystal = self._layout, self._layout.crystal
        if crystal is None:
            return []
        if kind in ("x", "y", "z") and layout.endless_leads and not self._space.hides_symmetry:
            if kind not in self._slides:
                self._slides[kind] = Slides(layout, crystal, kind, self._symmetry(kind).order)
            return self._slides[kind].twins(pattern)
        if kind == "crystal" and self._symmetry(kind).has_shorter_period(pattern[None])[0]:
            return self.embedding.twins(pattern)
        return []
