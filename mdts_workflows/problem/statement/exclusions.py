"""Which partly occupied sites are never filled together, as far as the occupancies leave room."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.split_sites import FULL, overlapping
from mdts_workflows.problem.statement.rounding import Kind, Whole

Pair = tuple[int, int]
Counts = Sequence[Whole]
# A packing that takes more branches to find would be too rare for a search to move among.
_MAX_NODES = 20


def implied_by_shares(host: Crystal) -> list[Pair]:
    """The close pairs that hold at most one atom on average."""
    filling = [sum(site.values()) for site in host.occupancies]
    return [(a, b) for a, b in overlapping(host) if filling[a] + filling[b] <= FULL]


def make_room(host: Crystal, kinds: Sequence[Kind], counts: Counts) -> tuple[list[Pair], Counts]:
    """The close pairs, closest first, that leave the atoms room; and the counts that then fit.

    Those have the same atoms, but one may be rounded onto another kind of site.
    """
    kind_of = {site: number for number, kind in enumerate(kinds) for site in kind.sites}
    alike: dict[tuple[float, ...], list[Pair]] = {}
    for (a, b), distance in overlapping(host).items():
        key = (round(distance, 2), *sorted((kind_of[a], kind_of[b])))
        alike.setdefault(key, []).append((a, b))
    kept: list[Pair] = []
    fitting = counts
    untried = [[alike[key] for key in sorted(alike)]] if alike else []
    while untried:
        groups = untried.pop()
        pairs = [*kept, *(pair for group in groups for pair in group)]
        if found := _packed(kinds, kind_of, counts, pairs):
            kept, fitting = pairs, found
        elif len(groups) > 1:
            untried += [groups[len(groups) // 2 :], groups[: len(groups) // 2]]
    return sorted(kept), fitting


def _packed(
    kinds: Sequence[Kind], kind_of: Mapping[int, int], counts: Counts, pairs: Sequence[Pair]
) -> Counts | None:
    """The counts nearest to `counts` for which some pattern fills no pair."""
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    column = {site: number for number, site in enumerate(kind_of)}
    entries = [(k, ion) for k, kind in enumerate(kinds) for ion in kind.ions[:-1]]
    given = np.array([number for row in counts for number in row[:-1]])
    wanted = np.array([number for kind in kinds for number in kind.wanted[:-1]])
    # The unknowns: whether each site is filled, then whether each count moves one step.
    step = np.where(np.abs(wanted - given) > 0.01, np.sign(wanted - given), 0)
    of_kind = np.equal.outer(range(len(kinds)), [k for k, _ in entries])
    ions = [ion for _, ion in entries]
    of_ion = np.array([[ion == other for other in ions] for ion in dict.fromkeys(ions)])
    ends = [column[site] for pair in pairs for site in pair]
    starts = range(0, len(ends) + 1, 2)
    both = sparse.csr_array((np.ones(len(ends)), ends, starts), shape=(len(pairs), len(column)))
    filled = sparse.csr_array(np.equal.outer(range(len(kinds)), list(kind_of.values())) * 1.0)
    rules = sparse.block_array([[filled, -step * of_kind], [None, step * of_ion], [both, None]])
    equal = np.concatenate([of_kind @ given, np.zeros(len(of_ion))])
    result = milp(
        np.repeat([0, 1], [len(column), len(given)]),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(
            rules, np.append(equal, np.zeros(len(pairs))), np.append(equal, np.ones(len(pairs)))
        ),
        options={"node_limit": _MAX_NODES},
    )
    if result.x is None:
        return None
    moved = np.rint(given + step * result.x[len(column) :]).astype(int)
    rows = np.split(moved, list(accumulate(len(row) - 1 for row in counts))[:-1])
    return [
        (*row.tolist(), len(kind.sites) - int(row.sum()))
        for kind, row in zip(kinds, rows, strict=True)
    ]
