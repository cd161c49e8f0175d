import numpy as np
from pymatgen.core import Lattice, Species, Structure
from pymatgen.electronic_structure.core import Magmom

from mdts_workflows.calculators.core.atoms import to_atoms, to_structure
from mdts_workflows.problem.reading.conversion import fixed_directions

LATTICE = Lattice([[4, 0, 0], [1, 4, 0], [0, 0, 9]], pbc=(True, True, False))
PLACES = [[0, 0, 0], [0.5, 0.5, 0.1], [0.5, 0, 0.3]]


def test_site_properties_reach_the_atoms():
    free = [[False] * 3, [True, True, False], [True] * 3]
    properties = {"magmom": [0, -4, None], "selective_dynamics": free}
    species = ["O2-", "Fe3+", Species("Fe", 2, spin=3)]
    structure = Structure(LATTICE, species, PLACES, site_properties=properties)
    atoms = to_atoms(structure)
    assert list(atoms.symbols) == ["O", "Fe", "Fe"]
    assert atoms.get_initial_charges().tolist() == [-2, 3, 2]
    assert atoms.get_initial_magnetic_moments().tolist() == [0, -4, 3]
    assert np.array_equal(~fixed_directions(atoms), free)
    assert atoms.pbc.tolist() == [True, True, False]
    assert to_structure(atoms, like=structure) == structure


def test_vector_moments_and_deuterium():
    properties = {"magmom": [Magmom([1, 2, 0]), [0, 0, 0], [0, 0, 1]]}
    atoms = to_atoms(Structure(LATTICE, ["Fe", "D", "H"], PLACES, site_properties=properties))
    assert atoms.get_initial_magnetic_moments()[0].tolist() == [1, 2, 0]
    assert atoms.get_masses().round().tolist() == [56, 2, 1]
