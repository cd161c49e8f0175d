"""What the model sees of a crystal, which is the same in every cell that holds it."""

from functools import lru_cache

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Pattern
from mdts_workflows.model.chemistry import traits_of
from mdts_workflows.model.lattice.expansion import Expansion
from mdts_workflows.model.lattice.tiling import Members, Network, Springs
from mdts_workflows.model.supercell.counting import Incidence, count_features
from mdts_workflows.problem.cells.cell import Cell, Supercells
from mdts_workflows.problem.cells.parent import Parent, fold
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.problem import Problem

# By order: the mean edge, in spacings, of the largest clusters that annealing follows.
LEADING = {1: 9.0, 2: 2.7, 3: 1.4, 4: 1.1}
_CACHED_POSITIONS = 4000  # in all the cells whose clusters are kept


class LatticeFeatures:
    """Columns: each species' share of the variable sites, the expansion's terms, the relaxation.

    A problem in one cell is folded onto its primitive cell, and has only the cell numbered 0.
    """

    def __init__(self, problem: Problem) -> None:
        self._own: tuple[Cell, Ints] | None = None
        if problem.cells is None:
            self._cells, self._own = _folded(problem)
            largest = problem.layout
        else:
            self._cells = cells = problem.cells
            largest = cells.layout(cells.by_size[max(cells.by_size)][0])
        self.parent = parent = self._cells.parent
        self.expansion = expansion = Expansion(parent, traits_of(problem).charge)
        self.species = len(parent.species)
        self.width = self.species + expansion.table.shape[1] + 1
        self.ranges = np.zeros(self.species)
        """How far each species' share can vary."""
        for part in largest.sublattices:
            for label, (least, most) in part["composition"].items():
                self.ranges[parent.species.index(label)] += (most - least) / len(largest.positions)

        table = expansion.table
        self._arrays = table.indptr.astype(np.int64), table.indices.astype(np.uint32), table.data
        sizes = {n: t.size for t in expansion.terms if t.kind != "charges" for n in t.orbits}
        leading = [n for n, size in sizes.items() if size < LEADING[expansion.orbits[n].order]]
        self._members = Members(expansion, list(sizes)), Members(expansion, leading)
        self._springs = Springs(expansion)
        kept = max(_CACHED_POSITIONS // len(largest.positions), 2)
        self._incidence = lru_cache(2 * kept)(self._lay_out)
        self._network = lru_cache(kept)(lambda cell: Network(self._springs, *self._cell(cell)))

    def of(self, patterns: Pattern, cell: int = 0) -> Floats:
        whole, sources = self._cell(cell)
        patterns = np.array(patterns, np.int8)
        terms = np.zeros((len(patterns), self.expansion.table.shape[1]))
        count_features(self._incidence(cell, False), *self._arrays, patterns, terms)
        shares = (patterns[:, sources, None] == np.arange(self.species)).mean(axis=1)
        relaxation = np.zeros(len(patterns))
        if self._springs.members is not None:
            relaxation = self._network(cell).relaxation(patterns)
        return np.column_stack([shares, terms / whole.size, relaxation])

    def atoms(self, features: Floats) -> dict[str, Floats]:
        """By element: the atoms a lattice site, fixed ones included."""
        parent, atoms = self.parent, dict[str, Floats]()
        shares = features[:, : self.species].T * len(parent.sites)
        fixed = np.delete(parent.crystal.labels, parent.sites).tolist()
        amounts = [*shares, *np.ones((len(fixed), len(features)))]
        for label, amount in zip([*parent.species, *fixed], amounts, strict=True):
            if (element := split_label(label).element) != VACANCY:
                atoms[element] = atoms.get(element, 0) + amount / len(parent.crystal)
        return atoms

    def leading(self, cell: int) -> Incidence:
        """Of the compact clusters, which are a fifth of the work and most of the energy."""
        return self._incidence(cell, True)

    def row_gains(self, slopes: Floats) -> Floats:
        """What one cluster in each row adds to the features' weighted sum, a primitive cell."""
        expansion = self.expansion
        gains: Floats = expansion.table @ slopes[self.species : -1]
        for orbit, first in zip(expansion.orbits, expansion.first_rows, strict=False):
            if orbit.order == 1:
                held = np.flatnonzero(self.parent.allowed[orbit.sites[0, 0]])
                gains[first + expansion.digit[held]] += slopes[held] / len(self.parent.sites)
        return gains

    def _cell(self, number: int) -> tuple[Cell, Ints]:
        if self._own is not None:
            return self._own
        cell = self._cells[number]
        return cell, np.arange(len(cell.basis))

    def _lay_out(self, cell: int, is_leading: bool) -> Incidence:
        return self._members[is_leading].incidence(*self._cell(cell))


def _folded(problem: Problem) -> tuple[Supercells, tuple[Cell, Ints]]:
    """The problem's one cell, and for each of its positions that of the problem's patterns."""
    unit, matrix, sites, points = fold(problem.layout)
    cells = Supercells(Parent(unit))
    cell, positions = cells.of(matrix), problem.layout.position_of_site
    variable = positions >= 0
    sources = np.zeros(len(cell.basis), int)
    basis = unit.position_of_site[sites[variable]]
    sources[cell.position(basis, points[variable])] = positions[variable]
    return cells, (cell, sources)
