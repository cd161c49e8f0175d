"""The supercells of a parent lattice that a given cell may be a strained, turned copy of."""

from typing import NamedTuple

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Mask
from mdts_workflows.problem.cells.hermite import well_shaped

# Triples of vectors that one search may weigh. A large cell reaches it only at a large strain.
_MAX_TRIPLES = 4_000_000


class Fit(NamedTuple):
    """The given cell is `matrix` times the parent's, stretched by `scale` and by e**`shape`."""

    matrix: Ints
    scale: float
    shape: Floats

    @property
    def cost(self) -> float:
        return float(self.shape @ self.shape / 3)


def boxed(lattice: Floats, repeats: Mask) -> Floats:
    """With upright vectors of 1 Å where it does not repeat, since a vacuum's width is no matter."""
    if repeats.all():
        return lattice
    box = lattice.copy()
    # For a wire or a cluster these depend on nothing but the direction of its axis.
    upright = np.linalg.qr(np.vstack([lattice[repeats], np.eye(3)]).T)[0].T
    box[~repeats] = upright[repeats.sum() :]
    return box


def scale_of(cell: Floats, parent: Floats, repeats: Mask, size: int) -> float:
    ratio = abs(np.linalg.det(cell) / np.linalg.det(parent)) / size
    return float(ratio ** (1 / max(repeats.sum(), 1)))


def fits(
    cell: Floats, parent: Floats, repeats: Mask, rotations: Ints, size: int, most: float
) -> list[Fit] | None:
    """Those of `size` primitive cells with no `shape` above `most`; None if they are too many.

    Both lattices are boxed, and `cell` is well shaped. Of the fits that differ by one of
    `rotations`, the one that turns the cell least is given.
    """
    scale = scale_of(cell, parent, repeats, size)
    cell = cell / np.where(repeats, scale, 1)[:, None]
    if repeats.sum() < 2:  # no vector says how it is turned, so it is taken as it lies
        matrices = np.diag(np.where(repeats, size, 1))[None]
    elif (found := _matrices(cell, parent, repeats, rotations, size, most)) is None:
        return None
    else:
        matrices = found
    deformations = np.linalg.solve(matrices @ parent, cell[None])
    shapes = np.log(np.linalg.svd(deformations, compute_uv=False))
    kept = np.flatnonzero(np.abs(shapes).max(axis=1) <= most)
    kept = kept[np.argsort(-np.trace(deformations[kept], axis1=1, axis2=2), kind="stable")]
    firsts = np.unique(_orbit_names(matrices[kept], rotations), return_index=True)[1]
    return [Fit(matrices[row], scale, shapes[row]) for row in kept[np.sort(firsts)]]


def _matrices(
    cell: Floats, parent: Floats, repeats: Mask, rotations: Ints, size: int, most: float
) -> Ints | None:
    lengths, metric = np.linalg.norm(cell, axis=1), parent @ parent.T
    shortest = well_shaped(np.eye(3, dtype=int), parent, repeats)
    steps = np.linalg.norm(np.linalg.inv(shortest @ parent), axis=0)
    reach = (lengths[repeats].max() * np.exp(most) * steps * repeats).astype(int)
    if np.prod(2 * reach + 1.0) > _MAX_TRIPLES:
        return None
    points = (np.indices((2 * reach + 1).tolist()).reshape(3, -1).T - reach) @ shortest
    norms = np.linalg.norm(points @ parent, axis=1)
    choices = [
        points[(norms >= length * np.exp(-most)) & (norms <= length * np.exp(most))]
        if along
        else np.array([axis, -axis])
        for length, along, axis in zip(lengths, repeats, np.eye(3, dtype=int), strict=True)
    ]
    first, second, third = choices
    first = first[np.argsort(-first @ parent @ cell[0], kind="stable")]
    first = first[np.unique(_orbit_names(first[:, None], rotations), return_index=True)[1]]

    def agree(one: Ints, other: Ints, i: int, j: int) -> Mask:
        miss = np.abs(one @ metric @ other.T - cell[i] @ cell[j])
        return np.asarray(miss <= np.expm1(2 * most) * lengths[i] * lengths[j])

    if max(len(first), len(third)) * len(second) > _MAX_TRIPLES:
        return None
    a, b = np.nonzero(agree(first, second, 0, 1))
    if len(a) * len(third) > 10 * _MAX_TRIPLES:
        return None
    pair, c = np.nonzero(agree(first, third, 0, 2)[a] & agree(second, third, 1, 2)[b])
    volumes = (np.cross(first[a], second[b])[pair] * third[c]).sum(axis=1)
    pair, c = pair[np.abs(volumes) == size], c[np.abs(volumes) == size]
    return np.stack([first[a[pair]], second[b[pair]], third[c]], axis=1)


def _orbit_names(matrices: Ints, rotations: Ints) -> Ints:
    """One number for all that the rotations make of a matrix."""
    mixer = np.random.default_rng(0).integers(2**40, size=matrices.shape[1:])
    weights = (mixer @ rotations).reshape(len(rotations), mixer.size)
    return np.asarray((matrices.reshape(-1, mixer.size) @ weights.T).min(axis=1))
