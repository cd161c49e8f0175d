"""Fitting a Gaussian process: when to refit, and to which results."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.gaussian.kernel import (
    NOISY,
    UNINFORMED,
    Kernel,
    Likelihood,
    Prior,
    factorise,
    rough_kernel,
)
from mdts_workflows.model.gaussian.posterior import Fit, Posterior
from mdts_workflows.model.gaussian.training import (
    WILD_VARIANCE,
    TrainingSet,
    standardised,
    usual_range,
)
from mdts_workflows.model.waves import Medium, Stack, fit_medium

MOST_RESULTS = 600
MOST_FITTED = 250  # results that the kernel's weights are fitted to
LEAST_FOR_WAVES = 10
LEAST_TO_DOUBT = 6  # results, before any prior but the first is tried
HANDICAP = 2.0  # of each further prior, in the logarithm of its chance
SLIGHT_NOISE = 1e-3  # of the values' variance
TWINS = 0.01  # of the mean squared distance between features


class Regression:
    """Refits the kernel at set numbers of results, so it depends on the results alone."""

    def __init__(
        self,
        look_up: Callable[[Integers], tuple[Pattern, Floats]],
        group_of: Integers,
        priors: Sequence[Prior] = (UNINFORMED,),
        stack: Stack | None = None,
        is_noisy: bool = False,
    ) -> None:
        """`look_up` gives trials' patterns and correlations. Only a `stack` has waves.

        The first of the `priors` holds until the results favour another. With `is_noisy`, the user
        has said that the values are, so noise is expected.
        """
        self._priors, self._is_noisy = priors, is_noisy
        self._look_up, self._group_of, self._stack = look_up, group_of, stack
        self._fit: tuple[bytes, Fit] | None = None
        self._posterior: tuple[bytes, Posterior] | None = None

    def posterior(self, results: TrainingSet) -> Posterior:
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

    def _refit(self, results: TrainingSet) -> Fit:
        patterns, features = self._look_up(results.numbers)
        tame = np.clip(results.values, *usual_range(results.values))
        centre = float(np.median(tame))
        spread = float(np.abs(tame - centre).max())
        # Divided before it is squared, which could overflow.
        scale = spread * float(((tame - centre) / spread).std()) if spread else abs(centre) or 1.0
        scale = max(scale, float(np.median(results.errors)))
        targets, stated = standardised(results, centre, scale)
        medium, group_of = Medium.absent(), self._group_of
        if self._stack is not None and len(results) >= LEAST_FOR_WAVES:
            rough = rough_kernel(group_of)
            lower = factorise(rough.between(features, features), stated + rough.noise)
            medium = fit_medium(self._stack, patterns, targets, lower)
            features = np.hstack([features, medium.of(patterns)])
            group_of = np.append(group_of, np.full(len(medium.offset), group_of.max() + 1))
        variances, outliers, doubted = stated, 0, results.numbers[:0]
        for _ in range(3):
            kernel = self._likeliest(features, group_of, targets, variances, bool(stated.any()))
            fit = Fit(kernel, medium, centre, scale, doubted)
            posterior = Posterior(fit, results, features)
            gross = results.numbers[posterior.gross]
            if not np.array_equal(gross, doubted):
                variances, doubted = stated + WILD_VARIANCE * posterior.gross, gross
            elif posterior.outliers.sum() > outliers:
                variances, outliers = posterior.variances, posterior.outliers.sum()
            else:
                break
        return fit

    def _likeliest(
        self,
        features: Floats,
        group_of: Integers,
        targets: Floats,
        variances: Floats,
        has_errors: bool,
    ) -> Kernel:
        fits: list[tuple[float, Kernel]] = []
        for prior in self._priors[: None if len(targets) >= LEAST_TO_DOUBT else 1]:
            if self._is_noisy and not has_errors:
                noisy = replace(prior, noise=NOISY)
                kernel, cost = Likelihood(features, group_of, targets, variances, noisy).fit()
            else:
                likelihood = Likelihood(features, group_of, targets, variances, prior)
                kernel, cost = _fit_kernel(likelihood, features)
            fits.append((cost + HANDICAP * len(fits), kernel))
        return min(fits, key=lambda fit: fit[0])[1]


def _fit_kernel(likelihood: Likelihood, features: Floats) -> tuple[Kernel, float]:
    """The best kernel and its cost: one without noise, if that explains the results as well.

    A rugged landscape can pass for a noisy one, and then an exact optimum would be smoothed away.
    """
    kernel, cost = likelihood.fit()
    if kernel.noise < 3 * SLIGHT_NOISE:
        return kernel, cost
    # Patterns that the features hardly tell apart may differ without any noise.
    products = features @ features.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    if (squares < TWINS * squares.mean()).sum() > len(squares):
        return kernel, cost
    exact, exact_cost = likelihood.fit(SLIGHT_NOISE)
    return (exact, exact_cost) if exact_cost < cost else (kernel, cost)


def _last_refit(count: int) -> int:
    refit = 1
    while (following := refit + min(1 + refit // 10, 50)) <= count:
        refit = following
    return refit
