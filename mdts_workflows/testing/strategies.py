"""What every strategy must do. In a test file of yours:

class TestMine(StrategyContract):
    settings = {"strategy": Mine, "options": {...}}
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pytest

from mdts_workflows.errors import InputError
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.record import Candidate
from mdts_workflows.search.search import Search
from mdts_workflows.testing.examples import (
    alloy,
    drive,
    energy,
    every_pattern,
    labels_of,
    row,
    through_json,
)

Make = Callable[..., Search]
ROW = row()


class StrategyContract:
    settings: ClassVar[dict[str, Any]]

    @pytest.fixture
    def make(self) -> Make:
        return lambda problem=ROW, **more: Search(problem, **self.settings, **more)

    @pytest.mark.parametrize("batch", [1, 7])
    @pytest.mark.parametrize(
        ("problem", "symmetry"),
        [
            (row(6), "none"),
            (alloy((1, 1, 3), gold=5), "crystal"),
            (Problem.from_positions(3, ["a", "b", "c"]), "none"),
            (
                Problem.from_positions(6, ["a", "b"], predicate=lambda s: "bb" not in "".join(s)),
                "none",
            ),
            (Problem.from_positions(3, {"a": 3}), "none"),
        ],
        ids=["counts", "symmetry", "free", "predicate", "single"],
    )
    def test_a_space_is_covered_exactly_once(
        self, make: Make, problem: Problem, symmetry: str, batch: int
    ) -> None:
        search = make(problem, symmetry=symmetry)
        asked = drive(search, batch=batch)
        canonical = problem.symmetry(symmetry).canonical
        distinct = {canonical(problem.validate(c.labels)).tobytes() for c in asked}
        assert len(asked) == len(distinct) == problem.count(symmetry)
        assert [candidate.number for candidate in asked] == list(range(len(asked)))
        assert search.stop_reason == "every distinct pattern has been tried"
        assert search.ask(3) == []

    def test_the_budget_counts_pending_and_failed_trials(self, make: Make) -> None:
        search = make(budget=10)
        first = search.ask(7)
        search.fail(first[0], "diverged")
        search.tell(first[1], 1.0)
        assert len(search.ask(7)) == 3
        assert search.ask(1) == []
        assert "budget" in str(search.stop_reason)

    def test_a_seed_gives_one_run_and_touches_no_global_state(self, make: Make) -> None:
        before = repr(np.random.get_state())
        runs = [labels_of(drive(make(seed=seed, budget=18))) for seed in (1, 1, 2)]
        assert runs[0] == runs[1]
        assert (runs[0] != runs[2]) == (make().settings.strategy != "exhaustive")
        assert repr(np.random.get_state()) == before

    @pytest.mark.parametrize(
        ("problem", "symmetry", "budget"), [(ROW, "none", 40), (alloy((1, 1, 3), 5), "crystal", 20)]
    )
    def test_a_restored_run_goes_on_as_if_never_stopped(
        self, make: Make, problem: Problem, symmetry: str, budget: int
    ) -> None:
        whole = make(problem, symmetry=symmetry, budget=budget)
        expected = labels_of(drive(whole))
        records = through_json(whole.records())
        for stop in range(1, len(expected), 6):
            resumed = make(problem, symmetry=symmetry, budget=budget)
            resumed.restore(records[:stop])
            assert labels_of(drive(resumed, count=7)) == expected[stop : stop + 7]

    def test_looking_at_a_search_does_not_change_it(self, make: Make) -> None:
        watched = make(budget=16)
        asked: list[Candidate] = []
        while step := drive(watched, count=1):
            asked += step
            assert watched.front[0].labels in labels_of(asked)
            watched.ranking(3)
            watched.tree()
            watched.predict([step[0].labels])
        assert labels_of(asked) == labels_of(drive(make(budget=16)))

    @pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, -1e6), (-1, 0)])
    def test_best_is_right_at_any_sign_offset_and_scale(
        self, make: Make, scale: float, offset: float
    ) -> None:
        search = make(goal="min" if scale > 0 else "max", budget=25)
        asked = drive(search, lambda labels: scale * energy(labels) + offset)
        assert search.front[0].value == scale * energy(search.front[0].labels) + offset
        assert not search.noisy
        assert search.front[0].labels == min(labels_of(asked), key=energy)

    @pytest.mark.parametrize("values", [[1.0], [math.nan], [0.0, 1e30, -2.0, math.inf, 3.0]])
    def test_flat_failed_and_wild_values_do_not_stop_it(
        self, make: Make, values: list[float]
    ) -> None:
        search, count = make(budget=24), iter(range(24))
        asked = drive(search, lambda _: values[next(count) % len(values)], batch=3)
        assert len(set(labels_of(asked))) == 24
        finite = [value for value in values if math.isfinite(value)]
        assert [best.value for best in search.front] == sorted(finite)[:1]

    def test_any_change_of_state_is_followed(self, make: Make) -> None:
        search = make(budget=14)
        asked = drive(search)
        records, best = search.records(), search.front[0].number
        search.restore([replace(records[best], state="pending", value=None)])
        assert search.front[0].number != best
        assert search.ask(1) == []
        search.restore([replace(records[best], state="cancelled", value=None)])
        (extra,) = search.ask(5)
        assert extra.labels not in labels_of(asked)
        search.restore([replace(records[best], value=-1e3)])
        assert -1e3 in [result.value for result in search.ranking(20)]

    @pytest.mark.parametrize("other", ["random", "mdts"])
    def test_it_takes_over_from_another_strategy_in_any_order(self, make: Make, other: str) -> None:
        problem = row(6)
        earlier = Search(problem, strategy=other, seed=5, budget=13)
        asked = drive(earlier)
        search = make(problem)
        for record in reversed(through_json(earlier.records())):
            search.restore([record])
        assert len(set(labels_of(asked + (rest := drive(search))))) == 20 == 13 + len(rest)

    def test_a_number_that_another_controller_took_is_given_up(self, make: Make) -> None:
        problem = row(6)
        search, rival = make(problem), Search(problem, strategy="random", seed=9)
        drive(search, count=4)
        theirs = drive(rival, count=5)
        search.restore(rival.records())
        assert len(set(labels_of(theirs + (rest := drive(search))))) == 20 == 5 + len(rest)

    def test_known_results_are_free_and_never_proposed(self, make: Make) -> None:
        problem = row(6)
        known = [problem.decode(pattern) for pattern in every_pattern(problem)[:12]]
        search = make(problem, budget=8)
        assert len(search.add_known((labels, energy(labels), None) for labels in known * 2)) == 12
        assert len({*known, *labels_of(drive(search))}) == 20

    @pytest.mark.parametrize(
        "settings",
        [
            {"goal": {"a": "min", "b": "max"}},
            {"goal": {"b": "max"}, "subject_to": {"a": {"within": 1.0}}},
        ],
        ids=["front", "limit"],
    )
    def test_it_serves_several_outputs_or_says_so_at_once(
        self, make: Make, settings: dict[str, Any]
    ) -> None:
        def outputs(labels: Sequence[str]) -> dict[str, float]:
            return {"a": energy(labels), "b": energy(labels[::-1])}

        try:
            whole = make(budget=14, **settings)
        except InputError as error:
            assert "strategy" in str(error)
            return
        expected = labels_of(drive(whole, outputs))
        resumed = make(budget=14, **settings)
        resumed.restore(through_json(whole.records())[:9])
        assert labels_of(drive(resumed, outputs)) == expected[9:]
        assert resumed.front == whole.front != []
