"""The parent lattice's clusters, in orbits under its symmetry, the most compact first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.problem.cells.parent import Parent

_SAME = 1e-3  # Å


@dataclass(frozen=True, eq=False)
class Orbit:
    """Equivalent clusters: each once a primitive cell, with its members in matching order."""

    sites: Ints
    """By cluster and member: the basis site."""
    translations: Ints
    swaps: Ints
    """The permutations of a cluster's members that symmetry makes."""
    places: Floats
    """Of the first cluster's members, in Å."""

    def __len__(self) -> int:
        return len(self.sites)

    @property
    def order(self) -> int:
        return int(self.sites.shape[1])

    @property
    def edges(self) -> Floats:
        return np.sort(pdist(self.places))

    def reordered(self, members: Ints) -> "Orbit":
        swaps = np.argsort(members)[self.swaps[:, members]]
        return Orbit(
            self.sites[:, members], self.translations[:, members], swaps, self.places[members]
        )


class Clusters:
    """A *node* is a site of the infinite lattice: its cell's translation, then its basis site."""

    def __init__(self, parent: Parent, neighbours: int) -> None:
        """No cluster reaches beyond so many neighbours of a site, and the rest of their shell."""
        self._parent, self._radius = parent, 3.0
        self._around = [self._nearest(site, neighbours) for site in range(len(parent.fractions))]
        nearest = [distances[0] for _, distances in self._around if len(distances)]
        self.spacing = float(np.median(nearest or [1.0]))
        """From a variable site to the nearest other, in Å."""

    def orbits(self, order: int, neighbours: int) -> Iterator[Orbit]:
        """Lazily, by rising diameter and then perimeter."""
        parent, seen = self._parent, set[bytes]()
        for cluster in self._all(order, neighbours):
            if cluster.tobytes() in seen:
                continue
            sites, translations = cluster[:, 3], cluster[:, :3]
            moved = translations @ parent.rotations.transpose(0, 2, 1) + parent.shifts[:, sites]
            images = np.dstack([moved, parent.images[:, sites]]).astype(np.int64)
            sorting = np.lexsort(images.transpose(2, 0, 1)[::-1])
            images[..., :3] -= np.take_along_axis(moved, sorting[:, :1, None], axis=1)
            keys = [image[rows].tobytes() for image, rows in zip(images, sorting, strict=True)]
            seen.update(keys)
            distinct = images[np.sort(np.unique(np.array(keys, object), return_index=True)[1])]
            swaps = np.unique(sorting[[key == keys[0] for key in keys]], axis=0)
            yield Orbit(distinct[..., 3], distinct[..., :3], swaps, self._places(cluster))

    def _all(self, order: int, neighbours: int) -> Ints:
        """By cluster and member: nodes, sorted, and the first in the home cell."""
        reach = min(distances[:neighbours].max(initial=0) for _, distances in self._around) + _SAME
        found, sizes = [], []
        for site, (nodes, distances) in enumerate(self._around):
            home = np.array([0, 0, 0, site])
            nodes = np.vstack([home, nodes[distances < reach]])
            ranked = np.lexsort(nodes.T[::-1])
            nodes = nodes[ranked[ranked.argmin() :]]
            apart = cdist(*[self._places(nodes)] * 2)
            may_follow = np.triu(apart < reach, 1)
            members = np.zeros((1, 1), int)
            for _ in range(order - 1):
                rows, added = np.nonzero(may_follow[members].all(axis=1))
                members = np.column_stack([members[rows], added])
            edges = apart[members[:, :, None], members[:, None]].reshape(len(members), order**2)
            found.append(nodes[members])
            sizes.append(np.column_stack([edges.sum(axis=1), edges.max(axis=1)]))
        ranks = np.lexsort(np.vstack(sizes).round(2).T)
        return np.asarray(np.concatenate(found)[ranks], np.int64)

    def _nearest(self, site: int, count: int) -> tuple[Ints, Floats]:
        """Nodes, and how far each is."""
        parent = self._parent
        heights = 1 / np.linalg.norm(np.linalg.inv(parent.lattice), axis=0)
        while True:
            spans = (self._radius / heights + np.ptp(parent.fractions, axis=0)).astype(int)
            spans *= parent.repeats
            nodes = np.indices([*(2 * spans + 1), len(parent.fractions)]).reshape(4, -1).T
            nodes[:, :3] -= spans
            centre = parent.fractions[site] @ parent.lattice
            distances = np.linalg.norm(self._places(nodes) - centre, axis=1)
            ranked = np.argsort(distances, kind="stable")[1:]
            last = distances[ranked[:count]].max(initial=0) + _SAME
            if (len(ranked) >= count and last <= self._radius) or not parent.repeats.any():
                kept = ranked[distances[ranked] < last]
                return nodes[kept], distances[kept]
            self._radius *= 1.3

    def _places(self, nodes: Ints) -> Floats:
        parent = self._parent
        return np.asarray((nodes[:, :3] + parent.fractions[nodes[:, 3]]) @ parent.lattice)
