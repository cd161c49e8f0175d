"""The tree of subgroups, and the rings of positions that its playouts move."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdts_workflows.model.supercell.counting import rows_of
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.search.guided.branches import Branch, Branches
from mdts_workflows.search.guided.moves import limits_of, mutate
from mdts_workflows.search.guided.superstructures import folded, orbits_of, symmetrised
from tests.guided.examples import fcc, random_patterns
from tests.guided.test_features import perovskite, slab

PROBLEMS = [fcc(), fcc(composition={"Cu": 21, "Au": 7, "Ag": 4}), slab(), perovskite()]
FEATURES = [Features(problem, "crystal") for problem in PROBLEMS]
cases = given(st.integers(0, len(PROBLEMS) - 1), st.integers(0, 10**6))


def in_rings(problem, rng):
    symmetry, pattern = problem.symmetry("crystal"), random_patterns(problem, 1, rng)[0]
    orbit = orbits_of(symmetry.members(rng.integers(symmetry.order, size=3)), 8.0, rng)
    return orbit, *symmetrised(pattern, problem.space.pool.astype(np.int64), orbit, 1.0, rng)


@cases
def test_a_symmetrised_pattern_keeps_its_counts_and_its_rings(case, seed):
    orbit, pattern, following = in_rings(PROBLEMS[case], np.random.default_rng(seed))
    assert PROBLEMS[case].space.is_valid(pattern)
    assert (pattern[following] == pattern).all()
    assert (orbit[following] == orbit).all()
    assert sorted(following) == list(range(len(pattern)))


@cases
def test_folding_keeps_the_sum_for_every_pattern_with_the_rings(case, seed):
    problem, features, rng = PROBLEMS[case], FEATURES[case], np.random.default_rng(seed)
    _, pattern, following = in_rings(problem, rng)
    gains = features.row_gains(rng.normal(size=len(features.group_of)))
    few, weighted = folded(features.incidence, features.roles, gains, following)
    limits = limits_of(problem.space, features.nearest)._replace(following=following)
    patterns = np.tile(pattern, (5, 1))
    mutate(limits, patterns, np.flatnonzero(following >= np.arange(len(pattern))), rng)
    for each in patterns:
        assert problem.space.is_valid(each) and (each[following] == each).all()
        whole = gains[rows_of(features.incidence, each)].sum()
        assert weighted[rows_of(few, each)].sum() == pytest.approx(whole)


def test_folding_saves_work_and_unequal_rings_are_swapped():
    problem, features, rng = PROBLEMS[0], FEATURES[0], np.random.default_rng(0)
    following = np.append(np.roll(np.arange(8), -1), np.arange(8, 32))
    limits = limits_of(problem.space, features.nearest)._replace(following=following)
    patterns = np.tile(np.repeat(np.int8([0, 1]), 16), (200, 1))
    mutate(limits, patterns, np.append(0, np.arange(8, 32)), rng)
    assert patterns[:, :8].all(axis=1).any()
    one_ring = np.roll(np.arange(32), -1)
    few, _ = folded(
        features.incidence, features.roles, features.row_gains(features.first_guess), one_ring
    )
    assert len(few.base) == len(np.unique(features.incidence.base))


@cases
def test_operations_are_numbered_as_their_agreements_are(case, seed):
    symmetry = PROBLEMS[case].symmetry("crystal")
    pattern = random_patterns(PROBLEMS[case], 1, seed)[0]
    members = symmetry.members(np.arange(symmetry.order))
    assert {*map(bytes, members.astype(np.int8))} == {
        *map(bytes, symmetry.permutations.astype(np.int8))
    }
    agreements = symmetry.agreements(pattern, np.arange(len(pattern)))
    assert (agreements == (pattern[members] == pattern).sum(axis=1)).all()


def test_the_tree_grows_below_its_best_branches_and_still_widens():
    tree, rng, nodes = Branches(np.zeros((0, 1), np.int8)), np.random.default_rng(0), []
    for _ in range(200):
        parent = tree.select()
        worth = (parent.pattern[0] if parent else 0.0) + rng.normal()
        nodes.append(Branch(np.array([worth]), parent))
        tree.add(nodes[-1], worth)
    top = [node for node in nodes if node.parent is None]
    assert 20 < len(top) < 50
    assert max(top, key=lambda node: node.visits).best == max(node.best for node in top) > 5
