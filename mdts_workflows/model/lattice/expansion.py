"""The terms of the cluster expansion: which clusters, and which functions of their species."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import islice, permutations
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert
from scipy.sparse import coo_array, csr_array
from scipy.special import erfc

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.model.lattice.clusters import Clusters, Orbit
from mdts_workflows.problem.cells.parent import Parent

# By order. The prior, not these limits, picks the clusters that matter, so they only bound the
# work. In fcc, the neighbours are those of 13, 6 and 4 shells.
NEIGHBOURS = {1: 1, 2: 320, 3: 86, 4: 54}
MOST_ORBITS = {1: 10_000, 2: 1500, 3: 300, 4: 100}
MOST_TERMS = {1: 300, 2: 200, 3: 200, 4: 120}
BONDED = 1.25  # times the distance from a fixed atom to its nearest variable site


@dataclass(frozen=True, eq=False)
class Terms:
    """Correlations that are averaged over some orbits, with a weight on each of their clusters."""

    kind: str
    orbits: list[int]
    weights: Floats
    functions: Floats
    """By the digits of a cluster's species, and term."""
    size: float = 1.0
    """The clusters' mean edge, in spacings."""
    count: float = 1.0
    """Of clusters a site."""


class Expansion:
    """A *row* is one orbit with one choice of species; `table` turns their counts into terms."""

    def __init__(self, parent: Parent, charges: Floats) -> None:
        """`charges` are by species, and all alike if they are not known."""
        self.parent, self._sites = parent, len(parent.sites)
        self.digit = _digits(parent)
        self.radix = int(self.digit.max()) + 1
        self._choices, self._kind = np.unique(parent.allowed, axis=0, return_inverse=True)
        self._contrasts = [charges[held] - charges[held].mean() for held in self._choices]
        self.has_charges = any(np.ptp(contrast) > 0 for contrast in self._contrasts)
        clusters = Clusters(parent, NEIGHBOURS[2])
        self.spacing = clusters.spacing
        self.orbits: list[Orbit] = []
        self.terms: list[Terms] = []
        for order, neighbours in NEIGHBOURS.items():
            found = islice(clusters.orbits(order, neighbours), MOST_ORBITS[order])
            self._choose([o.reordered(self._kind[o.sites[0]].argsort(stable=True)) for o in found])
        self.terms += self._electrostatics()
        self.first_rows = np.cumsum([0, *(self.radix**orbit.order for orbit in self.orbits)])
        self.table = self._table()

    def likeness(self, terms: Terms) -> Floats:
        """By term: its weight in the share of pairs whose two species are the same."""
        kinds, functions = self._kinds(self.orbits[terms.orbits[0]]), terms.functions
        if len(kinds) != 2 or kinds[0] != kinds[1]:
            return np.zeros(functions.shape[1])
        return np.asarray(functions[:: self.radix + 1].sum(axis=0) / (functions**2).sum(axis=0))

    def _choose(self, orbits: list[Orbit]) -> None:
        """Orbits of one shape share terms, which is all that a lattice of low symmetry can afford.

        While there is room, each also gets terms of its own.
        """
        shapes: dict[tuple[float, ...], list[Orbit]] = defaultdict(list)
        for orbit in orbits:
            edges = (orbit.edges / self.spacing).round(1)
            shapes[self._size(orbit) == 1, *self._kinds(orbit), *edges].append(orbit)
        shared = own = 0
        for alike in shapes.values():
            order, kinds = alike[0].order, self._kinds(alike[0])
            numbers = list(range(len(self.orbits), len(self.orbits) + len(alike)))
            swaps = alike[0].swaps if len(alike) == 1 else _swaps_within(kinds)
            functions = self._functions(kinds, swaps)
            if (shared := shared + functions.shape[1]) > MOST_TERMS[order] and order > 1:
                return
            self.orbits += alike
            self.terms.append(self._averaged(numbers, functions))
            for number, orbit in zip(numbers, alike, strict=True) if len(alike) > 1 else ():
                functions = self._functions(kinds, orbit.swaps)
                if (own := own + functions.shape[1]) <= MOST_TERMS[order]:
                    self.terms.append(self._averaged([number], functions))

    def _averaged(self, numbers: list[int], functions: Floats) -> Terms:
        first, count = self.orbits[numbers[0]], sum(len(self.orbits[n]) for n in numbers)
        kind = ("sites", "pairs", "triplets", "quadruplets")[first.order - 1]
        weights = np.full(len(numbers), 1 / count)
        return Terms(kind, numbers, weights, functions, self._size(first), count / self._sites)

    def _electrostatics(self) -> Iterator[Terms]:
        """Coulomb's law, damped so that its sum converges; for any charges, if none are known."""
        pairs = {n: orbit for n, orbit in enumerate(self.orbits) if orbit.order == 2}
        reach = max((orbit.edges[0] for orbit in pairs.values()), default=0)
        for kinds in sorted({self._kinds(orbit) for orbit in pairs.values()}):
            numbers = [n for n, orbit in pairs.items() if self._kinds(orbit) == kinds]
            lengths = np.array([pairs[n].edges[0] for n in numbers])
            weights = erfc(2 * lengths / reach) * self.spacing / lengths / self._sites
            functions = self._functions(kinds, _swaps_within(kinds))
            if self.has_charges:
                functions = np.outer(*map(self._charge_by_digit, kinds)).reshape(-1, 1)
            yield Terms("charges", numbers, weights, functions)

    def _charge_by_digit(self, kind: int) -> Floats:
        """Less the site's mean charge, in units of the widest contrast between two species."""
        charges = np.zeros(self.radix)
        charges[self.digit[self._choices[kind]]] = self._contrasts[kind]
        return np.asarray(charges / max(map(np.ptp, self._contrasts)))

    def _size(self, orbit: Orbit) -> float:
        """Ligands of one fixed atom count as nearest neighbours: they act through its bonds."""
        if orbit.order == 1:
            return 1.0
        size = max(float(orbit.edges.mean()) / self.spacing, 1.0)
        fixed = np.setdiff1d(np.arange(len(self.parent.crystal)), self.parent.sites)
        if len(fixed) and size < 2:
            crystal = self.parent.crystal.take(fixed)
            _, _, vectors = crystal.neighbours(orbit.places[:1], 2 * self.spacing)
            bonds = np.linalg.norm(orbit.places[0] + vectors[:, None] - orbit.places, axis=2)
            if (bonds.max(axis=1) < BONDED * bonds[:, 0].min(initial=np.inf)).any():
                return 1.0
        return size

    def _kinds(self, orbit: Orbit) -> tuple[int, ...]:
        return tuple(self._kind[orbit.sites[0]].tolist())

    def _functions(self, kinds: Sequence[int], swaps: Ints) -> Floats:
        """Orthonormal over random species, so that the prior favours none of them."""
        bases = []
        for allowed in self._choices[list(kinds)]:
            bases.append(basis := np.zeros((self.radix, allowed.sum() - 1)))
            basis[self.digit[allowed]] = helmert(allowed.sum()).T * np.sqrt(allowed.sum())
        widths = tuple(basis.shape[1] for basis in bases)
        return np.asarray(reduce(np.kron, bases) @ _invariants(widths, tuple(map(tuple, swaps))))

    def _table(self) -> csr_array:
        entries, column = [np.zeros((3, 0))], 0
        for terms in self.terms:
            rows, columns = np.nonzero(np.abs(terms.functions) > 1e-12)
            for orbit, weight in zip(terms.orbits, terms.weights, strict=True):
                values = weight * terms.functions[rows, columns]
                entries.append(np.stack([self.first_rows[orbit] + rows, column + columns, values]))
            column += terms.functions.shape[1]
        every = np.hstack(entries)
        places = tuple(every[:2].astype(int))
        return csr_array(coo_array((every[2], places), shape=(self.first_rows[-1], column)))


def _digits(parent: Parent) -> NDArray[np.int32]:
    """By species: the least number that none has that it shares a site with."""
    shares = parent.allowed.T @ parent.allowed
    digits = np.zeros(len(shares), np.int32)
    for species in range(len(shares)):
        taken = digits[:species][shares[species, :species]]
        digits[species] = np.setdiff1d(np.arange(len(shares)), taken)[0]
    return digits


def _swaps_within(kinds: Sequence[int]) -> Ints:
    every = permutations(range(len(kinds)))
    return np.array([swap for swap in every if [kinds[n] for n in swap] == list(kinds)])


@cache
def _invariants(widths: tuple[int, ...], swaps: tuple[tuple[int, ...], ...]) -> Floats:
    """Orthonormal columns: the tensors of this shape that no swap of their axes changes."""
    entries = np.arange(prod(widths)).reshape(widths)
    leaders = np.min([entries.transpose(swap).ravel() for swap in swaps], axis=0)
    members = leaders[:, None] == np.unique(leaders)
    return np.asarray(members / np.sqrt(members.sum(axis=0)))
