"""What spglib finds in a crystal, with its operations turned into permutations of the sites."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mdts_workflows.errors import InputError
from mdts_workflows.problem.arrays import Floats, Ints, Mask
from mdts_workflows.problem.crystal import Crystal
from mdts_workflows.problem.symmetry import Translations


class Operations(NamedTuple):
    """Each rotation once: its matrix on fractions, that on Cartesian vectors, and a permutation."""

    translations: Translations
    rotations: list[tuple[Ints, Floats, Ints]]


def numbered(kinds: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds])


def find_operations(crystal: Crystal, colours: Ints, tolerance: float) -> Operations:
    """The operations that take every site to one of its colour."""
    boxed = _boxed(crystal)
    # Operations that only just pass need not fit together; stricter ones will.
    for symprec in tolerance * 0.7 ** np.arange(8):
        found = _spglib("get_symmetry", boxed, colours, symprec)
        if found and (operations := _as_permutations(boxed, colours, found, symprec)):
            return operations
    return Operations(Translations(len(crystal)), [])


def space_group(crystal: Crystal, tolerance: float, hall_number: int = 0) -> Any:
    """spglib's dataset of the structure as given, or None."""
    colours = numbered(tuple(sorted(site.items())) for site in crystal.occupancies)
    return _spglib("get_symmetry_dataset", _boxed(crystal), colours, tolerance, -1, hall_number)


def on_wyckoff_positions(crystal: Crystal, wanted: Sequence[str], tolerance: float) -> Mask:
    """Which sites are on any of these positions, written like `d` or `16d`."""
    dataset = space_group(crystal, tolerance)
    if dataset is None:
        raise InputError("wyckoff: the structure has no space group, as some sites nearly coincide")
    dataset = _in_own_setting(crystal, dataset, tolerance)
    orbits = np.asarray(dataset.crystallographic_orbits)
    multiplicities = np.bincount(orbits)[orbits] * len(dataset.std_types) // len(crystal)
    names = np.array([f"{n}{w}" for n, w in zip(multiplicities, dataset.wyckoffs, strict=True)])
    mask = np.zeros(len(crystal), dtype=bool)
    for word in wanted:
        pattern = re.compile(r"\d*" * word.strip().isalpha() + re.escape(word.strip().lower()))
        found = np.array([bool(pattern.fullmatch(name)) for name in names])
        if not found.any():
            occupied = {f"{n} ({s})" for n, s in zip(names, crystal.labels, strict=True)}
            raise InputError(
                f"wyckoff: no site is on '{word}'; in {dataset.international}, found within "
                f"{tolerance:g} Å, the sites are on {', '.join(sorted(occupied))}"
            )
        mask |= found
    return mask


def _in_own_setting(crystal: Crystal, dataset: Any, tolerance: float) -> Any:
    """The dataset with the structure's own origin and axes, so that the letters are its authors'."""

    def distance(other: Any) -> tuple[bool, bool]:
        matrix, shift = other.transformation_matrix, other.origin_shift
        is_turned = np.abs(matrix - np.diag(np.diag(matrix))).max() > 1e-3
        return np.abs(shift - np.rint(shift)).max() > 1e-3, is_turned

    steps = np.abs(dataset.transformation_matrix).round(3)
    if 16 <= dataset.number <= 74 and np.count_nonzero(steps) == 3:
        # spglib sorts orthorhombic axes by length; stretching them keeps symmetry and order.
        lengths = np.linalg.norm(crystal.lattice, axis=1) / steps.sum(axis=0)
        stretch = lengths.max() * np.array([1, 1.1, 1.2]) / lengths
        crystal = replace(crystal, lattice=crystal.lattice * stretch[:, None])
        tolerance *= stretch.max()
    settings = (kind.hall_number for kind in settings_table() if kind.number == dataset.number)
    others = (space_group(crystal, tolerance, number) for number in settings)
    return min([*filter(None, others), dataset], key=distance)


@cache
def settings_table() -> list[Any]:
    """spglib's 530 settings of the 230 space groups."""
    import spglib

    with _quietly():
        return [spglib.get_spacegroup_type(number) for number in range(1, 531)]


def setting_operations(hall_number: int) -> Floats:
    """The setting's operations on fractions, each 3×4."""
    import spglib

    with _quietly():
        found: Any = spglib.get_symmetry_from_database(hall_number)
    return np.concatenate([found["rotations"], found["translations"][:, :, None]], axis=2)


def _quietly() -> AbstractContextManager[None]:
    # On every call, spglib announces that it will come to raise where it now returns None.
    return warnings.catch_warnings(action="ignore", category=DeprecationWarning)


def _spglib(name: str, crystal: Crystal, colours: Ints, *settings: float) -> Any:
    import spglib

    with _quietly():
        try:
            return getattr(spglib, name)((crystal.lattice, crystal.fractions, colours), *settings)
        except spglib.SpglibError:
            return None


def _boxed(crystal: Crystal) -> Crystal:
    """The crystal with wide, upright vacuum along every axis that is not periodic."""
    periodic = np.array(crystal.periodic)
    if periodic.all():
        return crystal
    lattice = crystal.lattice.copy()
    order = np.argsort(~periodic, kind="stable")
    upright = np.linalg.qr(lattice[order].T)[0].T
    width = 3 * np.linalg.norm(np.ptp(crystal.coordinates, axis=0)) + np.abs(lattice).sum()
    lattice[~periodic] = width * upright[periodic.sum() :]
    fractions = crystal.coordinates @ np.linalg.inv(lattice)
    return replace(crystal, lattice=lattice, fractions=fractions, periodic=(True, True, True))


def _as_permutations(
    crystal: Crystal, colours: Ints, found: dict[str, Any], symprec: float
) -> Operations | None:
    def sites_at(fractions: Floats) -> Ints:
        # spglib averages its operations, so an image may miss its site by more than symprec.
        points, sites, vectors = crystal.neighbours(fractions @ crystal.lattice, 3 * symprec)
        order = np.argsort(-np.linalg.norm(vectors, axis=1))
        nearest = np.full(len(fractions), -1)
        nearest[points[order]] = sites[order]
        return nearest

    def is_permutation(images: Ints) -> bool:
        is_onto = (np.sort(images) == np.arange(len(crystal))).all()
        return bool(is_onto and (colours[images] == colours).all())

    matrices, shifts = found["rotations"], found["translations"]
    pure = shifts[(matrices == np.eye(3)).all(axis=(1, 2))]
    translations = Translations(len(crystal))
    for shift, image in zip(pure, sites_at(crystal.fractions[0] + pure), strict=True):
        if image not in translations.table[:, 0]:
            images = sites_at(crystal.fractions + shift)
            if not is_permutation(images) or any(
                (images[other] != other[images]).any() for other in translations.generators
            ):
                return None
            translations.add(images)
    rotations = []
    to_cartesian = crystal.lattice.T
    for row in np.sort(np.unique(matrices.reshape(-1, 9), axis=0, return_index=True)[1]):
        images = sites_at(crystal.fractions @ matrices[row].T + shifts[row])
        inverse = np.argsort(images)
        if not is_permutation(images) or any(
            inverse[shift[images]] not in translations for shift in translations.generators
        ):
            return None
        cartesian = to_cartesian @ matrices[row] @ np.linalg.inv(to_cartesian)
        rotations.append((matrices[row], cartesian, images))
    return Operations(translations, rotations) if len(translations) == len(pure) else None
