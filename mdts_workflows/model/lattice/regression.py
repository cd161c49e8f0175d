"""Fitting the lattice's model to results, above the plane that their compositions explain."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.posterior import Fit, Plane, Posterior
from mdts_workflows.model.gaussian.regression import MOST_FITTED, MOST_RESULTS
from mdts_workflows.model.gaussian.training import WILD_VARIANCE, TrainingSet, standardised
from mdts_workflows.model.lattice.kernel import Prior
from mdts_workflows.model.waves import Medium

FIRST_SCALE = 0.03  # eV a site, until some result has shown what ordering is worth
ALWAYS_REFITTED = 40  # results


class LatticeRegression:
    """It depends on the results alone, not on the order in which it was asked."""

    def __init__(
        self, look_up: Callable[[Integers], tuple[Pattern, Floats]], prior: Prior, is_energy: bool
    ) -> None:
        """If it `is_energy`, the results are energies with their sign turned."""
        self._look_up, self._prior, self._is_energy = look_up, prior, is_energy
        self._fit: tuple[bytes, Fit, Floats] | None = None

    def posterior(self, results: TrainingSet) -> Posterior:
        count = len(results)
        step = 1 if count < ALWAYS_REFITTED else min(2 ** (count.bit_length() - 4), 64)
        fitted = self._choice(results[: count - count % step], MOST_FITTED)
        if self._fit is None or self._fit[0] != fitted.fingerprint():
            self._fit = fitted.fingerprint(), *self._refit(fitted)
        _, fit, trend = self._fit
        chosen = self._choice(results, MOST_RESULTS)
        return Posterior(fit, chosen, self._look_up(chosen.numbers)[1], Plane(trend / fit.scale))

    def _choice(self, results: TrainingSet, most: int) -> TrainingSet:
        """Those that are best for their composition, the latest, and a spread of the rest."""
        if len(results) <= most:
            return results
        shares = self._look_up(results.numbers)[1][:, : self._prior.species]
        curves = np.hstack([shares, shares**2])
        gains = results.values - curves @ np.linalg.lstsq(curves, results.values)[0]
        numbers = replace(results, values=gains).choice(most).numbers
        return results[np.searchsorted(results.numbers, numbers)]

    def _refit(self, results: TrainingSet) -> tuple[Fit, Floats]:
        features, species = self._look_up(results.numbers)[1], self._prior.species
        trend = np.zeros(features.shape[1])
        trend[:species], scale = _plane(features[:, :species], results.values)
        scale = max(scale or FIRST_SCALE, float(np.median(results.errors)))
        rest = replace(results, values=results.values - features @ trend)
        targets, stated = standardised(rest, 0.0, scale)
        doubted = results.numbers[:0]
        for _ in range(3):
            variances = stated + WILD_VARIANCE * np.isin(results.numbers, doubted)
            fit = Fit(
                self._prior.fit(features, targets, variances), Medium.absent(), 0, scale, doubted
            )
            gross = results.numbers[Posterior(fit, rest, features).gross]
            if np.array_equal(gross, doubted):
                break
            doubted = gross
        return fit, trend - self._is_energy * scale * self._prior.leaning(fit.kernel)


def _plane(shares: Floats, values: Floats) -> tuple[Floats, float]:
    """Slopes that a wild value hardly tilts, and the usual miss; 0 if they explain everything."""
    middle, weights = np.median(values), np.ones(len(values))
    for _ in range(12):
        slopes, _, rank, _ = np.linalg.lstsq(shares * weights[:, None], (values - middle) * weights)
        misses = np.abs(values - middle - shares @ slopes)
        bound = 5 * np.median(misses)
        if len(values) < 2 * rank + 3 or not bound:
            break
        misses, weights = np.minimum(misses, bound), np.sqrt(bound / np.maximum(misses, bound))
    usual = math.hypot(*misses) / math.sqrt(max(len(values) - int(rank), 1))
    return slopes + middle, usual * (usual > 1e-11 * np.abs(values).max())
