"""The exact last resort, by HiGHS, when quicker ways find no table or no pattern."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from mdts_workflows.arrays import Ints, Pattern

if TYPE_CHECKING:
    from mdts_workflows.problem.space.counts import Counts, Numbers
    from mdts_workflows.problem.space.space import Space

_MAX_SECONDS = 20
_MAX_NODES = 200
_INFEASIBLE = 2


def solve_table(
    counts: Counts, free: Numbers, sums: Numbers, rng: np.random.Generator | None
) -> Ints | None:
    """A table within the rules; given `rng`, one close to a random table."""
    pools, kinds = counts.allowed.shape
    size = pools * kinds
    shares = counts.allowed / counts.allowed.sum(axis=1, keepdims=True)
    target = (rng.multinomial(free, shares) if rng else np.zeros_like(shares)).ravel()
    # The unknowns are the table, then how far each entry is above the target.
    rules = sparse.vstack([_row_sums(pools, kinds), counts.weights.reshape(-1, size)])
    identity = sparse.eye(size)
    result = milp(
        np.repeat([0, rng is not None], size),
        integrality=np.repeat([1, 0], size),
        bounds=Bounds(0, np.tile((counts.allowed * np.array(free)[:, None]).ravel(), 2)),
        constraints=LinearConstraint(
            sparse.block_array([[rules, None], [identity, -identity]]),
            np.concatenate([free, counts.low - sums, np.full(size, -np.inf)]),
            np.concatenate([free, counts.high - sums, target]),
        ),
        options={"mip_rel_gap": 0.5},
    )
    return None if result.x is None else np.rint(result.x[:size]).astype(int).reshape(pools, kinds)


def solve_pattern(space: Space) -> tuple[Pattern | None, bool]:
    """A pattern within the counts and conflicts, or None; and whether None is proven."""
    assert space.pairs is not None
    size, kinds = space.allowed.shape
    cliques, counts = space.pairs.cliques, space.counts
    members = np.concatenate(cliques)
    starts = np.cumsum([0, *map(len, cliques)])
    shape = (len(cliques), size * kinds)
    at_most_one = sparse.csr_array((np.ones(len(members)), members, starts), shape=shape)
    weights = counts.weights[:, space.pool].reshape(-1, size * kinds)
    result = milp(
        np.zeros(size * kinds),
        integrality=np.ones(size * kinds),
        bounds=Bounds(0, space.allowed.ravel()),
        constraints=LinearConstraint(
            sparse.vstack([_row_sums(size, kinds), weights, at_most_one]),
            np.concatenate([np.ones(size), counts.low, np.zeros(len(cliques))]),
            np.concatenate([np.ones(size), counts.high, np.ones(len(cliques))]),
        ),
        options={"node_limit": _MAX_NODES, "time_limit": _MAX_SECONDS},
    )
    if result.x is None:
        return None, result.status == _INFEASIBLE
    return result.x.reshape(size, kinds).argmax(axis=1).astype(np.int8), False


def _row_sums(rows: int, columns: int) -> Any:
    return sparse.kron(sparse.eye(rows), np.ones((1, columns)))
