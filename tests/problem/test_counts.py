from math import comb

import numpy as np
import pytest
from pymatgen.core import Lattice, Structure

from mdts_workflows import Problem, Sublattice
from mdts_workflows.errors import InputError

OXIDE = {"Sr": 2, "Al": 3, "Si": 4, "O": -2}


def counts(problem):
    return problem.count(), problem.count("crystal")


@pytest.mark.parametrize(("cell", "wanted"), [((4, 2, 1), (70, 10)), ((4, 2, 2), (12870, 490))])
def test_published_pzt(reference_data, cell, wanted):
    problem = Problem.from_disordered(reference_data / "pzt.cif", supercell=cell)
    assert counts(problem) == wanted
    assert len(problem.host) == 5 * np.prod(cell)


def test_published_aluminosilicate(reference_data):
    path = reference_data / "sr-aluminosilicate.cif"
    with pytest.raises(InputError, match=r"nearest: Si 6 Al 10 \| Sr 1 Vac 3 \(neutral\)"):
        Problem.from_disordered(path, (1, 2, 1), charges=OXIDE)
    problem = Problem.from_disordered(path, (1, 2, 1), charges=OXIDE, accept="nearest")
    assert problem.count() == 32032
    assert problem.build(problem.decode(problem.space.example)).charge == 0


def test_published_spinel(reference_data):
    a = Sublattice(sites={"wyckoff": "8a"}, composition={"Mg": 8})
    b = Sublattice(sites={"wyckoff": "d"}, composition={"Al": 8, "Fe": 8})
    assert counts(Problem(reference_data / "spinel.cif", [a, b])) == (12870, 97)


def test_published_rock_salt_and_rutile(rock_salt):
    rutile = Structure.from_spacegroup(
        136, Lattice.tetragonal(4.59, 2.96), ["Mg", "O"], [[0, 0, 0], [0.305, 0.305, 0]]
    )
    half = Sublattice(sites={"species": "Mg"}, composition={"Mg": 8, "Sn": 8})
    assert counts(Problem(rock_salt, half, supercell=(1, 2, 2))) == (12870, 153)
    assert counts(Problem(rutile, half, supercell=(2, 2, 2))) == (12870, 180)


def test_a_large_cell_is_counted_and_has_one_form_a_pattern(copper):
    problem = Problem(copper, Sublattice(composition={"Cu": 2046, "Au": 2}), supercell=(8, 8, 8))
    symmetry = problem.symmetry("crystal")
    assert symmetry.order == 98304
    # A pair is known by the sizes of the components of the vector between its atoms.
    steps = np.rint(problem.host.frac_coords * 16).astype(int)
    vectors = np.unique(np.sort(np.minimum(steps, 16 - steps)[1:], axis=1), axis=0)
    assert counts(problem) == (comb(2048, 2), len(vectors))
    rng = np.random.default_rng(0)
    pattern = image = rng.integers(2, size=2048, dtype=np.int8)
    for generator in rng.choice(symmetry.generators, 40):
        image = image[generator]
    assert symmetry.key(image) == symmetry.key(pattern) != symmetry.key(np.roll(pattern, 1))


def test_an_inexact_count_says_so():
    problem = Problem.from_positions(30, {"a": 15, "b": 15}, predicate=lambda x: x[0] == "a")
    with pytest.warns(UserWarning, match="upper bound"):
        assert problem.count() == comb(30, 15)
    assert problem.tally().estimate == pytest.approx(comb(29, 14), rel=0.15)
    assert "estimate" in dict(problem.describe())["Patterns"]
    free = Problem.from_positions(30, ["a", "b"], predicate=lambda x: x[0] == "a")
    assert dict(free.describe())["Patterns"] == "at most 1,073,741,824 (a bound)"
