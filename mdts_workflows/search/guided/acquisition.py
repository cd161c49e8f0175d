"""How much a calculation is worth: the goal's expected gain, times the chance that it counts."""

from functools import reduce

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.improvement import log_chance
from mdts_workflows.goals.table import Table
from mdts_workflows.model.models import Models
from mdts_workflows.search.history import History

MOST_PENDING = 256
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
        results = results[history.states[results] == "done"]
        means = {
            surrogate.output: np.append(self._means_of(index, results), posterior.mean(rows))
            for index, (surrogate, posterior, rows) in enumerate(
                zip(surrogates, self.posteriors, coming, strict=True)
            )
        }
        believed = Table({s.output: s.sign * means[s.output] for s in surrogates})
        # By output: its least and most, standardised.
        self._bounds: dict[int, Floats] = {}
        feasible = np.ones(len(believed), bool)
        excess = np.zeros(len(believed))
        for limit in goal.limits:
            index = goal.outputs.index(limit.output)
            surrogate, values = surrogates[index], history.values_of(limit.output)
            # Whether a result counts is a fact, however the model smooths it.
            known = np.append(
                values[results], surrogate.in_units(means[limit.output])[len(results) :]
            )
            low, high = limit.bounds(values)
            feasible &= (low <= known) & (known <= high)
            excess += (
                np.maximum(low - known, known - high).clip(0) / self.posteriors[index].fit.scale
            )
            self._bounds[index] = np.sort(surrogate.standardised(np.array([low, high])))

        self._aim = None
        behind = np.zeros(len(believed))
        if feasible.any():
            self._aim = goal.aim(believed.rows(feasible))
            behind[feasible] = goal.behind(believed.rows(feasible))
        self._results, self._rank = results, (behind[: len(results)], excess[: len(results)])
        self._table = np.column_stack(list(means.values()))[: len(results)]

    def leaders(self, rng: np.random.Generator) -> Integers:
        """Trials' numbers, the best first; a front comes in random order."""
        ties = [] if self._goal.is_single else [rng.random(len(self._results))]
        return np.asarray(self._results[np.lexsort([*ties, *self._rank])])

    def direction(self, rng: np.random.Generator) -> Floats:
        """Weights on the `posteriors`, for a playout to raise their sum."""
        weights = np.zeros(len(self.posteriors))
        if self._aim is not None:
            weights[: len(self._goal.signs)] = self._aim.direction(rng)
        typical = self._table[np.argmax(self._table @ weights)]
        for index, (low, high) in self._bounds.items():
            # Its Lagrange multiplier is unknown, so each playout tries another.
            if way := int(typical[index] < low) - int(typical[index] > high):
                weights[index] += way * 10 ** rng.uniform(-0.7, 0.7)
        return weights

    def best_along(self, weights: Floats) -> int:
        return int(self._results[np.argmax(self._table @ weights)])

    def __call__(self, patterns: Pattern, correlations: Floats) -> Floats:
        """Its logarithm."""
        beliefs = [
            ahead.predict(ahead.fit.describe(patterns, correlations)) for ahead in self._ahead
        ]
        means, variances = np.transpose(beliefs, (1, 2, 0))
        deviations, sought = np.sqrt(variances), len(self._goal.signs)
        worth = np.zeros(len(patterns))
        if self._aim is not None:
            worth += self._aim.worth(means[:, :sought], deviations[:, :sought])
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

    def _means_of(self, index: int, numbers: Integers) -> Floats:
        posterior = self.posteriors[index]
        if np.array_equal(posterior.numbers, numbers):
            return posterior.means
        return posterior.mean(posterior.fit.describe(*self._models.look_up(numbers)))
