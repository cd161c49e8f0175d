"""Whole numbers of atoms for partly occupied sites."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mdts_workflows.problem.host.labels import VACANCY

Whole = tuple[int, ...]
CHOICES = 3
# A species' total matters this much more than how it is spread over its kinds of site.
_TOTAL_WEIGHT = 10
_BEAM = 200


class Kind(NamedTuple):
    """Sites with the same occupancies. The last share is that of vacancies."""

    sites: list[int]
    ions: list[str]  # as the structure has them
    labels: list[str]  # as the problem has them
    shares: list[float]

    @property
    def wanted(self) -> list[float]:
        return [share * len(self.sites) for share in self.shares]

    def written(self, numbers: Sequence[float]) -> str:
        pairs = zip(self.labels, numbers, strict=True)
        return " ".join(f"{label} {number:.4g}" for label, number in pairs if number > 0.005)

    def exact(self, copies: int = 1) -> Whole | None:
        """The counts, if the shares make whole atoms but for the file's last digit."""
        size = copies * len(self.sites)
        counts = [round(share * size) for share in self.shares[:-1]]
        for share, count in zip(self.shares, counts, strict=False):
            miss = abs(share - count / size)
            # 0.33, 0.67 and 0.17 are how thirds and sixths are typed.
            is_thirds = 6 * count % size == 0 and 2 * count % size != 0 and miss < 0.007
            if not (is_thirds or (miss < 7e-4 and miss * size < 0.1)):
                return None
        return (*counts, size - sum(counts)) if sum(counts) <= size else None


class Choice(NamedTuple):
    miss: float
    counts: tuple[Whole, ...]
    charge: float


def totals(kinds: Sequence[Kind], numbers: Iterable[Sequence[float]]) -> dict[str, float]:
    """The atoms of each species, given their numbers on each kind of site."""
    found: dict[str, float] = {}
    for kind, row in zip(kinds, numbers, strict=False):
        for ion, number in zip(kind.ions[:-1], row, strict=False):
            found[ion] = found.get(ion, 0) + number
    return found


def nearest(
    kinds: Sequence[Kind], charges: Mapping[str, float] | None, fixed_charge: float
) -> tuple[list[Choice], list[Choice]]:
    """The few compositions nearest the occupancies, and the few nearest neutral ones."""
    on_kinds = Counter(ion for kind in kinds for ion in kind.ions)
    shared = [ion for ion, number in on_kinds.items() if number > 1 and ion != VACANCY]
    # Choices with the same charge and the same excess of each shared species have the same future.
    states = {(fixed_charge, *[0.0] * len(shared)): [Choice(0, (), fixed_charge)]}
    for kind in kinds:
        weights = [charges[ion] if charges else 0 for ion in kind.ions]
        steps = []
        for miss, counts in _roundings(kind):
            excess = dict(zip(kind.ions, np.subtract(counts, kind.wanted).tolist(), strict=True))
            change = (float(np.dot(weights, counts)), *(excess.get(ion, 0) for ion in shared))
            steps.append((miss, counts, change))
        following: dict[tuple[float, ...], list[Choice]] = {}
        for (miss, counts, change), (old, earlier) in product(steps, states.items()):
            new = tuple([round(a + b, 6) for a, b in zip(old, change, strict=True)])
            miss += _TOTAL_WEIGHT * (sum([x * x for x in new[1:]]) - sum([x * x for x in old[1:]]))
            grown = [Choice(round(c.miss + miss, 9), (*c.counts, counts), new[0]) for c in earlier]
            following[new] = sorted([*following.get(new, []), *grown])[:CHOICES]
        states = dict(sorted(following.items(), key=lambda item: item[1][0])[:_BEAM])
    ranked = sorted(c._replace(charge=round(c.charge, 2)) for some in states.values() for c in some)
    return ranked[:CHOICES], [c for c in ranked if charges and not c.charge][:CHOICES]


def is_rounding(kinds: Sequence[Kind], choice: Choice, best: Choice) -> bool:
    """Whether each species' total is only rounded up or down, and none that `best` has is lost."""
    wanted = totals(kinds, (kind.wanted for kind in kinds))
    found, kept = totals(kinds, choice.counts), totals(kinds, best.counts)
    return all(abs(found[i] - wanted[i]) < 1 and (found[i] or not kept[i]) for i in wanted)


def _roundings(kind: Kind) -> list[tuple[float, Whole]]:
    """Whole counts near the occupancies, each with its squared distance from them."""
    size = len(kind.sites)
    found: list[tuple[float, Whole]] = [(0.0, ())]
    for index, wanted in enumerate(kind.wanted):
        numbers = range(max(0, round(wanted) - 3), round(wanted) + 4)
        if index == len(kind.shares) - 1 and kind.shares[index] < 0.015:
            # What is missing is the rounding of the others, unless it amounts to whole atoms.
            numbers = range(round(wanted) + 1)
        found = sorted(
            (round(miss + (number - wanted) ** 2, 9), (*counts, number))
            for miss, counts in found
            for number in numbers
            if sum(counts) + number <= size
        )[:2000]
    return [(miss, counts) for miss, counts in found if sum(counts) == size][:60]
