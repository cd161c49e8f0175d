"""A search's models: one for each output, and one of failure, all on the same features."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.posterior import Posterior
from mdts_workflows.model.gaussian.regression import MOST_RESULTS, Regression
from mdts_workflows.model.gaussian.training import TrainingSet
from mdts_workflows.model.lattice.features import LatticeFeatures
from mdts_workflows.model.lattice.kernel import Prior
from mdts_workflows.model.lattice.regression import LatticeRegression
from mdts_workflows.model.screened import Screened
from mdts_workflows.model.supercell.features import Features
from mdts_workflows.model.supercell.layers import layers_of
from mdts_workflows.model.surrogate import Fitting, Surrogate
from mdts_workflows.model.trials import Trials
from mdts_workflows.problem.problem import Problem

_MOST_KEPT = 20_000_000  # correlations of trials


class Models:
    """Totals, and results in many cells, are modelled on the parent lattice."""

    def __init__(
        self,
        problem: Problem,
        symmetry: str,
        trials: Trials,
        signs: Mapping[str, float],
        totals: Collection[str] = (),
        screens: Mapping[str, Surrogate] | None = None,
        is_noisy: bool = False,
    ) -> None:
        """`signs` is -1 for an output whose low values matter most. `totals` grow with the cell.

        `screens` has the model of a cheap stand-in for an output, on the same features.
        """
        self._screens = screens or {}
        self._problem, self._symmetry, self._trials, self._signs = problem, symmetry, trials, signs
        self._totals, self._is_noisy = totals, is_noisy
        self.is_on_lattice = problem.cells is not None or bool(totals)
        self._rows: dict[int, Floats] = {}
        self._surrogates: dict[str, Surrogate] = {}

    @cached_property
    def features(self) -> Features:
        return Features(self._problem, self._symmetry)

    @cached_property
    def lattice(self) -> LatticeFeatures:
        return LatticeFeatures(self._problem)

    @cached_property
    def prior(self) -> Prior:
        """Of `lattice`."""
        return Prior(self.lattice)

    def of(self, output: str) -> Surrogate:
        if output not in self._surrogates:
            sign, is_total = self._signs.get(output, 1.0), output in self._totals
            regression: Fitting = (
                LatticeRegression(self.look_up, self.prior, is_energy=is_total and sign < 0)
                if self.is_on_lattice
                else self._in_supercell()
            )
            if screen := self._screens.get(output):
                shares = self.lattice.species if self.is_on_lattice else 0
                regression = Screened(regression, self.look_up, screen.posterior(), shares)
            sites = self._problem.sites if is_total else None
            self._surrogates[output] = Surrogate(
                self._trials, output, sign, self, regression, sites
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

    def correlations(self, patterns: Pattern, cell: int = 0) -> Floats:
        return self.lattice.of(patterns, cell) if self.is_on_lattice else self.features.of(patterns)

    def look_up(self, numbers: Integers) -> tuple[Pattern, Floats]:
        """These trials' patterns and correlations."""
        trials = self._trials
        if len(self._rows) > _MOST_KEPT // max(self._width, 1):
            self._rows.clear()
        missing = np.array([number for number in numbers.tolist() if number not in self._rows], int)
        for cell in np.unique(trials.cells[missing]).tolist():
            same = missing[trials.cells[missing] == cell].tolist()
            patterns = trials.patterns[same, : len(trials.pattern(same[0]))]
            self._rows.update(zip(same, self.correlations(patterns, cell), strict=True))
        rows = np.array([self._rows[number] for number in numbers.tolist()])
        return trials.patterns[numbers], rows.reshape(len(numbers), self._width)

    def _in_supercell(self) -> Regression:
        features = self.features
        has_waves = features.is_stack and features.names
        waves = layers_of(self._problem, self._symmetry) if has_waves else None
        return Regression(self.look_up, features.group_of, features.priors, waves, self._is_noisy)

    @cached_property
    def _width(self) -> int:
        return self.lattice.width if self.is_on_lattice else len(self.features.group_of)

    @cached_property
    def _success(self) -> Fitting:
        if self.is_on_lattice:
            return LatticeRegression(self.look_up, self.prior, is_energy=False)
        return Regression(self.look_up, self.features.group_of)
