"""A composition that is left open, as by `--replace Li=Vac` or `--replace Co=Ni:0-50%`."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mdts_workflows.errors import InputError, blaming
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, clean_label, matches, split_label
from mdts_workflows.problem.host.split_sites import overlapping
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.amounts import read_amount
from mdts_workflows.problem.statement.disorder import Ordering
from mdts_workflows.problem.statement.sublattice import Sublattice

Compositions = dict[str, dict[str, str]]

_VARIABLE_SITES = 8
_MOST_SITES = 48
_WORKING_IONS = ("Li", "Na", "K", "Mg", "Ca", "Zn")
_EXAMPLE = "write it like Li=Vac, Cu=Pt,Ag or Co=Ni:0-50%"


def is_open(texts: Sequence[str]) -> bool:
    """Whether some newcomer has a range, or no share."""
    parts = [part.strip() for text in texts for part in text.partition("=")[2].split(",")]
    return any(re.fullmatch(r"[A-Za-z][^:]*(:.*\d.*(-|–|\.\.).*\d.*)?", part) for part in parts)


def open_compositions(texts: Sequence[str], present: Collection[str]) -> Compositions:
    """By the species that is replaced."""
    found: Compositions = {}
    for text in texts:
        with blaming(f"--replace {text}"):
            old, _, new = re.sub(r"\s", "", text).partition("=")
            if not old or not all(new.split(",")):
                raise InputError(_EXAMPLE)
            host = clean_label(old)
            if not any(matches(host, label) for label in present):
                raise InputError(f"the structure has no {host}, only {', '.join(present)}")
            composition = found.setdefault(host, {host: "rest"})
            for guest, _, amount in (part.partition(":") for part in new.split(",")):
                if (guest := clean_label(guest)) in composition:
                    raise InputError(f"{guest} is given twice")
                composition[guest] = _share(amount) if amount else "free"
    return found


def cells_for_hull(cell: Crystal, sublattices: Sequence[Mapping[str, Any]]) -> int:
    """Enough for the usual ground states, and few enough for DFT."""
    parts = [Sublattice(**part) for part in sublattices]
    free = [Sublattice(sites=p["sites"], composition=list(p["composition"])) for p in sublattices]
    unit = Problem(cell, free, cells=1).cells
    assert unit is not None
    parent = unit.parent
    most = max(1, min(_VARIABLE_SITES // len(parent.sites), _MOST_SITES // len(parent.crystal)))
    for size in dict.fromkeys([most, 2 * most, 4 * most]):
        try:
            if not Problem(cell, parts, cells=size).fixed_composition:
                return size
        except InputError:  # the shares fit no cell so small
            continue
    raise InputError("these shares need large cells; widen the range, or give a --supercell")


def emptied_sublattices(
    found: Ordering, ion: str, amounts: Mapping[str, str]
) -> list[dict[str, Any]]:
    """The sites that hold only `ion` come first, as one; other atoms keep their whole counts."""
    host = found.host
    own = [n for n, site in enumerate(host.occupancies) if site and _is_only(ion, site)]
    parts: list[tuple[list[int], dict[str, Any]]] = [(own, dict(amounts))] if own else []
    for kind, counts in zip(found.kinds, found.compositions(), strict=True):
        if kind.sites[0] in own:
            continue
        if any(matches(ion, label) for label in counts):
            staying = {s: n for s, n in counts.items() if s != VACANCY and not matches(ion, s)}
            counts = {**staying, **amounts}
        parts.append((kind.sites, counts))
    return [{"sites": _selection(host, sites), "composition": held} for sites, held in parts]


def least_distance(host: Crystal, ion: str) -> float | None:
    """In Å, what parts the sites of `ion` that are too close for two atoms."""
    close = [
        distance
        for pair, distance in overlapping(host).items()
        if all(any(matches(ion, label) for label in host.occupancies[site]) for site in pair)
    ]
    if len(close) < len(overlapping(host)):
        raise InputError(
            f"sites of other elements than {ion} are too close to be filled at once; order the "
            "crystal first, without --replace, and start from its best structure"
        )
    return math.floor(10 * max(close) + 1.5) / 10 if close else None


def _is_only(ion: str, labels: Collection[str]) -> bool:
    return all(matches(ion, label) for label in labels)


def _selection(host: Crystal, sites: list[int]) -> Any:
    """By a species that only these sites hold, which outlasts a change of supercell."""
    for label in host.occupancies[sites[0]]:
        name = split_label(label).element
        holding = [any(matches(name, each) for each in site) for site in host.occupancies]
        if [n for n, holds in enumerate(holding) if holds] == sites:
            return {"species": name}
    return sites


def working_ion(compositions: Mapping[str, Mapping[str, str]]) -> str | None:
    leaving = [split_label(host).element for host, each in compositions.items() if VACANCY in each]
    return next((element for element in leaving if element in _WORKING_IONS), None)


def _share(amount: str) -> str:
    try:
        if amount.endswith("%") and read_amount(amount):
            return amount
    except ValueError:
        pass
    raise InputError(f"shares lie between 0 and 100%; {_EXAMPLE}")
