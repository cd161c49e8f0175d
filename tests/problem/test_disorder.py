import pytest
from pymatgen.core import Lattice, Structure

from mdts_workflows import Problem
from mdts_workflows.errors import InputError


def cube(species, places=((0, 0, 0),), a=4):
    return Structure(Lattice.cubic(a), species, places)


def formula(problem):
    return problem.build(problem.decode(problem.space.example)).composition.as_dict()


def test_a_neutral_alloy_needs_no_charges():
    alloy = cube([{"Cu": 0.33, "Ag": 0.33, "Au": 0.33}])
    assert formula(Problem.from_disordered(alloy, (3, 2, 1))) == {"Cu": 2, "Ag": 2, "Au": 2}


def test_what_is_missing_is_vacant():
    problem = Problem.from_disordered(cube([{"Li": 0.75}]), (2, 2, 1))
    assert (problem.species, formula(problem)) == (("Li", "Vac"), {"Li": 3})


@pytest.mark.parametrize(("share", "supercell"), [(0.3, 2), (0.26, 2), (0.3, 12)])
def test_nothing_is_rounded_unasked(share, supercell):
    with pytest.raises(InputError, match="no whole atoms"):
        Problem.from_disordered(cube([{"Au": share, "Cu": 1 - share}]), [supercell] * 3)


def test_each_choice_that_the_error_lists_is_taken_in_a_word():
    alloy = cube([{"Cu": 0.7, "Au": 0.3}])
    with pytest.raises(InputError) as error:
        Problem.from_disordered(alloy, (2, 2, 2))
    for text in ("nearest: Cu 6 Au 2", "second: Cu 5 Au 3", "fit are [5, 2, 1]"):
        assert text in str(error.value)
    wanted = {"nearest": (6, 2), "Second": (5, 3), "supercell": (28, 12)}
    for word, (copper, gold) in wanted.items():
        problem = Problem.from_disordered(alloy, (2, 2, 2), accept=word)
        assert formula(problem) == {"Cu": copper, "Au": gold}
    assert Problem.from_disordered(alloy, (2, 2, 2), accept="free").count() == 256
    with pytest.raises(InputError, match="did you mean 'nearest'"):
        Problem.from_disordered(alloy, accept="neerest")


def test_known_charges_choose_a_neutral_cell():
    oxide = cube(
        [{"Zr4+": 0.66, "Y3+": 0.34}, {"O2-": 0.915}, {"O2-": 0.915}],
        [[0] * 3, [0.25] * 3, [0.75] * 3],
        5,
    )
    problem = Problem.from_disordered(oxide, (2, 2, 2), accept="nearest")
    assert formula(problem) == {"Zr4+": 6, "Y3+": 2, "O2-": 15}
    charged = Problem.from_disordered(oxide, (2, 2, 2), accept="nearest", neutral=False)
    assert formula(charged) == {"Zr4+": 5, "Y3+": 3, "O2-": 15}


def test_two_ions_of_one_element_stay_apart():
    problem = Problem.from_disordered(cube([{"Fe2+": 0.5, "Fe3+": 0.5}]), (2, 1, 1))
    assert formula(problem) == {"Fe2+": 1, "Fe3+": 1}


def test_a_split_site_merges_across_the_cells_edge():
    species = [{"Pb": 0.5}, {"Zr": 0.5, "Ti": 0.5}, {"Pb": 0.5}]
    host = cube(species, [[0.03, 0, 0], [0.5] * 3, [0.97, 0, 0]])
    problem = Problem.from_disordered(host, (2, 1, 1))
    assert problem.count() == 2
    assert problem.host[0].frac_coords == pytest.approx([0, 0, 0])


def test_overlapping_sites_are_never_both_occupied():
    host = cube([{"Li": 0.5}] * 2, [[0.15, 0, 0], [0.85, 0, 0]])
    assert Problem.from_disordered(host, (3, 1, 1)).count() == 2**3


def test_an_ordered_structure_is_refused():
    with pytest.raises(InputError, match="give `sublattices`"):
        Problem.from_disordered(cube(["Cu"]))


def test_a_species_on_several_kinds_of_site_keeps_its_total():
    places = [[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5]]
    host = cube([{"Li": 0.34}, {"Li": 0.35}, {"Li": 0.6}], places)
    assert formula(Problem.from_disordered(host, (2, 2, 1), accept="nearest")) == {"Li": 5}


def test_only_a_rounding_is_spent_on_neutrality_unasked():
    places = [[0, 0, 0], [0.5] * 3, [0.5, 0, 0], [0, 0.5, 0]]
    host = cube([{"Na+": 0.9}, {"Mn4+": 0.7, "Fe3+": 0.3}, "O2-", "O2-"], places)
    found = formula(Problem.from_disordered(host, 2, accept="nearest"))
    assert found == {"Na+": 7, "Mn4+": 6, "Fe3+": 2, "O2-": 16}
    found = formula(Problem.from_disordered(host, 2, accept="nearest", neutral=True))
    assert found["Na+"] == found["Fe3+"]


def test_only_such_exclusions_as_the_occupancies_allow():
    # Each row of three holds 1.25 atoms, so its two ends must sometimes be filled together.
    host = cube([{"Li": 0.5}, {"Li": 0.25}, {"Li": 0.5}], [[x, 0, 0] for x in (0.1, 0.3, 0.5)])
    problem = Problem.from_disordered(host, (1, 2, 2))
    assert problem.layout.exclusive == [[s, s + 1] for s in range(11) if s % 3 < 2]
    assert problem.count() == 4 * 15  # a middle site, and 4 of the other 6 ends


def test_a_hydrogen_bond_holds_one_proton():
    ice = cube([{"H": 0.5}, {"H": 0.5}, "O"], [[0.4, 0, 0], [0.6, 0, 0], [0.16, 0, 0]])
    assert Problem.from_disordered(ice, (1, 2, 1)).count() == 2**2
