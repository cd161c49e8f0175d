"""Features of a stack of layers: how it would reflect a wave, frequency by frequency.

Interference depends on the whole sequence, and short clusters cannot express it. The model is the
plainest one, a scalar wave in a continuum. Each species has an impedance and a delay, which are
fitted to the results; it stands in alike for phonons, electrons and light.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import minimize

from mdts_workflows.arrays import Floats, Integers, Pattern

BANDS = 24
GUESSES = 30
REFINEMENTS = 12  # for each parameter
_WIDTH = 0.45  # of the normal prior on each logarithm


class Stack(NamedTuple):
    """Layer l is the positions line[starts[l]:starts[l + 1]]."""

    line: Integers
    starts: Integers
    species: int


@dataclass(frozen=True)
class Medium:
    stack: Stack
    matrices: Floats
    """By species, element (diagonal, upper, minus lower) and frequency: one layer's transfer."""
    bands: Floats
    """By frequency and feature."""
    offset: Floats

    @classmethod
    def absent(cls) -> "Medium":
        """One with no features, for a problem that is no stack."""
        stack = Stack(np.zeros(0, np.int64), np.zeros(1, np.int64), 0)
        return cls(stack, np.zeros((0, 3, 0)), np.zeros((0, 0)), np.zeros(0))

    @classmethod
    def side_by_side(cls, media: "list[Medium]") -> "Medium":
        """One with the frequencies and the features of them all, in their order."""
        present = [medium for medium in media if len(medium.bands)]
        if len(present) < 2:
            return (present or media)[0]
        return cls(
            present[0].stack,
            np.concatenate([medium.matrices for medium in present], axis=2),
            block_diag(*(medium.bands for medium in present)),
            np.concatenate([medium.offset for medium in present]),
        )

    def of(self, patterns: Pattern) -> Floats:
        spectra = _spectra(self.stack, self.matrices, np.array(patterns, np.int8))
        return spectra @ self.bands + self.offset


def fit_medium(stack: Stack, patterns: Pattern, targets: Floats, lower: Floats) -> Medium:
    """The medium that best explains what the covariance with Cholesky factor `lower` does not."""
    species = stack.species
    count = min(max(3 * (len(stack.starts) - 1), 48), 160) // 8 * 8
    frequencies = (np.arange(count) + 0.5) / count
    bands = np.exp(-((frequencies[:, None] * BANDS - 0.5 - np.arange(BANDS)) ** 2))
    whitening = solve_triangular(lower, np.eye(len(lower)), lower=True, check_finite=False)
    white = whitening @ targets
    strengths = np.geomspace(0.3, 3000, 9)[:, None]

    def medium(logarithms: Floats) -> tuple[Medium, Floats]:
        impedance, delay = np.exp(np.clip(logarithms, -1.5, 1.5)).reshape(2, species, 1)
        phase = np.pi / 2 * delay * frequencies
        sine = np.sin(phase)
        matrices = np.stack([np.cos(phase), sine / impedance, sine * impedance], axis=1)
        features = _spectra(stack, matrices, patterns) @ bands
        mean = features.mean(axis=0)
        scale = (features.var(axis=0).sum() + 1e-6) ** -0.5
        return Medium(stack, matrices, bands * scale, -mean * scale), (features - mean) * scale

    def cost(logarithms: Floats) -> float:
        """Minus the log evidence, at the best overall scale and weight of the spectra."""
        features = whitening @ medium(logarithms)[1]
        powers, axes = np.linalg.eigh(features.T @ features)
        explained = (white @ features @ axes) ** 2 / (powers + 1 / strengths)
        left = np.maximum(white @ white - explained.sum(axis=1), 1e-12)
        costs = len(white) * np.log(left) + np.log1p(strengths * np.abs(powers)).sum(axis=1)
        return float(costs.min() + logarithms @ logarithms / _WIDTH**2) / 2

    rng = np.random.default_rng(0)
    guesses = rng.normal(0, 0.25, (GUESSES * species // 2, 2, species))
    guesses[::2, 1] = guesses[::2, 0]  # as where only the mass or only the refractive index differs
    start = min(guesses.reshape(len(guesses), -1), key=cost)
    simplex = np.vstack([start, start + 0.12 * np.eye(len(start))])
    options = {
        "initial_simplex": simplex,
        "maxfev": REFINEMENTS * len(start),
        "fatol": 0.1,
        "xatol": 1,
    }
    return medium(minimize(cost, start, method="Nelder-Mead", options=options).x)[0]


@njit(cache=True)
def _spectra(stack: Stack, matrices: Floats, patterns: Pattern) -> Floats:
    spectra = np.zeros((len(patterns), matrices.shape[2]))
    work = np.zeros((7, matrices.shape[2]))
    for index in range(len(patterns)):
        reflect(stack, matrices, patterns[index], work, spectra[index])
    return spectra


@njit(cache=True, error_model="numpy")
def reflect(
    stack: Stack, matrices: Floats, pattern: Pattern, work: Floats, spectrum: Floats
) -> None:
    """Write the reflectance between like leads. A mixed layer has its members' mean matrix."""
    line, starts, _ = stack
    count = len(spectrum)
    a, b, c, d, mixed = work[0], work[1], work[2], work[3], work[4:7]
    for f in range(count):
        a[f], b[f], c[f], d[f] = 1.0, 0.0, 0.0, 1.0
    for layer in range(len(starts) - 1):
        members = starts[layer + 1] - starts[layer]
        matrix = matrices[pattern[line[starts[layer]]]]
        if members > 1:
            matrix = mixed
            matrix.fill(0.0)
            for entry in range(starts[layer], starts[layer + 1]):
                own, share = matrices[pattern[line[entry]]], 1 / members
                for element in range(3):
                    for f in range(count):
                        matrix[element, f] += share * own[element, f]
        for f in range(count):
            cosine, upper, lower = matrix[0, f], matrix[1, f], matrix[2, f]
            a[f], c[f] = cosine * a[f] + upper * c[f], cosine * c[f] - lower * a[f]
            b[f], d[f] = cosine * b[f] + upper * d[f], cosine * d[f] - lower * b[f]
    for f in range(count):
        whole = (a[f] + d[f]) ** 2 + (b[f] - c[f]) ** 2
        spectrum[f] = ((a[f] - d[f]) ** 2 + (b[f] + c[f]) ** 2) / (whole + 1e-300)
