"""What the trials so far say about any pattern's merit, and about its chance of failing."""

from contextlib import AbstractContextManager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.posterior import Posterior
from mdts_workflows.model.gaussian.regression import MOST_RESULTS, Regression
from mdts_workflows.model.gaussian.training import TrainingSet
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.model.supercell.layers import carries_waves, layers_of

if TYPE_CHECKING:
    from mdts_workflows.search.strategy import SearchContext

_CHUNK = 1000
LEAST_TO_JUDGE_NOISE = 20


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """The matrices are small, and a sum split over threads would make results machine-dependent."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


class Surrogate:
    """A function of the history alone: everything that it keeps is a cache."""

    def __init__(self, context: "SearchContext") -> None:
        self._context = context
        self._rows: dict[int, Floats] = {}
        self._posterior: tuple[int, Posterior] | None = None
        self._estimates: tuple[int, Floats] | None = None

    @cached_property
    def features(self) -> Features:
        return Features(self._context)

    @cached_property
    def _merit(self) -> Regression:
        stack = layers_of(self._context)
        is_stack = carries_waves(stack, self._context) and self.features.names
        return Regression(self.look_up, self.features.group_of, stack if is_stack else None)

    @cached_property
    def _success(self) -> Regression:
        return Regression(self.look_up, self.features.group_of)

    def look_up(self, numbers: Integers) -> tuple[Pattern, Floats]:
        """These trials' patterns and correlations."""
        if len(self._rows) > 4 * MOST_RESULTS:
            self._rows.clear()
        patterns = self._context.history.patterns
        missing = [number for number in numbers.tolist() if number not in self._rows]
        self._rows.update(zip(missing, self.features.of(patterns[missing]), strict=True))
        rows = np.array([self._rows[number] for number in numbers.tolist()])
        return patterns[numbers], rows.reshape(len(numbers), len(self.features.group_of))

    def describe(self, patterns: Pattern) -> Floats:
        return self.merit().fit.describe(patterns, self.features.of(patterns))

    def merit(self) -> Posterior:
        """There must be a result."""
        history = self._context.history
        if self._posterior is None or self._posterior[0] != history.version:
            done = np.flatnonzero(~np.isnan(history.merits))
            results = TrainingSet(done, history.merits[done], np.nan_to_num(history.errors[done]))
            self._posterior = history.version, self._merit.posterior(results)
        return self._posterior[1]

    def success(self) -> Posterior | None:
        """A model of 1 for a finished calculation and 0 for a failed one; None if none failed."""
        history = self._context.history
        done = ~np.isnan(history.merits)
        others = np.flatnonzero(~done)
        failed = others[history.states[others] == "failed"]
        if not len(failed):
            return None
        ended = np.sort(np.append(np.flatnonzero(done), failed))[-MOST_RESULTS // 3 :]
        if done[ended].all():
            return None
        return self._success.posterior(TrainingSet(ended, 1.0 * done[ended], np.zeros(len(ended))))

    def predict(self, patterns: Pattern) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each pattern's merit."""
        with one_thread():
            posterior = self.merit()
            parts = [posterior.predict(self.describe(chunk)) for chunk in _chunks(patterns)]
        mean, variance = np.hstack(parts)
        # Unless errors were stated, what the model cannot explain counts as its own error.
        fit = posterior.fit
        variance += 0.0 if self._context.history.stated_errors else fit.kernel.noise
        return fit.centre + fit.scale * mean, fit.scale * np.sqrt(variance)

    def is_noisy(self) -> bool:
        history = self._context.history
        if history.stated_errors:
            return True
        unstated = ~np.isnan(history.merits) & np.isnan(history.errors)
        if np.count_nonzero(unstated) < LEAST_TO_JUDGE_NOISE:
            return False
        with one_thread():
            merit = self.merit()
        # Where the model misses more than it puts down to noise, that noise may be a miss too.
        missed = np.mean(merit.residuals[~(merit.outliers | merit.gross)] ** 2)
        # A model that predicts next to nothing cannot tell noise from an irregular objective.
        spread = np.var(history.merits[merit.numbers[~merit.outliers]]) / merit.fit.scale**2
        return merit.fit.is_noisy and bool(missed < min(2 * merit.kernel.noise, 0.8 * spread))

    def estimates(self) -> Floats:
        """By trial: the merit with the noise taken out, or NaN unless it is done."""
        history = self._context.history
        if self._estimates is None or self._estimates[0] != history.version:
            estimates = np.full(len(history), np.nan)
            done = np.flatnonzero(~np.isnan(history.merits))
            with one_thread():
                posterior = self.merit()
                estimates[posterior.numbers] = posterior.means
                for numbers in _chunks(np.setdiff1d(done, posterior.numbers)):
                    estimates[numbers] = posterior.mean(self.describe(history.patterns[numbers]))
            estimates = posterior.fit.centre + posterior.fit.scale * estimates
            self._estimates = (
                history.version,
                np.where(history.errors == 0, history.merits, estimates),
            )
        return self._estimates[1]


def _chunks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
