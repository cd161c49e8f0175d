import numpy as np
import pytest
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram

from mdts_workflows.errors import InputError
from mdts_workflows.goals.hull import Hull
from mdts_workflows.goals.kinds import make_goal
from mdts_workflows.goals.table import Table
from mdts_workflows.testing.goals import GoalContract

ELEMENTS = ["Ag", "Al", "Au", "Cu", "Ni", "Pd"]


class TestHull(GoalContract):
    goal = make_goal("hull")


class TestHullWithOutsidePhases(GoalContract):
    goal = make_goal({"hull": {"phases": {"Cu": 0.3, "O2": -1}}})


def table(energies, **atoms):
    columns = {element: np.array(counts, float) for element, counts in atoms.items()}
    return Table({"value": np.array(energies, float)}, columns)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_diagram_is_pymatgens(count):
    rng = np.random.default_rng(count)
    atoms = np.vstack([np.eye(count), rng.integers(0, 3, (60, count))])
    atoms = atoms[atoms.any(axis=1)]
    # Totals as large as an all-electron code's, beside differences of a few meV.
    energies = atoms @ rng.uniform(-5e3, -1, count) + rng.normal(0, 0.01, len(atoms)) * atoms.sum(1)
    entries = [
        PDEntry(dict(zip(ELEMENTS, row, strict=False)), energy)
        for row, energy in zip(atoms, energies, strict=True)
    ]
    theirs = PhaseDiagram(entries)
    ours = Hull().diagram(table(energies, **dict(zip(ELEMENTS, atoms.T, strict=False))))
    np.testing.assert_allclose(ours.above, [theirs.get_e_above_hull(e) for e in entries], atol=1e-8)
    formation = [theirs.get_form_energy_per_atom(entry) for entry in entries]
    np.testing.assert_allclose(ours.formation, formation, atol=1e-8)
    assert {frozenset(id(entries[row]) for row in facet) for facet in ours.facets} == {
        frozenset(id(theirs.qhull_entries[row]) for row in facet) for facet in theirs.facets
    }


def test_end_members_may_be_compounds():
    # CoO2, LiCoO2, and two orderings of Li0.5CoO2, whose mixture would have -41 eV.
    rows = table([-18, -23, -41.7, -41.35], Li=[0, 1, 1, 1], Co=[1, 1, 2, 2], O=[2, 2, 4, 4])
    diagram = Hull().diagram(rows)
    assert diagram.end_members.tolist() == [0, 1]
    np.testing.assert_allclose(diagram.formation, [0, 0, -0.1, -0.05])
    np.testing.assert_allclose(diagram.above, [0, 0, 0, 0.05])
    assert Hull().front(rows).tolist() == [0, 2, 1]


def test_an_outside_phase_can_undercut_a_result():
    rows = table([-10, -14.0], Cu=[1, 1], O=[1, 2])
    assert Hull().shortfall(rows).tolist() == [0, 0]
    np.testing.assert_allclose(Hull({"O2": -9.2}).shortfall(rows), [0, 0.2])


def test_at_one_composition_the_lowest_an_atom_is_the_hull():
    rows = table([-2, -4.4, -6], Cu=[1, 2, 3], Au=[1, 2, 3])
    np.testing.assert_allclose(Hull().shortfall(rows), [0.1, 0, 0.1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phases": ["Li"]}, "phases: give formulas with energies"),
        ({"phases": {"Qq2": -1}}, "Qq2: this is no formula"),
        ({"phases": {"Li": "bulk"}}, "Li: give the total energy"),
        ({"phases": {"Li": float("nan")}}, "Li: give the total energy"),
        ({"phase": {}}, "did you mean 'phases'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        make_goal({"hull": options})
