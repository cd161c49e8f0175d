"""A Gaussian process given its kernel and results, with surprising results weighted down."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.kernel import Kernel, factorise
from mdts_workflows.model.gaussian.training import WILD_VARIANCE, TrainingSet, standardised
from mdts_workflows.model.waves import Medium

OUTLIER_SCORE = 7.0  # robust standard deviations from what the other results predict
LEAST_MISS, GROSS_MISS = 0.3, 2.0  # in standard deviations of all the values


@dataclass(frozen=True)
class Fit:
    """The kernel describes (value − centre) / scale."""

    kernel: Kernel
    medium: Medium
    centre: float
    scale: float
    doubted: Integers
    """The trials that were gross outliers when it was fitted."""

    def describe(self, patterns: Pattern, correlations: Floats) -> Floats:
        """All the features: the clusters' correlations, then the spectrum."""
        return np.hstack([correlations, self.medium.of(patterns)])


class Trend(Protocol):
    """What is expected before any result, standardised."""

    def at(self, features: Floats) -> Floats: ...

    def slopes(self, point: Floats) -> Floats: ...


@dataclass(frozen=True)
class Plane:
    """A trend in the first features."""

    weights: Floats

    def at(self, features: Floats) -> Floats:
        return features[:, : len(self.weights)] @ self.weights

    def slopes(self, point: Floats) -> Floats:
        return np.pad(self.weights, (0, len(point) - len(self.weights)))


FLAT = Plane(np.zeros(0))


class Posterior:
    """Of what the `trend` leaves. Means and variances are standardised, as `fit` says."""

    def __init__(
        self, fit: Fit, results: TrainingSet, features: Floats, trend: Trend = FLAT
    ) -> None:
        self.fit, self.kernel, self._trend = fit, fit.kernel, trend
        expected = trend.at(features)
        results = replace(results, values=results.values - fit.scale * expected)
        self.numbers, self.features = results.numbers, features
        self.targets, self.variances = standardised(results, fit.centre, fit.scale)
        doubted = np.isin(self.numbers, fit.doubted)
        self.variances += WILD_VARIANCE * doubted
        covariance = self.kernel.between(features, features)
        scores = self._solve(covariance)
        misses = np.abs(self.residuals) * (len(scores) >= 12)
        # Several gross outliers hide each other, by making every other miss large too.
        self.gross = ((scores > OUTLIER_SCORE / 2) | doubted) & (misses > GROSS_MISS)
        self.outliers = (scores > OUTLIER_SCORE) & (misses > LEAST_MISS)
        if self.outliers.any():
            self.variances = self.variances + np.where(self.outliers, self.residuals**2, 0)
            self._solve(covariance)
        self.means: Floats = covariance @ self.weights + expected
        self._known = features

    def _solve(self, covariance: Floats) -> Floats:
        """Returns how far each result is from what the others predict, in robust deviations."""
        self._lower = factorise(covariance.copy(), self.variances + self.kernel.noise)
        self._whitening = dtrtri(self._lower, lower=True)[0]
        self.weights: Floats = cho_solve((self._lower, True), self.targets, check_finite=False)
        precision = np.einsum("ij,ij->j", self._whitening, self._whitening)
        self.residuals: Floats = self.weights / precision  # each left out in turn
        scores = np.abs(self.weights) / np.sqrt(precision)
        return np.asarray(scores / (1.48 * np.median(scores) + 1e-100))

    def expecting(self, pending: Floats) -> "Posterior":
        """With results to come at these features: they lower variances, and move no mean."""
        if not len(pending):
            return self
        ahead = copy(self)
        ahead._known = np.vstack([self.features, pending])
        variances = np.append(self.variances, np.zeros(len(pending))) + self.kernel.noise
        lower = factorise(self.kernel.between(ahead._known, ahead._known), variances)
        ahead._whitening = dtrtri(lower, lower=True)[0]
        return ahead

    def mean(self, features: Floats) -> Floats:
        covariance = self.kernel.between(features, self.features)
        return covariance @ self.weights + self._trend.at(features)

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean, and the variance without the noise."""
        covariance = self.kernel.between(features, self._known)
        mean = covariance[:, : len(self.weights)] @ self.weights + self._trend.at(features)
        white = dtrmm(1.0, self._whitening, covariance.T, lower=True, overwrite_b=True)
        variance = self.kernel.variance(features) - np.einsum("ij,ij->j", white, white)
        return mean, np.maximum(variance, 1e-12)

    def slope_draws(self, point: Floats) -> Callable[[float, np.random.Generator], Floats]:
        """Each is the mean's gradient at `point`, plus `exploration` times a random deviation."""
        prior, covariance = self.kernel.slopes(point, self.features)

        def drawn(exploration: float, rng: np.random.Generator) -> Floats:
            draw = rng.standard_normal(len(prior)) * exploration
            implied = covariance @ (draw / np.sqrt(prior))
            correction = cho_solve((self._lower, True), implied, check_finite=False)
            slopes = draw * np.sqrt(prior) + (self.weights - correction) @ covariance
            return np.asarray(slopes + self._trend.slopes(point))

        return drawn

    def slopes(self, point: Floats) -> Floats:
        """The mean's gradient at `point`."""
        _, covariance = self.kernel.slopes(point, self.features)
        return self.weights @ covariance + self._trend.slopes(point)

    def covariance(self, features: Floats) -> Floats:
        """Without the noise."""
        white = self._whitening @ self.kernel.between(self._known, features)
        return np.asarray(self.kernel.between(features, features) - white.T @ white)

    @property
    def doubt(self) -> float:
        """By what factor its deviations are too small, to judge by its latest misses.

        Each result is foretold from those before it, but with a kernel that has seen them all,
        which flatters a model of few results most.
        """
        count = len(self.targets)
        misses = (self._whitening[:count, :count] @ self.targets)[-10:]
        return float(np.sqrt((3 + misses @ misses) / (3 + len(misses))) * (1 + 2 / count))

    @property
    def skill(self) -> float:
        """The share of the results' variance that the others explain, each left out in turn."""
        weights = 1 / (1 + self.variances)
        unexplained = float(np.average(self.residuals**2, weights=weights))
        return 1 - unexplained if self.targets.any() else 0.0
