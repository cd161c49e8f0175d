import json

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

from mdts_workflows.errors import InputError
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.search import Search
from tests.problem.random_problems import orbits, statements


def possible(statement):
    valid = statement.valid_labels()
    assume(valid)
    return statement.problem(), valid


@settings(max_examples=120)
@given(statements)
def test_the_space_is_what_brute_force_finds(statement):
    valid = statement.valid_labels()
    if not valid:
        with pytest.raises(InputError, match="no pattern is possible"):
            statement.problem()
        return
    problem = statement.problem()
    space = problem.space
    listed = [problem.decode(pattern) for pattern in space.completions(space.empty())]
    assert sorted(listed) == sorted(valid)
    assert sorted(map(problem.decode, space.all_patterns(len(valid)))) == sorted(valid)
    assert space.all_patterns(len(valid) - 1) is None
    assert problem.count() == len(valid)
    rng = np.random.default_rng(0)
    for pattern in rng.integers(len(problem.species), size=(30, space.size), dtype=np.int8):
        assert space.is_valid(pattern) == (problem.decode(pattern) in valid)
    sizes = [len(sites) for sites in problem.positions]
    formulas = {tuple(np.sort(np.repeat(labels, sizes))) for labels in valid}
    assert problem.fixed_composition <= (len(formulas) == 1)
    if space.pairs is None and not space.has_predicate:
        assert problem.fixed_composition == (len(formulas) == 1)


@settings(max_examples=80)
@given(statements)
def test_partial_patterns_lead_to_exactly_the_valid_ones(statement):
    problem, valid = possible(statement)
    space, rng = problem.space, np.random.default_rng(0)
    rows = np.array([problem.encode(labels) for labels in sorted(valid)])
    for _ in range(6):
        source = rows[rng.integers(len(rows), size=space.size), np.arange(space.size)]
        partial = np.where(rng.random(space.size) < 0.5, source, -1).astype(np.int8)
        position = int(rng.integers(space.size))
        partial[position] = -1
        agreeing = rows[((rows == partial) | (partial < 0)).all(axis=1)]
        wanted = set(map(problem.decode, agreeing))
        assert set(map(problem.decode, space.completions(partial))) == wanted
        completed = space.complete(partial, rng)
        assert problem.decode(completed) in wanted if wanted else completed is None
        options, feasible = set(space.options(partial, position)), set(agreeing[:, position])
        assert options >= feasible
        assert options == feasible or space.pairs or space.has_predicate
        parent = rows[rng.integers(len(rows))]
        if (child := space.mutate(parent, rng, partial < 0)) is not None:
            assert problem.decode(child) in valid - {problem.decode(parent)}
            assert (child == parent)[partial >= 0].all()


@settings(max_examples=80)
@given(statements, st.sampled_from(["crystal", "crystal", "x", "z"]))
def test_symmetry_is_a_group_of_true_operations_that_keeps_the_constraints(statement, kind):
    problem, valid = possible(statement)
    symmetry = problem.symmetry(kind)
    table = symmetry.permutations
    members = {row.tobytes() for row in table}
    assert len(members) == symmetry.order
    assert (table[0] == np.arange(problem.space.size)).all()
    assert {row.tobytes() for g in symmetry.generators for row in table[:, g]} <= members
    assert set(map(tuple, table.tolist())) <= host_permutations(statement)
    least = orbits(problem, kind, valid)
    assert set(least) == valid
    assert problem.count(kind) == len(set(least.values()))
    keys = {(least[labels], symmetry.key(problem.encode(labels))) for labels in valid}
    assert len(keys) == len({key for _, key in keys}) == problem.count(kind)


def host_permutations(statement):
    host, groups = statement.host, [set(group) for group in statement.groups]
    found = set()
    for operation in SpacegroupAnalyzer(host).get_symmetry_operations():
        moved = operation.operate_multi(host.frac_coords)
        images = host.lattice.get_all_distances(moved, host.frac_coords).argmin(axis=1)
        targets = [set(images[list(group)].tolist()) for group in groups]
        if all(target in groups for target in targets):
            found.add(tuple(map(groups.index, targets)))
    return found


@given(statements)
def test_a_stored_problem_is_the_same_problem(statement):
    assume("predicate" not in statement.rules)
    problem, valid = possible(statement)
    stored = json.loads(json.dumps(problem.to_dict()))
    again = Problem.from_dict(stored)
    assert stored == again.to_dict() == statement.problem().to_dict()
    assert again.count("crystal") == problem.count("crystal")
    labels = min(valid)
    assume(set(labels) != {"Vac"})
    assert again.build(labels) == problem.build(labels)


@pytest.mark.parametrize("strategy", ["random", "mdts", "guided", "bayes"])
@settings(max_examples=20)
@given(statements, st.sampled_from(["crystal", "none", "z"]), st.integers(1, 4))
def test_every_strategy_visits_each_distinct_pattern_once(strategy, statement, kind, batch):
    problem, valid = possible(statement)
    least = orbits(problem, kind, valid)
    assume(len(set(least.values())) <= 60)
    search = Search(problem, goal="min", strategy=strategy, symmetry=kind, seed=statement.seed)
    rng, seen = np.random.default_rng(0), []
    while candidates := search.ask(batch):
        for candidate in candidates:
            assert candidate.labels in valid
            seen.append(least[candidate.labels])
            search.tell(candidate, rng.normal())
    assert sorted(seen) == sorted(set(least.values()))
