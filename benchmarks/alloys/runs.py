"""Running a method on an alloy until it is within 1 meV an atom of the best known."""

import numpy as np

from benchmarks.alloys.problems import MARGIN
from mdts_workflows import Search


def guided(energies, seed, batch=1, symmetry="crystal", **settings):
    """Yields each energy."""
    problem = energies.problem
    search = Search(problem, symmetry=symmetry, seed=seed, **settings)
    while candidates := search.ask(batch):
        for candidate in candidates:
            search.tell(candidate, value := energies(problem.encode(candidate.labels)))
            yield value


def calculations(method, energies, seed, limit, **settings):
    """How many it took, failed ones included; infinity if more than `limit`."""
    wanted = energies.best_known + MARGIN
    for count, value in zip(range(1, limit + 1), method(energies, seed, **settings), strict=False):
        if value <= wanted:
            return count
    return np.inf


def score(counts, limit):
    """The geometric mean, with a run that passed the limit counted as half as long again."""
    return float(np.exp(np.log(np.minimum(counts, 1.5 * limit)).mean()))
