"""The positions in order along a problem's long axis, and the layers that they form."""

import numpy as np

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.model.supercell.neighbours import bins
from mdts_workflows.model.waves import Stack
from mdts_workflows.problem.cells.parent import opened
from mdts_workflows.problem.host.leads import Leads
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.symmetry.group import Symmetry

LEVEL = 0.25  # Å; positions nearer in height than this are one layer
LAYERS = range(6, 161)
MOST_SPECIES = 6
SLENDER = 3  # times as long as it is wide


def layers_of(problem: Problem, symmetry: str) -> Stack:
    """Along the declared axis, or else the one on which the positions spread furthest."""
    centres = _centres(problem, symmetry)
    axes = np.argsort(np.ptp(centres, axis=1), kind="stable").tolist()
    axes.sort(key=lambda axis: "xyz"[axis] == symmetry)
    levels = [bins(centres[axis], LEVEL) for axis in axes]
    line = np.lexsort(levels)
    starts = np.searchsorted(levels[-1][line], np.arange(levels[-1].max() + 2))
    return Stack(line, starts, len(problem.species))


def likely_symmetry(problem: Problem, symmetry: str) -> Symmetry:
    """Where a crystal's is not stated, the value most likely has it all the same."""
    is_unstated = symmetry == "none" and problem.layout.crystal is not None
    return problem.symmetry("crystal" if is_unstated else symmetry)


def carries_waves(problem: Problem, symmetry: str) -> bool:
    """A block of bulk crystal, a slab or a particle has layers too, but no leads beyond them."""
    spreads = np.ptp(_centres(problem, symmetry), axis=1)
    axis, is_slender = int(spreads.argmax()), spreads.max() >= SLENDER * np.median(spreads)
    if symmetry in ("none", "crystal") and _ends_in_vacuum(problem, axis, is_slender):
        return False
    group = problem.symmetry(symmetry) if is_slender else likely_symmetry(problem, symmetry)
    return _keeps_layers(layers_of(problem, symmetry), group)


def _ends_in_vacuum(problem: Problem, axis: int, is_slender: bool) -> bool:
    """A slab or a particle, unless it has fixed sites at both ends. A chain may be a wire."""
    if problem.layout.crystal is None:
        return False
    crystal = opened(problem.layout.crystal)
    periods = crystal.lattice[list(crystal.periodic)]
    variable = problem.layout.position_of_site >= 0
    leads = Leads(crystal, axis, variable, crystal.coordinates[:, axis], LEVEL)
    goes_on = min(leads.padding) > LEVEL or (np.abs(periods[:, axis]) > LEVEL).any()
    return not goes_on and (len(periods) == 2 or not is_slender)


def _centres(problem: Problem, symmetry: str) -> Floats:
    """By axis and position."""
    geometry = problem.geometry(symmetry)
    variable = geometry.position_of_site >= 0
    position = geometry.position_of_site[variable]
    sums = [np.bincount(position, column) for column in geometry.coordinates[variable].T]
    return np.asarray(np.array(sums) / np.bincount(position))


def _keeps_layers(stack: Stack, symmetry: Symmetry) -> bool:
    """Whether it is longer than it is wide, and every symmetry keeps or reverses its layers."""
    count, size = len(stack.starts) - 1, len(stack.line)
    if count not in LAYERS or size > count**2 or stack.species > MOST_SPECIES:
        return False
    layer: Integers = np.repeat(np.arange(count), np.diff(stack.starts))[np.argsort(stack.line)]
    moved = layer[symmetry.generators]
    return bool(((moved == layer).all(axis=1) | (moved == count - 1 - layer).all(axis=1)).all())
