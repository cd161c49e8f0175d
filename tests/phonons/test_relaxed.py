import numpy as np
import pytest
from ase.build import bulk

from mdts_workflows.calculators.ase.tersoff import TersoffSiGe
from mdts_workflows.calculators.core.atoms import to_atoms
from mdts_workflows.errors import CalculationError, InputError
from tests.phonons.systems import COARSE, LEAST, conductance, problem_on, silicon, trial, value


def test_relaxing_a_perfect_crystal_changes_nothing(interface):
    expected = value(conductance(**COARSE), interface, "0" * 16)
    found = value(conductance(relax="cell", **COARSE), interface, "0" * 16)
    assert found == pytest.approx(expected, rel=1e-5)


def test_value_is_that_of_the_relaxed_structure_which_is_kept():
    problem = problem_on(silicon(8), range(24, 40))
    outcome = conductance(relax=True, **COARSE).compute(*trial(problem, LEAST))
    relaxed = to_atoms(outcome.structure)
    assert outcome.structure.species == trial(problem, LEAST)[0].species
    assert np.abs(TersoffSiGe().get_forces(relaxed)[24:40]).max() < 0.01

    as_host = problem_on(relaxed, range(16, 48))
    assert value(conductance(**COARSE), as_host, relaxed.symbols[16:48]) == pytest.approx(
        outcome.value, rel=1e-4
    )
    assert outcome.value != pytest.approx(value(conductance(**COARSE), problem, LEAST), rel=0.005)


def test_leads_move_apart_until_the_stress_is_that_of_the_leads(interface):
    objective = conductance(relax={"cell": True, "max_force": 0.001}, **COARSE)
    relaxed = to_atoms(objective.compute(*trial(interface, "1" * 16)).structure)
    lead = TersoffSiGe().get_stress(silicon(1))[2]
    assert relaxed.cell[2, 2] > 22.3
    assert TersoffSiGe().get_stress(relaxed)[2] == pytest.approx(lead, abs=2e-4)


def test_mirror_images_relax_to_the_same_value(interface):
    objective = conductance(relax="cell", **COARSE)
    pattern = np.array(list("1101000011001011"))
    images = pattern[interface.symmetry("z").permutations[::5]]
    values = [value(objective, interface, "".join(image)) for image in images]
    assert values == pytest.approx([values[0]] * 4, rel=1e-5)


def test_an_unconverged_relaxation_has_no_value(interface):
    with pytest.raises(CalculationError, match="max_steps"):
        value(conductance(relax={"max_steps": 1}, **COARSE), interface, LEAST)


def test_leads_that_are_not_at_rest_are_refused():
    crystal = bulk("Si", a=5.43)
    crystal.positions[1] += 0.03
    with pytest.raises(InputError, match="Relax the host"):
        value(conductance(relax=True, **COARSE), problem_on(crystal * (1, 1, 8), [7, 8]), "01")
