"""How many atoms of each element patterns have, without building their structures."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.space.space import Space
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


def has_fixed_composition(layout: Layout, space: Space) -> bool:
    names = np.array(layout.species)
    if layout.crystal:
        names = np.array([split_label(label).element for label in layout.species])
    sizes = np.zeros(len(space.counts.sizes), dtype=int)
    sizes[space.pool] = [len(sites) for sites in layout.positions]
    return space.table is None or all(
        space.counts.is_constant(np.outer(sizes, names == name), space.table)
        for name in set(names) - {VACANCY}
    )


def have_one_composition(cells: Sequence[tuple[Layout, Space]]) -> bool:
    """Whether all patterns of all these cells have the same atoms for each site."""
    shares = []
    for layout, space in cells:
        if not has_fixed_composition(layout, space):
            return False
        pattern = space.draw(space.empty(), np.random.default_rng(0))
        assert pattern is not None
        atoms = count_atoms(layout, pattern[None])
        shares.append(np.hstack([*atoms.values()]) / len(layout.position_of_site))
    return bool(np.ptp(shares, axis=0).max() < 1e-9)
