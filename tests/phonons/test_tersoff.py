import numpy as np
import pytest
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from matscipy.calculators.manybody import Manybody
from matscipy.calculators.manybody.explicit_forms.tersoff_brenner import (
    Tersoff_PRB_39_5566_Si_C,
    TersoffBrenner,
)

from mdts_workflows.calculators.ase.tersoff import TersoffSiGe
from mdts_workflows.errors import CalculationError
from tests.phonons.systems import silicon


def test_silicon_agrees_with_matscipy():
    atoms = silicon(2)
    atoms.rattle(0.2, seed=1)
    ours, theirs = TersoffSiGe(), Manybody(**TersoffBrenner(Tersoff_PRB_39_5566_Si_C))
    assert ours.get_potential_energy(atoms) == pytest.approx(theirs.get_potential_energy(atoms))
    assert ours.get_forces(atoms) == pytest.approx(theirs.get_forces(atoms), abs=1e-8)


def test_forces_and_stress_are_derivatives_of_the_energy():
    atoms = silicon(2)
    atoms.numbers[::3] = 32
    del atoms[[3, 4, 5]]
    atoms.rattle(0.2, seed=2)
    atoms.calc = TersoffSiGe()
    assert atoms.get_forces() == pytest.approx(calculate_numerical_forces(atoms, 1e-5), abs=1e-6)
    assert atoms.get_stress() == pytest.approx(calculate_numerical_stress(atoms, 1e-6), abs=1e-8)


def test_lone_atoms_have_no_energy():
    atoms = silicon(1)[:1]
    assert TersoffSiGe().get_potential_energy(atoms) == 0
    assert np.all(TersoffSiGe().get_forces(atoms) == 0)


def test_other_elements_are_refused():
    atoms = silicon(1)
    atoms.symbols[0] = "C"
    with pytest.raises(CalculationError, match="not C"):
        TersoffSiGe().get_forces(atoms)
