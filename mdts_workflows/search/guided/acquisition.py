"""How much a calculation is worth: the goal's expected gain, times the chance that it counts."""

from functools import reduce

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.improvement import log_chance
from mdts_workflows.goals.table import Table
from mdts_workflows.model.gaussian.posterior import Posterior
from mdts_workflows.model.models import Models
from mdts_workflows.search.history import History

MOST_PENDING = 256
STEP = 0.1  # standard deviations
_LAST_RESORT = 1e8  # beyond any logarithm of an expected improvement


class Acquisition:
    """Works in each model's standardised units. A pending trial comes out as it is predicted."""

    def __init__(self, models: Models, history: History, goal: Goal) -> None:
        self._models, self._goal = models, goal
        surrogates = [models.of(output) for output in goal.outputs]
        self.posteriors = [surrogate.posterior() for surrogate in surrogates]
        self.success = models.success()
        pending = np.array(sorted(history.pending)[-MOST_PENDING:], int)
        coming = [p.fit.describe(*models.look_up(pending)) for p in self.posteriors]
        self._ahead = [p.expecting(rows) for p, rows in zip(self.posteriors, coming, strict=True)]

        results = reduce(np.union1d, [posterior.numbers for posterior in self.posteriors])
        self._results = results = results[history.states[results] == "done"]
        self._means = np.column_stack([self._means_of(p, results) for p in self.posteriors])
        expected = [p.mean(rows) for p, rows in zip(self.posteriors, coming, strict=True)]
        means = np.vstack([self._means, np.column_stack(expected)])

        self._bounds: dict[int, Floats] = {}  # by column: its least and most
        excess = np.zeros(len(means))
        for limit in goal.limits:
            index = goal.outputs.index(limit.output)
            surrogate, values = surrogates[index], history.values_of(limit.output)
            low, high = np.sort(surrogate.standardised(np.array(limit.bounds(values))))
            # Whether a result is within a limit is a fact, however the model smooths it.
            known = np.append(surrogate.standardised(values[results]), expected[index])
            excess += np.maximum(low - known, known - high).clip(0)
            # Aiming at a bound far beyond every result would only seek what is least known.
            self._bounds[index] = np.array(
                [min(low, known.max() + STEP), max(high, known.min() - STEP)]
            )

        self._aim, behind = None, np.zeros(len(means))
        if (feasible := excess == 0).any():
            columns = zip(surrogates, means[feasible].T, strict=True)
            believed = Table({model.output: model.sign * column for model, column in columns})
            self._aim, behind[feasible] = goal.aim(believed), goal.behind(believed)
        self._rank = behind[: len(results)], excess[: len(results)]

    def leaders(self, rng: np.random.Generator) -> Integers:
        """Trials' numbers, the best first; a front comes in random order."""
        ties = [] if self._goal.is_single else [rng.random(len(self._results))]
        return np.asarray(self._results[np.lexsort([*ties, *self._rank])])

    def direction(self, rng: np.random.Generator) -> Floats:
        """Weights on the `posteriors`, for a playout to raise their sum."""
        weights = np.zeros(len(self.posteriors))
        if self._aim is not None:
            weights[: len(self._goal.signs)] = self._aim.direction(rng)
        typical = self._means[np.argmax(self._means @ weights)]
        for index, (low, high) in self._bounds.items():
            # Its Lagrange multiplier is unknown, so each playout tries another.
            if way := int(typical[index] < low) - int(typical[index] > high):
                weights[index] += way * 10 ** rng.uniform(-0.7, 0.7)
        return weights

    def best_along(self, weights: Floats) -> int:
        return int(self._results[np.argmax(self._means @ weights)])

    def __call__(self, patterns: Pattern, correlations: Floats) -> Floats:
        """Its logarithm."""
        beliefs = [
            ahead.predict(ahead.fit.describe(patterns, correlations)) for ahead in self._ahead
        ]
        means, variances = np.transpose(beliefs, (1, 2, 0))
        deviations, sought = np.sqrt(variances), len(self._goal.signs)
        worth = np.zeros(len(patterns))
        if self._aim is not None:
            worth += self._aim.worth(means[:, :sought], deviations[:, :sought], {})
        for index, bounds in self._bounds.items():
            worth += log_chance(*(bounds[:, None] - means[:, index]) / deviations[:, index])
        if self.success is not None:
            fit = self.success.fit
            mean, variance = self.success.predict(correlations)
            chance = fit.centre + fit.scale * mean
            # Steep, because the untried and promising is often untried because it fails.
            worth += 4 * np.log(np.clip(chance, 0.01, 1))
            worth -= _LAST_RESORT * (chance + fit.scale * np.sqrt(variance) < 0.5)
        return worth

    def _means_of(self, posterior: Posterior, numbers: Integers) -> Floats:
        if np.array_equal(posterior.numbers, numbers):
            return posterior.means
        return posterior.mean(posterior.fit.describe(*self._models.look_up(numbers)))
