"""From partial occupancies to sublattices with whole numbers of atoms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from mdts_workflows.errors import InputError, suggest
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, charge_of, clean_label, split_label
from mdts_workflows.problem.host.limits import MAX_SITES, MAX_SPECIES, MAX_SUBLATTICES, refuse_above
from mdts_workflows.problem.host.split_sites import overlapping
from mdts_workflows.problem.host.supercell import Supercell
from mdts_workflows.problem.statement.rules import Rules
from mdts_workflows.problem.statement.sublattice import Sublattice, cleaned

_RANKS = ("nearest", "second", "third")
_WORDS = (*_RANKS, "supercell", "free")
Whole = tuple[int, ...]


class _Kind(NamedTuple):
    """Sites with the same occupancies. The last share is that of vacancies."""

    sites: list[int]
    labels: list[str]
    shares: list[float]

    def written(self, numbers: Sequence[float]) -> str:
        pairs = zip(self.labels, numbers, strict=True)
        return " ".join(f"{label} {number:.4g}" for label, number in pairs if number > 0.005)


class _Choice(NamedTuple):
    miss: float
    counts: tuple[Whole, ...]
    charge: float


def order(
    cell: Crystal, supercell: Supercell | None, accept: str | None, rules: Rules
) -> tuple[Crystal, list[Sublattice], dict[str, Any]]:
    """The host, its sublattices, and the rules with what the occupancies imply added."""
    word = None if accept is None else str(accept).strip().lower()
    if word is not None and word not in _WORDS:
        raise InputError(f"accept: '{accept}' is unknown; {suggest(word, _WORDS)}")
    host = cell.repeated(supercell)
    if word == "supercell":
        larger = next(_fitting_supercells(host), None)
        if larger is None:
            raise InputError(f"accept: no supercell of up to {MAX_SITES:,} sites fits; try nearest")
        base = np.array(supercell or [1, 1, 1])
        host = cell.repeated((base.T * larger).T.tolist())
    kinds = _kinds(host)
    compositions: list[Any] = [
        [
            label
            for label, x in zip(kind.labels, kind.shares, strict=True)
            if x > 0.015 or label != VACANCY
        ]
        for kind in kinds
    ]
    if word != "free":
        compositions = [
            {label: number for label, number in zip(kind.labels, counts, strict=True) if number}
            for kind, counts in zip(kinds, _whole_counts(cell, host, word, rules), strict=True)
        ]
    sublattices = [
        Sublattice.parse({"sites": kind.sites, "composition": composition})
        for kind, composition in zip(kinds, compositions, strict=True)
    ]
    stated = {name: getattr(rules, name) for name in Rules.model_fields}
    return host, sublattices, stated | {"exclusive": [*rules.exclusive, *overlapping(host)]}


def _kinds(host: Crystal) -> list[_Kind]:
    present = {label for site in host.occupancies for label in site}
    elements = [split_label(label).element for label in present]
    found: dict[frozenset[tuple[str, float]], _Kind] = {}
    for number, site in enumerate(host.occupancies):
        if host.is_ordered(number):
            continue
        key = frozenset((label, round(share, 4)) for label, share in site.items())
        if key not in found:
            # The charge is part of a label only where it tells two ions of one element apart.
            bare = [split_label(label).element for label in site]
            labels = [b if elements.count(b) == 1 else s for b, s in zip(bare, site, strict=True)]
            shares = [*site.values(), max(0, 1 - sum(site.values()))]
            found[key] = _Kind([], [*labels, VACANCY], shares)
        found[key].sites.append(number)
    if not found:
        raise InputError(
            "the structure has no partly occupied site, so say what may change: give `sublattices`"
        )
    refuse_above(MAX_SUBLATTICES, len(found), "kinds of partly occupied site")
    refuse_above(MAX_SPECIES, len(present), "species")
    return list(found.values())


def makes_whole_atoms(cell: Crystal, copies: int) -> bool:
    return _all_exact(_kinds(cell), copies)


def _all_exact(kinds: Sequence[_Kind], copies: int) -> bool:
    return all(_exact(kind.shares, copies * len(kind.sites)) for kind in kinds)


def _exact(shares: Sequence[float], size: int) -> Whole | None:
    """The counts, if the shares are whole numbers of `size` but for the file's last digit."""
    counts = [round(share * size) for share in shares[:-1]]
    for share, count in zip(shares, counts, strict=False):
        miss = abs(share - count / size)
        # 0.33, 0.67 and 0.17 are how thirds and sixths are typed.
        is_thirds = 6 * count % size == 0 and 2 * count % size != 0 and miss < 0.007
        if not (is_thirds or (miss < 7e-4 and miss * size < 0.1)):
            return None
    return (*counts, size - sum(counts)) if sum(counts) <= size else None


def _whole_counts(cell: Crystal, host: Crystal, word: str | None, rules: Rules) -> Sequence[Whole]:
    kinds = _kinds(host)
    exact = [counts for kind in kinds if (counts := _exact(kind.shares, len(kind.sites)))]
    fits = len(exact) == len(kinds)
    if fits and not rules.neutral:
        return exact
    choices, is_neutral = _nearest(host, kinds, rules)
    if fits and (not choices or choices[0].counts == tuple(exact)):
        return exact
    if word in _RANKS[: len(choices)]:
        return choices[_RANKS.index(word)].counts
    lines = [f"the occupancies make no {'neutral cell' if fits else 'whole atoms'}:"]
    for kind in kinds:
        size = len(kind.sites)
        lines.append(f"  {kind.written(np.multiply(kind.shares, size).tolist())} on {size} sites")
    lines.append("Choose with `accept`:")
    for rank, choice in zip(_RANKS, choices, strict=False):
        text = " | ".join(map(_Kind.written, kinds, choice.counts))
        charge = f" (net charge {choice.charge:+g})" if choice.charge else " (neutral)" * is_neutral
        lines.append(f"  {rank}: {text}{charge}")
    if fits:
        raise InputError("\n".join(lines))
    if larger := next(_fitting_supercells(host), None):
        lines.append(f"  supercell: this cell repeated {' × '.join(map(str, larger))}, which fits")
    lines.append("  free: the same species in any numbers")
    smallest = ", ".join(map(str, islice(_fitting_supercells(cell), 3)))
    lines.append(
        f"The smallest supercells that fit are {smallest}."
        if smallest
        else f"No supercell of up to {MAX_SITES:,} sites fits exactly."
    )
    raise InputError("\n".join(lines))


def _nearest(host: Crystal, kinds: Sequence[_Kind], rules: Rules) -> tuple[list[_Choice], bool]:
    """The best few compositions; neutral ones if that is asked for, or possible and not refused."""
    charges = _charges(host, rules)
    fixed = [host.labels[site] for site in range(len(host)) if host.is_ordered(site)]
    start = _Choice(0, (), sum(charges[label] for label in fixed) if charges else 0)
    by_charge = {start.charge: [start]}
    for kind in kinds:
        ions = [*host.occupancies[kind.sites[0]], VACANCY]
        weights = [charges[ion] if charges else 0 for ion in ions]
        following: dict[float, list[_Choice]] = {}
        for (miss, counts), earlier in product(_roundings(kind), by_charge.values()):
            charge = round(earlier[0].charge + float(np.dot(weights, counts)), 2)
            grown = [_Choice(c.miss + miss, (*c.counts, counts), charge) for c in earlier]
            following[charge] = sorted([*following.get(charge, []), *grown])[: len(_RANKS)]
        by_charge = dict(sorted(following.items(), key=lambda item: item[1][0])[:200])
    if charges and (rules.neutral or (rules.neutral is None and 0 in by_charge)):
        return by_charge.get(0, []), True
    return sorted(choice for some in by_charge.values() for choice in some)[: len(_RANKS)], False


def _roundings(kind: _Kind) -> list[tuple[float, Whole]]:
    """Whole counts near the occupancies, each with its squared distance from them."""
    size = len(kind.sites)
    found: list[tuple[float, Whole]] = [(0.0, ())]
    for index, share in enumerate(kind.shares):
        wanted = share * size
        numbers = range(max(0, round(wanted) - 3), round(wanted) + 4)
        if index == len(kind.shares) - 1 and share < 0.015:
            # What is missing is the rounding of the others, unless it amounts to whole atoms.
            numbers = range(round(wanted) + 1)
        found = sorted(
            (round(miss + (number - wanted) ** 2, 9), (*counts, number))
            for miss, counts in found
            for number in numbers
            if sum(counts) + number <= size
        )[:2000]
    return [(miss, counts) for miss, counts in found if sum(counts) == size][:60]


def _charges(host: Crystal, rules: Rules) -> Mapping[str, float] | None:
    """The charge of every label in the host, or None if one is unknown."""
    stated = cleaned(rules.charges, clean_label)
    charges = {VACANCY: 0.0}
    present = {label for site in host.occupancies for label in site} - {VACANCY}
    for label in sorted(present):
        charge = charge_of(label, stated, present)
        if charge is None and rules.neutral:
            raise InputError(f"neutral: give the charge of {label} in `charges`")
        if charge is None:
            return None
        charges[label] = charge
    return charges


def _fitting_supercells(cell: Crystal) -> Iterator[list[int]]:
    """From the smallest up; of each size, the shape that is nearest a cube."""
    kinds, lengths = _kinds(cell), np.linalg.norm(cell.lattice, axis=1)
    for copies in range(1, MAX_SITES // len(cell) + 1):
        if _all_exact(kinds, copies):
            divisors = [number for number in range(1, copies + 1) if copies % number == 0]
            shapes = [
                [a, b, copies // (a * b)]
                for a, b in product(reversed(divisors), repeat=2)
                if copies % (a * b) == 0
            ]
            shapes = [s for s in shapes if ((np.array(s) == 1) | cell.periodic).all()]
            if shapes:
                yield min(shapes, key=lambda shape: round(float(lengths @ shape), 6))
