import numpy as np
import pytest
from ase.build import bulk
from pymatgen.core import Lattice, Structure

SILICON = [(0, 0, 0), (2, 2, 0), (1, 1, 1), (3, 3, 1), (0, 2, 2), (2, 0, 2), (1, 3, 3), (3, 1, 3)]


@pytest.fixture
def silicon():
    return Structure(Lattice.cubic(5.43), ["Si"] * 8, np.array(SILICON) / 4)


@pytest.fixture
def copper():
    return bulk("Cu", a=3.6, cubic=True)


@pytest.fixture
def rock_salt():
    return Structure.from_spacegroup(225, Lattice.cubic(4.2), ["Mg", "O"], [[0] * 3, [0.5] * 3])
