import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.search.case import load
from benchmarks.search.methods import quantile
from benchmarks.search.problems import CASES
from benchmarks.search.run import Meter, strategy
from mdts_workflows.errors import InputError
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.mdts import Mdts, upper_bound
from mdts_workflows.search.search import Search
from mdts_workflows.search.tree import Node
from mdts_workflows.testing.examples import alloy, drive, energy, labels_of, row, through_json


def watched(problem, **settings):
    """A search, and its strategy."""
    made = []

    def build(context, **options):
        made.append(Mdts(context, **options))
        return made[-1]

    return Search(problem, strategy=build, **settings), made[0]


def node(merits, pending=0):
    made = Node(b"", None)
    made.done, made.pending, made.visits = len(merits), pending, len(merits) + pending
    made.total, made.best, made.worst = sum(merits), max(merits), min(merits)
    return made


def test_the_bound_is_the_papers():
    parent, one, other = node([-9.0, -5, -4, -1, -2]), node([-9.0, -5, -4]), node([-1.0, -2])
    c = math.sqrt(2) * 1.5 / 4 * (-1 - -9)
    papers = [w / v + c * math.sqrt(2 * math.log(5) / v) for w, v in ((-18, 3), (-3, 2))]
    ours = [upper_bound(child, parent, j=1.5) for child in (one, other)]
    assert ours[0] - ours[1] == pytest.approx(papers[0] - papers[1])


def test_a_pending_trial_counts_as_the_worst_result():
    parent = node([1.0, 5.0, 6.0], pending=1)
    assert upper_bound(node([5.0], pending=1), parent, 1) == upper_bound(
        node([5.0, 1.0]), parent, 1
    )


@pytest.mark.parametrize(
    ("order", "first"), [("direct", 0), ("reversed", 8), ([4, 0, 1, 2, 3, 5, 6, 7, 8], 4)]
)
def test_an_expansion_plays_out_each_child_once(order, first):
    problem = Problem.from_positions(9, {"a": 4, "b": 4, "c": 1})
    asked = drive(Search(problem, strategy="mdts", options={"order": order}), count=6)
    assert sorted(candidate.labels[first] for candidate in asked[:3]) == ["a", "b", "c"]
    assert [candidate.origin["depth"] for candidate in asked[:5]] == [1, 1, 1, 2, 2]
    best = min(asked[:3], key=lambda candidate: energy(candidate.labels))
    assert asked[3].labels[first] == asked[4].labels[first] == best.labels[first]


def test_a_random_order_follows_the_seed():
    settings = {"strategy": "mdts", "options": {"order": "random"}}
    orders = [Search(row(), seed=seed, **settings).tree()["order"] for seed in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize(
    ("order", "cause"), [("reverse", "'reversed'"), ([0, 1], "0 to 11"), (3, "once")]
)
def test_a_wrong_order_is_refused(order, cause):
    with pytest.raises(InputError, match=cause):
        Search(row(), strategy="mdts", options={"order": order})


def test_each_dead_end_raises_j_by_the_share_of_the_budget_left():
    search, mdts = watched(row(8), budget=60)
    asked = drive(search)
    steps = [(c.number, step) for c in asked for _, step in c.origin.get("dead_ends", [])]
    assert len(steps) > 5
    assert all(step == max((60 - number) / 60, 0.1) for number, step in steps)
    assert mdts.j[mdts.tree.root] == pytest.approx(1 + sum(step for _, step in steps))


@given(st.integers(-40, 40), st.integers(-1000, 1000), st.booleans())
def test_the_run_is_the_same_at_any_sign_offset_and_scale(power, offset, flip):
    def rounded(labels):
        return round(1024 * energy(labels))  # exact in floats, so that ties stay ties

    scale = (-1 if flip else 1) * 2.0**power
    plain = drive(Search(row(), strategy="mdts", budget=30), rounded)
    changed = Search(row(), strategy="mdts", budget=30, goal="max" if flip else "min")
    assert labels_of(drive(changed, lambda x: scale * (rounded(x) + offset))) == labels_of(plain)


@given(st.randoms())
def test_the_tree_does_not_depend_on_the_order_of_results(random):
    search, pending = Search(row(8), strategy="mdts", budget=50), []
    while pending := pending + search.ask(5 - len(pending)):
        candidate = pending.pop(random.randrange(len(pending)))
        search.tell(candidate, energy(candidate.labels) if candidate.number % 7 else math.nan)
    rebuilt = Search(row(8), strategy="mdts", budget=50)
    rebuilt.restore(through_json(search.records()))
    tree = search.tree(1000)
    assert tree == rebuilt.tree(1000)
    values = [record.value for record in search.records() if record.state == "done"]
    assert tree["top"][0] == {
        "path": [],
        "visits": 50,
        "mean": pytest.approx(np.mean(values)),
        "best": min(values),
    }


def test_a_dilute_alloy_of_few_distinct_patterns_ends():
    problem = alloy((2, 2, 2), gold=4)
    assert len(drive(Search(problem, strategy="mdts", symmetry="crystal"))) == problem.count(
        "crystal"
    )


@pytest.mark.parametrize("name", ["table-max-none", "table-min-none"])
def test_the_papers_table_is_solved_far_sooner_than_by_chance(name, reference_data):
    case = next(case for case in CASES if case.name == name)
    problem, objective = load(case, reference_data)
    meters = (Meter(objective, case.sign, 1000, case.is_optimal) for _ in range(7))
    runs = [m.watch(strategy, problem, seed, strategy="mdts") for seed, m in enumerate(meters)]
    assert quantile(runs, 0.5) < 800  # chance takes 1,070 and 3,770
