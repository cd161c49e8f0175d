"""The model of a costly output, given that of a cheap one which may or may not resemble it.

    costly = slope × cheap + a difference

The difference is expected in the clusters that matter to the cheap output. The results decide the
slope, and how much is left to a model that knows nothing of the screen.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.kernel import CONSTANT, Kernel, fit_weights
from mdts_workflows.model.gaussian.posterior import Plane, Posterior
from mdts_workflows.model.gaussian.regression import MOST_FITTED
from mdts_workflows.model.gaussian.training import TrainingSet
from mdts_workflows.model.surrogate import Fitting
from mdts_workflows.model.waves import Medium

LEAST_SKILL = 0.3  # of the screen's own model, below which it has nothing to teach
SLOPE = 0.9  # expected, in units of the two outputs' spreads
# Log-normal priors, as (median, width of the logarithm), of each part's weight.
PRIOR = {
    "own": (0.1, 2.5),
    "screen's": (0.02, 1.5),
    "screen's terms": (0.03, 1.5),
    "slope": (0.1, 1.5),
    "noise": (1e-4, 2.5),
}


@dataclass(frozen=True)
class Cheap:
    """The screen's prediction, less what the composition explains, in units of its spread."""

    posterior: Posterior
    columns: Integers
    plane: Plane
    centre: float
    scale: float

    def __call__(self, features: Floats) -> Floats:
        mean = self.posterior.mean(features[:, self.columns])
        return (mean - self.plane.at(features) - self.centre) / self.scale

    def slopes(self, point: Floats) -> Floats:
        slopes = np.zeros(len(point))
        slopes[self.columns] = self.posterior.slopes(point[self.columns])
        return (slopes - self.plane.slopes(point)) / self.scale


@dataclass(frozen=True)
class Mixture(Kernel):
    parts: list[tuple[float, Kernel, Integers]]
    """Each with its weight, and the features that it sees."""
    slope_variance: float
    cheap: Cheap

    def variance(self, features: Floats) -> Floats:
        variance = CONSTANT + self.slope_variance * self.cheap(features) ** 2
        for weight, kernel, columns in self.parts:
            variance += weight * kernel.variance(features[:, columns])
        return variance

    def between(self, first: Floats, second: Floats) -> Floats:
        covariance = CONSTANT + self.slope_variance * np.outer(
            self.cheap(first), self.cheap(second)
        )
        for weight, kernel, columns in self.parts:
            covariance += weight * kernel.between(first[:, columns], second[:, columns])
        return covariance

    def slopes(self, point: Floats, others: Floats) -> tuple[Floats, Floats]:
        prior = np.full(len(point), 1e-12)
        along = self.cheap.slopes(point)
        covariance = self.slope_variance * np.outer(self.cheap(others), along)
        prior += self.slope_variance * along**2
        for weight, kernel, columns in self.parts:
            variances, shared = kernel.slopes(point[columns], others[:, columns])
            prior[columns] += weight * variances
            covariance[:, columns] += weight * shared
        return prior, covariance


@dataclass(frozen=True)
class _Expected:
    """The trend of a screened posterior."""

    cheap: Cheap
    plane: Plane

    def at(self, features: Floats) -> Floats:
        return SLOPE * self.cheap(features) + self.plane.at(features)

    def slopes(self, point: Floats) -> Floats:
        return SLOPE * self.cheap.slopes(point) + self.plane.slopes(point)


class Screened:
    def __init__(
        self,
        own: Fitting,
        look_up: Callable[[Integers], tuple[Pattern, Floats]],
        screen: Posterior,
        shares: int,
    ) -> None:
        """`own` fits without the screen. A plane in the first `shares` features is free."""
        self._own, self._look_up, self._screen, self._shares = own, look_up, screen, shares

    def posterior(self, results: TrainingSet) -> Posterior:
        own, screen = self._own.posterior(results), self._screen
        if screen.skill < LEAST_SKILL:
            return own
        screened = self._beside(own, results[np.searchsorted(results.numbers, own.numbers)])
        is_refuted = len(results) > self._shares + 2 and _miss(own) < _miss(screened) / 2
        return own if is_refuted else screened

    def _beside(self, own: Posterior, results: TrainingSet) -> Posterior:
        screen = self._screen
        patterns, correlations = self._look_up(results.numbers)
        fit = replace(own.fit, medium=Medium.side_by_side([own.fit.medium, screen.fit.medium]))
        features = fit.describe(patterns, correlations)
        everything, width = np.arange(features.shape[1]), own.features.shape[1]
        columns = np.delete(everything, np.s_[correlations.shape[1] : width])

        shares = features[:, : self._shares]
        predicted = screen.mean(features[:, columns])
        plane, centre, spread = _detrended(shares, predicted)
        if self._shares:  # both are energies, so they are in one unit
            spread = fit.scale / screen.fit.scale * SLOPE
        cheap = Cheap(screen, columns, plane, centre, spread or 1.0)
        targets = results.values / fit.scale if self._shares else own.targets
        trend = _Expected(cheap, _detrended(shares, targets)[0])

        terms = cheap.slopes(features[np.argmax(predicted)]) ** 2
        terms[: self._shares] = 0
        terms /= features.var(axis=0) @ terms or 1.0
        kernels = [own.kernel, screen.kernel, Kernel(terms, 0 * terms, 0.0, 0.0)]
        parts = list(zip(kernels, [everything[:width], columns, everything], strict=True))
        rows = np.searchsorted(results.numbers, results.choice(MOST_FITTED).numbers)
        some = features[rows]
        grams = [kernel.between(some[:, seen], some[:, seen]) for kernel, seen in parts]
        grams += [np.outer(cheap(some), cheap(some)), np.eye(len(some))]
        medians, widths = np.array(list(PRIOR.values())).T
        *weights, slope_variance, noise = fit_weights(
            np.array(grams),
            np.full(grams[0].shape, CONSTANT),
            targets[rows] - trend.at(some),
            own.variances[rows],
            np.log(medians),
            np.diag(widths**-2),
        )
        weighted = [(weight, *part) for weight, part in zip(weights, parts, strict=True)]
        mixture = Mixture(terms, terms, 0.0, noise, weighted, slope_variance, cheap)
        return Posterior(replace(fit, kernel=mixture), results, features, trend)


def _miss(posterior: Posterior) -> float:
    """Of each result, by what the others predict."""
    return float(np.median(np.abs(posterior.residuals)))


def _detrended(shares: Floats, values: Floats) -> tuple[Plane, float, float]:
    """The plane that explains most of the values, and the middle and spread of the rest."""
    plane = np.asarray(np.linalg.lstsq(shares, values)[0], np.float64)
    rest = values - shares @ plane
    return Plane(plane), float(np.median(rest)), float(rest.std())
