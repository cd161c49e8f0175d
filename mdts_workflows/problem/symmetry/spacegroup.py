"""A crystal's space group, its Wyckoff positions and its operations."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Mask
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.limits import MAX_WYCKOFF_SITES, refuse_above
from mdts_workflows.problem.symmetry.operations import Operations, find_operations, folded

_MAX_NAMED = 400


def numbered(kinds: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds])


def crystal_operations(crystal: Crystal, colours: Ints, tolerance: float) -> Operations:
    boxed = _boxed(crystal)
    found = _spglib("get_symmetry", boxed.take([0]), np.zeros(1, dtype=int), tolerance)
    operations = find_operations(
        boxed, colours, found["rotations"] if found else np.empty(0, dtype=int), tolerance
    )
    # The matrices are on the box's vectors, which differ where the crystal is not periodic.
    change = np.linalg.solve(crystal.lattice.T, boxed.lattice.T)
    rotations = [
        (change @ matrix @ np.linalg.inv(change), images) for matrix, images in operations.rotations
    ]
    return operations._replace(rotations=rotations)


def space_group_name(crystal: Crystal, tolerance: float) -> str | None:
    """None if there is none, or if the crystal repeats only after so many sites that it is slow."""
    cell, colours, _ = _unit_cell(crystal, tolerance)
    if len(cell) > _MAX_NAMED:
        return None
    dataset = _spglib("get_symmetry_dataset", cell, colours, tolerance)
    return f"{dataset.international} ({dataset.number})" if dataset else None


def _unit_cell(crystal: Crystal, tolerance: float) -> tuple[Crystal, Ints, Ints]:
    colours = numbered(tuple(sorted(site.items())) for site in crystal.occupancies)
    return folded(_boxed(crystal), colours, tolerance)


def on_wyckoff_positions(crystal: Crystal, wanted: Sequence[str], tolerance: float) -> Mask:
    """Which sites are on any of these positions, written like `d` or `16d`."""
    if crystal.original is not None:
        # A supercell's other axes would give other letters.
        in_cell = on_wyckoff_positions(crystal.original, wanted, tolerance)
        return np.tile(in_cell, len(crystal) // len(in_cell))
    cell, colours, site_in_cell = _unit_cell(crystal, tolerance)
    refuse_above(MAX_WYCKOFF_SITES, len(cell), "sites with no repeat, for Wyckoff letters,")
    if len(cell) > _MAX_NAMED:
        colours = _orbits(cell, colours, tolerance)
    dataset = _spglib("get_symmetry_dataset", cell, colours, tolerance)
    if dataset is None:
        raise InputError("wyckoff: the structure has no space group, as some sites nearly coincide")
    dataset = _in_own_setting(cell, colours, dataset, tolerance)
    orbits = np.asarray(dataset.crystallographic_orbits)
    multiplicities = np.bincount(orbits)[orbits] * len(dataset.std_types) // len(cell)
    names = np.array([f"{n}{w}" for n, w in zip(multiplicities, dataset.wyckoffs, strict=True)])
    names = names[site_in_cell]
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


def _orbits(crystal: Crystal, colours: Ints, tolerance: float) -> Ints:
    """A colour for each set of equivalent sites.

    Round a point defect nearly every translation nearly holds, and spglib takes minutes to rule
    them out, unless colours do that for it.
    """
    shifts, rotations = crystal_operations(crystal, colours, tolerance)
    first = shifts.table.min(axis=0)
    return numbered(np.min([first[images] for _, images in rotations], axis=0).tolist())


def _in_own_setting(crystal: Crystal, colours: Ints, dataset: Any, tolerance: float) -> Any:
    """The dataset with the structure's own origin and axes, whose letters are the file's."""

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
    others = (
        _spglib("get_symmetry_dataset", crystal, colours, tolerance, -1, number)
        for number in settings
    )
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
