"""Whether imported values lie too far from a campaign's own to come from the same physics."""

import numpy as np

from mdts_workflows.arrays import Floats

LEAST_OWN = 3


def is_another_zero(own: float, known: float) -> bool:
    """In eV an atom. No two bound orderings of the same atoms differ so much."""
    low, high = sorted((own, known))
    return high < 0 and high - low > max(1.0, -0.4 * low)


def offset_between(
    own: Floats, own_shares: Floats, known: Floats, known_shares: Floats
) -> float | None:
    """How far the known values lie above the own, if no choice of patterns could explain that.

    The shares are each result's composition, as a row. The larger set gives the trend with
    composition, and the other is compared with it where that trend reaches.
    """
    sign = 1 if len(own) >= len(known) else -1
    (values, shares), (others, other_shares) = [(own, own_shares), (known, known_shares)][::sign]
    inverse = np.linalg.pinv(shares, 1e-9)
    freedom = len(values) - np.linalg.matrix_rank(shares)
    weights = other_shares @ inverse
    reached = np.isclose(weights @ shares, other_shares).all(axis=1)
    weights, others = weights[reached], others[reached]
    own_freedom = freedom if sign == 1 else min(freedom, len(others) - 1)
    if own_freedom < LEAST_OWN - 1 or not len(others):
        return None
    scatter = np.linalg.norm(values - shares @ (inverse @ values)) / freedom**0.5
    gaps = (others - weights @ values) / np.sqrt(1 + (weights**2).sum(axis=1))
    # Another code shifts each element by its own amount, which is no scatter.
    trend, _, rank, _ = np.linalg.lstsq(other_shares[reached], others)
    if len(others) > rank:
        left = np.linalg.norm(others - other_shares[reached] @ trend)
        scatter = max(scatter, left / (len(others) - rank) ** 0.5)
    if scatter <= 1e-9 * np.abs(values).max():  # equal values tell nothing of the scale
        return None
    # Known results are often the best of many, and a few own ones may be close by chance.
    limit = (12 if len(known) >= 5 else 25) + 300 / own_freedom**2
    if np.median(np.abs(gaps)) <= limit * scatter:
        return None
    return float(sign * np.median(others - weights @ values))
