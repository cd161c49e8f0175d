"""Small problems, an objective and a user's strategy, shared by the tests of the search."""

import json
from dataclasses import asdict

import numpy as np
from pymatgen.core import Lattice, Structure

from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.sublattice import Sublattice
from mdts_workflows.search.record import Record
from mdts_workflows.search.strategy import Proposal

_WEIGHTS = np.random.default_rng(7).normal(size=(2, 200))


def row(size=12):
    return Problem.from_positions(size, {"a": size // 2, "b": size // 2})


def alloy(repeats=(1, 1, 2), gold=4):
    host = Structure.from_spacegroup("Fm-3m", Lattice.cubic(3.8), ["Cu"], [(0, 0, 0)]) * repeats
    composition = {"Cu": len(host) - gold, "Au": gold}
    return Problem(host, [Sublattice(sites=range(len(host)), composition=composition)])


def energy(labels):
    """Fields and neighbour couplings with no symmetry, and no two values alike."""
    spins = np.array([sum(map(ord, label)) % 5 for label in labels], float)
    fields, couplings = _WEIGHTS[:, : len(spins)]
    return float(fields @ spins + 0.3 * couplings[1:] @ (spins[1:] == spins[:-1]))


def drive(search, objective=energy, count=10**6, batch=1):
    asked = []
    while candidates := search.ask(min(batch, count - len(asked))):
        asked += candidates
        for candidate in reversed(candidates):
            search.tell(candidate, objective(candidate.labels))
    return asked


def labels_of(candidates):
    return [candidate.labels for candidate in candidates]


def through_json(records):
    return [Record(**json.loads(json.dumps(asdict(r), allow_nan=False))) for r in records]


class Climber:
    """Changes the best pattern a little. It often repeats itself, which the search must absorb."""

    def __init__(self, context, steps=1):
        self.context, self.steps = context, steps

    def observe(self, numbers):
        pass

    def propose(self, rng):
        history = self.context.history
        if history.best is None:
            return None
        pattern = history.patterns[history.best]
        for _ in range(self.steps):
            if (pattern := self.context.space.mutate(pattern, rng)) is None:
                return None
        return Proposal(pattern, {"parent": history.best})
