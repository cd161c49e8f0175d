"""Ask and tell, over any strategy."""

import inspect
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.errors import InputError, blaming, suggest
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.stability import as_hull, entries_of
from mdts_workflows.goals.table import VALUE, Table
from mdts_workflows.goals.voltage import VoltageCurve, voltage_curve
from mdts_workflows.search.outlook import UNLIKELY, Outlook, outlook_of
from mdts_workflows.search.predictions import predictions
from mdts_workflows.search.record import Candidate, Known, Record, Result
from mdts_workflows.search.screen import SCREEN_BUDGET, ScreenLike, run_screen, screen_settings
from mdts_workflows.search.settings import LiveSettings, SearchSettings
from mdts_workflows.search.stopping import stop_reason
from mdts_workflows.search.strategy import Proposal, SearchContext, Strategy
from mdts_workflows.search.told import why_unscored, with_result
from mdts_workflows.search.tree import KeepsTree, Tree

if TYPE_CHECKING:
    from pymatgen.entries.computed_entries import ComputedEntry

    from mdts_workflows.problem.problem import Problem


class Search:
    """Proposes patterns and learns from their results. It never proposes a pattern twice.

    Parameters
    ----------
    problem
        Which labels may go on which sites.
    goal
        "min" or "max" of the value; or of named outputs, as in `{"energy": "min"}`. Two to four
        outputs seek their Pareto front. "hull" seeks the ground states at all compositions, and is
        told the total energy of each structure, in eV.
    subject_to
        Limits on outputs: `{"volume": [None, 410], "energy": {"within": 0.025}}`.
    strategy, options
        "guided", "mdts", "bayes", "random", "exhaustive" or a class; and its own keywords.
    symmetry
        The operations that leave the outputs unchanged: "crystal", "x", "y", "z" or "none".
    budget
        How many trials may be pending, done or failed.
    seed
        One seed gives one serial run.
    extensive
        With `cells`, whether the value, or each named output, grows with the cell, as a total
        energy does. If so it is ranked per site, and `target` and limits are per site too.
    noisy
        Whether to rank by the model's estimates. By default, only if uncertainties are told.
    effort
        Thought for each candidate, up to 100, or "auto" to follow the calculations' time.
    target, patience, wall_time
        Stop at this value; after so many results with no gain; after this long ("12 h").
    stop_within
        Stop once it is unlikely that any pattern beats the best by more than this, in the value's
        unit; for a hull, in eV an atom.
    screen, screen_budget
        A cheap function of a `Structure`, and how often to call it, here, before the first
        candidate; or rows of its results. The search learns how far to trust it.

    Examples
    --------
    >>> from mdts_workflows import Problem, Search
    >>> search = Search(Problem.from_positions(4, ["a", "b"]), goal="max", strategy="exhaustive")
    >>> while batch := search.ask():
    ...     search.tell(batch[0], batch[0].labels.count("b"))
    >>> search.best.labels
    ('b', 'b', 'b', 'b')
    """

    def __init__(
        self,
        problem: "Problem",
        *,
        goal: str | Mapping[str, Any] | Goal = "min",
        subject_to: Mapping[str, Any] | None = None,
        strategy: str | Callable[..., Strategy] = "guided",
        options: Mapping[str, Any] | None = None,
        symmetry: str | None = None,
        budget: int | None = None,
        seed: int = 0,
        extensive: bool | Mapping[str, bool] | None = None,
        noisy: bool | None = None,
        effort: float | Literal["auto"] = 1.0,
        target: float | None = None,
        patience: int | None = None,
        wall_time: float | str | None = None,
        stop_within: float | None = None,
        screen: ScreenLike | None = None,
        screen_budget: int = SCREEN_BUDGET,
        **misspelt: Any,
    ) -> None:
        given = {key: value for key, value in locals().items() if key in LiveSettings.model_fields}
        self.problem = problem
        self.settings = LiveSettings.parse(given | misspelt, "Search")
        self.started = time.time()
        self.failures: dict[int, str] = {}
        self._context = SearchContext(problem, self.settings)
        self.goal, self.history = self._context.goal, self._context.history
        self._asked_at: dict[int, float] = {}
        self._unobserved: set[int] = set()
        self._observed_merits = np.zeros(0)
        self._ended: str | None = None
        self._strategy = _build_strategy(self._context, self.settings)
        self._outlook: tuple[float | None, Outlook] | None = None
        self.screen: Search | None = None
        """The search of the cheap objective."""
        if screen is not None:
            with blaming("Search: screen"):
                self.screen = Search(problem, **screen_settings(self.settings, screen_budget))
                if callable(screen):
                    run_screen(self.screen, screen)
                else:
                    self.screen.add_known(screen)
            if self.screen.history.best is not None:
                self._context.screen = self.screen._context

    @classmethod
    def from_settings(
        cls, problem: "Problem", settings: SearchSettings, screen: ScreenLike | None = None
    ) -> Self:
        keywords = {key: getattr(settings, key) for key in SearchSettings.model_fields}
        return cls(problem, screen=screen, **keywords)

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
        value: float | Mapping[str, float],
        uncertainty: float | Mapping[str, float] | None = None,
        seconds: float | None = None,
    ) -> None:
        """Report a result: one number, or a mapping of named outputs.

        If an output that the goal needs is NaN or infinite, the trial has failed and is never
        scored. `seconds` is what the calculation took; by default, the time since it was asked for.
        """
        record = with_result(self._unfinished(candidate, seconds), self.goal, value, uncertainty)
        if reason := why_unscored(record, self.goal):
            self.fail(candidate, reason)
        else:
            self.restore([record])
            self.failures.pop(candidate.number, None)

    def fail(self, candidate: Candidate, reason: str = "") -> None:
        """Report that a calculation failed. It spends budget, and is not proposed again."""
        self.restore([replace(self._unfinished(candidate, None), state="failed")])
        self.failures[candidate.number] = reason

    def add_known(self, rows: Iterable[Known | tuple[Any, ...]]) -> list[Record]:
        """Take in rows of (labels, value, uncertainty), free of budget; returns the new ones.

        A plain number is the output "value", whatever the goal; give others as a mapping.
        A row also fills in a trial of the same pattern that has no result, which keeps its number.
        """
        history, appended = self.history, 0
        unseen, twins = self._context.unseen, set[str]()
        fresh: dict[str, Record] = {}
        for row in (Known(*row) for row in rows):
            valid = self.problem.validate(row.labels, row.cell)
            cell, pattern, key = unseen.identify(valid, row.cell or 0)
            if (number := unseen.trial_of(key)) is not None:
                record = self._record(number)
                key = record.key
                # A calculation that was paid for stays spent.
                record.imported = record.state == "cancelled"
            else:
                number = len(history) + appended
                record = Record(number, self.problem.decode(pattern), key, imported=True, cell=cell)
            done = with_result(record, self.goal, _named(row.value), _named(row.uncertainty))
            if len(pattern) < len(valid):
                done = self._in_smaller_cell(done, len(pattern) / len(valid))
            if reason := why_unscored(done, self.goal):
                raise InputError(f"a known result must be finite, but {reason}")
            if record.state != "done" and key not in fresh and key not in twins:
                fresh[key] = done
                twins.update(unseen.twins_of(pattern))
                appended += number >= len(history)
        self.restore(fresh.values())
        for record in fresh.values():
            self.failures.pop(record.number, None)
        return list(fresh.values())

    def record_of(self, labels: Sequence[str], cell: int | None = None) -> Record | None:
        """The trial of this pattern, or of a copy of it; None if there is none."""
        unseen = self._context.unseen
        number = unseen.trial_of(unseen.identify(self.problem.encode(labels, cell), cell or 0)[2])
        return None if number is None else self._record(number)

    def state_of(self, labels: Sequence[str], cell: int | None = None) -> str | None:
        record = self.record_of(labels, cell)
        return None if record is None else record.state

    def restore(self, records: Iterable[Record]) -> None:
        """Add these trials, or replace those of the same numbers, whatever their states."""
        history, replaced = self.history, False
        for record in records:
            key = history.keys[record.number] if record.number < len(history) else ""
            if key != record.key:
                replaced |= bool(key)
                history.place(record, self.problem.encode(record.labels, record.cell))
                self._context.unseen.take(record.number)
            self._settle(record)
            self._outlook = None
        if replaced:
            # Strategies may rely on a trial keeping its pattern, so they start again.
            self._context.forget()
            self._strategy = _build_strategy(self._context, self.settings)
            self._unobserved = set(history.records)
            self._ended = None

    def records(self) -> list[Record]:
        """Every trial, in the form that `restore` takes."""
        return [self._record(number) for number in sorted(self.history.records)]

    @property
    def stop_reason(self) -> str | None:
        """Why `ask` returns nothing, or None while the search goes on."""
        reason = self._ended or stop_reason(
            self.settings, self.history, self.started, lambda: self.front
        )
        margin = self.settings.stop_within
        if not reason and margin is not None and self.chance_of_better(margin) < UNLIKELY:
            return f"no pattern is likely to beat {self.goal.mark} by more than {margin:g}"
        return reason

    def chance_of_better(self, margin: float | None = None) -> float:
        """That some pattern beats the best, or the hull, by more than `margin`; NaN if unknown.

        `margin` is in the value's unit; for a hull, in eV an atom. By default it is `stop_within`,
        or else a small share of how much the results differ.
        """
        if self.goal.mark is None:
            raise InputError(f"{self.goal.seeks()} has no one mark for a pattern to beat")
        return self._look_ahead(margin).chance

    def outlook(self, margin: float | None = None, unit: str = "") -> str | None:
        """The same in a sentence; None if the goal has no one mark to beat."""
        return self.goal.mark and self._look_ahead(margin).sentence(self.goal.mark, unit)

    @property
    def noisy(self) -> bool:
        """Whether results are ranked by the model's estimates, so that no lucky draw wins."""
        return any(map(self._is_noisy, self.goal.outputs))

    @property
    def best(self) -> Result | None:
        """The best result within the limits, or None. Raises if the goal has no single best."""
        if not self.goal.is_single:
            raise InputError(f"{self.goal.seeks()} has no single best result; use `front`")
        return next(iter(self.front), None)

    @property
    def front(self) -> list[Result]:
        """The results that no other is better than: the Pareto front, or a list of the best one."""
        table = self._judged()
        return self._results(self.goal.front(table).tolist(), table)

    @property
    def unmet(self) -> str | None:
        """If there are results but none is within the limits, a sentence on how near they came."""
        return self.goal.unmet(self._judged())

    def ranking(self, count: int = 10) -> list[Result]:
        """The best results within the limits: the front, then those nearest to it."""
        table = self._judged()
        return self._results(self.goal.ranking(table)[:count].tolist(), table)

    def predict(
        self, labels: Iterable[Any], output: str | None = None, cell: int | None = None
    ) -> tuple[Floats, Floats]:
        """The model's mean and standard deviation for each list of labels, or each structure.

        `output` is by default the goal's first. With `cells`, a structure may be any supercell,
        however large, and a total is for all of it; labels need the number of their `cell`.
        """
        output = output or self.goal.outputs[0]
        if np.isnan(self.history.values_of(output)).all():
            results = [r for r in self.history.records.values() if r.state == "done"]
            if not results:
                raise InputError("nothing can be predicted before the first result")
            names = {VALUE, *results[-1].outputs}
            raise InputError(f"no result has an output named '{output}'; {suggest(output, names)}")
        return predictions(self.problem, self._context.models.of(output), labels, cell)

    def entries(self) -> "list[ComputedEntry]":
        """A hull's results and outside phases, for pymatgen's `PhaseDiagram`."""
        return entries_of(as_hull(self.goal), self.history.table, range(len(self.history)))

    def voltage(
        self,
        ion: str | None = None,
        *,
        anode: float | None = None,
        host: str | None = None,
        charge: float | None = None,
    ) -> VoltageCurve:
        """The voltage curve of a hull's results. The parameters are as for `Campaign.voltage`."""
        results = as_hull(self.goal), self.history.table, range(len(self.history))
        return voltage_curve(*results, ion, anode, host, charge)

    def tree(self, max_nodes: int = 30) -> dict[str, Any]:
        """`depth`, `nodes`, `visits`, the `order` of positions, and the `top` nodes by visits.

        For a strategy that keeps no tree, the trials are sorted into one in the direct order.
        """
        self._catch_up()
        if self.problem.cells is not None:
            raise InputError("a search over `cells` has no tree, as its cells share no positions")
        if isinstance(self._strategy, KeepsTree):
            return self._strategy.tree.summary(max_nodes)
        tree = Tree(self._context)
        tree.observe(sorted(self.history.number_of_key.values()))
        return tree.summary(max_nodes)

    def __repr__(self) -> str:
        history, goal = self.history, self.goal
        text = f"{len(history):,} trials, {len(history.pending):,} pending"
        if len(front := goal.front(history.table)) and goal.is_single:
            text += f", {goal.seeks()} so far {history.table.column(goal.outputs[0])[front[0]]:g}"
        elif len(front):
            text += f", {len(front):,} on the front"
        return f"<Search by {self.settings.strategy_name}: {text}>"

    def _in_smaller_cell(self, record: Record, share: float) -> Record:
        """Totals shrink with the cell. Outputs of which that is not known are left out."""
        goal, stated = self.goal, self.settings.extensive
        grows = dict.fromkeys(goal.outputs, False) | (stated if isinstance(stated, dict) else {})
        grows |= dict.fromkeys(
            [*self.history.extensive, *(goal.signs if goal.needs_atoms else ())], True
        )
        factors = {name: share if is_total else 1.0 for name, is_total in grows.items()}
        main = factors.get(VALUE, factors[goal.outputs[0]])
        return replace(
            record,
            value=record.value and record.value * main,
            uncertainty=record.uncertainty and record.uncertainty * main,
            outputs={k: v * factors[k] for k, v in record.outputs.items() if k in factors},
            errors={k: v * factors[k] for k, v in record.errors.items() if k in factors},
        )

    def _look_ahead(self, margin: float | None) -> Outlook:
        margin = self.settings.stop_within if margin is None else margin
        if margin is not None and not (isinstance(margin, int | float) and 0 <= margin < math.inf):
            raise InputError(f"margin: give a number that is 0 or more, not {margin!r:.80}")
        if self._outlook is None or self._outlook[0] != margin:
            self._catch_up()
            self._outlook = (
                margin,
                outlook_of(self._context, self._strategy, self._judged(), margin),
            )
        return self._outlook[1]

    def _is_noisy(self, output: str) -> bool:
        if self.settings.noisy is not None:
            return self.settings.noisy
        return bool((self.history.errors_of(output) > 0).any())

    def _judged(self) -> Table:
        """The results, with the model's estimates in place of noisy values."""
        table = self.history.table
        estimates = {
            name: self._context.models.of(name).estimates()
            for name, values in table.outputs.items()
            if self._is_noisy(name) and not np.isnan(values).all()
        }
        estimated = Table(estimates).per_site(self.goal.extensive, self.history.sites)
        return replace(table, outputs={**table.outputs, **estimated.outputs})

    def _catch_up(self) -> None:
        if not self._unobserved:
            return
        if not self.goal.is_plain:  # the front has moved, and other trials' merits with it
            before, now = self._observed_merits, self.history.merits
            moved = (before != now[: len(before)]) & ~np.isnan(before)
            self._unobserved.update(np.flatnonzero(moved).tolist())
            self._observed_merits = now
        self._strategy.observe(sorted(self._unobserved))
        self._unobserved = set()

    def _propose(self) -> tuple[Proposal, str] | None:
        context = self._context
        self._catch_up()
        rng = np.random.default_rng([context.seed, len(self.history)])
        if (proposal := self._strategy.propose(rng)) is not None:
            pattern = np.asarray(proposal.pattern, np.int8)
            space = self.problem.in_cell(proposal.cell).space
            if pattern.shape != (space.size,) or not space.is_valid(pattern):
                raise InputError(
                    f"the strategy '{self.settings.strategy_name}' proposed {pattern.tolist()}, "
                    "which is not a valid pattern of this problem"
                )
            cell, pattern, key = context.unseen.identify(pattern, proposal.cell)
            if context.unseen.trial_of(key) is None:
                return replace(proposal, pattern=pattern, cell=cell), key
        if (drawn := context.unseen.draw_with_cell(rng)) is None:
            return None
        cell, pattern, key = context.unseen.identify(drawn[1], drawn[0])
        return Proposal(pattern, cell=cell), key

    def _hand_out(self, keyed: tuple[Proposal, str]) -> Candidate:
        proposal, key = keyed
        number, labels = len(self.history), self.problem.decode(proposal.pattern)
        record = Record(number, labels, key, proposal.origin, cell=proposal.cell)
        self.history.place(record, proposal.pattern)
        self._context.unseen.take(number)
        self._settle(record)
        self._asked_at[number] = time.monotonic()
        prediction = proposal.prediction
        if prediction is not None:
            sign = next(iter(self.goal.signs.values()))
            prediction = sign * float(prediction[0]), float(prediction[1])
        return Candidate(
            number, labels, self.problem.build, key, proposal.origin, prediction, cell=record.cell
        )

    def _unfinished(self, candidate: Candidate, seconds: float | None) -> Record:
        if not isinstance(candidate, Candidate):
            raise InputError(f"expected one candidate from ask(), not a {type(candidate).__name__}")
        number = candidate.number
        if self.history.number_of_key.get(candidate.key) != number:
            raise InputError(f"candidate {number} was not proposed by this search")
        if self.history.states[number] == "done":
            raise InputError(f"candidate {number} already has a value")
        if seconds is None and number in self._asked_at:
            seconds = time.monotonic() - self._asked_at[number]
        return replace(self.history.records[number], seconds=seconds)

    def _settle(self, record: Record) -> None:
        self.history.settle(record)
        self._unobserved.add(record.number)
        self._asked_at.pop(record.number, None)

    def _record(self, number: int) -> Record:
        labels = self.problem.decode(self.history.pattern(number))
        return replace(self.history.records[number], labels=labels)

    def _results(self, numbers: list[int], judged: Table) -> list[Result]:
        estimates = judged.column(self.goal.outputs[0])
        return [
            Result(
                record.number,
                tuple(record.labels),
                self.problem.build,
                math.nan if record.value is None else record.value,
                float(estimates[record.number]),
                record.uncertainty,
                dict(record.outputs),
                cell=record.cell,
            )
            for record in map(self._record, numbers)
        ]


def _named(told: Any) -> Any:
    return told if told is None or isinstance(told, Mapping) else {VALUE: told}


def _build_strategy(context: SearchContext, settings: SearchSettings) -> Strategy:
    build = settings.strategy_class()
    if settings.strategy == "guided" and (context.cells is not None or context.goal.needs_atoms):
        from mdts_workflows.search.across.strategy import GuidedAcrossCells as build
    if context.cells is not None and not getattr(build, "serves_cells", False):
        raise InputError(
            f"the strategy '{settings.strategy_name}' searches one cell; with `cells`, "
            "use 'guided', 'random' or 'exhaustive'"
        )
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
