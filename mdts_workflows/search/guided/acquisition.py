"""How much a calculation is worth: the goal's expected gain, times the chance that it counts."""

from functools import reduce

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.goals.base import Goal, Tilted
from mdts_workflows.goals.best import Best
from mdts_workflows.goals.improvement import log_chance
from mdts_workflows.goals.table import Atoms, Table
from mdts_workflows.model.gaussian.posterior import Posterior
from mdts_workflows.model.models import Models
from mdts_workflows.search.guided.copies import copies_of
from mdts_workflows.search.history import History
from mdts_workflows.search.strategy import SearchContext

MOST_PENDING = 256
STEP = 0.1  # standard deviations
SLIGHT_SHIFT = 0.01  # of `within`: a smaller expected move of the best is not worth a calculation
_LATER, _LAST_RESORT = 1e7, 1e8  # beyond the logarithm of any expected improvement that matters


class Acquisition:
    """Works in each model's standardised units. A pending trial comes out as it is predicted.

    A goal that `needs_atoms` is shown energies and atoms as they are, per lattice site.
    """

    def __init__(
        self, models: Models, history: History, goal: Goal, is_for_next: bool = True
    ) -> None:
        """Unless it `is_for_next`, it judges the results alone: nothing is pending, or waits."""
        self._models, self._goal = models, goal
        self._surrogates = [models.of(output) for output in goal.outputs]
        self.posteriors = [surrogate.posterior() for surrogate in self._surrogates]
        self.success = models.success()
        units = [
            (p.fit.centre, p.fit.scale) if goal.needs_atoms else (0, 1) for p in self.posteriors
        ]
        self._centres, self._scales = np.array(units).T
        self._results, self._means = self._known(history)

        pending = np.array(sorted(history.pending)[-MOST_PENDING:] if is_for_next else [], int)
        coming = [(p, p.fit.describe(*models.look_up(pending))) for p in self.posteriors]
        self._ahead = [posterior.expecting(features) for posterior, features in coming]
        expected = np.column_stack([posterior.mean(features) for posterior, features in coming])

        self.copies = copies_of(models, goal.outputs, self._results, pending)
        self._waiting = self.copies.waiting if is_for_next else np.zeros(0)
        self._bounds, excess = self._limited(expected)
        self._aim, behind = None, np.zeros(len(excess))
        if (feasible := excess == 0).any():
            numbers, means = np.append(self._results, pending), np.vstack([self._means, expected])
            believed = self._table(numbers[feasible], means[feasible])
            self._aim, behind[feasible] = goal.aim(believed), goal.behind(believed)
        self._rank = behind[: len(self._results)], excess[: len(self._results)]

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

    def potentials(self, correlations: Floats) -> Floats | None:
        """By feature: the slopes of the mark to beat, if that depends on the composition."""
        if not isinstance(self._aim, Tilted):
            return None
        potentials = self._aim.potentials(self._atoms(correlations[None]))
        by_feature = self._atoms(np.eye(len(correlations), self._models.lattice.species))
        energies = sum(potentials[element] * atoms for element, atoms in by_feature.items())
        return np.asarray(-(energies - np.asarray(energies)[-1]) / self.posteriors[0].fit.scale)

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
            spreads = deviations * self._scales
            worth += self._aim.worth(
                self._for_goal(means)[:, :sought], spreads[:, :sought], self._atoms(correlations)
            )
        for index, bounds in self._bounds.items():
            worth += log_chance(*(bounds[:, None] - means[:, index]) / deviations[:, index])
        if len(self._waiting):
            worth -= _LATER * np.isin(self._models.features.shapes(correlations), self._waiting)
        if self.success is not None:
            fit = self.success.fit
            mean, variance = self.success.predict(correlations)
            chance = fit.centre + fit.scale * mean
            # Steep, because the untried and promising is often untried because it fails.
            worth += 4 * np.log(np.clip(chance, 0.01, 1))
            worth -= _LAST_RESORT * (chance + fit.scale * np.sqrt(variance) < 0.5)
        return worth

    def _known(self, history: History) -> tuple[Integers, Floats]:
        """The numbers of the results that are modelled, and their means by output."""
        goal, first = self._goal, self._surrogates[0]
        results = reduce(np.union1d, [posterior.numbers for posterior in self.posteriors])
        if goal.needs_atoms:
            results = np.union1d(results, goal.front(history.table))
        results = results[history.states[results] == "done"]
        means = np.column_stack([self._means_of(p, results) for p in self.posteriors])
        if goal.needs_atoms:  # the hull to beat is that of the results, however they are smoothed
            is_noisy = history.errors_of(first.output)[results] > 0
            told = first.standardised(first.values()[results])
            means[:, 0] = np.where(is_noisy, means[:, 0], told)
        return results, means

    def _limited(self, expected: Floats) -> tuple[dict[int, Floats], Floats]:
        """By column, its least and most; by result, then pending trial, how far outside it is."""
        bounds, excess = {}, np.zeros(len(self._results) + len(expected))
        for limit in self._goal.limits:
            column = self._goal.outputs.index(limit.output)
            surrogate, values = self._surrogates[column], self._surrogates[column].values()
            low, high = np.sort(surrogate.standardised(np.array(limit.bounds(values))))
            # Whether a result is within a limit is a fact, however the model smooths it.
            known = np.append(surrogate.standardised(values[self._results]), expected[:, column])
            excess += np.maximum(low - known, known - high).clip(0)
            # Aiming at a bound far beyond every result would only seek what is least known.
            bounds[column] = np.array([min(low, known.max() + STEP), max(high, known.min() - STEP)])
        return bounds, excess

    def _table(self, numbers: Integers, means: Floats) -> Table:
        """These trials as the goal is shown them."""
        columns = zip(self._surrogates, self._for_goal(means).T, strict=True)
        atoms = self._atoms(self._models.look_up(numbers)[1]) if self._goal.needs_atoms else {}
        return Table({model.output: model.sign * column for model, column in columns}, atoms)

    def _for_goal(self, means: Floats) -> Floats:
        return np.asarray(self._centres + self._scales * means)

    def _atoms(self, correlations: Floats) -> Atoms:
        return self._models.lattice.atoms(correlations) if self._goal.needs_atoms else {}

    def _means_of(self, posterior: Posterior, numbers: Integers) -> Floats:
        if np.array_equal(posterior.numbers, numbers):
            return posterior.means
        return posterior.mean(posterior.fit.describe(*self._models.look_up(numbers)))


def prediction_of(
    context: SearchContext, pattern: Pattern, cell: int = 0
) -> tuple[float, float] | None:
    """As a `Proposal` has it. One result says nothing of how much results differ."""
    if (context.history.states == "done").sum() < 2:
        return None
    surrogate = context.models.of(context.goal.outputs[0])
    mean, deviation = surrogate.predict(pattern[None], cell)
    return surrogate.sign * mean[0], deviation[0]


def for_a_limit(models: Models, history: History, goal: Goal) -> tuple[Acquisition, float] | None:
    """A limit `within` so much of the best is right only once that best has been found.

    On every other turn: the acquisition that seeks it, and the least worth that is worth a trial.
    """
    relative = [limit for limit in goal.limits if limit.within is not None]
    turn, is_goals_turn = divmod(len(history), 2)
    if is_goals_turn or not relative:
        return None
    limit = relative[turn % len(relative)]
    acquisition = Acquisition(models, history, Best({limit.output: limit.sign}))
    slight = SLIGHT_SHIFT * (limit.within or 0) / acquisition.posteriors[0].fit.scale
    return acquisition, float(np.log(slight)) if slight else -np.inf
