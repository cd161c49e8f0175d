"""An expansion's clusters laid into one supercell, with all their periodic images."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csc_array, csr_array, diags_array
from scipy.sparse.linalg import SuperLU, splu

from mdts_workflows.arrays import Floats, Integers, Ints, Pattern
from mdts_workflows.model.lattice.expansion import Expansion
from mdts_workflows.model.supercell.counting import Incidence
from mdts_workflows.problem.cells.cell import Cell

BOND = 1.2  # spacings: the second neighbours of bcc are bonded, those of fcc are not
TETHER = 1e-3  # of a bond's stiffness: it holds every site, so that no mode is free


class Members:
    """The members of some orbits' clusters in the home cell, as flat arrays."""

    def __init__(self, expansion: Expansion, numbers: list[int]) -> None:
        orbits = [expansion.orbits[number] for number in numbers]
        self.digit = expansion.digit
        self.sites = np.concatenate([orbit.sites.ravel() for orbit in orbits])
        translations = np.vstack([orbit.translations.reshape(-1, 3) for orbit in orbits])
        self.steps, self.step = np.unique(translations, axis=0, return_inverse=True)
        counts = [len(orbit) for orbit in orbits]
        self.first_rows = np.repeat(expansion.first_rows[numbers], counts).astype(np.int32)
        orders = np.repeat([orbit.order for orbit in orbits], counts)
        self.cluster = np.repeat(np.arange(len(orders), dtype=np.uint32), orders)
        later = np.cumsum(orders)[self.cluster] - 1 - np.arange(len(self.sites))
        self.stride = (expansion.radix**later).astype(np.int32)

    def positions(self, cell: Cell, sources: Ints) -> Ints:
        """By primitive cell and member. `sources` has the pattern's position for each of `cell`."""
        points = cell.position(0, cell.points[:, None] + self.steps).astype(np.int32)
        return np.asarray(sources.astype(np.int16)[self.sites * cell.size + points[:, self.step]])

    def incidence(self, cell: Cell, sources: Ints) -> Incidence:
        positions = self.positions(cell, sources).ravel()
        order = np.argsort(positions, kind="stable")
        firsts = len(self.first_rows) * np.arange(cell.size, dtype=np.uint32)
        return Incidence(
            np.tile(self.first_rows, cell.size),
            self.digit,
            np.append(0, np.cumsum(np.bincount(positions))),
            (firsts[:, None] + self.cluster).ravel()[order],
            np.tile(self.stride, cell.size)[order],
        )


class Springs:
    """Bonds between variable sites, whose rest length differs where they join unlike species.

    What the atoms and the cell gain by relaxing them is no sum over clusters, as it depends on how
    those bonds line up across the crystal. It sets apart the orderings that distort most.
    """

    def __init__(self, expansion: Expansion) -> None:
        reach, parent = BOND * expansion.spacing, expansion.parent
        numbers = [n for n, o in enumerate(expansion.orbits) if o.order == 2 and o.edges[0] < reach]
        self.members = Members(expansion, numbers) if numbers else None
        if ends := self.members:
            places = (ends.steps[ends.step] + parent.fractions[ends.sites]) @ parent.lattice
            self.vectors = (places[1::2] - places[::2]) / expansion.spacing


class Network:
    """`Springs` in one cell."""

    def __init__(self, springs: Springs, cell: Cell, sources: Ints) -> None:
        assert springs.members is not None
        self._size, self._sources = cell.size, sources
        self._ends = springs.members.positions(cell, np.arange(len(sources))).reshape(-1, 2)
        self._vectors = np.tile(springs.vectors, (cell.size, 1))
        self._roots = 1 / (self._vectors**2).sum(axis=1)  # of the stiffness
        self._shares = self._roots**2 / (self._roots**2).sum()

    def relaxation(self, patterns: Pattern) -> Floats:
        """The share of the misfits' energy that relaxing frees, from 0 to 1."""
        first, second = patterns[:, self._sources[self._ends]].astype(np.int16).transpose(2, 0, 1)
        kinds = np.where(first == second, -1, 128 * np.minimum(first, second) + first + second)
        # One at a time: the solver's last digits depend on the batch, which resuming changes.
        return np.array([self._freed(row) for row in kinds])

    def _freed(self, kinds: Integers) -> float:
        """`kinds` numbers each bond's pair of species, and is -1 if they are alike."""
        unlike = kinds[:, None] == np.flatnonzero(np.bincount(kinds + 1)[1:])
        forces = self._forces @ (unlike - self._shares @ unlike)
        return 4 * float((forces * self._stiffness.solve(forces)).sum())

    @cached_property
    def _forces(self) -> csr_array:
        """On each displacement and strain, by the misfit of each bond."""
        return csr_array(self._stretches.T * np.sqrt(self._shares))

    @cached_property
    def _stretches(self) -> csc_array:
        """By bond: its stretch under each displacement, and then each component of the strain."""
        bonds, moves = len(self._ends), 3 * len(self._sources)
        along = self._vectors * self._roots[:, None] ** 1.5
        strains = (along[:, :, None] * self._vectors[:, None]).reshape(bonds, 9)
        values = np.hstack([-along, along, strains / np.sqrt(self._size)])
        ends = (3 * self._ends[:, :, None].astype(int) + np.arange(3)).reshape(bonds, 6)
        columns = np.hstack([ends, np.tile(moves + np.arange(9), (bonds, 1))])
        entries = values.ravel(), (np.repeat(np.arange(bonds), 15), columns.ravel())
        return csc_array(coo_array(entries, shape=(bonds, moves + 9)))

    @cached_property
    def _stiffness(self) -> SuperLU:
        stretches = self._stretches
        tethers = diags_array(np.full(stretches.shape[1], TETHER))
        return splu(csc_array(stretches.T @ stretches + tethers), "MMD_AT_PLUS_A", 0.0)
