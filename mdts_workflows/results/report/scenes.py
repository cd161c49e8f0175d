"""Structures as the balls, sticks and cell edges that the page's viewer draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from ase.data import atomic_numbers, covalent_radii
from scipy.spatial import KDTree

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.statement.layout import Layout
from mdts_workflows.results.report.colours import assign_colours, paler

if TYPE_CHECKING:
    from pymatgen.core.structure import Structure

_ON_FACE = 0.35  # Å; an atom this near a face of the cell is drawn on the opposite one too
_FIXED_SIZE = 0.6
_TURN_AND_TILT = np.radians([-17, 14])
_SHEET = 1.5  # Å thick
_MOST_BONDS = 8  # the sticks of a close-packed element only hide the atoms


@dataclass(frozen=True)
class Ball:
    label: str
    fraction: Floats
    note: str
    size: float = 1.0
    is_fixed: bool = False


def trial_scene(
    layout: Layout, labels: Sequence[str], structure: "Structure", colours: Mapping[str, str]
) -> Document:
    """The variable sites stand out, and vacancies are drawn where the host has their sites."""
    balls = _host_balls(layout, labels, [""] * len(labels), [1.0] * len(labels))
    atoms = sum(ball.label != VACANCY for ball in balls)
    if atoms == len(structure):
        places = iter(structure.frac_coords)
        balls = [
            ball if ball.label == VACANCY else Ball(**{**vars(ball), "fraction": next(places)})
            for ball in balls
        ]
    else:  # a builder or a user's function made it, so its sites are not the host's
        balls = [
            Ball(site.specie.symbol, site.frac_coords, f"atom {index}")
            for index, site in enumerate(structure)
        ]
        colours = assign_colours(sorted({ball.label for ball in balls}), are_elements=True)
    return _scene(structure.lattice.matrix, structure.lattice.pbc, balls, colours)


def preference_scene(layout: Layout, shares: Floats, colours: Mapping[str, str]) -> Document:
    """Each position with its commonest label, the larger the more the structures agree."""
    assert layout.crystal is not None
    labels = [layout.species[index] for index in shares.argmax(axis=1)]
    agreement = shares.max(axis=1)
    notes = [f" in {share:.0%}" for share in agreement]
    balls = _host_balls(layout, labels, notes, (0.15 + 0.95 * agreement**2).tolist())
    return _scene(layout.crystal.lattice, layout.crystal.periodic, balls, colours)


def _host_balls(
    layout: Layout, labels: Sequence[str], notes: Sequence[str], sizes: Sequence[float]
) -> list[Ball]:
    if (crystal := layout.crystal) is None:
        return []
    balls = []
    for site, position in enumerate(layout.position_of_site.tolist()):
        place = crystal.fractions[site]
        if position >= 0:
            note = f"site {site}{notes[position]}"
            balls.append(Ball(labels[position], place, note, sizes[position]))
        elif crystal.labels[site] != VACANCY:
            balls.append(
                Ball(crystal.labels[site], place, f"site {site}, not varied", _FIXED_SIZE, True)
            )
    return balls


def _scene(
    lattice: Floats, periodic: Sequence[bool], balls: Sequence[Ball], colours: Mapping[str, str]
) -> Document:
    owners, fractions = _with_images(np.array([ball.fraction for ball in balls]), lattice, periodic)
    vectors = lattice @ _view(lattice, np.ptp(fractions, axis=0))
    points = (fractions - 0.5) @ vectors
    elements = np.array([split_label(ball.label).element for ball in balls])[owners]
    radii = covalent_radii[[atomic_numbers.get(element, 0) for element in elements]]
    drawn = np.where(elements == VACANCY, 0.6, np.clip(0.2 + 0.33 * radii, 0.3, 0.75))
    shades = [paler(colours[b.label]) if b.is_fixed else colours[b.label] for b in balls]
    legend = {
        f"{ball.label} (not varied)" if ball.is_fixed else ball.label: shade
        for ball, shade in sorted(zip(balls, shades, strict=True), key=lambda p: p[0].is_fixed)
    }
    return {
        "atoms": [
            [*point.round(2).tolist(), round(radius * balls[owner].size, 2), owner]
            for point, radius, owner in zip(points, drawn.tolist(), owners.tolist(), strict=True)
        ],
        "sites": [
            [shade, f"{ball.label}, {ball.note}", ball.label == VACANCY]
            for ball, shade in zip(balls, shades, strict=True)
        ],
        "bonds": _bonds(points, owners, elements, radii),
        "cell": vectors.round(3).tolist(),
        "legend": list(legend.items()),
    }


def _with_images(
    fractions: Floats, lattice: Floats, periodic: Sequence[bool]
) -> tuple[Ints, Floats]:
    margin = _ON_FACE * np.linalg.norm(np.linalg.inv(lattice), axis=0)
    inside = fractions - np.floor(fractions + margin) * periodic
    shifts = np.array(list(product(*([0, 1] if wraps else [0] for wraps in periodic))))
    images = inside[:, None] + shifts
    owners, copies = np.nonzero(((images < 1 + margin) | (shifts == 0)).all(axis=2))
    return owners, images[owners, copies]


def _view(lattice: Floats, filled: Floats) -> Floats:
    """A rotation that lays a long cell across the screen, and shows a sheet face on."""
    extents = filled * np.linalg.norm(lattice, axis=1)
    longest = np.argsort(-extents.round(), kind="stable")
    frame, triangle = np.linalg.qr(lattice[longest].T)
    frame = frame * np.sign(np.diag(triangle))
    frame[:, 2] *= np.linalg.det(frame)  # a mirror image would be another structure
    angles = _TURN_AND_TILT * (extents.min() > _SHEET)
    cos, sin = np.cos(angles), np.sin(angles)
    turn = np.array([[cos[0], 0, -sin[0]], [0, 1, 0], [sin[0], 0, cos[0]]])
    tilt = np.array([[1, 0, 0], [0, cos[1], sin[1]], [0, -sin[1], cos[1]]])
    return np.asarray(frame @ turn @ tilt)


def _bonds(points: Floats, owners: Ints, elements: np.ndarray, radii: Floats) -> list[list[int]]:
    """To the first shell only: covalent radii alone would join an oxide's cations."""
    pairs = KDTree(points).query_pairs(2.6 * radii.max(), output_type="ndarray")
    pairs = pairs[(elements[pairs] != VACANCY).all(axis=1)]
    lengths = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    kinds = np.unique(elements, return_inverse=True)[1][pairs]
    shortest = np.full(len(points), np.inf)
    np.minimum.at(shortest, kinds, lengths[:, None])
    reach = np.minimum(1.18 * shortest[kinds].max(axis=1), 1.3 * radii[pairs].sum(axis=1))
    pairs = pairs[lengths < reach]
    # An atom on a face shares its bonds out among its images, so count directions by site.
    start, end = np.concatenate([pairs, pairs[:, ::-1]]).T
    arms = np.column_stack([owners[start], np.rint(3 * (points[end] - points[start]))]).astype(int)
    coordination = np.bincount(np.unique(arms, axis=0)[:, 0], minlength=len(points))
    crowded = elements[coordination[owners] > _MOST_BONDS]
    bonds: list[list[int]] = pairs[~np.isin(elements, crowded)[pairs].any(axis=1)].tolist()
    return bonds
