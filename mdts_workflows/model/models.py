"""A search's models: one for each output, and one of failure, all on the same features."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.posterior import Posterior
from mdts_workflows.model.gaussian.regression import MOST_RESULTS, Regression
from mdts_workflows.model.gaussian.training import TrainingSet
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.model.supercell.layers import carries_waves, layers_of
from mdts_workflows.model.surrogate import Surrogate
from mdts_workflows.model.trials import Trials
from mdts_workflows.problem.problem import Problem


class Models:
    def __init__(
        self, problem: Problem, symmetry: str, trials: Trials, signs: Mapping[str, float]
    ) -> None:
        """`signs` is -1 for an output whose low values matter most."""
        self._problem, self._symmetry, self._trials, self._signs = problem, symmetry, trials, signs
        self._rows: dict[int, Floats] = {}
        self._surrogates: dict[str, Surrogate] = {}

    @cached_property
    def features(self) -> Features:
        return Features(self._problem, self._symmetry)

    def of(self, output: str) -> Surrogate:
        if output not in self._surrogates:
            stack = layers_of(self._problem, self._symmetry)
            symmetry = self._problem.symmetry(self._symmetry)
            waves = stack if carries_waves(stack, symmetry) and self.features.names else None
            regression = Regression(self.look_up, self.features.group_of, waves)
            sign = self._signs.get(output, 1.0)
            self._surrogates[output] = Surrogate(
                self._trials, output, sign, self.features, regression
            )
        return self._surrogates[output]

    def success(self) -> Posterior | None:
        """A model of 1 for a finished calculation and 0 for a failed one; None if none failed."""
        states = self._trials.states
        if not (failed := states == "failed").any():
            return None
        ended = np.flatnonzero(failed | (states == "done"))[-MOST_RESULTS // 3 :]
        if not failed[ended].any():
            return None
        outcomes = TrainingSet(ended, 1.0 - failed[ended], np.zeros(len(ended)))
        return self._success.posterior(outcomes)

    def look_up(self, numbers: Integers) -> tuple[Pattern, Floats]:
        """These trials' patterns and correlations."""
        if len(self._rows) > 4 * MOST_RESULTS * max(len(self._surrogates), 1):
            self._rows.clear()
        patterns = self._trials.patterns
        missing = [number for number in numbers.tolist() if number not in self._rows]
        self._rows.update(zip(missing, self.features.of(patterns[missing]), strict=True))
        rows = np.array([self._rows[number] for number in numbers.tolist()])
        return patterns[numbers], rows.reshape(len(numbers), len(self.features.group_of))

    @cached_property
    def _success(self) -> Regression:
        return Regression(self.look_up, self.features.group_of)
