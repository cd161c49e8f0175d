"""What is known of the species before any calculation. The results decide how much it matters."""

import warnings
from typing import NamedTuple

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.resolved.decoration import Decoration

EV_PER_KELVIN = 1.25e-3  # cohesive energy over boiling point, after Trouton's rule


class Traits(NamedTuple):
    """By species. All are zero for a problem that is no crystal."""

    radius: Floats
    electronegativity: Floats
    cohesion: Floats
    charge: Floats
    """Zero unless every atom's is stated."""
    fixed_charges: Floats
    """By site, and zero on the variable ones."""


def traits_of(problem: Problem) -> Traits:
    layout, count = problem.layout, len(problem.species)
    variable = layout.position_of_site >= 0
    if layout.crystal is None:
        zeros = np.zeros(count)
        return Traits(zeros, zeros, zeros, zeros, np.zeros(len(variable)))
    elemental = np.array([_of_element(split_label(label).element) for label in problem.species])
    for column in elemental.T:
        column[np.isnan(column)] = np.nanmean(column) if not np.isnan(column).all() else 0.0
    decoration = Decoration(layout, layout.crystal)
    site_of = [problem.positions[row][0] for row in problem.space.allowed.argmax(axis=0)]
    charges = np.array(
        [
            decoration.charge(site, label) if label in decoration.choices[site] else 0.0
            for site, label in zip(site_of, problem.species, strict=True)
        ]
        + [
            0.0 if variable[site] else decoration.charge(site, label)
            for site, label in enumerate(layout.crystal.labels)
        ],
        float,
    )
    if np.isnan(charges).any():
        charges[:] = 0
    radius, electronegativity, cohesion = elemental.T
    return Traits(radius, electronegativity, cohesion, charges[:count], charges[count:])


def _of_element(symbol: str) -> tuple[float, float, float]:
    from pymatgen.core.periodic_table import Element

    if symbol == VACANCY:
        return np.nan, np.nan, 0.0
    element = Element(symbol)
    with warnings.catch_warnings(action="ignore"):  # each missing datum warns
        radius = element.metallic_radius or element.atomic_radius
        boils = element.boiling_point
        return float(radius or np.nan), float(element.X), float(boils or np.nan) * EV_PER_KELVIN
