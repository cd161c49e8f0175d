import numpy as np
from ase.build import bulk

from mdts_workflows.problem.built import as_structure


def test_atoms_become_a_structure_with_their_charges():
    atoms = bulk("NaCl", "rocksalt", a=5.64)
    atoms.set_initial_charges([1, -1])
    atoms.pbc = (True, True, False)
    structure = as_structure(atoms)
    assert [site.specie.symbol for site in structure] == ["Na", "Cl"]
    assert np.allclose(structure.cart_coords, atoms.positions)
    assert structure.lattice.pbc == (True, True, False)
    assert structure.site_properties == {"charge": [1, -1]}
    assert as_structure(structure) is structure


def test_anything_else_is_no_structure():
    assert as_structure(("W", "C")) is None
