"""Rough terms of an energy, from the species' sizes, charges and chemistry alone."""

from collections.abc import Mapping

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.model.chemistry import Traits
from mdts_workflows.model.supercell.basis import Basis, Correlations
from mdts_workflows.model.supercell.elasticity import Network
from mdts_workflows.model.supercell.neighbours import Neighbours

COULOMB = 14.4 / 10  # eV Å, in a typical dielectric
CROWDING = 7.0  # eV/Å that a larger atom pays for a full shell of neighbours
PAULING = 0.1  # eV that a bond gains, for the product of two electronegativities
TERMS = 5


def energy_terms(
    traits: Traits,
    network: Network | None,
    near: Neighbours,
    basis: Basis,
    families: Mapping[str, Correlations],
) -> Floats:
    """By row of all the families, in eV: broken and polar bonds, strain, charges, crowding."""
    blocks = [np.zeros((0 if families else 1, TERMS))]
    for name, found in families.items():
        weights = np.zeros((found.table.shape[1], TERMS))
        if name == "surroundings" and found.tags.max() < len(near.coordination):
            bound = np.sqrt(near.coordination.clip(0))[found.tags]
            weights[:, 0] = -bound * basis.product_of(traits.cohesion, found)
            weights[:, 4] = CROWDING * bound**2 * basis.product_of(traits.radius, found)
            if traits.fixed_charges.any():
                field = near.field(traits.fixed_charges)[found.tags]
                weights[:, 3] = COULOMB * field * basis.product_of(traits.charge, found)
        elif name == "shells":
            by_class = [
                PAULING * near.images * near.distance**-6.0,
                _strain(network, near),
                COULOMB * near.potential[:, 1] / near.spacing,
            ]
            of_species = traits.electronegativity, traits.radius, traits.charge
            for term, coupling, trait in zip((1, 2, 3), by_class, of_species, strict=True):
                weights[:, term] = coupling[found.tags] * basis.product_of(trait, found)
        blocks.append(found.table @ weights)
    return np.vstack(blocks)


def _strain(network: Network | None, near: Neighbours) -> Floats:
    """By class of pair: the mean coupling."""
    if network is None:
        return np.asarray(near.images * near.distance**-6.0)
    size, classes = len(near.surroundings), len(near.distance)
    variable = near.pairs[:, 1] < size
    by_pair = network.couplings(size)[*near.pairs[variable].T]
    counts = np.bincount(near.pair_class[variable], minlength=classes)
    return np.asarray(np.bincount(near.pair_class[variable], by_pair, classes) / counts.clip(1))
