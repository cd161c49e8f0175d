import numpy as np
import pytest

from mdts_workflows.calculators.ase.tersoff import TersoffSiGe
from mdts_workflows.calculators.core.atoms import to_atoms
from mdts_workflows.errors import CalculationError
from tests.phonons.systems import (
    COARSE,
    LEAST,
    case,
    conductance,
    model,
    problem_on,
    silicon,
    trial,
    value,
)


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


def test_a_saddle_is_left_for_a_true_minimum():
    problem, objective = case("silicon-in-graphene", kpoints=2, frequencies=8)
    labels = ["Si" if site in (5, 6) else "C" for site in range(24)]
    structure, context = trial(problem, labels)
    relaxed = to_atoms(objective.compute(structure, context).structure)
    assert np.ptp(relaxed.positions[:, 2]) > 1
    flat = relaxed.copy()
    flat.positions[:, 2] = 10
    calculator = objective.calculator.create(context)
    assert calculator.get_potential_energy(relaxed) < calculator.get_potential_energy(flat) - 2
    matrix = model(objective, problem, labels)[1]
    everyone = np.arange(len(matrix.device.first))
    assert np.linalg.eigvalsh(matrix.matrix.at_gamma(everyone))[0] > 0


def test_shifted_and_mirrored_copies_relax_to_one_value_whatever_the_tolerance():
    problem, objective = case("boron-nitrogen", {"endless_leads": True}, relax="cell", **COARSE)
    labels = [*"NCBNBNBNCCCCB", *"C" * 19]
    copies = {problem.decode(twin) for twin in problem.twins(problem.encode(labels), "x")}
    values = [value(objective, problem, copy) for copy in sorted(copies)[:6]]
    assert values == pytest.approx([values[0]] * 6, rel=1e-4)
    tight = case("boron-nitrogen", relax={"cell": True, "max_force": 0.001}, **COARSE)[1]
    assert value(tight, problem, labels) == pytest.approx(values[0], rel=0.005)


def test_a_bond_at_the_potentials_cutoff_is_not_taken_for_a_saddle():
    holes = {"sublattices": [{"sites": "24-39", "composition": {"C": 14, "Vac": 2}}]}
    problem, objective = case("ribbon", holes, relax="cell", frequencies=128)
    labels = ["Vac" if site in (4, 15) else "C" for site in range(16)]
    assert value(objective, problem, labels) == pytest.approx(772, rel=0.03)
    assert model(objective, problem, labels)[1].reach.exact
