"""Who is near whom: the pairs of a problem, sorted into shells and classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
from ase.geometry import minkowski_reduce
from scipy.special import erfc

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.problem.resolved.geometry import Geometry

MOST_PAIRS = 70_000
MOST_KINDS = 200
# In nearest-neighbour distances. It absorbs the scatter of a relaxation or a refinement.
SHELL_GAP = 0.02


@dataclass(frozen=True)
class Neighbours:
    """Pairs of nodes. The nodes are the positions, then the nearby fixed atoms of a species."""

    fixed_species: Integers
    pairs: Integers
    pair_class: Integers
    """Equal for pairs whose two nearest periodic images are equally far. Rises with distance."""
    shell: Integers
    """By class, like the next three."""
    distance: Floats
    """In nearest-neighbour distances."""
    images: Integers
    """How many periodic images are that near."""
    potential: Floats
    """A screened and a bare Coulomb potential, summed over all images."""
    surroundings: Integers
    """By position: equal for those that are equally crowded, such as a slab's surface atoms."""
    coordination: Floats
    """By kind of surroundings: a smooth count of near sites, over the highest."""
    field: Callable[[Floats], Floats]
    """From charges on the sites to the potential in each kind of surroundings, in e/Å."""
    spacing: float
    """The nearest-neighbour distance in Å."""
    shapes: Callable[[Integers], Integers]
    """Tells apart clusters whose edges are alike only because a narrow cell folds them."""

    def nearest(self, count: int) -> Integers:
        """By position: its nearest positions, or itself where it has too few."""
        size = len(self.surroundings)
        variable = self.pairs[:, 1] < size
        one, other = np.vstack([self.pairs[variable], self.pairs[variable, ::-1]]).T
        order = np.lexsort((np.tile(self.pair_class[variable], 2), one))
        one, other = one[order], other[order]
        rank = np.arange(len(one)) - np.searchsorted(one, one)
        nearest = np.repeat(np.arange(size)[:, None], count, axis=1)
        nearest[one[rank < count], rank[rank < count]] = other[rank < count]
        return nearest


def find_neighbours(geometry: Geometry, species: tuple[str, ...]) -> Neighbours:
    cell = _Cell(geometry)
    node_of_site, fixed_species = _nodes(geometry, species, cell)
    size = int(geometry.position_of_site.max()) + 1
    pairs, vectors, reach = _nearest_pairs(cell, node_of_site)
    lengths = np.sort(cell.image_distances(vectors), axis=1)
    unit = _spacing(pairs, lengths[:, 0])
    lengths /= unit
    shell = bins(lengths[:, 0], SHELL_GAP)
    # A shell that was cut short at one node would tell equivalent nodes apart.
    whole = shell < shell[lengths[:, 0] > reach / unit - SHELL_GAP].min(initial=len(shell))
    whole |= shell == 0
    pairs, vectors, lengths, shell = pairs[whole], vectors[whole], lengths[whole], shell[whole]

    nearest = lengths < lengths[:, :1] + 2 * SHELL_GAP
    images = nearest.sum(axis=1)
    beyond = np.where(nearest, np.inf, lengths).min(axis=1, initial=np.inf)
    # Not twice as far, which in many cells is a tie for rounding errors to decide.
    second = bins(np.where(beyond < 1.94 * lengths[:, 0], beyond, 0.0), SHELL_GAP)
    signature = (shell * 28 + images) * (second.max(initial=0) + 1) + second
    if len(np.unique(signature)) > 150:
        signature = shell
    _, first, pair_class = np.unique(signature, return_index=True, return_inverse=True)
    surroundings = _surroundings(geometry, cell, size, unit)
    examples = np.unique(surroundings, return_index=True)[1]
    views = [
        cell.around(int(np.argmax(node_of_site == position))) for position in examples[:MOST_KINDS]
    ]
    coordination = np.array(
        [np.exp(-((cell.image_distances(v) / unit / 1.2) ** 8)).sum() - 1 for v, _ in views]
    )
    return Neighbours(
        fixed_species,
        pairs,
        pair_class,
        shell[first],
        np.maximum(lengths[first, 0], 0.8),
        images[first],
        cell.potentials(vectors[first], unit),
        surroundings,
        coordination / coordination.max(initial=1e-9),
        lambda charges: (
            np.array([charges @ cell.potentials(v, unit)[:, 1] for v, _ in views]) / unit
        ),
        unit,
        partial(_shapes, cell, node_of_site, unit),
    )


def bins(values: Floats, gap: float) -> Integers:
    """Numbers the runs of nearly equal values in rising order. No run is wider than five gaps."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    starts = np.diff(ordered, prepend=-np.inf) > gap
    part = (ordered - ordered[starts][np.cumsum(starts) - 1]) // (5 * gap)
    numbers = np.empty(len(values), dtype=np.int64)
    numbers[order] = np.cumsum(starts | (np.diff(part, prepend=0) != 0)) - 1
    return numbers


class _Cell:
    """Distances under the periodic boundaries."""

    def __init__(self, geometry: Geometry) -> None:
        self._columns = np.array(geometry.coordinates.T, dtype=float, order="C")
        self.vectors = np.zeros((0, 3))
        if geometry.lattice is not None and any(geometry.periodic):
            reduced, _ = minkowski_reduce(geometry.lattice, pbc=geometry.periodic)
            self.vectors = np.asarray(reduced)[list(geometry.periodic)]
        self._inverse = np.linalg.pinv(self.vectors)
        self._shifts = self._translations([1] * len(self.vectors))
        # The shifts that can shorten a vector that is wrapped into the cell: none at right angles.
        reach = np.abs(self._shifts @ self.vectors.T).sum(axis=1)
        self._oblique = self._shifts[reach > 1.000001 * (self._shifts**2).sum(axis=1)]

    def _translations(self, repeats: list[int]) -> Floats:
        steps = list(product(*(range(-count, count + 1) for count in repeats)))
        return np.asarray(np.array(steps, dtype=float) @ self.vectors)

    def image_distances(self, vectors: Floats, shifts: Floats | None = None) -> Floats:
        shifts = self._shifts if shifts is None else shifts
        squares = vectors @ (2 * shifts.T) + np.einsum("ij,ij->i", shifts, shifts)
        squares += np.einsum("ij,ij->i", vectors, vectors)[:, None]
        return np.asarray(np.sqrt(np.abs(squares, out=squares), out=squares))

    def around(self, site: int) -> tuple[Floats, Floats]:
        """The vectors to every site, and the distances to their nearest images."""
        vectors = self._columns - self._columns[:, [site]]
        vectors -= self.vectors.T @ np.rint(self._inverse.T @ vectors)
        shorter = (2 * self._oblique) @ vectors + (self._oblique**2).sum(axis=1)[:, None]
        squares = shorter.min(axis=0, initial=0) + (vectors**2).sum(axis=0)
        return vectors.T, np.sqrt(np.abs(squares))

    def tightest(self, sites: Integers) -> Floats:
        """For each row of sites, the least mean distance over the choices of their images."""
        offsets = self._columns.T[sites] - self._columns.T[sites[:, :1]]
        offsets -= np.rint(offsets @ self._inverse) @ self.vectors
        images = offsets[:, :, None] + self._shifts
        nearest = np.argsort((images**2).sum(axis=3), axis=2)[:, :, :5, None]
        images = np.take_along_axis(images, nearest, axis=2)
        order = sites.shape[1]
        choices = np.array(list(product([0], *[range(images.shape[2])] * (order - 1))))
        edges = list(combinations(range(order), 2))
        total = np.zeros((len(sites), len(choices)))
        for one, other in edges:
            lengths = np.linalg.norm(images[:, one, :, None] - images[:, other, None], axis=3)
            total += lengths[:, choices[:, one], choices[:, other]]
        return np.asarray(total.min(axis=1) / len(edges))

    def potentials(self, vectors: Floats, unit: float) -> Floats:
        # Screened at the cell's own size, the sum differs from Ewald's by a constant.
        edges = np.linalg.norm(self.vectors, axis=1)
        width = min(0.9 * edges.max(), 4 * edges.min()) if len(edges) else np.inf
        shifts = self._translations([int(2.6 * width / edge + 1) for edge in edges])
        lengths = np.maximum(self.image_distances(vectors, shifts), 0.5 * unit)
        sums = [(erfc(lengths / w) * unit / lengths).sum(axis=1) for w in (2 * unit, width)]
        return np.stack(sums, axis=1)


def _nodes(geometry: Geometry, species: tuple[str, ...], cell: _Cell) -> tuple[Integers, Integers]:
    node_of_site = np.array(geometry.position_of_site, dtype=np.int64)
    variable = node_of_site >= 0
    size = node_of_site.max() + 1
    labels = geometry.fixed_labels
    fixed = np.flatnonzero(~variable & np.array([label in species for label in labels]))
    most = min(size, 256) + 32
    if len(fixed) > most:
        gaps = np.array([cell.around(site)[1][variable].min() for site in fixed.tolist()])
        rank = bins(gaps, SHELL_GAP * max(gaps.min(), 1.0))
        fixed = fixed[rank < np.sort(rank)[most]]
    node_of_site[fixed] = size + np.arange(len(fixed))
    return node_of_site, np.array([species.index(str(labels[s])) for s in fixed], dtype=np.int64)


def _nearest_pairs(cell: _Cell, node_of_site: Integers) -> tuple[Integers, Floats, float]:
    """Pairs, their shortest vectors, and the distance up to which no pair is left out."""
    nodes = int(node_of_site.max()) + 1
    most = max(2 * MOST_PAIRS // nodes, 20)
    pairs, vectors, distances, reach = [], [], [], np.inf
    for site in np.flatnonzero(node_of_site >= 0).tolist():
        node = node_of_site[site]
        to_sites, lengths = cell.around(site)
        others = np.flatnonzero((node_of_site >= 0) & (node_of_site != node))
        if nodes > most + 1:
            others = others[np.argpartition(lengths[others], most)[:most]]
            reach = min(reach, lengths[others].max())
        others = others[np.argsort(lengths[others], kind="stable")]
        partners, first = np.unique(node_of_site[others], return_index=True)
        others = others[first[partners > node]]
        pairs.append(node * nodes + node_of_site[others])
        vectors.append(to_sites[others])
        distances.append(lengths[others])
    order = np.argsort(np.concatenate(distances), kind="stable")
    codes, first = np.unique(np.concatenate(pairs)[order], return_index=True)
    return np.stack(np.divmod(codes, nodes), axis=1), np.concatenate(vectors)[order[first]], reach


def _shapes(cell: _Cell, node_of_site: Integers, unit: float, members: Integers) -> Integers:
    sites = np.flatnonzero(node_of_site >= 0)
    are_groups = len(sites) > node_of_site.max() + 1
    if are_groups or not (np.linalg.norm(cell.vectors, axis=1) < 3.5 * unit).any():
        return np.zeros(len(members), np.int64)
    sizes = cell.tightest(sites[np.argsort(node_of_site[sites])][members])
    return bins(sizes / unit, SHELL_GAP / 2)


def _spacing(pairs: Integers, lengths: Floats) -> float:
    """The typical distance from a node to its nearest neighbour."""
    if not len(pairs):
        return 1.0
    nearest = np.full(pairs.max() + 1, np.inf)
    np.minimum.at(nearest, pairs.ravel(), np.repeat(lengths, 2))
    return max(float(np.median(nearest[np.isfinite(nearest)])), 1e-3)


def _surroundings(geometry: Geometry, cell: _Cell, size: int, unit: float) -> Integers:
    # Each element counts differently, so that neighbours of another element are noticed.
    _, element = np.unique([label or "" for label in geometry.fixed_labels], return_inverse=True)
    weights = np.sqrt(1.0 + element)
    positions, sites = np.unique(geometry.position_of_site, return_index=True)
    crowding = [weights @ np.exp(-cell.around(s)[1] / unit) for s in sites[positions >= 0]]
    return bins(np.log(crowding), 0.01)[:size]
