"""One run of one method on one problem, counted and timed in the same way for all."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from mdts_workflows.search.search import Search


class Finished(Exception):
    """The run has found the optimum, or used its evaluations or its time."""


@dataclass
class Run:
    found: bool = False
    evaluations: int = 0
    rounds: int = 0
    design_seconds: float = 0.0  # CPU time outside the objective
    gains: list = field(default_factory=list)  # (evaluations, design seconds, value) of each best
    gain_times: list = field(default_factory=list)  # CPU seconds to each, the objective's included


class Meter:
    """The objective as every method sees it: higher is better, and an exact repeat is free."""

    def __init__(self, objective, sign, limit, is_optimal=lambda value: False, seconds=np.inf):
        self._objective, self._sign, self._is_optimal = objective, sign, is_optimal
        self.limit, self._seconds = limit, seconds
        self.run = Run()
        self.best, self.best_pattern = -np.inf, None
        self._merits = {}
        self._start = self._since = time.process_time()

    def __call__(self, pattern):
        key = pattern.tobytes()
        if key in self._merits:
            return self._merits[key]
        run = self.run
        run.design_seconds += time.process_time() - self._since
        value = self._objective(pattern)
        merit = self._merits[key] = self._sign * value
        run.evaluations += 1
        self._since = time.process_time()
        elapsed = self._since - self._start
        if merit > self.best:
            self.best, self.best_pattern = merit, pattern.copy()
            run.gains.append((run.evaluations, run.design_seconds, value))
            run.gain_times.append(elapsed)
            run.found = bool(self._is_optimal(value))
        if run.found or run.evaluations >= self.limit or elapsed >= self._seconds:
            raise Finished
        return merit

    def watch(self, method, *arguments, **keywords):
        """Run `method(*arguments, meter, **keywords)` until it is finished."""
        self._start = self._since = time.process_time()
        with suppress(Finished):
            method(*arguments, self, **keywords)
        return self.run


def strategy(problem, seed, merit, batch=1, **settings):
    """One of ours. A round is one batch of calculations in flight."""
    search = Search(problem, goal="max", seed=seed, budget=merit.limit, **settings)
    while candidates := search.ask(batch):
        merit.run.rounds += 1
        for candidate in candidates:
            search.tell(candidate, merit(problem.encode(candidate.labels)))
