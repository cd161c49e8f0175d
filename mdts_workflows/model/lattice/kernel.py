"""The covariance of energies on a lattice, and its fit by marginal likelihood.

    k = any plane in the composition x + a cluster expansion + the springs' relaxation
        + smooth(x, x') (1 + pair terms) + Matérn(all terms) + noise

Interactions fall with a cluster's size and order. Pair interactions drift with the composition,
as the volume and the filling of the bands do. The results set how much each part matters.
"""

from dataclasses import dataclass

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.model.gaussian.kernel import Kernel, fit_weights
from mdts_workflows.model.lattice.features import LatticeFeatures

PLANE = 1e4  # the variance of the plane's slopes, which is to say that they are free
# The median size of each part, that of the nearest pairs being 1.
SIZES = {
    "nearest": 1.0,
    "pairs": 0.6,
    "triplets": 0.2,
    "quadruplets": 0.07,
    "sites": 1.0,
    "charges": 0.05,
    "relaxation": 0.07,
    "drifting pairs": 0.4,
    "mixing": 0.4,
    "curved": 0.07,
    "noise": 0.02,
}
WIDTH, COMMON_WIDTH = 0.8, 3.0  # of the logarithm of each size, and of a factor on them all
# The power of a cluster's size by which its interaction falls.
DECAY = {"pairs": 3.0, "triplets": 5.0, "quadruplets": 6.0}
SMOOTHNESS = 1.6  # of the range of the composition
IONIC = 3.0  # the size of the electrostatics, and what is expected of it, where charges are stated
ORDERING, RELAXING = 0.4, 0.05  # what is expected of those two parts, in the same unit


@dataclass(frozen=True)
class LatticeKernel(Kernel):
    drifting: Floats
    mixing: float
    steepness: Floats
    """By species: one over the change in its share over which the drifting parts forget."""

    def variance(self, features: Floats) -> Floats:
        return np.asarray(super().variance(features) + features**2 @ self.drifting + self.mixing)

    def between(self, first: Floats, second: Floats) -> Floats:
        used = np.flatnonzero(self.drifting)
        drift = first[:, used] @ (second[:, used] * self.drifting[used]).T + self.mixing
        return super().between(first, second) + drift * self._smooth(first, second)

    def slopes(self, point: Floats, others: Floats) -> tuple[Floats, Floats]:
        prior, covariance = super().slopes(point, others)
        smooth, count = self._smooth(others, point[None]), len(self.steepness)
        drift = others * self.drifting * smooth
        by_shares = 2 * self.steepness**2 * (others - point)[:, :count]
        drift[:, :count] = by_shares * (drift @ point[:, None] + self.mixing * smooth)
        prior = prior + self.drifting
        prior[:count] += 2 * self.steepness**2 * (point**2 @ self.drifting + self.mixing)
        return prior, covariance + drift

    def _smooth(self, first: Floats, second: Floats) -> Floats:
        one, other = (rows[:, : len(self.steepness)] * self.steepness for rows in (first, second))
        squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
        return np.asarray(np.exp(-squares))


class Prior:
    """What is expected of the features before any result."""

    def __init__(self, features: LatticeFeatures) -> None:
        expansion, self.species = features.expansion, features.species
        self._terms, self._width = expansion.terms, features.width
        self._columns = [terms.functions.shape[1] for terms in self._terms]
        ranges = np.where(features.ranges > 0, features.ranges, np.inf)
        self._steepness = 1 / (SMOOTHNESS * ranges)
        parts = {kind: self._falling(kind, power) for kind, power in DECAY.items()}
        parts |= {kind: self._falling(kind, 0) for kind in ("sites", "charges")}
        parts["nearest"] = self._falling("pairs", 6, 1.2)
        parts["relaxation"] = np.eye(1, self._width, self._width - 1)[0]
        self._linear = np.array([parts[name] for name in SIZES if name in parts])
        self._drifting = self._falling("pairs", 2.5)
        self._sharpness = self._falling("pairs", 2) / 2
        self._sharpness += self._falling("triplets", 4) / 4 + self._falling("quadruplets", 4) / 8
        self._sharpness[: self.species] = 0.08 / ranges**2
        self._sharpness += 1e-9  # `slopes` needs a variance for every feature
        sizes = SIZES | {"charges": IONIC} if expansion.has_charges else SIZES
        # Orderings spread about half as widely as the nearest pairs' coefficient.
        self._centre = 2 * np.log(2 * np.array(list(sizes.values())))
        spread = 4 * (WIDTH**2 * np.eye(len(sizes)) + COMMON_WIDTH**2)
        self._precision = np.asarray(np.linalg.inv(spread), np.float64)
        likeness = self._by_column([expansion.likeness(terms) for terms in self._terms])
        likeness *= parts["nearest"]
        self._leaning = ORDERING * likeness / (np.linalg.norm(likeness) or 1)
        self._leaning[-1] = -RELAXING
        if expansion.has_charges:
            self._leaning[parts["charges"] > 0] = IONIC

    def typical(self) -> LatticeKernel:
        return self._kernel(np.exp(self._centre))

    def leaning(self, kernel: Kernel) -> Floats:
        """An energy's expected slopes: unlike neighbours attract, and relaxing is a gain.

        Where they repel, the lattice separates, and there is little for a search to find.
        """
        return np.asarray(self._leaning * np.sqrt(kernel.linear[self._linear[0] > 0].sum()))

    def fit(self, features: Floats, targets: Floats, variances: Floats) -> LatticeKernel:
        """The most probable kernel for these standardised results."""
        shares, parts = features[:, : self.species], np.array(self._parts(features))
        known = PLANE * shares @ shares.T
        return self._kernel(
            fit_weights(parts, known, targets, variances, self._centre, self._precision)
        )

    def _parts(self, features: Floats) -> list[Floats]:
        """The covariance of each part, at unit weight."""
        nothing = self._kernel(np.zeros(len(SIZES)), 0).between(features, features)
        parts = [(features * weights) @ features.T for weights in self._linear]
        for weights in np.eye(len(SIZES))[len(parts) : -1]:
            parts.append(self._kernel(weights, 0).between(features, features) - nothing)
        return [*parts, np.eye(len(features))]

    def _kernel(self, weights: Floats, plane: float = PLANE) -> LatticeKernel:
        linear = weights[: len(self._linear)] @ self._linear
        linear[: self.species] = plane
        drifting, mixing, curved, noise = weights[len(self._linear) :]
        return LatticeKernel(
            linear,
            self._sharpness,
            curved,
            noise,
            drifting * self._drifting,
            mixing,
            self._steepness,
        )

    def _falling(self, kind: str, power: float, reach: float = np.inf) -> Floats:
        """Variances that add up to 1, over the terms of one kind."""
        variances = self._by_column(
            [
                np.full(
                    width, (t.kind == kind and t.size < reach) * t.count * t.size ** (-2 * power)
                )
                for t, width in zip(self._terms, self._columns, strict=True)
            ]
        )
        return np.asarray(variances / (variances.sum() or 1))

    def _by_column(self, by_terms: list[Floats]) -> Floats:
        return np.concatenate([np.zeros(self.species), *by_terms, np.zeros(1)])
