"""A model of the exchange energy of MnO, with first and second neighbours."""

import numpy as np
from pymatgen.core import Structure

# meV for a pair of parallel spins. Both favour antiparallel ones; the values are illustrative.
FIRST, SECOND = 4.5, 5.5


def exchange_energy(structure: Structure) -> float:
    spins = np.sign(structure.site_properties["magmom"])
    one, other, _, distances = structure.get_neighbor_list(4.6)
    couplings = np.where(distances < 3.5, FIRST, SECOND)
    return float((couplings * spins[one] * spins[other]).sum() / 2 / np.count_nonzero(spins))
