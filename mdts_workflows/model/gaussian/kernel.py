"""The Gaussian process's covariance, and its fit by marginal likelihood.

    k = constant + Σ linear[g] x_g·x'_g + curved Matérn(Σ sharpness[g] |x_g − x'_g|²) + noise

over the groups g of features. The linear part is a cluster expansion; the other takes the rest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize

from mdts_workflows.arrays import Floats, Integers

CONSTANT = 2.0
FIRST_NOISE = 0.05
LEAST_NOISE = 1e-6


class LogNormal(NamedTuple):
    median: Floats | float
    width: float
    """Of the logarithm."""


@dataclass(frozen=True)
class Prior:
    """Of a kernel's weights, for merits of unit variance. The first two may be given by group."""

    linear: LogNormal
    sharpness: LogNormal
    curved: LogNormal
    noise: LogNormal
    common: float = 0.0
    """The width of a factor that `linear` and `curved` share."""

    def spreads(self, group_of: Integers) -> Floats:
        """By feature: the typical size of its weight, with the groups' squares summing to one."""
        variances = np.broadcast_to(self.linear.median, group_of.max() + 1)
        return np.asarray(np.sqrt(variances / variances.sum())[group_of])

    def of_logarithms(self, groups: int) -> tuple[Floats, Floats]:
        """Their mean and precision."""
        parts, counts = (
            (self.linear, self.sharpness, self.curved, self.noise),
            [groups, groups, 1, 1],
        )
        medians = [np.broadcast_to(p.median, count) for p, count in zip(parts, counts, strict=True)]
        widths = np.repeat([part.width for part in parts], counts)
        shared = np.repeat([self.common, 0, self.common, 0], counts)
        covariance = np.diag(widths**2) + np.outer(shared, shared)
        return np.log(np.concatenate(medians)), np.linalg.inv(covariance)


UNINFORMED = Prior(
    linear=LogNormal(0.05, 2.0),
    sharpness=LogNormal(0.03, 1.5),
    curved=LogNormal(0.5, 2.0),
    noise=LogNormal(1e-3, 3.0),
)
NOISY = LogNormal(0.1, 1.5)


@dataclass(frozen=True)
class Kernel:
    linear: Floats
    """By feature, like the next."""
    sharpness: Floats
    curved: float
    noise: float

    def variance(self, features: Floats) -> Floats:
        return np.asarray(features**2 @ self.linear + CONSTANT + self.curved)

    def between(self, first: Floats, second: Floats) -> Floats:
        covariance = _matern(self.squared_distances(first, second))
        covariance *= self.curved
        covariance += first @ (second * self.linear).T
        covariance += CONSTANT
        return covariance

    def squared_distances(self, first: Floats, second: Floats) -> Floats:
        squares = first @ (second * (-2 * self.sharpness)).T
        squares += (first**2 @ self.sharpness)[:, None]
        squares += second**2 @ self.sharpness
        return np.asarray(squares)

    def slopes(self, point: Floats, others: Floats) -> tuple[Floats, Floats]:
        """The prior variance of the gradient at `point`, and its covariance with `others`."""
        steepness = self.curved * _matern_slope(self.squared_distances(point[None], others)[0])
        covariance = others * self.linear
        covariance += 2 * steepness[:, None] * (point - others) * self.sharpness
        return self.linear + 5 / 3 * self.curved * self.sharpness, covariance


def rough_kernel(group_of: Integers) -> Kernel:
    """The prior's medians, with room for a poor fit."""
    linear, sharpness = (
        np.full(len(group_of), p.median) for p in (UNINFORMED.linear, UNINFORMED.sharpness)
    )
    return Kernel(linear, sharpness, float(UNINFORMED.curved.median), noise=0.01)


def _matern(squares: Floats) -> Floats:
    """Matérn 5/2. It overwrites its argument: these are the largest arrays of a proposal."""
    np.abs(squares, out=squares)
    squares *= 5 / 3
    root = np.sqrt(squares)
    root *= -(3**0.5)
    squares -= root
    squares += 1
    squares *= np.exp(root, out=root)
    return squares


def _matern_slope(squares: Floats) -> Floats:
    """The derivative by the squared distance."""
    root = np.sqrt(5 * np.abs(squares))
    return np.asarray(-5 / 6 * (1 + root) * np.exp(-root))


class Likelihood:
    """Of standardised merits with known `variances`, given the logarithms of the weights."""

    def __init__(
        self,
        features: Floats,
        group_of: Integers,
        merits: Floats,
        variances: Floats,
        prior: Prior = UNINFORMED,
    ):
        self._group_of, self._merits, self._variances = group_of, merits, variances
        groups = int(group_of.max(initial=-1)) + 1
        parts = [features[:, group_of == group] for group in range(groups)]
        count = len(merits)
        self._grams = np.array([part @ part.T for part in parts]).reshape(groups, count**2)
        self._norms = self._grams[:, :: count + 1].copy()
        self._centre, self._precision = prior.of_logarithms(groups)

    def fit(self, most_noise: float = 10.0) -> tuple[Kernel, float]:
        """The most probable kernel, and the negative logarithm of its posterior density."""
        bounds = [(-16.0, 6.0)] * (len(self._centre) - 1)
        bounds.append((np.log(LEAST_NOISE), np.log(most_noise)))
        options = {"maxfun": 40, "ftol": 1e-4, "gtol": 0.05}
        start = np.append(self._centre[:-1], np.log(min(FIRST_NOISE, most_noise)))
        found = minimize(
            self._cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        weights = np.exp(found.x)
        linear, sharpness = weights[:-2].reshape(2, -1)[:, self._group_of]
        return Kernel(linear, sharpness, weights[-2], weights[-1]), float(found.fun)

    def _cost(self, logarithms: Floats) -> tuple[float, Floats]:
        weights, count = np.exp(logarithms), len(self._merits)
        mixtures = weights[:-2].reshape(2, -1)
        curved, noise = weights[-2:]
        covariance, products = (mixtures @ self._grams).reshape(2, count, count)
        squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
        slope = _matern_slope(squares)
        matern = _matern(squares)
        covariance += curved * matern + CONSTANT
        lower = factorise(covariance, noise + self._variances)
        solved = cho_solve((lower, True), self._merits, check_finite=False)
        offsets = logarithms - self._centre
        restoring = self._precision @ offsets
        cost = (self._merits @ solved + offsets @ restoring) / 2 + np.log(lower.diagonal()).sum()

        # Twice the derivative of the cost by each element of the covariance.
        pull = invert(lower) - np.outer(solved, solved)
        slope *= pull
        by_linear, by_products = np.stack([pull.ravel(), slope.ravel()]) @ self._grams.T
        by_sharpness = 2 * curved * (self._norms @ slope.sum(axis=1) - by_products)
        rest = [np.vdot(pull, matern), pull.trace()]
        gradient = np.concatenate([by_linear, by_sharpness, rest]) * weights / 2
        return cost, gradient + restoring


def fit_weights(
    parts: Floats,
    known: Floats,
    targets: Floats,
    variances: Floats,
    centre: Floats,
    precision: Floats,
) -> Floats:
    """The most probable weights of these covariances, under a normal prior on their logarithms."""
    flat = parts.reshape(len(parts), -1)

    def cost(logarithms: Floats) -> tuple[float, Floats]:
        weights = np.exp(logarithms)
        lower = factorise(known + (weights @ flat).reshape(known.shape), variances)
        solved = cho_solve((lower, True), targets, check_finite=False)
        pull = precision @ (logarithms - centre)
        total = targets @ solved + pull @ (logarithms - centre)
        gradient = flat @ (invert(lower) - np.outer(solved, solved)).ravel() * weights / 2
        return total / 2 + np.log(lower.diagonal()).sum(), gradient + pull

    bounds = [(np.log(LEAST_NOISE), 10.0)] * len(parts)
    options = {"maxfun": 40, "ftol": 1e-5, "gtol": 0.02}
    found = minimize(cost, centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(np.exp(found.x))


def factorise(covariance: Floats, variances: Floats) -> Floats:
    """The Cholesky factor of the covariance plus noise, which it overwrites."""
    # Rounding errors scale with the largest element, and must not outweigh the noise.
    covariance[np.diag_indices(len(variances))] += variances + 1e-11 * covariance.max(initial=0)
    return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))


def invert(lower: Floats) -> Floats:
    """The inverse of the matrix whose Cholesky factor is `lower`."""
    half = dpotri(lower, lower=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return np.asarray(inverse)
