"""Between two endless leads of one crystal, a pattern is the same wherever it stands.

Its shifted and mirrored copies form no group on the variable sites, since each fits there only
for some patterns. So they are twins, and leave a problem's keys and counts as they are.
"""

from __future__ import annotations

import json
from collections.abc import Iterator

import numpy as np

from mdts_workflows.arrays import Ints, Pattern
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.leads import Leads
from mdts_workflows.problem.resolved.decoration import Decoration
from mdts_workflows.problem.statement.layout import Layout
from mdts_workflows.problem.symmetry.spacegroup import crystal_operations, numbered


class Slides:
    """`order` is that of the problem's own group, which need not be tried again."""

    def __init__(self, layout: Layout, crystal: Crystal, axis: str, order: int) -> None:
        self._position = layout.position_of_site
        self._first_sites = np.array([sites[0] for sites in layout.positions])
        self._leads = Leads.find(crystal, self._position >= 0, axis, layout.tolerance)
        decoration = Decoration(layout, crystal)
        given = [decoration.as_given(site) for site in range(len(crystal))]
        # The species that makes each site an atom of the leads' crystal, or -1.
        self._perfect = np.array(
            [
                next((n for n, label in enumerate(layout.species) if choices.get(label) == own), -1)
                for own, choices in zip(given, decoration.choices, strict=True)
            ]
        )
        # What a label is on a site may depend on the site, as a moment taken from the host does.
        atoms = [[c.get(label) for label in layout.species] for c in decoration.choices]
        self._atoms = numbered(json.dumps(atom) for site in atoms for atom in site)
        self._atoms = self._atoms.reshape(len(crystal), -1)
        self._signs, self._images = np.zeros(0, int), np.zeros((0, len(crystal)), int)
        has_vectors = any(isinstance(value, list) for own in given for value in own.values())
        if self._leads and not has_vectors:
            colours = numbered(map(json.dumps, given))
            found = list(_operations(self._leads, colours, layout.tolerance, order))
            if found:
                self._signs, self._images = (
                    np.array(column) for column in zip(*found, strict=True)
                )

    def twins(self, pattern: Pattern) -> list[Pattern]:
        species = pattern[self._position]
        defects = np.flatnonzero((self._position >= 0) & (species != self._perfect))
        if self._leads is None or not len(defects) or not len(self._signs):
            return []
        heights, images = self._leads.heights, self._images[:, defects]
        rises = heights[images] - self._signs[:, None] * heights[defects]
        fits = np.ptp(rises, axis=1) <= 2 * self._leads.slack
        same = self._atoms[images, species[defects]] == self._atoms[defects, species[defects]]
        twins = []
        for sites in images[fits & same.all(axis=1)]:
            moved = self._perfect.copy()
            moved[sites] = species[defects]
            twin = moved[self._first_sites]
            if twin.min() >= 0 and (twin[self._position] == moved)[self._position >= 0].all():
                twins.append(twin.astype(np.int8))
        return twins


def _operations(
    leads: Leads, colours: Ints, tolerance: float, order: int
) -> Iterator[tuple[int, Ints]]:
    """Those of the perfect crystal that keep the axis (1) or reverse it (-1), on all sites.

    There are none unless the host is one crystal, with two repeats of it in each lead.
    """
    crystal, heights = leads.crystal, leads.heights
    if not crystal.periodic[leads.axis]:
        return
    shifts, rotations = crystal_operations(crystal, colours, tolerance)
    thickness = crystal.heights[leads.axis]
    rises = (heights[shifts.table[:, 0]] - heights[0] + leads.slack) % thickness - leads.slack
    if 2 * rises[rises > leads.slack].min(initial=np.inf) > min(leads.padding) + leads.slack:
        return
    turns = []
    for matrix, images in rotations:
        row = matrix[leads.axis].round(3)
        if np.abs(row).sum() == abs(row[leads.axis]) == 1:
            turns.append((int(row[leads.axis]), images))
    every = [(sign, images[shift]) for sign, images in turns for shift in shifts.table]
    # Operations that take site 0 to one height differ by one that keeps all heights.
    kinds = [(sign, round(heights[images[0]] / (2 * leads.slack))) for sign, images in every]
    is_covered = kinds.count((1, round(heights[0] / (2 * leads.slack)))) <= order
    yield from dict(zip(kinds, every, strict=True)).values() if is_covered else every
