"""What changes in an ordered crystal: `--replace Co=Ni:25%`, or else a placeholder."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from pymatgen.core.periodic_table import Element

from mdts_workflows.errors import InputError, blaming
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import (
    VACANCY,
    clean_label,
    matches,
    split_label,
    stated_for,
)

# For each element that is replaced, the share of its sites that each newcomer takes.
Replacements = dict[str, dict[str, float]]
_EXAMPLE = "write it like Co=Ni:25%, Li=Vac:50% or Co=Ni:20%,Mn:10%"


def parse_replacements(texts: Sequence[str], present: Collection[str]) -> Replacements:
    found: Replacements = {}
    for text in texts:
        with blaming(f"--replace {text}"):
            old, _, new = re.sub(r"\s", "", text).partition("=")
            parts = [re.fullmatch(r"([^:]+):(\d*\.?\d+)(%?)", part) for part in new.split(",")]
            if not all(parts):
                raise InputError(_EXAMPLE)
            host = clean_label(old)
            if not any(matches(host, label) for label in present):
                raise InputError(f"the structure has no {host}, only {', '.join(present)}")
            shares = found.setdefault(host, {})
            for part in filter(None, parts):
                if (guest := clean_label(part[1])) in (host, *shares):
                    raise InputError(f"{guest} is given twice")
                shares[guest] = float(part[2]) / (100 if part[3] else 1)
            total = round(sum(shares.values()), 9)
            if min(shares.values()) <= 0 or total > 1 or max(shares.values()) == 1:
                raise InputError(
                    f"shares lie between 0 and 100%, and make at most 100%; {_EXAMPLE}"
                )
    return found


def refuse_isotopes(texts: Sequence[str]) -> None:
    for symbol, number in re.findall(r"([A-Za-z]+)_(\d+)\b", " ".join(texts)):
        name = symbol.capitalize()
        if Element.is_valid_symbol(name) and int(number) > Element(name).Z:
            raise InputError(
                f"{name}_{number} reads as an isotope, which changes no energy. For its effect on "
                "heat flow, start from `mdts init silicon_isotopes` or `mdts init graphene_ribbon`"
            )


def placeholder(present: Collection[str]) -> Replacements:
    """A quarter of the most metallic element becomes the nearest other one of its group."""
    elements = {label: Element(split_label(label).element) for label in present}
    label, host = min(elements.items(), key=lambda item: item[1].X)
    others = [e for e in Element if not e.is_radioactive and e not in elements.values()]
    guest = min(others, key=lambda e: (e.group != host.group, e.Z < host.Z, abs(e.Z - host.Z)))
    is_one_ion = list(elements.values()).count(host) == 1
    return {host.name if is_one_ion else label: {guest.symbol: 0.25}}


def with_replacements(cell: Crystal, replacements: Replacements) -> Crystal:
    """The same as partial occupancies."""
    for host in replacements:
        if len(ions := sorted({s for s in cell.labels if matches(host, s)})) > 1:
            raise InputError(
                f"the structure has {' and '.join(ions)}; say which to replace, as in "
                f"--replace {ions[0]}=Vac:25%"
            )
    occupancies = []
    for label in cell.labels:
        shares = stated_for(label, replacements) or {}
        atoms = {guest: share for guest, share in shares.items() if guest != VACANCY}
        rest = round(1 - sum(shares.values()), 9)
        occupancies.append({label: rest, **atoms} if rest else atoms)
    return replace(cell, occupancies=occupancies)
