"""The families of clusters that the surrogate counts: sites, pairs, triplets and quadruplets."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.model.supercell.neighbours import Neighbours

# Order: (neighbours that a cluster is drawn from, clusters kept for each node, most nodes).
MANY_BODY = {3: (12, 56, 2500), 4: (6, 20, 400)}


@dataclass(frozen=True)
class Family:
    """Clusters of one order. Those with equal `tags` and equal `roles` share their coefficients."""

    members: Integers
    roles: Integers
    """By member. Members in the same role are interchangeable."""
    tags: Integers
    sizes: Floats
    """The mean distance between the members, in nearest-neighbour distances."""

    def where(self, keep: NDArray[np.bool_]) -> "Family":
        return Family(self.members[keep], self.roles[keep], self.tags[keep], self.sizes[keep])


def sites(kinds: Integers) -> Family:
    members = np.arange(len(kinds))[:, None]
    return Family(members, kinds[:, None], kinds, np.ones(len(kinds)))


def pairs_by_distance(near: Neighbours) -> Family:
    roles = np.zeros_like(near.pairs)
    return Family(near.pairs, roles, near.pair_class, near.distance[near.pair_class])


def pairs_by_surroundings(near: Neighbours) -> Family:
    pairs = pairs_by_distance(near)
    pairs = pairs.where((pairs.members[:, 1] < len(near.surroundings)) & (pairs.sizes < 1.8))
    return replace(pairs, roles=near.surroundings[pairs.members])


def pairs_by_orbit(near: Neighbours, generators: Integers) -> Family:
    size = len(near.surroundings)
    pairs = pairs_by_distance(near).where(near.pairs[:, 1] < size)
    codes = pairs.members @ [size, 1]
    moved = generators[:, pairs.members]
    wanted = moved.min(axis=2) * size + moved.max(axis=2)
    found = np.minimum(np.searchsorted(codes, wanted), len(codes) - 1)
    # With scattered coordinates, a pair's image can lie just beyond the last shell.
    images = np.where(codes[found] == wanted, found, np.arange(len(codes)))
    return replace(pairs, roles=orbits(generators)[pairs.members], tags=orbits(images))


def orbits(images: Integers) -> Integers:
    """Numbers the orbits of the maps that are the rows of `images`."""
    count = images.shape[1]
    sources = np.tile(np.arange(count), len(images))
    graph = coo_array((np.ones(images.size), (sources, images.ravel())), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def compact_clusters(near: Neighbours, order: int) -> Family:
    """The smallest triplets or quadruplets, told apart by the classes of their edges."""
    neighbours, per_node, most_nodes = MANY_BODY[order]
    nodes = len(near.surroundings) + len(near.fixed_species)
    if not order <= nodes <= most_nodes or not len(near.pairs):
        nothing = np.zeros((0, order), dtype=np.int64)
        return Family(nothing, nothing, nothing[:, 0], np.zeros(0))
    absent = len(near.shell)
    edge = np.full((nodes, nodes), absent, dtype=np.int16)
    edge[*near.pairs.T] = edge[*near.pairs.T[::-1]] = near.pair_class
    members = _stars(near, edge, neighbours, order)
    edges = edge[members[:, :, None], members[:, None, :]]
    lengths = np.append(near.distance, np.inf)
    first, second = np.triu_indices(order, 1)
    sizes = lengths[edges[:, first, second]].mean(axis=1).round(6)
    limit = np.append(np.sort(sizes), np.inf)[min(per_node * nodes, len(sizes))]
    keep = (sizes < limit) & (sizes < 2.6 * sizes.min(initial=np.inf))
    roles = np.sort(edges[keep], axis=2) @ (absent + 1) ** np.arange(order)
    return Family(members[keep], roles, near.shapes(members[keep]), sizes[keep])


def _stars(near: Neighbours, edge: NDArray[np.int16], neighbours: int, order: int) -> Integers:
    """Every node with every choice among its nearest whole shells, each cluster once."""
    nodes = len(edge)
    shell = near.shell[near.pair_class]
    last = np.sort(shell)[min(neighbours * nodes * 2 // 5, len(shell) - 1)]
    is_near = edge < np.searchsorted(near.shell, last, side="right")
    width = min(int(is_near.sum(axis=1).max()), 20)
    around = np.argsort(edge, axis=1, kind="stable")[:, :width]
    around[~np.take_along_axis(is_near, around, axis=1)] = -1
    choices = np.array(list(combinations(range(width), order - 1)), dtype=np.int64)
    others = around[:, choices.reshape(-1, order - 1)].reshape(-1, order - 1)
    members = np.sort(np.column_stack([np.repeat(np.arange(nodes), len(choices)), others]), axis=1)
    members = members[(members[:, 0] >= 0) & (members[:, 0] < len(near.surroundings))]
    return members[np.unique(members @ nodes ** np.arange(order), return_index=True)[1]]
