"""A Gaussian process on a bounded choice of the results, which outliers cannot spoil."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from mdts_workflows.search.guided.kernel import Kernel, Likelihood, factorise, rough_kernel
from mdts_workflows.search.guided.neighbours import Floats, Integers
from mdts_workflows.search.guided.waves import Medium, Stack, fit_medium
from mdts_workflows.search.history import Pattern

MOST_RESULTS = 600
MOST_FITTED = 250  # results that the kernel's weights are fitted to
LEAST_FOR_WAVES = 10
SLIGHT_NOISE = 1e-3  # of the values' variance
NOISE_EVIDENCE = 4.0  # logarithm of the odds at which values count as noisy
TWINS = 0.01  # of the mean squared distance between features
OUTLIER_GAP = 8.0  # times the range of all the values nearer the middle
OUTLIER_SCORE = 7.0  # robust standard deviations from what the other results predict


@dataclass(frozen=True)
class Results:
    numbers: Integers
    values: Floats
    errors: Floats
    """Zero where none was stated."""

    def __getitem__(self, rows: Integers | slice) -> "Results":
        return Results(self.numbers[rows], self.values[rows], self.errors[rows])

    def __len__(self) -> int:
        return len(self.numbers)

    def fingerprint(self) -> bytes:
        return self.numbers.tobytes() + self.values.tobytes() + self.errors.tobytes()

    def choice(self, most: int) -> "Results":
        """The best, the latest, and an even spread of the rest."""
        count = len(self)
        if count <= most:
            return self
        chosen = np.zeros(count, bool)
        chosen[np.argpartition(-self.values, most // 3)[: most // 3]] = True
        chosen[-(most // 4) :] = True
        rest = np.flatnonzero(~chosen)
        # Scrambled numbers rather than a stride: the choice then changes little between steps.
        scrambled, places = self.numbers[rest] * 2654435761 % 2**32, most - chosen.sum()
        chosen[rest[np.argpartition(scrambled, places)[:places]]] = True
        return self[np.flatnonzero(chosen)]


@dataclass(frozen=True)
class Fit:
    """The kernel describes (value − centre) / scale."""

    kernel: Kernel
    medium: Medium
    centre: float
    scale: float
    is_noisy: bool

    def describe(self, patterns: Pattern, correlations: Floats) -> Floats:
        """All the features: the clusters' correlations, then the spectrum."""
        return np.hstack([correlations, self.medium.of(patterns)])


class Posterior:
    """Means and variances are standardised, as `fit` says."""

    def __init__(self, fit: Fit, results: Results, features: Floats) -> None:
        self.fit, self.kernel = fit, fit.kernel
        self.numbers, self.features = results.numbers, features
        self.targets, self.variances = _standardised(results, fit.centre, fit.scale)
        covariance = self.kernel.between(features, features)
        self.outliers = self._solve(covariance)
        if self.outliers.any():
            self.variances = self.variances + np.where(self.outliers, self.residuals**2, 0)
            self._solve(covariance)
        self.means: Floats = covariance @ self.weights
        self._known = features

    def _solve(self, covariance: Floats) -> NDArray[np.bool_]:
        """Returns which results are far from what the others predict."""
        self._lower = factorise(covariance.copy(), self.variances + self.kernel.noise)
        self._whitening = dtrtri(self._lower, lower=True)[0]
        self.weights: Floats = cho_solve((self._lower, True), self.targets, check_finite=False)
        precision = np.einsum("ij,ij->j", self._whitening, self._whitening)
        self.residuals: Floats = self.weights / precision  # each left out in turn
        scores = np.abs(self.weights) / np.sqrt(precision)
        far = scores > OUTLIER_SCORE * 1.48 * np.median(scores)
        return np.asarray(far & (np.abs(self.residuals) > 0.3) & (len(scores) >= 12))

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
        return self.kernel.between(features, self.features) @ self.weights

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean, and the variance without the noise."""
        covariance = self.kernel.between(features, self._known)
        mean = covariance[:, : len(self.weights)] @ self.weights
        white = dtrmm(1.0, self._whitening, covariance.T, lower=True, overwrite_b=True)
        variance = self.kernel.variance(features) - np.einsum("ij,ij->j", white, white)
        return mean, np.maximum(variance, 1e-12)

    def draw_slopes(self, point: Floats, daring: Floats, rng: np.random.Generator) -> Floats:
        """Gradients at `point`: the mean one, plus each `daring` times a random deviation."""
        prior, covariance = self.kernel.slopes(point, self.features)
        draws = rng.standard_normal((len(daring), len(prior))) * daring[:, None]
        implied = covariance @ (draws / np.sqrt(prior)).T
        corrections = cho_solve((self._lower, True), implied, check_finite=False)
        return np.asarray(draws * np.sqrt(prior) + (self.weights - corrections.T) @ covariance)


class Regression:
    """Refits the kernel at set numbers of results, so it depends on the results alone."""

    def __init__(
        self,
        look_up: Callable[[Integers], tuple[Pattern, Floats]],
        group_of: Integers,
        stack: Stack | None = None,
    ) -> None:
        """`look_up` gives trials' patterns and correlations. With no `stack`, there are no waves."""
        self._look_up, self._group_of, self._stack = look_up, group_of, stack
        self._fit: tuple[bytes, Fit] | None = None
        self._posterior: tuple[bytes, Posterior] | None = None

    def posterior(self, results: Results) -> Posterior:
        chosen = results.choice(MOST_RESULTS)
        fitted = results[: _last_refit(len(results))].choice(MOST_FITTED)
        if fitted.values.min() == fitted.values.max():
            fitted = results.choice(MOST_FITTED)
        if self._fit is None or self._fit[0] != fitted.fingerprint():
            self._fit, self._posterior = (fitted.fingerprint(), self._refit(fitted)), None
        if self._posterior is None or self._posterior[0] != chosen.fingerprint():
            fit = self._fit[1]
            posterior = Posterior(fit, chosen, fit.describe(*self._look_up(chosen.numbers)))
            self._posterior = chosen.fingerprint(), posterior
        return self._posterior[1]

    def _refit(self, results: Results) -> Fit:
        patterns, features = self._look_up(results.numbers)
        tame = np.clip(results.values, *_usual_range(results.values))
        centre = float(np.median(tame))
        spread = float(np.abs(tame - centre).max())
        # Divided before it is squared, which could overflow.
        scale = spread * float(((tame - centre) / spread).std()) if spread else 1.0
        scale = max(scale, float(np.median(results.errors)))
        targets, stated = _standardised(results, centre, scale)
        medium, group_of = Medium.absent(), self._group_of
        if self._stack is not None and len(results) >= LEAST_FOR_WAVES:
            rough = rough_kernel(group_of)
            lower = factorise(rough.between(features, features), stated + rough.noise)
            medium = fit_medium(self._stack, patterns, targets, lower)
            features = np.hstack([features, medium.of(patterns)])
            group_of = np.append(group_of, np.full(len(medium.offset), group_of.max() + 1))
        variances, outliers = stated, 0
        for _ in range(3):
            kernel, is_noisy = _fit_kernel(features, group_of, targets, variances)
            posterior = Posterior(Fit(kernel, medium, centre, scale, is_noisy), results, features)
            if posterior.outliers.sum() <= outliers:
                break
            variances, outliers = posterior.variances, posterior.outliers.sum()
        return posterior.fit


def _fit_kernel(
    features: Floats, group_of: Integers, targets: Floats, variances: Floats
) -> tuple[Kernel, bool]:
    """The best kernel, and whether no kernel can do without noise.

    A rugged landscape can pass for a noisy one, and then an exact optimum would be smoothed away.
    """
    kernel, cost = Likelihood(features, group_of, targets, variances).fit()
    if kernel.noise < 3 * SLIGHT_NOISE:
        return kernel, False
    # Patterns that the features hardly tell apart may differ without any noise.
    products = features @ features.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    has_twin = (squares < TWINS * squares.mean()).sum(axis=1) > 1
    excused = variances + kernel.noise * has_twin
    exact, exact_cost = Likelihood(features, group_of, targets, excused).fit(SLIGHT_NOISE)
    if exact_cost < cost and not has_twin.any():
        return exact, False
    return kernel, exact_cost - cost > NOISE_EVIDENCE


def _last_refit(count: int) -> int:
    refit = 1
    while (following := refit + min(1 + refit // 10, 50)) <= count:
        refit = following
    return refit


def _usual_range(values: Floats) -> tuple[float, float]:
    """Grows outwards from the middle values, until only a wide gap is left on either side."""
    levels = np.unique(values).tolist()
    if len(levels) < 5:
        return levels[0], levels[-1]
    low, high = len(levels) // 4, len(levels) - 1 - len(levels) // 4
    while True:
        reach = OUTLIER_GAP * (levels[high] - levels[low])
        lower = int(np.searchsorted(levels, levels[low] - reach))
        higher = int(np.searchsorted(levels, levels[high] + reach, side="right")) - 1
        if (lower, higher) == (low, high):
            return levels[low], levels[high]
        low, high = lower, higher


def _standardised(results: Results, centre: float, scale: float) -> tuple[Floats, Floats]:
    """Targets and their known variances. A wild value is clipped, and carries little weight."""
    tame = np.clip(results.values, *_usual_range(results.values))
    variances = np.minimum(results.errors / scale, 1e6) ** 2
    return np.clip((tame - centre) / scale, -1e6, 1e6), variances + 100 * (tame != results.values)
