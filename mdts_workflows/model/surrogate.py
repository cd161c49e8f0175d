"""What the trials so far say about one output of any pattern."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.model.gaussian.posterior import Posterior
from mdts_workflows.model.gaussian.regression import Regression
from mdts_workflows.model.gaussian.training import TrainingSet
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.model.threads import one_thread
from mdts_workflows.model.trials import Trials

_CHUNK = 1000


class Surrogate:
    """A function of the trials alone: everything that it keeps is a cache.

    It models `sign` times the output, because of many results it keeps the highest.
    """

    def __init__(
        self, trials: Trials, output: str, sign: float, features: Features, regression: Regression
    ) -> None:
        self.output, self.sign = output, sign
        self._trials, self._features, self._regression = trials, features, regression
        self._posterior: tuple[int, Posterior] | None = None
        self._estimates: tuple[int, Floats] | None = None

    def posterior(self) -> Posterior:
        """There must be a result."""
        trials = self._trials
        if self._posterior is None or self._posterior[0] != trials.version:
            values, errors = trials.values_of(self.output), trials.errors_of(self.output)
            done = np.flatnonzero(~np.isnan(values))
            results = TrainingSet(done, self.sign * values[done], np.nan_to_num(errors[done]))
            self._posterior = trials.version, self._regression.posterior(results)
        return self._posterior[1]

    def in_units(self, standardised: Floats) -> Floats:
        fit = self.posterior().fit
        return self.sign * (fit.centre + fit.scale * standardised)

    def standardised(self, values: Floats) -> Floats:
        fit = self.posterior().fit
        return (self.sign * values - fit.centre) / fit.scale

    def predict(self, patterns: Pattern) -> tuple[Floats, Floats]:
        """The mean and standard deviation for each pattern, in the output's unit."""
        with one_thread():
            posterior = self.posterior()
            parts = [posterior.predict(self._describe(chunk)) for chunk in _chunks(patterns)]
        mean, variance = np.hstack(parts)
        # Unless errors were stated, what the model cannot explain counts as its own error.
        if not (self._trials.errors_of(self.output) > 0).any():
            variance += posterior.kernel.noise
        return self.in_units(mean), posterior.fit.scale * np.sqrt(variance)

    def estimates(self) -> Floats:
        """By trial: the output with the noise taken out, or NaN if the trial lacks it."""
        trials = self._trials
        if self._estimates is None or self._estimates[0] != trials.version:
            values = trials.values_of(self.output)
            means = np.full(len(values), np.nan)
            with one_thread():
                posterior = self.posterior()
                means[posterior.numbers] = posterior.means
                rest = np.setdiff1d(np.flatnonzero(~np.isnan(values)), posterior.numbers)
                for numbers in _chunks(rest):
                    means[numbers] = posterior.mean(self._describe(trials.patterns[numbers]))
            is_exact = trials.errors_of(self.output) == 0
            self._estimates = trials.version, np.where(is_exact, values, self.in_units(means))
        return self._estimates[1]

    def _describe(self, patterns: Pattern) -> Floats:
        return self.posterior().fit.describe(patterns, self._features.of(patterns))


def _chunks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
