"""Patterns as users take them from a campaign's results, to hand to its search."""

from typing import Any

from ase import Atoms
from pymatgen.core.structure import IStructure


def as_rows(patterns: Any) -> tuple[list[Any], bool]:
    """A structure or a list of labels for each, and whether one pattern was given alone."""
    is_one = isinstance(patterns, str | Atoms | IStructure)
    given = [patterns] if is_one else list(patterns)
    if given and all(isinstance(row, str) and len(row.split()) == 1 for row in given):
        return [[label.strip() for label in given]], True
    return [row.split() if isinstance(row, str) else row for row in given], is_one
