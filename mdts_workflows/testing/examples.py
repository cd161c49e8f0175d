"""Small problems and an objective, for tests of a search."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from pymatgen.core.lattice import Lattice
from pymatgen.core.structure import Structure

from mdts_workflows.arrays import Pattern
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.sublattice import Sublattice
from mdts_workflows.search.record import Candidate, Record
from mdts_workflows.search.search import Search

_WEIGHTS = np.random.default_rng(7).normal(size=(2, 200))


def row(size: int = 12) -> Problem:
    return Problem.from_positions(size, {"a": size // 2, "b": size // 2})


def alloy(repeats: tuple[int, int, int] = (1, 1, 2), gold: int = 4) -> Problem:
    host = Structure.from_spacegroup("Fm-3m", Lattice.cubic(3.8), ["Cu"], [(0, 0, 0)]) * repeats
    composition = {"Cu": len(host) - gold, "Au": gold}
    return Problem(host, [Sublattice(sites=range(len(host)), composition=composition)])


def energy(labels: Sequence[str]) -> float:
    """Fields and neighbour couplings with no symmetry, and no two values alike."""
    spins = np.array([sum(map(ord, label)) % 5 for label in labels], float)
    fields, couplings = _WEIGHTS[:, : len(spins)]
    return float(fields @ spins + 0.3 * couplings[1:] @ (spins[1:] == spins[:-1]))


def drive(
    search: Search, objective: Callable[[Any], Any] = energy, count: int = 10**6, batch: int = 1
) -> list[Candidate]:
    asked: list[Candidate] = []
    while candidates := search.ask(min(batch, count - len(asked))):
        asked += candidates
        for candidate in reversed(candidates):
            search.tell(candidate, objective(candidate.labels))
    return asked


def labels_of(candidates: Iterable[Candidate]) -> list[tuple[str, ...]]:
    return [candidate.labels for candidate in candidates]


def through_json(records: Iterable[Record]) -> list[Record]:
    return [Record(**json.loads(json.dumps(asdict(r), allow_nan=False))) for r in records]


def every_pattern(problem: Problem) -> Pattern:
    patterns = problem.space.all_patterns(10**6)
    assert patterns is not None
    return patterns
