"""Selective dynamics as people write it. The libraries take anything but a bare T for fixed."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mdts_workflows.errors import InputError

_FLAG = re.compile(r"(?i)\.?(t|true|f|false)\.?")


def free_directions(value: Any) -> list[bool]:
    """A site's property: one flag or three, as booleans or as text."""
    given = value.split() if isinstance(value, str) else np.ravel(True if value is None else value)
    if len(given) in (1, 3) and all(not isinstance(f, str) or _FLAG.fullmatch(f) for f in given):
        flags = ["t" in flag.lower() if isinstance(flag, str) else bool(flag) for flag in given]
        return flags * (3 // len(flags))
    raise InputError(f"selective_dynamics: write three of T and F for a site, not {value!r:.60}")


def with_plain_flags(lines: Sequence[str]) -> str:
    """The text of a POSCAR with T or F right after each atom's place; any other text as it is."""
    result = list(lines)
    rows = {number: lines[number].split() for number in _flagged_lines(lines)}
    # F is also fluorine, so where the symbols stand is judged from the whole file.
    has_symbols = any(
        _are_flags(words[4:7]) and (not _are_flags(words[3:6]) or words[6] == "T")
        for words in rows.values()
    )
    for number, words in rows.items():
        start = 4 if has_symbols and _are_flags(words[4:7]) else 3
        if not _are_flags(words[start : start + 3]):
            raise InputError(f"line {number + 1}: selective dynamics needs three of T and F here")
        flags = ["FT"[is_free] for is_free in free_directions(words[start : start + 3])]
        if flags != words[3:6]:
            result[number] = " ".join([*words[:3], *flags, *words[3:start], *words[start + 3 :]])
    return "\n".join(result) + "\n"


def _are_flags(words: Sequence[str]) -> bool:
    return len(words) == 3 and all(map(_FLAG.fullmatch, words))


def _flagged_lines(lines: Sequence[str]) -> range:
    """The atoms' lines, if counts are followed by `Selective` and by `Direct` or `Cartesian`."""
    atoms = 0
    for number in range(5, min(len(lines) - 1, 100)):
        words = re.split("[!#]", lines[number])[0].split()
        if words and all(word.isdecimal() for word in words):
            atoms += sum(map(int, words))
        elif atoms:
            modes = "".join(line.strip()[:1] for line in lines[number : number + 2]).lower()
            end = min(len(lines), number + 2 + atoms)
            return range(number + 2, end) if modes in ("sd", "sc", "sk") else range(0)
    return range(0)
