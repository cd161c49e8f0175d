"""Rough terms of an energy, from the species' sizes, charges and chemistry alone."""

from collections.abc import Mapping

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.model.chemistry import Traits, traits_of
from mdts_workflows.model.supercell.basis import Basis, Correlations
from mdts_workflows.model.supercell.elasticity import strain_couplings
from mdts_workflows.model.supercell.neighbours import Neighbours
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.resolved.geometry import Geometry

COULOMB = 14.4 / 10  # eV Å, in a typical dielectric
PAULING = 0.3  # eV that a bond gains, for the product of two electronegativities
TERMS = 4


def energy_terms(
    problem: Problem,
    symmetry: str,
    near: Neighbours,
    basis: Basis,
    families: Mapping[str, Correlations],
) -> Floats:
    """By row of all the families, in eV: broken bonds, polar bonds, strain, and point charges."""
    traits, blocks = traits_of(problem), [np.zeros((0 if families else 1, TERMS))]
    for name, found in families.items():
        weights = np.zeros((found.table.shape[1], TERMS))
        if name == "surroundings" and found.tags.max() < len(near.coordination):
            bound = np.sqrt(near.coordination.clip(0))[found.tags]
            weights[:, 0] = -bound * basis.product_of(traits.cohesion, found)
            if traits.fixed_charges.any():
                field = near.field(traits.fixed_charges)[found.tags]
                weights[:, 3] = COULOMB * field * basis.product_of(traits.charge, found)
        elif name == "shells":
            by_class = [
                PAULING * near.images * near.distance**-6.0,
                _strain(problem.geometry(symmetry), near, traits),
                COULOMB * near.potential[:, 1] / near.spacing,
            ]
            of_species = traits.electronegativity, traits.radius, traits.charge
            for term, coupling, trait in zip((1, 2, 3), by_class, of_species, strict=True):
                weights[:, term] = coupling[found.tags] * basis.product_of(trait, found)
        blocks.append(found.table @ weights)
    return np.vstack(blocks)


def _strain(geometry: Geometry, near: Neighbours, traits: Traits) -> Floats:
    """By class of pair: the mean coupling."""
    classes = len(near.distance)
    couplings = strain_couplings(geometry, near.spacing) if np.ptp(traits.radius) else None
    if couplings is None:
        return np.asarray(near.images * near.distance**-6.0)
    size = len(near.surroundings)
    members = geometry.position_of_site[:, None] == np.arange(size)
    variable = near.pairs[:, 1] < size
    by_pair = (members.T @ couplings @ members)[*near.pairs[variable].T]
    counts = np.bincount(near.pair_class[variable], minlength=classes)
    return np.asarray(np.bincount(near.pair_class[variable], by_pair, classes) / counts.clip(1))
