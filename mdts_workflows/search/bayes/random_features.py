"""COMBO's model (Ueno et al., Mater. Discov. 4, 18, 2016): a Gaussian process in random features.

The kernel is exp(-d / length), where d is the number of positions at which two patterns differ.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_solve, cholesky, lapack, solve_triangular

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.search.bayes.cholesky import add_outer_product

_MOST_FITTED = 300  # results that the kernel is fitted to
_CHUNK = 4096
_MOST_KEPT = 50_000_000  # features of the candidates; beyond this they are made anew each time


def one_hot(patterns: Pattern, species: int) -> NDArray[np.float32]:
    return np.eye(species, dtype=np.float32)[patterns].reshape(len(patterns), -1)


class RandomFeatures:
    """Bayesian linear regression of standardised merits, with a unit prior on the weights."""

    def __init__(
        self,
        candidates: Pattern,
        species: int,
        count: int,
        results: tuple[Pattern, Floats],
        rng: np.random.Generator,
    ) -> None:
        """The kernel is fitted to `results`, but they count only once passed to `learn`."""
        self._candidates, self._species = candidates, species
        patterns, merits = results
        fitted = rng.permutation(len(merits))[:_MOST_FITTED]
        length, signal, self._noise = _fit_kernel(patterns[fitted], merits[fitted])
        shape = (candidates.shape[1] * species, count)
        self._waves = rng.normal(0, length**-0.5, shape).astype(np.float32)
        self._phases = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
        self._amplitude = float(np.sqrt(2 * signal / count))
        self._upper = np.eye(count)  # the Cholesky factor of the weights' precision
        self._moment = np.zeros(count)
        self._kept: list[NDArray[np.float32]] = []
        if len(candidates) * count <= _MOST_KEPT:
            self._kept = list(self._chunks(candidates))

    def learn(self, patterns: Pattern, merits: Floats, errors: Floats) -> None:
        weights = 1 / np.sqrt(self._noise + errors**2)
        # A new factorisation costs as much as a few dozen rank-one updates.
        precision = self._upper.T @ self._upper if len(merits) > 30 else None
        for start, features in enumerate(self._chunks(patterns)):
            rows = slice(start * _CHUNK, (start + 1) * _CHUNK)
            weighted = features * weights[rows, None]
            self._moment += (merits[rows] * weights[rows]) @ weighted
            if precision is not None:
                precision += weighted.T @ weighted
            else:
                for row in weighted:
                    add_outer_product(self._upper, row)
        if precision is not None:
            self._upper = np.ascontiguousarray(cholesky(precision))

    def sample(self, rng: np.random.Generator) -> Floats:
        """Every candidate's merit under one draw of the weights."""
        draw = rng.standard_normal(len(self._moment))
        weights = self._mean_weights() + solve_triangular(self._upper, draw, check_finite=False)
        single = weights.astype(np.float32)
        return np.concatenate([chunk @ single for chunk in self._of_candidates()], dtype=float)

    def predict(self, pending: Pattern) -> tuple[Floats, Floats]:
        """Every candidate's mean and deviation, as if `pending` had come out as expected."""
        upper = self._upper.copy()
        for features in self._chunks(pending):
            for row in features / np.sqrt(np.float64(self._noise)):
                add_outer_product(upper, row)
        inverse = lapack.dtrtri(upper.T, lower=True)[0].astype(np.float32)
        weights = self._mean_weights().astype(np.float32)
        means, deviations = [], []
        for chunk in self._of_candidates():
            means.append(chunk @ weights)
            whitened = blas.strmm(1.0, inverse, chunk.T, lower=True)
            deviations.append(np.sqrt(np.einsum("ij,ij->j", whitened, whitened)))
        return np.concatenate(means, dtype=float), np.concatenate(deviations, dtype=float)

    def predict_one(self, pattern: Pattern) -> tuple[float, float]:
        features = next(self._chunks(pattern[None]))[0].astype(float)
        whitened = solve_triangular(self._upper, features, trans="T", check_finite=False)
        return float(features @ self._mean_weights()), float(np.linalg.norm(whitened))

    def _mean_weights(self) -> Floats:
        weights: Floats = cho_solve((self._upper.T, True), self._moment, check_finite=False)
        return weights

    def _of_candidates(self) -> Iterator[NDArray[np.float32]]:
        return iter(self._kept) if self._kept else self._chunks(self._candidates)

    def _chunks(self, patterns: Pattern) -> Iterator[NDArray[np.float32]]:
        for start in range(0, len(patterns), _CHUNK):
            angles = one_hot(patterns[start : start + _CHUNK], self._species) @ self._waves
            angles += self._phases
            np.cos(angles, out=angles)
            angles *= self._amplitude
            yield angles


def _fit_kernel(patterns: Pattern, merits: Floats) -> tuple[float, float, float]:
    """The length, signal variance and noise variance of greatest marginal likelihood."""
    distances = (patterns[:, None] != patterns[None]).sum(axis=2)
    ratios = np.logspace(-3, 0, 7)
    fits = []
    for length in distances.mean() * np.array([0.25, 0.5, 1, 2, 4]):
        eigenvalues, vectors = np.linalg.eigh(np.exp(-distances / length))
        spectra = eigenvalues.clip(0) + ratios[:, None]
        signals = ((merits @ vectors) ** 2 / spectra).mean(axis=1).clip(1e-6)
        costs = np.log(signals) + np.log(spectra).mean(axis=1)
        best = int(costs.argmin())
        fits.append((costs[best], length, signals[best], signals[best] * ratios[best]))
    _, length, signal, noise = min(fits)
    return float(length), float(signal), float(noise)
