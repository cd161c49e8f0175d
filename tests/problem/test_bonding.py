from itertools import combinations

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, graphene_nanoribbon
from ase.neighborlist import neighbor_list
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mdts_workflows import Problem, Search, Sublattice
from mdts_workflows.errors import InputError


def ribbon(vacancies=3, **rules):
    atoms = graphene_nanoribbon(2, 5, type="zigzag", vacuum=5)
    sites = np.flatnonzero((atoms.positions[:, 2] > 2) & (atoms.positions[:, 2] < 9.5))
    composition = {"C": len(sites) - vacancies, "Vac": vacancies}
    return Problem(atoms, Sublattice(sites=sites.tolist(), composition=composition), **rules)


def every_pattern(size, vacancies):
    for empty in combinations(range(size), vacancies):
        yield ["Vac" if site in empty else "C" for site in range(size)]


def atoms_of(structure):
    lattice = structure.lattice
    return Atoms("C" * len(structure), structure.cart_coords, cell=lattice.matrix, pbc=lattice.pbc)


def is_one_piece(atoms):
    """A ribbon that is cut falls into two pieces once the cell is doubled."""
    doubled = atoms.repeat((1, 1, 2))
    pairs = neighbor_list("ij", doubled, 1.6)
    links = coo_array((np.ones(len(pairs[0])), pairs), shape=(len(doubled),) * 2)
    return connected_components(links)[0] == 1


def has_two_bonds(atoms):
    return np.bincount(neighbor_list("i", atoms, 1.6), minlength=len(atoms)).min() >= 2


@pytest.mark.parametrize(
    ("rules", "holds"),
    [({"connected": True}, is_one_piece), ({"min_coordination": 2}, has_two_bonds)],
)
def test_rules_agree_with_a_count_by_hand_and_keep_the_symmetry(rules, holds):
    free, problem = ribbon(), ribbon(**rules)
    patterns = list(every_pattern(len(free.positions), 3))
    expected = [holds(atoms_of(free.build(labels))) for labels in patterns]
    assert [problem.space.is_valid(problem.encode(labels)) for labels in patterns] == expected
    assert 0 < problem.count() == sum(expected) < free.count()
    assert problem.symmetry("z").order == free.symmetry("z").order > 1
    assert problem.count("z") < problem.count()
    assert Problem.from_dict(problem.to_dict()).count() == sum(expected)


def test_a_search_proposes_only_whole_ribbons():
    search = Search(ribbon(connected=True), goal="min", budget=12, seed=0)
    for _ in range(12):
        (candidate,) = search.ask(1)
        atoms = atoms_of(candidate.structure)
        assert is_one_piece(atoms)
        search.tell(candidate, float(len(neighbor_list("i", atoms, 1.6))))


def test_errors_name_the_rule():
    chain = Atoms("C", cell=[9, 9, 1.3], pbc=True).repeat((1, 1, 5))
    free = Problem(chain, Sublattice(sites=[1, 2], composition=["C", "Vac"]), connected=True)
    with pytest.raises(InputError, match="cut the structure through"):
        free.validate(["C", "Vac"])
    with pytest.raises(InputError, match=r"no pattern is possible.*`connected`"):
        Problem(chain, Sublattice(composition={"C": 4, "Vac": 1}), connected=True)
    with pytest.raises(InputError, match="min_coordination: no site may hold 'N'"):
        ribbon(min_coordination={"N": 2})


def test_bond_length_decides_what_is_a_neighbour():
    chain = Atoms("C", cell=[9, 9, 1.3], pbc=True).repeat((1, 1, 6))
    holes = Sublattice(composition={"C": 4, "Vac": 2})
    assert Problem(chain, holes, connected=True, bond_length=2.7).count() == 15 - 6


def test_masses_reach_structures_and_atoms():
    from mdts_workflows.calculators.core.atoms import to_atoms

    sites = Sublattice(sites=[0, 1, 2], composition=["Si_28", "Si_30", "Ge"])
    problem = Problem(bulk("Si") * (1, 1, 2), sites, masses={"Si": 27.977, "si_30": 29.974})
    for each in (problem, Problem.from_dict(problem.to_dict())):
        structure = each.build(["Si_30", "Si_28", "Ge"])
        assert structure.site_properties["mass"] == [29.974, 27.977, 72.63, 27.977]
        assert to_atoms(structure).get_masses().tolist() == structure.site_properties["mass"]
    assert dict(problem.describe())["Masses"] == "Ge 72.63, Si 27.977, Si_28 27.977, Si_30 29.974"
    with pytest.raises(InputError, match="masses: no site may hold 'Si_29'"):
        Problem(bulk("Si") * (1, 1, 2), sites, masses={"Si_29": 29})
