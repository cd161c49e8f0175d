"""Values for the campaign file that `mdts init` writes for a structure, for its user to edit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from pymatgen.core.periodic_table import Element

from mdts_workflows.calculators.ase.presets import Emt, TersoffPreset
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.host.split_sites import merged
from mdts_workflows.problem.reading.read import read_crystal
from mdts_workflows.problem.statement.disorder import makes_whole_atoms

MIN_SITES, MAX_SITES = 16, 64  # that may change
VACUUM = 6.0  # Å without atoms: the cell is not repeated across such a gap


def first_guess(path: Path) -> dict[str, Any]:
    cell = merged(read_crystal(path), None)
    amounts: Counter[str] = Counter()
    for site in cell.occupancies:
        for label, share in site.items():
            amounts.update({split_label(label).element: share})
    del amounts[VACANCY]
    if not amounts:
        raise InputError(f"{path}: it has no atoms")
    mixed = [site for number, site in enumerate(cell.occupancies) if not cell.is_ordered(number)]
    host = min(amounts, key=lambda symbol: Element(symbol).X)
    guest = _relative(host, amounts)
    supercells = list(_supercells(cell, len(mixed) or round(amounts[host])))
    fitting = (s for s in supercells if mixed and makes_whole_atoms(cell, prod(s)))
    supercell = next(fitting, supercells[0])
    sites = round(amounts[host]) * prod(supercell)
    guests = max(1, sites // 4)
    elements = set(amounts) if mixed else {*amounts, guest}
    calculator = _preset_for(elements)
    charges, source = _charges(cell, amounts) if mixed and not calculator else ({}, "")
    if charges and not any(_charges_differ(site, charges) for site in mixed):
        charges = {}  # point charges would give every pattern the same energy
    if charges and (balance := _mixed_valence(charges, amounts)):
        charges |= balance
        source += f"; that of {next(iter(balance))} is the mean that makes the cell neutral"
    return {
        "summary": f"{len(cell)} sites of {', '.join(amounts)}",
        "supercell": supercell,
        "host": host,
        "guest": host if mixed else guest,
        "composition": None if mixed else {host: sites - guests, guest: guests},
        "calculator": calculator,
        "charges": charges,
        "charges_source": source,
    }


def _relative(host: str, present: Counter[str]) -> str:
    """The nearest element of the same group."""
    element = Element(host)
    group = [other for other in Element if other.group == element.group and other.Z < 96]
    others = [other for other in group if other.symbol not in present]
    return str(
        min(others, key=lambda other: (other.Z < element.Z, abs(other.Z - element.Z))).symbol
    )


def _supercells(cell: Crystal, sites: int) -> Iterator[list[int]]:
    """Repeats along the thinnest direction, from the first that leaves something to search."""
    along = np.sort(cell.fractions % 1, axis=0)
    gaps = np.diff(np.vstack([along, along[0] + 1]), axis=0).max(axis=0) * cell.heights
    thickness = np.where(np.array(cell.periodic) & (gaps < VACUUM), cell.heights, np.inf)
    repeats = np.ones(3, dtype=int)
    can_grow = np.isfinite(thickness).any()
    while True:
        if sites * repeats.prod() >= MIN_SITES or not can_grow:
            yield repeats.tolist()
        repeats[np.argmin(np.round(thickness * repeats, 3))] += 1
        if sites * repeats.prod() > MAX_SITES or not can_grow:
            return


def _preset_for(elements: set[str]) -> str | None:
    # EMT has parameters for H, C, N and O too, but not ones to rank structures by.
    for preset in [] if elements & {"H", "C", "N", "O"} else [TersoffPreset(), Emt()]:
        with suppress(InputError):
            preset.check(elements)
            return str(preset.kind)
    return None


def _charges_differ(site: Mapping[str, float], charges: dict[str, float]) -> bool:
    has_vacancies = sum(site.values()) < 0.98
    return has_vacancies or len({charges[split_label(label).element] for label in site}) > 1


def _mixed_valence(charges: dict[str, float], amounts: Counter[str]) -> dict[str, float]:
    """The mean charge of a transition metal that makes up for missing ions, as in Li0.5CoO2."""
    net = sum(charges[symbol] * amount for symbol, amount in amounts.items())
    for symbol, amount in amounts.most_common():
        element, mean = Element(symbol), charges[symbol] - net / amount
        # Less is only the rounding of the occupancies.
        if element.is_transition_metal and abs(net) > 0.02 * amount:
            states = element.icsd_oxidation_states
            if states and min(states) <= mean <= max(states):
                return {symbol: round(mean, 7)}
    return {}


def _charges(cell: Crystal, amounts: Counter[str]) -> tuple[dict[str, float], str]:
    ions = {split_label(label) for site in cell.occupancies for label in site.keys() - {VACANCY}}
    stated = {ion.element: ion.charge for ion in ions if ion.charge}
    if len(stated) == len(ions):
        return {element: stated[element] for element in amounts}, "from the file"
    anion = max(amounts, key=lambda symbol: Element(symbol).X)
    usual = {symbol: Element(symbol).common_oxidation_states for symbol in amounts}
    if not all(usual.values()) or min(usual[anion]) >= 0:
        return {}, ""
    choices = [[min(usual[s])] if s == anion else [q for q in usual[s] if q > 0] for s in amounts]
    nearest_neutral = min(
        islice(product(*choices), 10_000),
        key=lambda charges: abs(np.dot(charges, list(amounts.values()))),
        default=(),
    )
    return dict(zip(amounts, nearest_neutral, strict=False)), "A GUESS: check them"
