"""Ask and tell, over any strategy."""

import inspect
import math
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from mdts_workflows.errors import InputError, suggest
from mdts_workflows.search.known import KnownRow
from mdts_workflows.search.record import Candidate, Record, Result, State
from mdts_workflows.search.settings import LiveSettings, SearchSettings
from mdts_workflows.search.stopping import stop_reason
from mdts_workflows.search.strategy import Proposal, SearchContext, Strategy
from mdts_workflows.search.tree import Tree

if TYPE_CHECKING:
    from mdts_workflows.model.surrogate import Surrogate
    from mdts_workflows.problem.problem import Problem


class Search:
    """Proposes patterns and learns from their values. It never proposes a pattern twice.

    The keywords are those of `SearchSettings`: goal, strategy, options, symmetry, budget, seed,
    effort, target, patience and wall_time.
    """

    def __init__(self, problem: "Problem", **settings: Any) -> None:
        self._start(problem, LiveSettings.parse(settings, "Search"))

    @classmethod
    def from_settings(cls, problem: "Problem", settings: SearchSettings) -> Self:
        search = cls.__new__(cls)
        search._start(problem, settings)
        return search

    def _start(self, problem: "Problem", settings: SearchSettings) -> None:
        self.problem = problem
        self.settings = settings
        self.started = time.time()
        self.failures: dict[int, str] = {}
        self._context = SearchContext(problem, settings)
        self.history = self._context.history
        self._asked_at: dict[int, float] = {}
        self._unobserved: set[int] = set()
        self._ended: str | None = None
        self._strategy = _build_strategy(self._context, settings)

    def ask(self, count: int = 1) -> list[Candidate]:
        """Up to `count` new candidates; fewer, then none, once `stop_reason` is set."""
        batch: list[Candidate] = []
        while len(batch) < count and not self.stop_reason:
            if proposal := self._propose():
                batch.append(self._hand_out(proposal))
            elif self._context.unseen.is_empty():
                self._ended = "every distinct pattern has been tried"
            else:
                self._ended = "no further valid pattern could be found"
        return batch

    def tell(
        self,
        candidate: Candidate,
        value: float,
        uncertainty: float | None = None,
        seconds: float | None = None,
    ) -> None:
        """Report a result. A NaN or infinite value is a failure, and is never scored.

        `seconds` is what the calculation took; by default, the time since it was asked for.
        """
        value = _number("the value", value)
        if not math.isfinite(value):
            self.fail(candidate, f"the value is {value}")
        else:
            self._finish(candidate, "done", value, _uncertainty(uncertainty), seconds)
            self.failures.pop(candidate.number, None)

    def fail(self, candidate: Candidate, reason: str = "") -> None:
        """Report that a calculation failed. It spends budget, and is not proposed again."""
        self._finish(candidate, "failed", None, None, None)
        self.failures[candidate.number] = reason

    def add_known(self, rows: Iterable[KnownRow]) -> list[Record]:
        """Take in (labels, value, uncertainty) free of budget; returns those that were new."""
        fresh: dict[str, Record] = {}
        for labels, value, uncertainty in rows:
            pattern = self.problem.validate(labels)
            if not math.isfinite(value := _number("a known value", value)):
                raise InputError(f"a known value must be finite, not {value}")
            key = self._context.symmetry.key(pattern)
            if key not in self.history.number_of_key and key not in fresh:
                number, labels = len(self.history) + len(fresh), self.problem.decode(pattern)
                fresh[key] = Record(
                    number, labels, key, {}, "done", value, _uncertainty(uncertainty), imported=True
                )
        self.restore(fresh.values())
        return list(fresh.values())

    def restore(self, records: Iterable[Record]) -> None:
        """Add these trials, or replace those of the same numbers, whatever their states."""
        history, replaced = self.history, False
        for record in records:
            key = history.keys[record.number] if record.number < len(history) else ""
            if key != record.key:
                replaced |= bool(key)
                history.place(record, self.problem.encode(record.labels))
                self._context.unseen.take(record.number)
            self._settle(record)
        if replaced:
            # Strategies may rely on a trial keeping its pattern, so they start again.
            self._context.unseen.forget()
            self._strategy = _build_strategy(self._context, self.settings)
            self.__dict__.pop("_surrogate", None)
            self._unobserved = {number for number, key in enumerate(history.keys) if key}
            self._ended = None

    def records(self) -> list[Record]:
        """Every trial, in the form that `restore` takes."""
        history = self.history
        return [
            Record(
                number,
                self.problem.decode(history.patterns[number]),
                key,
                history.origins[number],
                cast(State, history.states.item(number)),
                _unless_nan(history.sign * history.merits[number]),
                _unless_nan(history.errors[number]),
                _unless_nan(history.seconds[number]),
                history.imported.item(number),
            )
            for number, key in enumerate(history.keys)
            if key
        ]

    @property
    def stop_reason(self) -> str | None:
        """Why `ask` returns nothing, or None while the search goes on."""
        return self._ended or stop_reason(
            self.settings, self.history, self.started, lambda: self.best
        )

    @property
    def noisy(self) -> bool:
        """Whether errors were stated, or the strategy's own model finds the values noisy."""
        if self.history.stated_errors:
            return True
        if self.history.best is None or not hasattr(self._strategy, "surrogate"):
            return False
        self._catch_up()
        return bool(self._surrogate.is_noisy())

    @property
    def best(self) -> Result | None:
        """The best result; with noise, the best estimate rather than the luckiest draw."""
        if (number := self.history.best) is None:
            return None
        return self.ranking(1)[0] if self.noisy else self._result(number, self.history.merits)

    def ranking(self, count: int = 10) -> list[Result]:
        """The best results, best first."""
        self._catch_up()
        estimates = self._surrogate.estimates() if self.noisy else self.history.merits
        done = np.flatnonzero(~np.isnan(self.history.merits))
        leaders = done[np.argsort(-estimates[done], kind="stable")[:count]]
        return [self._result(int(number), estimates) for number in leaders]

    def predict(
        self, labels: Iterable[Sequence[str]]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The surrogate's mean and standard deviation for each list of labels."""
        patterns = np.array([self.problem.encode(row) for row in labels], np.int8)
        if self.history.best is None:
            raise InputError("nothing can be predicted before the first result")
        if not len(patterns):
            return np.zeros(0), np.zeros(0)
        self._catch_up()
        mean, deviation = self._surrogate.predict(patterns)
        return self.history.sign * mean, deviation

    def tree(self, max_nodes: int = 30) -> dict[str, Any]:
        """`depth`, `nodes`, `visits`, the `order` of positions, and the `top` nodes by visits.

        For a strategy that keeps no tree, the trials are sorted into one in the direct order.
        """
        self._catch_up()
        tree: Tree | None = getattr(self._strategy, "tree", None)
        if tree is None:
            tree = Tree(self._context)
            tree.observe(sorted(self.history.number_of_key.values()))
        return tree.summary(max_nodes)

    def __repr__(self) -> str:
        history = self.history
        best = "" if history.best is None else f", {self.settings.goal} so far "
        if history.best is not None:
            best += f"{history.sign * history.merits[history.best]:g}"
        counts = f"{len(history):,} trials, {len(history.pending):,} pending"
        return f"<Search by {self.settings.strategy_name}: {counts}{best}>"

    @cached_property
    def _surrogate(self) -> "Surrogate":
        from mdts_workflows.model.surrogate import Surrogate

        own: Surrogate | None = getattr(self._strategy, "surrogate", None)
        return Surrogate(self._context) if own is None else own

    def _catch_up(self) -> None:
        if self._unobserved:
            self._strategy.observe(sorted(self._unobserved))
            self._unobserved = set()

    def _propose(self) -> tuple[Proposal, str] | None:
        context = self._context
        self._catch_up()
        rng = np.random.default_rng([context.seed, len(self.history)])
        if (proposal := self._strategy.propose(rng)) is not None:
            pattern = proposal.pattern = np.asarray(proposal.pattern, np.int8)
            if pattern.shape != (context.space.size,) or not context.space.is_valid(pattern):
                raise InputError(
                    f"the strategy '{self.settings.strategy_name}' proposed {pattern.tolist()}, "
                    "which is not a valid pattern of this problem"
                )
            if (key := context.symmetry.key(pattern)) not in self.history.number_of_key:
                return proposal, key
        drawn = context.unseen.draw(rng)
        return None if drawn is None else (Proposal(drawn), context.symmetry.key(drawn))

    def _hand_out(self, keyed: tuple[Proposal, str]) -> Candidate:
        proposal, key = keyed
        number, labels = len(self.history), self.problem.decode(proposal.pattern)
        record = Record(number, labels, key, proposal.origin)
        self.history.place(record, proposal.pattern)
        self._context.unseen.take(number)
        self._settle(record)
        self._asked_at[number] = time.monotonic()
        prediction = proposal.prediction
        if prediction is not None:
            prediction = self.history.sign * float(prediction[0]), float(prediction[1])
        return Candidate(number, labels, self.problem.build, key, proposal.origin, prediction)

    def _finish(
        self,
        candidate: Candidate,
        state: State,
        value: float | None,
        uncertainty: float | None,
        seconds: float | None,
    ) -> None:
        if not isinstance(candidate, Candidate):
            raise InputError(f"expected one candidate from ask(), not a {type(candidate).__name__}")
        number, key = candidate.number, candidate.key
        if self.history.number_of_key.get(key) != number:
            raise InputError(f"candidate {number} was not proposed by this search")
        if self.history.states[number] == "done":
            raise InputError(f"candidate {number} already has a value")
        if seconds is None and number in self._asked_at:
            seconds = time.monotonic() - self._asked_at[number]
        self._settle(Record(number, (), key, {}, state, value, uncertainty, seconds))

    def _settle(self, record: Record) -> None:
        self.history.settle(record)
        self._unobserved.add(record.number)
        self._asked_at.pop(record.number, None)

    def _result(self, number: int, estimates: NDArray[np.float64]) -> Result:
        history = self.history
        return Result(
            number,
            self.problem.decode(history.patterns[number]),
            self.problem.build,
            float(history.sign * history.merits[number]),
            float(history.sign * estimates[number]),
            _unless_nan(history.errors[number]),
        )


def _build_strategy(context: SearchContext, settings: SearchSettings) -> Strategy:
    build = settings.strategy_class()
    parameters = list(inspect.signature(build).parameters.values())[1:]
    names = [parameter.name for parameter in parameters]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    for name in settings.options:
        if name not in names and not takes_any:
            advice = suggest(name, names) if names else "it takes none"
            raise InputError(
                f"options: the strategy '{settings.strategy_name}' has no option '{name}'; {advice}"
            )
    strategy: Strategy = build(context, **settings.options)
    return strategy


def _number(what: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a number, not {value!r:.80}") from None


def _uncertainty(value: float | None) -> float | None:
    if value is not None and not 0 <= (value := _number("the uncertainty", value)) < math.inf:
        raise InputError(f"the uncertainty must be finite and not negative, not {value}")
    return value


def _unless_nan(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
