"""A model's predictions for what a user hands over: lists of labels, or structures."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.arrays import Floats

if TYPE_CHECKING:
    from mdts_workflows.model.surrogate import Surrogate
    from mdts_workflows.problem.problem import Problem


def predictions(
    problem: "Problem", surrogate: "Surrogate", given: Iterable[Any], cell: int | None
) -> tuple[Floats, Floats]:
    """Means and standard deviations. `cell` is that of the labels."""
    from ase import Atoms
    from pymatgen.core.structure import IStructure

    patterns, scales, rows_of_cell = [], [], defaultdict(list)
    for row, each in enumerate(given):
        found = problem.match(each) if isinstance(each, Atoms | IStructure) else None
        labels, own_cell = (found.labels, found.cell) if found else (each, cell)
        patterns.append(problem.encode(labels, own_cell))
        scales.append(found.scale if found and surrogate.is_total else 1.0)
        rows_of_cell[own_cell or 0].append(row)
    predicted = np.zeros((2, len(patterns)))
    for number, rows in rows_of_cell.items():
        predicted[:, rows] = surrogate.predict(np.array([patterns[row] for row in rows]), number)
    means, deviations = predicted / scales
    return means, deviations
