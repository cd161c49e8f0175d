"""A relaxation's start, from the geometry that a cheaper calculator found for the same pattern."""

from typing import Any

import numpy as np
from ase import Atoms
from pymatgen.analysis.structure_matcher import ElementComparator, StructureMatcher
from pymatgen.core.structure import Structure


def displaced_like(ideal: Atoms, stored: dict[str, Any]) -> Atoms | None:
    """None if the stored structure is not this pattern, or a symmetric copy, somewhat relaxed.

    The cell stays the ideal one, from which a code takes its k-points and its basis.
    """
    relaxed = Structure.from_dict(stored)
    if sorted(relaxed.atomic_numbers) != sorted(ideal.numbers):
        return None
    own = Structure(
        ideal.cell.complete()[:], ideal.numbers.tolist(), ideal.get_scaled_positions(False)
    )
    other = Structure(
        relaxed.lattice.matrix, [each.symbol for each in relaxed.species], relaxed.frac_coords
    )
    matcher = StructureMatcher(primitive_cell=False, comparator=ElementComparator())
    if (turned := matcher.get_s2_like_s1(own, other)) is None:
        return None
    steps = turned.frac_coords - own.frac_coords
    moves = (steps - np.round(steps)) @ own.lattice.matrix
    held = [index for each in ideal.constraints for index in each.get_indices()]
    start: Atoms = ideal.copy()
    start.set_positions(ideal.positions + moves - moves[held or slice(None)].mean(axis=0))
    return start
