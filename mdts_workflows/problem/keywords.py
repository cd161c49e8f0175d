"""From a problem's keywords to its sites: in one supercell, in many, or in no crystal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mdts_workflows.errors import InputError
from mdts_workflows.problem.cells.cells import Cells
from mdts_workflows.problem.cells.statement import (
    check_cells,
    primitive_layout,
    refuse_with_cells,
    sublattices_of_occupancies,
)
from mdts_workflows.problem.host.split_sites import merged
from mdts_workflows.problem.host.supercell import Supercell, check_supercell
from mdts_workflows.problem.reading.read import StructureSource, read_crystal
from mdts_workflows.problem.statement.disorder import order
from mdts_workflows.problem.statement.layout import Layout, lay_out
from mdts_workflows.problem.statement.rules import Rules
from mdts_workflows.problem.statement.sublattice import Sublattice


def resolve(
    structure: StructureSource | int,
    sublattices: Sequence[Sublattice | Mapping[str, Any]] | Sublattice | None,
    stated_rules: Mapping[str, Any],
    *,
    supercell: Supercell | None,
    cells: int | Sequence[Supercell] | None,
    accept: str | None,
    merge_distance: float | None,
    has_predicate: bool,
    has_builder: bool,
) -> Layout | Cells:
    is_crystal = not isinstance(structure, int | np.integer)
    if (extent := check_cells(cells)) is not None:
        refuse_with_cells(
            positions=not is_crystal,
            supercell=supercell is not None,
            predicate=has_predicate,
            accept=accept,
        )
    if is_crystal and has_builder:
        raise InputError("builder: only a problem without a structure takes one")
    if accept is not None and sublattices is not None:
        raise InputError("`accept` is for partial occupancies, without `sublattices`")
    given = [sublattices] if isinstance(sublattices, Sublattice | Mapping) else sublattices
    parts = [
        Sublattice.parse(part, f"sublattices[{n}]")
        for n, part in enumerate(() if given is None else given)
    ]
    rules = Rules.parse(stated_rules)
    if isinstance(structure, int | np.integer):
        if structure < 1 or supercell is not None:
            raise InputError("positions: give a number above 0, and no supercell")
        return lay_out(int(structure), parts, rules)
    cell = merged(read_crystal(structure), merge_distance)
    if extent is not None:
        parts = sublattices_of_occupancies(cell) if given is None else parts
        return Cells(*primitive_layout(cell, parts, rules, extent))
    repeats = check_supercell(supercell)
    if given is not None:
        return lay_out(cell.repeated(repeats), parts, rules)
    host, parts, implied = order(cell, repeats, accept, rules)
    return lay_out(host, parts, Rules.parse(implied))
