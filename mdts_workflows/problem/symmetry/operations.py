"""A crystal's symmetry operations, as permutations of its sites.

spglib gives the lattice's rotations. They are matched to the sites here, because its own search
takes minutes, and misses translations, in a large cell whose coordinates are noisy.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Mask
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.symmetry.group import Translations

_IDENTITY = np.eye(3, dtype=int)
# Where noise is about as large as the tolerance, every operation only just fails. A search then
# gives up, which can lose symmetry but never invent it.
_MAX_NEAR_MISSES = 8
_NEIGHBOURS = 14


class Operations(NamedTuple):
    """Each rotation once: its matrix on fractions, and a permutation that it makes."""

    translations: Translations
    rotations: Sequence[tuple[Ints | Floats, Ints]]


def find_operations(
    crystal: Crystal, colours: Ints, matrices: Ints, tolerance: float
) -> Operations:
    """A group of operations that take each site to within `tolerance` of one of its colour."""
    matcher = _Matcher(crystal, colours, tolerance)
    translations = _translations(matcher)
    found: dict[bytes, tuple[Ints, Ints]] = {
        _IDENTITY.tobytes(): (_IDENTITY, translations.table[0])
    }
    generators: list[tuple[Ints, Ints]] = []
    targets = np.unique(translations.table[:, matcher.targets].min(axis=0))
    for matrix in matrices.astype(int):
        if matrix.tobytes() in found:
            continue
        images = next(matcher.matches(matrix, targets), None)
        if images is None:
            continue
        inverse = np.argsort(images)
        if all(inverse[shift[images]] in translations for shift in translations.generators):
            larger = _closure([*generators, (matrix, images)], translations, matcher)
            if larger is not None:
                generators.append((matrix, images))
                found = larger
    return Operations(translations, list(found.values()))


def folded(crystal: Crystal, colours: Ints, tolerance: float) -> tuple[Crystal, Ints, Ints]:
    """The smallest cell on the same axes, noise averaged out; its colours; each site's in it."""
    fractions, group = crystal.fractions, _translations(_Matcher(crystal, colours, tolerance))
    for generator in group.generators:
        powers = Translations(len(crystal), [generator]).table
        misses = (_misses(fractions, _IDENTITY, images) for images in powers)
        fractions = fractions + sum(misses) / len(powers)
    shifts = fractions[group.table[:, 0]] - fractions[0]
    moves = np.abs(shifts - np.rint(shifts)) > 0.5 / len(group)
    along = [np.flatnonzero(moves.sum(axis=1) == moves[:, axis]) for axis in range(3)]
    first = np.arange(len(crystal))
    for rows in along:
        first = first[group.table[rows]].min(axis=0)
    kept, site_in_cell = np.unique(first, return_inverse=True)
    repeats = np.array([len(rows) for rows in along])
    whole = replace(
        crystal, lattice=crystal.lattice / repeats[:, None], fractions=fractions * repeats
    )
    return whole.take(kept), colours[kept], site_in_cell


def _translations(matcher: _Matcher) -> Translations:
    size = len(matcher.crystal)
    group, reached = Translations(size), np.arange(size) == matcher.anchor
    for images in matcher.matches(_IDENTITY, matcher.targets, skipped=reached):
        commutes = all((images[other] == other[images]).all() for other in group.generators)
        if commutes and matcher.holds_repeatedly(images):
            group.add(images)
            reached[group.table[:, matcher.anchor]] = True
    return group


def _closure(
    generators: list[tuple[Ints, Ints]], translations: Translations, matcher: _Matcher
) -> dict[bytes, tuple[Ints, Ints]] | None:
    """All products; None if noise lets one exceed the tolerance, or two disagree."""
    queue: list[tuple[Ints, Ints]] = [(_IDENTITY, translations.table[0])]
    found = {_IDENTITY.tobytes(): queue[0]}
    for matrix, images in queue:
        for other_matrix, other_images in generators:
            product = matrix @ other_matrix, translations.leader(images[other_images])
            known = found.setdefault(product[0].tobytes(), product)
            if known is product and matcher.holds(*product):
                queue.append(product)
            elif known is product or (known[1] != product[1]).any():
                return None
    return found


def _misses(fractions: Floats, matrix: Ints, images: Ints) -> Floats:
    """How far each site's image is from where the best-fitting operation puts it."""
    shifts = fractions[images] - fractions @ matrix.T
    shifts -= np.rint(shifts - shifts[0])
    return np.asarray(shifts - shifts.mean(axis=0))


class _Matcher:
    def __init__(self, crystal: Crystal, colours: Ints, tolerance: float) -> None:
        from scipy.spatial import KDTree

        self.crystal, self._tolerance = crystal, tolerance
        spacing = (abs(np.linalg.det(crystal.lattice)) / len(crystal)) ** (1 / 3)
        reach = min(2 * spacing, 8.0)
        self._sites, places = crystal.images(max(reach, 2 * tolerance))
        # As a fourth coordinate, colour puts unlike sites far apart.
        self._colours = 1000 * colours
        self._tree = KDTree(np.column_stack([places, self._colours[self._sites]]))
        # An operation takes the most unusual site to one with like neighbours, and these are few.
        distances = KDTree(places).query(crystal.fractions % 1 @ crystal.lattice, _NEIGHBOURS)[0]
        distances = np.minimum(distances, reach)
        oddness = np.abs(distances - np.median(distances, axis=0)).max(axis=1)
        choices = (oddness.argmax(), np.bincount(colours)[colours].argmin())
        alike = {
            int(site): (np.abs(distances - distances[site]).max(axis=1) <= 4 * tolerance)
            & (colours == colours[site])
            for site in choices
        }
        self.anchor = min(alike, key=lambda site: alike[site].sum())
        self.targets = np.flatnonzero(alike[self.anchor])

    def matches(self, matrix: Ints, targets: Ints, skipped: Mask | None = None) -> Iterator[Ints]:
        """The permutations that this rotation makes while it takes the anchor to a target."""
        fractions = self.crystal.fractions
        turned = (fractions - fractions[self.anchor]) @ matrix.T
        near_misses = 0
        while near_misses < _MAX_NEAR_MISSES:
            targets = targets if skipped is None else targets[~skipped[targets]]
            if not len(targets):
                return
            images = self._nearest(turned + fractions[targets[0]], self._colours)
            targets = targets[1:]
            lost = np.flatnonzero(images < 0)
            # A site that found no partner is likely to rule out other targets too.
            for site in lost[:: 1 + len(lost) // 4] if len(targets) else ():
                colour = np.full(len(targets), self._colours[site])
                targets = targets[self._nearest(turned[site] + fractions[targets], colour) >= 0]
            if len(lost):
                continue
            if len(np.unique(images)) == len(images) and self.holds(matrix, images):
                yield images
            else:
                near_misses += 1

    def holds(self, matrix: Ints, images: Ints) -> bool:
        misses = _misses(self.crystal.fractions, matrix, images) @ self.crystal.lattice
        return bool((misses**2).sum(axis=1).max() <= self._tolerance**2)

    def holds_repeatedly(self, images: Ints) -> bool:
        """A long wave changes little in one step of a translation, but much in several."""
        power = images
        for _ in range(len(images)):
            if power[self.anchor] == self.anchor:
                return bool((power == np.arange(len(images))).all())
            if not self.holds(_IDENTITY, power):
                break
            power = images[power]
        return False

    def _nearest(self, fractions: Floats, colours: Ints) -> Ints:
        """The site of that colour at each place, or -1. The anchor's own error counts too."""
        points = np.column_stack([fractions % 1 @ self.crystal.lattice, colours])
        distances, rows = self._tree.query(points, distance_upper_bound=2 * self._tolerance)
        return np.where(np.isfinite(distances), self._sites.take(rows, mode="clip"), -1)
