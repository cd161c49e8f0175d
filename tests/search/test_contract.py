"""What every strategy must do."""

import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.search import Search
from tests.search.examples import Climber, alloy, drive, energy, labels_of, row, through_json

LEARNERS = {
    "guided": {"strategy": "guided"},
    "mdts": {"strategy": "mdts"},
    "bayes": {"strategy": "bayes", "effort": 0.1},
    "bayes-ei": {"strategy": "bayes", "effort": 0.1, "options": {"acquisition": "ei"}},
    "bayes-pi": {"strategy": "bayes", "effort": 0.1, "options": {"acquisition": "pi"}},
    "forest": {"strategy": "bayes", "options": {"regressor": RandomForestRegressor(5)}},
    "own": {"strategy": Climber},
}
STRATEGIES = {**LEARNERS, "random": {"strategy": "random"}, "all": {"strategy": "exhaustive"}}
ROW = row()


@pytest.fixture(params=STRATEGIES)
def make(request):
    return lambda problem=ROW, **more: Search(problem, **STRATEGIES[request.param], **more)


@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize(
    ("problem", "symmetry"),
    [
        (row(6), "none"),
        (alloy((1, 1, 3), gold=5), "crystal"),
        (Problem.from_positions(3, ["a", "b", "c"]), "none"),
        (Problem.from_positions(6, ["a", "b"], predicate=lambda s: "bb" not in "".join(s)), "none"),
        (Problem.from_positions(3, {"a": 3}), "none"),
    ],
    ids=["counts", "symmetry", "free", "predicate", "single"],
)
def test_a_space_is_covered_exactly_once(make, problem, symmetry, batch):
    search = make(problem, symmetry=symmetry)
    asked = drive(search, batch=batch)
    canonical = problem.symmetry(symmetry).canonical
    distinct = {canonical(problem.validate(c.labels)).tobytes() for c in asked}
    assert len(asked) == len(distinct) == problem.count(symmetry)
    assert [candidate.number for candidate in asked] == list(range(len(asked)))
    assert search.stop_reason == "every distinct pattern has been tried"
    assert search.ask(3) == []


def test_the_budget_counts_pending_and_failed_trials(make):
    search = make(budget=10)
    first = search.ask(7)
    search.fail(first[0], "diverged")
    search.tell(first[1], 1.0)
    assert len(search.ask(7)) == 3
    assert search.ask(1) == []
    assert "budget" in search.stop_reason


def test_a_seed_gives_one_run_and_touches_no_global_state(make):
    before = np.random.get_state()[1].copy()
    runs = [labels_of(drive(make(seed=seed, budget=18))) for seed in (1, 1, 2)]
    assert runs[0] == runs[1]
    assert (runs[0] != runs[2]) == (make().settings.strategy != "exhaustive")
    assert (np.random.get_state()[1] == before).all()


@pytest.mark.parametrize(
    ("problem", "symmetry", "budget"), [(ROW, "none", 40), (alloy((1, 1, 3), 5), "crystal", 20)]
)
def test_a_restored_run_goes_on_as_if_never_stopped(make, problem, symmetry, budget):
    whole = make(problem, symmetry=symmetry, budget=budget)
    expected = labels_of(drive(whole))
    records = through_json(whole.records())
    for stop in range(1, len(expected), 6):
        resumed = make(problem, symmetry=symmetry, budget=budget)
        resumed.restore(records[:stop])
        assert labels_of(drive(resumed, count=7)) == expected[stop : stop + 7]


def test_looking_at_a_search_does_not_change_it(make):
    watched = make(budget=16)
    asked = []
    while step := drive(watched, count=1):
        asked += step
        assert watched.best.labels in labels_of(asked)
        watched.ranking(3), watched.tree(), watched.predict([step[0].labels])
    assert labels_of(asked) == labels_of(drive(make(budget=16)))


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, -1e6), (-1, 0)])
def test_best_is_right_at_any_sign_offset_and_scale(make, scale, offset):
    search = make(goal="min" if scale > 0 else "max", budget=25)
    asked = drive(search, lambda labels: scale * energy(labels) + offset)
    assert search.best.value == scale * energy(search.best.labels) + offset
    if not search.noisy:
        assert search.best.labels == min(labels_of(asked), key=energy)


@pytest.mark.parametrize("values", [[1.0], [math.nan], [0.0, 1e30, -2.0, math.inf, 3.0]])
def test_flat_failed_and_wild_values_do_not_stop_it(make, values):
    search, count = make(budget=24), iter(range(24))
    asked = drive(search, lambda _: values[next(count) % len(values)], batch=3)
    assert len(set(labels_of(asked))) == 24
    finite = [value for value in values if math.isfinite(value)]
    assert search.best.value in finite if finite else search.best is None


def test_any_change_of_state_is_followed(make):
    search = make(budget=14)
    asked = drive(search)
    records, best = search.records(), search.best.number
    search.restore([replace(records[best], state="pending", value=None)])
    assert search.best.number != best
    assert search.ask(1) == []
    search.restore([replace(records[best], state="cancelled", value=None)])
    (extra,) = search.ask(5)
    assert extra.labels not in labels_of(asked)
    search.restore([replace(records[best], value=-1e3)])
    assert -1e3 in [result.value for result in search.ranking(20)]


@pytest.mark.parametrize("other", ["random", "mdts"])
def test_it_takes_over_from_another_strategy_in_any_order(make, other):
    problem = row(6)
    earlier = Search(problem, strategy=other, seed=5, budget=13)
    asked = drive(earlier)
    search = make(problem)
    for record in reversed(through_json(earlier.records())):
        search.restore([record])
    assert len(set(labels_of(asked + (rest := drive(search))))) == 20 == 13 + len(rest)


def test_a_number_that_another_controller_took_is_given_up(make):
    problem = row(6)
    search, rival = make(problem), Search(problem, strategy="random", seed=9)
    drive(search, count=4)
    theirs = drive(rival, count=5)
    search.restore(rival.records())
    assert len(set(labels_of(theirs + (rest := drive(search))))) == 20 == 5 + len(rest)


def test_known_results_are_free_and_never_proposed(make):
    problem = row(6)
    known = [problem.decode(pattern) for pattern in problem.space.all_patterns(20)[:12]]
    search = make(problem, budget=8)
    assert len(search.add_known((labels, energy(labels), None) for labels in known * 2)) == 12
    assert len({*known, *labels_of(drive(search))}) == 20


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("goal", ["min", "max"])
def test_a_learner_moves_towards_the_goal(name, goal):
    values = [energy(ROW.decode(pattern)) for pattern in ROW.space.all_patterns(1000)]
    budget = 100 if name == "mdts" else 40
    late = [
        energy(c.labels) for c in drive(Search(ROW, goal=goal, budget=budget, **LEARNERS[name]))
    ]
    gain = (np.mean(late[budget // 2 :]) - np.mean(values)) / np.std(values)
    assert gain * (1 if goal == "max" else -1) > 0.5  # chance gives 0 ± 0.2
