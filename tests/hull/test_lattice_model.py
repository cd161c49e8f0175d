import numpy as np
import pytest
from ase.build import bulk, fcc111
from pymatgen.io.ase import AseAtomsAdaptor

from mdts_workflows import Problem, Sublattice
from mdts_workflows.model.lattice.features import LatticeFeatures
from mdts_workflows.model.lattice.kernel import Prior
from tests.conftest import missing

ROCK_SALT = bulk("MgO", "rocksalt", a=4.2)
TWO_SUBLATTICES = [
    Sublattice(sites={"species": "Mg"}, composition=["Mg", "Ca", "Ni"]),
    Sublattice(sites={"species": "O"}, composition=["O", "S"]),
]
LATTICES = {
    "fcc": (bulk("Cu"), Sublattice(composition=["Cu", "Au"])),
    "hcp ternary": (bulk("Ti"), Sublattice(composition=["Ti", "Zr", "Al"])),
    "rock salt": (ROCK_SALT, TWO_SUBLATTICES),
    "slab": (fcc111("Cu", (1, 1, 4), vacuum=8), Sublattice(composition=["Cu", "Au"])),
}


def drawn(cells, cell, rng, count=1):
    space = cells.space(cell)
    return np.array([space.complete(space.empty(), rng) for _ in range(count)])


@pytest.mark.parametrize("name", LATTICES)
def test_a_crystal_looks_the_same_in_every_cell_and_setting(name):
    problem, rng = Problem(*LATTICES[name], cells=3), np.random.default_rng(0)
    cells, features = problem.cells, LatticeFeatures(problem)
    small = cells.by_size[3][-1]
    (pattern,) = drawn(cells, small, rng)
    expected = features.of(pattern[None], small.number)
    for operation in rng.choice(len(cells.parent.rotations), 3):
        back = np.rint(np.linalg.inv(cells.parent.rotations[operation])).astype(int)
        large = cells.of([[2, 1, 0], [0, 2, 0], [0, 0, 1]] @ small.hnf @ back.T)
        turned = pattern[small.turned(operation, large.basis, large.translations)]
        np.testing.assert_allclose(features.of(turned[None], large.number), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["fcc", "hcp ternary", "rock salt"])
def test_the_terms_span_icets_cluster_vectors(name):
    try:
        from icet import ClusterSpace
    except ImportError:
        missing("icet is not installed")
    host, _ = LATTICES[name]
    problem, rng = Problem(*LATTICES[name], cells=12), np.random.default_rng(0)
    cells, features = problem.cells, LatticeFeatures(problem)
    expansion, allowed = features.expansion, cells.parent.allowed
    cutoffs = np.array([1.8, 1.45, 1.45 if name == "fcc" else 1.05]) * expansion.spacing
    symbols = [np.array(problem.species)[row].tolist() for row in allowed]
    space = ClusterSpace(host, list(cutoffs), symbols)
    theirs = sorted((orbit.order, len(orbit)) for orbit in space.orbit_list.orbits)
    within = [o.order == 1 or o.edges[-1] < cutoffs[o.order - 2] for o in expansion.orbits]
    ours = [(o.order, len(o)) for o, kept in zip(expansion.orbits, within, strict=True) if kept]
    assert sorted(ours) == theirs

    columns = [
        all(within[number] for number in terms.orbits)
        for terms in expansion.terms
        for _ in terms.functions.T
    ]
    vectors, rows = [], []
    for cell in (cells.by_size[size][-2] for size in (5, 7, 11, 12)):
        patterns = drawn(cells, cell, rng, len(space) // 3 + 3)
        rows.append(features.of(patterns, cell.number)[:, features.species : -1][:, columns])
        for pattern in patterns:
            atoms = AseAtomsAdaptor.get_atoms(problem.build(problem.decode(pattern), cell.number))
            vectors.append(space.get_cluster_vector(atoms))
    rows = np.column_stack([np.vstack(rows), np.ones(len(vectors))])
    assert np.linalg.matrix_rank(rows, 1e-8) == np.linalg.matrix_rank(vectors, 1e-8) < len(rows)
    np.testing.assert_allclose(rows @ np.linalg.lstsq(rows, vectors)[0], vectors, atol=1e-8)


def test_orderings_with_equal_pairs_and_triplets_are_told_apart():
    problem = Problem(*LATTICES["fcc"], cells=8)
    features = LatticeFeatures(problem)
    rows = np.vstack([features.of(rows, cell.number) for cell, rows in problem.cells.listing(1000)])
    compact = [
        t.kind in ("sites", "pairs", "triplets") and t.size < 1.5 for t in features.expansion.terms
    ]
    assert len(np.unique(rows[:, 2:-1][:, compact].round(9) + 0.0, axis=0)) < len(rows) == 631
    assert len(np.unique(rows.round(9) + 0.0, axis=0)) == 631


def test_one_supercell_is_seen_as_a_cell_of_its_lattice():
    many = Problem(*LATTICES["fcc"], cells=2)
    layered = [LatticeFeatures(many).of(rows, cell.number) for cell, rows in many.cells.listing(9)]
    one = Problem(bulk("Cu", cubic=True), LATTICES["fcc"][1], supercell=(1, 1, 2))
    l10 = (one.host.cart_coords[:, 0] > 1).astype(np.int8)
    gaps = np.abs(np.vstack(layered) - LatticeFeatures(one).of(l10[None])).max(axis=1)
    assert (gaps < 1e-9).sum() == 1


@pytest.mark.parametrize("name", LATTICES)
def test_features_are_the_same_to_the_last_bit_in_any_batch(name):
    problem = Problem(*LATTICES[name], cells=6)
    features, cell = LatticeFeatures(problem), problem.cells.by_size[6][-2]
    patterns = drawn(problem.cells, cell, np.random.default_rng(0), 20)
    alone = [features.of(pattern[None], cell.number)[0] for pattern in patterns]
    np.testing.assert_array_equal(features.of(patterns, cell.number), alone)


def test_the_kernels_slopes_are_its_derivatives():
    problem, rng = Problem(*LATTICES["hcp ternary"], cells=3), np.random.default_rng(0)
    features, cell = LatticeFeatures(problem), problem.cells.by_size[3][0]
    point, *others = features.of(drawn(problem.cells, cell, rng, 5), cell.number)
    kernel, steps = Prior(features).typical(), 1e-4 * np.eye(features.width)
    rise = kernel.between(np.array(others), point + steps)
    rise -= kernel.between(np.array(others), point - steps)
    np.testing.assert_allclose(kernel.slopes(point, np.array(others))[1], rise / 2e-4, atol=1e-5)
