"""The band gap of boron- and nitrogen-doped graphene, with one π orbital an atom."""

from itertools import product

import numpy as np
from pymatgen.core import Structure

HOPPING = -2.7  # eV
ON_SITE = {"B": 2.3, "C": 0.0, "N": -2.3}  # eV; these give boron nitride a gap of 4.6 eV
GRID = 12  # a multiple of 6 holds both K and M


def band_gap(structure: Structure) -> float:
    """For as many B as N atoms, which leave the bands half filled."""
    one, other, cells, _ = structure.get_neighbor_list(1.6)
    k_points = np.array(list(product(range(GRID), range(GRID), [0]))) / GRID
    on_site = np.diag([ON_SITE[site.specie.symbol] for site in structure]).astype(complex)
    hamiltonians = np.tile(on_site, (len(k_points), 1, 1))
    phases = np.exp(2j * np.pi * k_points @ cells.T)
    np.add.at(hamiltonians, (slice(None), one, other), HOPPING * phases)
    bands, filled = np.linalg.eigvalsh(hamiltonians), len(structure) // 2
    return max(0.0, float(bands[:, filled].min() - bands[:, filled - 1].max()))
