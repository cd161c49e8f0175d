"""How much a calculation is worth: its expected improvement, if it does not fail."""

import numpy as np
from scipy.special import erfcx, ndtr

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.surrogate import Surrogate

MOST_PENDING = 256
_LAST_RESORT = 1e8  # beyond any logarithm of an expected improvement


class Acquisition:
    def __init__(self, surrogate: Surrogate, pending: Integers) -> None:
        self.merit = surrogate.merit()
        self.success = surrogate.success()
        coming = self.merit.fit.describe(*surrogate.look_up(pending[-MOST_PENDING:]))
        self._ahead = self.merit.expecting(coming)
        self._incumbent = np.append(self.merit.means, self.merit.mean(coming)).max()

    def __call__(self, patterns: Pattern, correlations: Floats) -> Floats:
        """Its logarithm, which still ranks patterns that are all far from the best."""
        mean, variance = self._ahead.predict(self.merit.fit.describe(patterns, correlations))
        deviation = np.sqrt(variance)
        worth = np.log(deviation) + _log_improvement((mean - self._incumbent) / deviation)
        if self.success is not None:
            fit = self.success.fit
            mean, variance = self.success.predict(correlations)
            chance = fit.centre + fit.scale * mean
            # Steep, because the untried and promising is often untried because it fails.
            worth += 4 * np.log(np.clip(chance, 0.01, 1))
            worth -= _LAST_RESORT * (chance + fit.scale * np.sqrt(variance) < 0.5)
        return np.asarray(worth)


def _log_improvement(lead: Floats) -> Floats:
    """log E max(0, z + lead) for a standard normal z."""
    behind, ahead = np.clip(lead, -1e4, 0), np.maximum(lead, 0)
    root = np.sqrt(2 * np.pi)
    tail = np.log(1 / root + behind * erfcx(-behind / np.sqrt(2)) / 2) - behind**2 / 2
    head = np.log(ahead * ndtr(ahead) + np.exp(-(ahead**2) / 2) / root)
    return np.asarray(np.where(lead < 0, tail, head))
