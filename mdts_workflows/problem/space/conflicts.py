"""Pairs of placements that may not occur together. A *placement* is a species at a position."""

from functools import cached_property

import numpy as np

from mdts_workflows.arrays import Ints, Mask, Pattern


class Conflicts:
    """A graph whose nodes are the placements, numbered `position * kinds + species`."""

    def __init__(self, rows: Ints, size: int, kinds: int) -> None:
        self.size, self.kinds = size, kinds
        self._columns = np.ascontiguousarray(rows.T)
        one, other = rows[:, 0] * kinds + rows[:, 1], rows[:, 2] * kinds + rows[:, 3]
        self._edges = np.unique(np.concatenate([self._code(one, other), self._code(other, one)]))
        self.sources, self.targets = np.divmod(self._edges, size * kinds)
        self.starts = np.searchsorted(self.sources, np.arange(size * kinds + 1))

    def broken(self, patterns: Pattern) -> Mask:
        """Which conflicts occur, in one pattern or in each of several."""
        first, first_species, second, second_species = self._columns
        return np.asarray(
            (patterns[..., first] == first_species) & (patterns[..., second] == second_species)
        )

    def rivals(self, placement: int) -> Ints:
        return self.targets[self.starts[placement] : self.starts[placement + 1]]

    def are_kept_by(self, permutation: Ints) -> bool:
        moved = (permutation.astype(int)[:, None] * self.kinds + np.arange(self.kinds)).ravel()
        # Most permutations that fail do so on the first few edges.
        for edges in (slice(16), slice(None)):
            codes = self._code(moved[self.sources[edges]], moved[self.targets[edges]])
            found = self._edges.take(np.searchsorted(self._edges, codes), mode="clip")
            if (found != codes).any():
                return False
        return True

    @cached_property
    def cliques(self) -> list[list[int]]:
        """Sets of placements of which at most one occurs. Together they state every conflict."""
        rivals = [set(self.rivals(node).tolist()) for node in range(self.size * self.kinds)]
        uncovered = [set(nodes) for nodes in rivals]
        cliques = []
        for node, left in enumerate(uncovered):
            while left:
                clique = [node, min(left)]
                common = rivals[node] & rivals[clique[1]]
                while common:
                    clique.append(min(common & left or common))
                    common &= rivals[clique[-1]]
                for member in clique:
                    uncovered[member].difference_update(clique)
                cliques.append(clique)
        return cliques

    def _code(self, one: Ints, other: Ints) -> Ints:
        return one * (self.size * self.kinds) + other
