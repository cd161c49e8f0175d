import csv
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from mdts_workflows.errors import CalculationError, InputError
from mdts_workflows.objectives.kinds import parse_objective
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.settings import ProblemSettings
from tests.phonons.systems import (
    COARSE,
    GREATEST,
    LEAST,
    Bonds,
    black_box,
    chain,
    conductance,
    problem_on,
    silicon,
    silicon_111,
    trial,
    value,
)

WORKFLOWS = Path(__file__).parents[2] / "workflows"
TO_MEGAWATTS = 33.916
coarse, default = conductance(**COARSE), conductance()


def test_example_reproduces_the_published_table(reference_data):
    campaign = YAML(typ="safe").load(WORKFLOWS / "sige_interface.yaml")
    problem = ProblemSettings.parse(campaign["problem"], folder=WORKFLOWS).build()
    objective = parse_objective(campaign["objective"])
    with (reference_data / "sige16-conductance.csv").open() as file:
        table = {row["pattern"]: float(row["conductance"]) for row in csv.DictReader(file)}
    patterns = [LEAST, GREATEST, *np.random.default_rng(0).choice(list(table), 40, replace=False)]
    values = np.array([value(objective, problem, pattern) for pattern in patterns])
    assert values == pytest.approx([TO_MEGAWATTS * table[p] for p in patterns], rel=0.015)
    assert (values.min(), values.max()) == pytest.approx(values[:2], rel=1e-6)


def test_spectrum_is_kept_and_adds_up_to_the_value(interface):
    outcome = default.compute(*trial(interface, LEAST))
    frequencies, transmission, lead = (
        outcome.properties[name] for name in ("frequencies", "transmission", "lead_transmission")
    )
    assert (transmission >= 0).all()
    assert (transmission <= lead + 1e-6).all()
    x = 6.62607015e-22 * frequencies / (1.380649e-23 * 300)
    heat = 1.380649e-23 * x**2 * np.exp(x) / np.expm1(x) ** 2 * transmission
    per_area = np.trapezoid(heat, 1e12 * frequencies) / 5.43e-10**2 / 1e6
    assert outcome.value == pytest.approx(per_area, rel=0.005)


def assert_symmetric(objective, problem, pattern, order, rel=1e-6):
    permutations = problem.symmetry(objective.declared_symmetry).permutations
    assert len(permutations) == order
    images = {"".join(np.array(list(pattern))[permutation]) for permutation in permutations}
    values = [value(objective, problem, image) for image in images]
    assert values == pytest.approx([values[0]] * len(values), rel=rel)


@settings(max_examples=6)
@given(st.text("01", min_size=16, max_size=16))
def test_declared_symmetry_holds(interface, pattern):
    assert_symmetric(coarse, interface, pattern, order=16)


def test_declared_symmetry_holds_on_a_hexagonal_cross_section():
    atoms = make_supercell(bulk("Si", a=5.43), [[2, -2, 0], [0, 2, -2], [2, 2, 2]])
    atoms.rotate(atoms.cell[2], "z", rotate_cell=True)
    heights = atoms.get_scaled_positions()[:, 2]
    problem = problem_on(atoms, np.flatnonzero((heights > 0.45) & (heights < 0.6)))
    objective = conductance(kpoints=(2, 2), frequencies=16)
    assert_symmetric(objective, problem, "11001000", order=48)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_any_axis_gives_the_same(interface, axis):
    atoms, turn = silicon(), 1 + "xy".index(axis)
    positions, lengths = np.roll(atoms.positions, turn, axis=1), np.roll(atoms.cell.lengths(), turn)
    turned = problem_on(Atoms(atoms.symbols, positions, cell=lengths, pbc=True), range(8, 24))
    found = value(conductance(axis=axis, **COARSE), turned, LEAST)
    assert found == pytest.approx(value(coarse, interface, LEAST), rel=1e-6)


def test_the_choice_of_cell_does_not_matter(interface):
    atoms = silicon()
    atoms.cell = [[1, 0, 0], [3, 1, 0], [-2, 1, 1]] @ atoms.cell.array
    atoms.rotate(40, (1, 2, 3), rotate_cell=True)
    atoms.translate(0.02 * atoms.cell[2] + 0.3 * atoms.cell[0])
    order = np.random.default_rng(0).permutation(32)
    problem = problem_on(atoms[order], np.argsort(order)[8:24])
    expected = value(default, interface, LEAST)
    assert value(conductance(), problem, LEAST) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("cells", "start"), [(3, 4), (7, 8), (7, 24)])
def test_the_length_of_the_leads_does_not_matter(interface, cells, start):
    problem = problem_on(silicon(cells), start + np.arange(16))
    assert value(coarse, problem, LEAST) == pytest.approx(value(coarse, interface, LEAST))


def test_a_repeated_cross_section_gives_the_same_per_area():
    pattern = "11010010"
    narrow = value(conductance(), problem_on(silicon(3), range(8, 16)), pattern)
    wide = value(conductance(), problem_on(silicon(3, 2), range(32, 64)), 4 * pattern)
    assert wide == pytest.approx(narrow, rel=0.01)


def test_fixed_atoms_that_are_no_part_of_a_lead_scatter():
    atoms = silicon(6)
    variable = value(coarse, problem_on(atoms, range(16, 32)), "0100001100001111")
    atoms.numbers[[17, 22, 23]] = 32
    assert value(coarse, problem_on(atoms, range(24, 32)), "00001111") == pytest.approx(variable)


def test_a_plane_of_vacancies_lets_nothing_through():
    problem = problem_on(silicon(), range(8, 24), ("Si", "Vac"))
    assert value(coarse, problem, "000000____000000") == 0


def test_cold_crystal_follows_the_cube_law():
    problem = problem_on(silicon_111(8), range(6, 10))
    cold, colder = (
        value(conductance(temperature=t, frequencies=16), problem, "0000") for t in (6, 3)
    )
    assert cold / colder == pytest.approx(8, rel=0.02)


def test_sheet_is_independent_of_its_vacuum():
    values = []
    for vacuum in (8, 20):
        sheet = Atoms("Si", cell=[2.5, vacuum, 2.5], pbc=True).repeat((1, 1, 9))
        objective = conductance(black_box(Bonds), thickness=3, temperature=1e4)
        values.append(value(objective, problem_on(sheet, [4]), "0"))
    # Classically each of three branches gives k_B times its mean bandwidth over the zone's width.
    across = np.sin(np.linspace(0, np.pi / 2, 2001)) ** 2
    width = 2 * 15.6333 * np.sqrt(3 / 28.085) * (np.sqrt(1 + across) - np.sqrt(across)).mean()
    expected = 3 * 1.380649e-23 * width * 1e12 / (2.5 * 3e-20) / 1e6
    assert values == pytest.approx([expected] * 2, rel=2e-3)


def test_check_reports_the_leads_and_how_far_the_grid_is_converged(interface):
    rows = dict(conductance(kpoints=(2, 2), frequencies=8).diagnose(*trial(interface, LEAST)))
    assert rows["Left lead"] == rows["Right lead"] == "Si, repeating every 2.715 Å; at rest"
    assert rows["Force constants"].startswith("reach 3.86 Å")
    assert "raise `kpoints`" in rows["Grid convergence"]


def spoiled(site, number=14, shift=0.0):
    atoms = silicon()
    atoms.numbers[site] = number
    atoms.positions[site, 0] += shift
    return atoms


@pytest.mark.parametrize(
    ("atoms", "sites", "settings", "message"),
    [
        (silicon(), range(24), {}, "left lead is too short"),
        (silicon(), range(8, 32), {}, "right lead is too short"),
        (silicon(), range(2, 24), {}, "left lead is too short or not periodic"),
        (silicon(), range(8, 24), {"axis": "x"}, "check `axis`"),
        *[(spoiled(n, number=32), range(8, 24), {}, "not periodic") for n in (0, 3, 5, 7, 24, 31)],
        *[(spoiled(n, shift=0.2), range(8, 24), {}, "not periodic") for n in (0, 4, 6, 27)],
        (silicon(), range(8, 24), {"thickness": 3}, "`thickness` does not apply"),
        (Atoms("Si", cell=[2.5, 9, 2.5]).repeat((1, 1, 9)), [4], {}, "sheet.*`thickness`"),
        (Atoms("Si", cell=[9, 9, 2.5]).repeat((1, 1, 9)), [4], {}, "wire.*`area`"),
        (silicon(3, 13), [2000], {}, "limit is 600"),
        (bulk("Cu").repeat((1, 1, 9)), [4], {}, "has no Cu"),
    ],
)
def test_check_refuses(atoms, sites, settings, message):
    with pytest.raises(InputError, match=message):
        conductance(**settings).check(problem_on(atoms, sites))


def test_check_refuses_a_problem_without_a_structure():
    with pytest.raises(InputError, match="structure"):
        coarse.check(Problem.from_positions(4, ["Si", "Ge"]))


def test_an_unstable_lead_is_refused():
    squeezed = Atoms("Si", cell=[2.4] * 3, pbc=True).repeat((1, 1, 9))
    with pytest.raises(InputError, match=r"left lead .* is unstable"):
        value(coarse, problem_on(squeezed, [4]), "0")


def test_a_grid_that_would_not_fit_in_memory_is_refused(interface):
    with pytest.raises(InputError, match="Set fewer `kpoints`"):
        value(conductance(kpoints=(128, 128), frequencies=1000), interface, LEAST)


def test_a_copy_with_other_settings_does_not_inherit_the_force_constants(interface):
    original = conductance(**COARSE)
    whole = value(original, interface, LEAST)
    masses = value(original.model_copy(update={"mass_approximation": True}), interface, LEAST)
    assert (
        masses == value(conductance(mass_approximation=True, **COARSE), interface, LEAST) != whole
    )


class MagneticBonds(Bonds):
    def calculate(self, atoms=None, properties=None, system_changes=None):
        self.stiffness = 1 + atoms.get_initial_magnetic_moments().mean()
        super().calculate(atoms)


class UnconvergedBonds(Bonds):
    converged = False


def test_the_leads_have_the_problems_moments_and_charges():
    sublattice = {"sites": [3], "composition": ["Si", "Ge"]}
    problem = Problem(chain(7), [sublattice], moments={"Si": 2}, charges={"Si": 1, "Ge": 1})
    magnetic = conductance(black_box(MagneticBonds), area=1, frequencies=64)
    stiff = conductance(black_box(Bonds, stiffness=3), area=1, frequencies=64)
    assert value(magnetic, problem, "0") == pytest.approx(value(stiff, problem, "0"))
    assert magnetic.setup(
        trial(problem, "0")[1]
    ).conductor.host.left.unit.get_initial_charges() == [1]


def test_unconverged_forces_give_no_conductance():
    objective = conductance(black_box(UnconvergedBonds), area=1, frequencies=64)
    with pytest.raises(CalculationError, match="did not converge"):
        value(objective, problem_on(chain(7), [3]), "0")


def test_a_direction_that_is_not_periodic_is_never_taken_for_a_crystals():
    film = silicon()
    film.pbc = [False, True, True]
    film.center(vacuum=1.5, axis=0)
    with pytest.raises(InputError, match="not periodic along a"):
        default.check(Problem(film, [{"sites": [16], "composition": ["Si", "Ge"]}]))
