"""How many atoms of each element patterns have, without building their structures."""

from collections import Counter

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.statement.layout import Layout


def count_atoms(layout: Layout, patterns: Pattern) -> dict[str, Floats]:
    """By element, in the alphabet's order. With no crystal, each label stands for an element."""
    names, fixed = list(layout.species), Counter[str]()
    if layout.crystal is not None:
        names = [split_label(label).element for label in names]
        held = np.array(layout.crystal.labels)[layout.position_of_site < 0].tolist()
        fixed.update(split_label(label).element for label in held)
    sizes = np.array([len(sites) for sites in layout.positions], dtype=float)
    return {
        element: (np.array(names) == element)[patterns] @ sizes + fixed[element]
        for element in sorted({*names, *fixed} - {VACANCY})
    }
