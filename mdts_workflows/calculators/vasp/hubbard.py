"""The Hubbard terms of a VASP run: the input set's, and over them the user's."""

from collections.abc import Mapping, Sequence
from typing import Any

from pymatgen.core.periodic_table import Element

LISTS = ("LDAUL", "LDAUU", "LDAUJ")


def hubbard_tags(
    of_set: Mapping[str, Any], stated: Mapping[str, Any], elements: Sequence[str]
) -> dict[str, Any]:
    """The INCAR's tags for atom types of these elements; none if no type has a U."""
    anion = max(elements, key=lambda symbol: Element(symbol).X)
    inherited = of_set if stated.get("LDAU", of_set.get("LDAU")) else {}
    shell, u, j = (
        {**_for_anion(inherited.get(tag), anion), **_for_anion(stated.get(tag), anion)}
        for tag in LISTS
    )
    if not stated.get("LDAU", True) or not any(u.get(symbol) for symbol in elements):
        return {}
    return {
        "LDAU": True,
        "LDAUTYPE": stated.get("LDAUTYPE") or of_set.get("LDAUTYPE", 2),
        **{tag: stated[tag] for tag in ("LDAUPRINT",) if tag in stated},
        "LDAUL": [
            shell.get(s, "spdf".index(Element(s).block) if u.get(s) else 0) for s in elements
        ],
        "LDAUU": [u.get(symbol, 0) for symbol in elements],
        "LDAUJ": [j.get(symbol, 0) for symbol in elements],
    }


def _for_anion(table: Mapping[str, Any] | None, anion: str) -> dict[str, Any]:
    """A table is by element, or first by the structure's most electronegative one."""
    table = table or {}
    nested = table.get(anion)
    plain = {symbol: value for symbol, value in table.items() if not isinstance(value, dict)}
    return {**plain, **(nested if isinstance(nested, dict) else {})}
