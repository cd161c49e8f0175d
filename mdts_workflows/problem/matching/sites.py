"""Putting atoms on the nearest sites of the parent lattice that may hold them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.problem.cells.hermite import form_of, point_index
from mdts_workflows.problem.cells.parent import Parent, opened
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.matching.lattices import boxed

Elements = NDArray[np.str_]
# Origins times atoms above which a sample of the atoms first weeds out the origins.
_MANY, _SAMPLE, _ORIGINS_KEPT = 20_000, 32, 64
_SPLIT = 0.7  # Å; sites this close are one atom's two places, not neighbours
_SHELL = 1.2  # of the nearest neighbour's distance: 12 neighbours in fcc, 14 in bcc


class Seating(NamedTuple):
    """Each atom's site of the primitive cell, that cell's place, and its distance as a vector."""

    sites: Ints
    points: Ints
    moves: Floats


class Sites:
    """All sites of the primitive cell, fixed ones too. Places are fractions of `lattice`."""

    def __init__(self, parent: Parent) -> None:
        from scipy.spatial import KDTree

        crystal, self.repeats = opened(parent.crystal), parent.repeats
        self.lattice = boxed(crystal.lattice, self.repeats)
        self.places = crystal.coordinates @ np.linalg.inv(self.lattice)
        self.labels = [[label] for label in crystal.labels]
        for site, allowed in zip(parent.sites, parent.allowed, strict=True):
            self.labels[site] = np.array(parent.species)[allowed].tolist()
        held = [{split_label(label).element for label in labels} for labels in self.labels]
        self.holds = {name: np.array([name in own for own in held]) for name in set().union(*held)}
        self.may_be_empty = self.holds.pop(VACANCY, np.zeros(len(crystal), dtype=bool))
        self._crystal = replace(crystal, lattice=self.lattice, fractions=self.places)
        sites, images = self._crystal.images(5.0)
        points = np.rint(images @ np.linalg.inv(self.lattice) - self.places[sites]).astype(int)
        self._images = {
            name: (KDTree(images[mask[sites]]), sites[mask[sites]], points[mask[sites]])
            for name, mask in self.holds.items()
        }
        self._bonds = self._nearest_neighbours()
        # An atom's, from the bonds, since a slab has no volume to share out.
        lengths = np.linalg.norm(self._bonds[3], axis=1)
        self.radius = max(0.55 * float(np.median(lengths)) if len(lengths) else 0, 1.3)

    def seatings(self, places: Floats, elements: Elements, matrix: Ints) -> Iterator[Seating]:
        """For each origin that gives every atom a site of its own; the nearest origin first."""
        rarest = min(sorted(set(elements.tolist())), key=lambda name: self.holds[name].sum())
        anchors = np.flatnonzero(elements == rarest)
        # Two of them, as one may be far from its site.
        anchors = anchors[[0, -1] if len(anchors) > 1 else [0]]
        shifts = (self.places[self.holds[rarest]] - places[anchors, None]).reshape(-1, 3)
        shifts -= np.rint(shifts) * self.repeats
        shifts = shifts[np.argsort(np.linalg.norm(shifts @ self.lattice, axis=1), kind="stable")]
        if len(shifts) * len(places) > _MANY:
            some = self._sample(elements)
            moves = self._seated(places[some], elements[some], shifts).moves
            misses = (moves**2).sum(axis=(1, 2)).round(6)
            shifts = shifts[np.sort(np.argsort(misses, kind="stable")[:_ORIGINS_KEPT])]
        sites, points, moves = self._seated(places, elements, shifts)
        form, size = form_of(matrix.tolist()), round(abs(np.linalg.det(matrix)))
        seats = np.sort(sites * size + point_index(form, points), axis=1)
        is_whole = np.diff(seats, axis=1).all(axis=1)
        is_whole &= (~self.may_be_empty)[sites].sum(axis=1) == size * (~self.may_be_empty).sum()
        for row in np.flatnonzero(is_whole):
            yield Seating(sites[row], points[row], moves[row])

    def bond_stretches(self, seating: Seating, matrix: Ints, deformation: Floats) -> Floats:
        """Each bond of the ideal structure: its length in the given one over its ideal length."""
        form, size = form_of(matrix.tolist()), round(abs(np.linalg.det(matrix)))
        atom_on = np.full((len(self.places), size), -1)
        atom_on[seating.sites, point_index(form, seating.points)] = range(len(seating.sites))
        one, other, steps, vectors = self._bonds
        first, bond = np.nonzero(seating.sites[:, None] == one)
        second = atom_on[other[bond], point_index(form, seating.points[first] + steps[bond])]
        first, second, ideal = first[second >= 0], second[second >= 0], vectors[bond[second >= 0]]
        actual = (ideal + seating.moves[second] - seating.moves[first]) @ deformation
        return np.asarray(np.linalg.norm(actual, axis=1) / np.linalg.norm(ideal, axis=1))

    def _seated(self, places: Floats, elements: Elements, shifts: Floats) -> Seating:
        """With a first axis for the shifts, each refined so that the atoms' mean move is none."""
        shifted = places + shifts[:, None]
        sites, points = np.empty(shifted.shape[:2], int), np.empty(shifted.shape, int)
        for _ in range(2):
            cells = (np.floor(shifted) * self.repeats).astype(int)
            for name in set(elements.tolist()):
                (tree, image_sites, image_points), own = self._images[name], elements == name
                nearest = tree.query((shifted - cells)[:, own] @ self.lattice)[1]
                sites[:, own], points[:, own] = image_sites[nearest], image_points[nearest]
            points += cells
            shifted -= (shifted - self.places[sites] - points).mean(axis=1, keepdims=True)
        return Seating(sites, points, (shifted - self.places[sites] - points) @ self.lattice)

    def _sample(self, elements: Elements) -> Ints:
        groups = [np.flatnonzero(elements == name) for name in sorted(set(elements.tolist()))]
        return np.concatenate([own[:: 1 + len(own) * len(groups) // _SAMPLE] for own in groups])

    def _nearest_neighbours(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Two sites, the second one's cell, and the vector between them."""
        one, other, vectors = self._crystal.neighbours(self._crystal.coordinates, 5.0)
        lengths = np.linalg.norm(vectors, axis=1)
        lengths[lengths < _SPLIT] = np.inf
        nearest = np.full(len(self.places), 5.0)
        np.minimum.at(nearest, one, lengths)
        kept = lengths < _SHELL * np.minimum(nearest[one], nearest[other])
        steps = vectors @ np.linalg.inv(self.lattice) + self.places[one] - self.places[other]
        return one[kept], other[kept], np.rint(steps[kept]).astype(int), vectors[kept]
