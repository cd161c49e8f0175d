"""Si/Ge interfaces between silicon leads, of any length and width."""

from pathlib import Path

import numpy as np

from mdts_workflows.objectives.base import TrialContext
from mdts_workflows.problem.problem import Problem

SILICON = Path(__file__).parents[2] / "workflows" / "silicon.cif"


def interface(cells=2, width=1):
    """`cells` cubic cells of variable sites along z, with one cell of silicon at each end."""
    length = cells + 2
    sites = [site for site in range(8 * width**2 * length) if 0 < site // 8 % length <= cells]
    half = len(sites) // 2
    sublattice = {"sites": sites, "composition": {"Si": half, "Ge": half}}
    return Problem(SILICON, [sublattice], supercell=(width, width, length))


def random_labels(problem, seed):
    pattern = problem.space.complete(problem.space.empty(), np.random.default_rng(seed))
    return problem.decode(pattern)


def trial(problem, labels):
    """The arguments of an objective's `compute`."""
    return problem.build(labels), TrialContext(problem=problem, labels=labels, path=Path("trial"))
