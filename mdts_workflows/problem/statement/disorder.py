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
from mdts_workflows.problem.host.supercell import Supercell
from mdts_workflows.problem.statement.exclusions import Pair, implied_by_shares, make_room
from mdts_workflows.problem.statement.rounding import Choice, Kind, Whole, is_rounding, nearest
from mdts_workflows.problem.statement.rules import Rules
from mdts_workflows.problem.statement.sublattice import Sublattice, cleaned

_RANKS = ("nearest", "second", "third")
_WORDS = (*_RANKS, "supercell", "free")


class Ordering(NamedTuple):
    """`counts` has a row for each kind of site, unless their numbers are free."""

    host: Crystal
    kinds: list[Kind]
    counts: Sequence[Whole]
    exclusive: list[Pair]

    def compositions(self) -> list[Any]:
        if not self.counts:
            return [kind.labels[: None if kind.shares[-1] > 0.015 else -1] for kind in self.kinds]
        return [
            {label: number for label, number in zip(kind.labels, row, strict=True) if number}
            for kind, row in zip(self.kinds, self.counts, strict=True)
        ]


def order(
    cell: Crystal, supercell: Supercell | None, accept: str | None, rules: Rules
) -> tuple[Crystal, list[Sublattice], dict[str, Any]]:
    """The host, its sublattices, and the rules with what the occupancies imply added."""
    found = ordering(cell, supercell, accept, rules)
    sublattices = [
        Sublattice.parse({"sites": kind.sites, "composition": composition})
        for kind, composition in zip(found.kinds, found.compositions(), strict=True)
    ]
    stated = {name: getattr(rules, name) for name in Rules.model_fields}
    return found.host, sublattices, stated | {"exclusive": [*rules.exclusive, *found.exclusive]}


def ordering(
    cell: Crystal, supercell: Supercell | None, accept: str | None, rules: Rules
) -> Ordering:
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
    kinds = kinds_of(host)
    if word == "free":
        return Ordering(host, kinds, (), implied_by_shares(host))
    pairs, counts = make_room(host, kinds, _whole_counts(cell, host, word, rules))
    return Ordering(host, kinds, counts, pairs)


def kinds_of(host: Crystal) -> list[Kind]:
    present = {label for site in host.occupancies for label in site}
    elements = [split_label(label).element for label in present]
    found: dict[frozenset[tuple[str, float]], Kind] = {}
    for number, site in enumerate(host.occupancies):
        if host.is_ordered(number):
            continue
        key = frozenset((label, round(share, 4)) for label, share in site.items())
        if key not in found:
            # The charge is part of a label only where it tells two ions of one element apart.
            bare = [split_label(label).element for label in site]
            labels = [b if elements.count(b) == 1 else s for b, s in zip(bare, site, strict=True)]
            shares = [*site.values(), max(0, 1 - sum(site.values()))]
            found[key] = Kind([], [*site, VACANCY], [*labels, VACANCY], shares)
        found[key].sites.append(number)
    if not found:
        raise InputError(
            "the structure has no partly occupied site, so say what may change: give `sublattices`"
        )
    refuse_above(MAX_SUBLATTICES, len(found), "kinds of partly occupied site")
    refuse_above(MAX_SPECIES, len(present), "species")
    return list(found.values())


def _whole_counts(cell: Crystal, host: Crystal, word: str | None, rules: Rules) -> Sequence[Whole]:
    kinds = kinds_of(host)
    exact = [counts for kind in kinds if (counts := kind.exact())]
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
        lines.append(f"  {kind.written(kind.wanted)} on {len(kind.sites)} sites")
    lines.append("Choose with `accept`:")
    for rank, choice in zip(_RANKS, choices, strict=False):
        text = " | ".join(map(Kind.written, kinds, choice.counts))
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


def _nearest(host: Crystal, kinds: Sequence[Kind], rules: Rules) -> tuple[list[Choice], bool]:
    """The best few compositions; neutral ones if that is asked for, or costs only a rounding."""
    charges = _charges(host, rules)
    fixed = [host.labels[site] for site in range(len(host)) if host.is_ordered(site)]
    closest, neutral = nearest(kinds, charges, sum(charges[s] for s in fixed) if charges else 0)
    is_near = bool(neutral) and is_rounding(kinds, neutral[0], closest[0])
    if rules.neutral or (rules.neutral is None and is_near):
        return neutral, True
    return closest, False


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
    kinds, lengths = kinds_of(cell), np.linalg.norm(cell.lattice, axis=1)
    for copies in range(1, MAX_SITES // len(cell) + 1):
        if all(kind.exact(copies) for kind in kinds):
            divisors = [number for number in range(1, copies + 1) if copies % number == 0]
            shapes = [
                [a, b, copies // (a * b)]
                for a, b in product(reversed(divisors), repeat=2)
                if copies % (a * b) == 0
            ]
            shapes = [s for s in shapes if ((np.array(s) == 1) | cell.periodic).all()]
            if shapes:
                yield min(shapes, key=lambda shape: round(float(lengths @ shape), 6))
