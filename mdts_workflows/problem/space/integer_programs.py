"""The exact last resort, by HiGHS, when quicker ways find no table or no pattern."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from mdts_workflows.arrays import Ints, Mask, Pattern

_MAX_SECONDS = 20
_MAX_NODES = 200
_INFEASIBLE = 2


def solve_table(
    allowed: Mask,
    weights: Ints,
    low: Ints,
    high: Ints,
    free: Sequence[int],
    rng: np.random.Generator | None,
) -> Ints | None:
    """A table within the rules; given `rng`, one close to a random table."""
    pools, kinds = allowed.shape
    size = pools * kinds
    shares = allowed / allowed.sum(axis=1, keepdims=True)
    target = (rng.multinomial(free, shares) if rng else np.zeros_like(shares)).ravel()
    # The unknowns are the table, then how far each entry is above the target.
    rules = sparse.vstack([_row_sums(pools, kinds), weights.reshape(-1, size)])
    identity = sparse.eye(size)
    result = milp(
        np.repeat([0, rng is not None], size),
        integrality=np.repeat([1, 0], size),
        bounds=Bounds(0, np.tile((allowed * np.array(free)[:, None]).ravel(), 2)),
        constraints=LinearConstraint(
            sparse.block_array([[rules, None], [identity, -identity]]),
            np.concatenate([free, low, np.full(size, -np.inf)]),
            np.concatenate([free, high, target]),
        ),
        options={"mip_rel_gap": 0.5},
    )
    return None if result.x is None else np.rint(result.x[:size]).astype(int).reshape(pools, kinds)


def solve_pattern(
    allowed: Mask, weights: Ints, low: Ints, high: Ints, cliques: list[list[int]]
) -> tuple[Pattern | None, bool]:
    """A pattern within the counts and conflicts, or None; and whether None is proven."""
    size, kinds = allowed.shape
    members = np.concatenate(cliques)
    starts = np.cumsum([0, *map(len, cliques)])
    shape = (len(cliques), size * kinds)
    at_most_one = sparse.csr_array((np.ones(len(members)), members, starts), shape=shape)
    result = milp(
        np.zeros(size * kinds),
        integrality=np.ones(size * kinds),
        bounds=Bounds(0, allowed.ravel()),
        constraints=LinearConstraint(
            sparse.vstack([_row_sums(size, kinds), weights.reshape(-1, size * kinds), at_most_one]),
            np.concatenate([np.ones(size), low, np.zeros(len(cliques))]),
            np.concatenate([np.ones(size), high, np.ones(len(cliques))]),
        ),
        options={"node_limit": _MAX_NODES, "time_limit": _MAX_SECONDS},
    )
    if result.x is None:
        return None, result.status == _INFEASIBLE
    return result.x.reshape(size, kinds).argmax(axis=1).astype(np.int8), False


def _row_sums(rows: int, columns: int) -> Any:
    return sparse.kron(sparse.eye(rows), np.ones((1, columns)))
