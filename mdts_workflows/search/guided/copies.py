"""With no symmetry stated, copies of the best pattern look as promising as it is.

Each is a calculation that most likely repeats a result. So they wait, except for a few that check
whether the value has the crystal's symmetry after all.
"""

import math

import numpy as np

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.model.models import Models

ALIKE = 0.01  # standard deviations of the results
FIRST_CHECK = 4  # results; one more copy is computed each time that they double


def waiting_shapes(models: Models, results: Integers, values: Floats, pending: Integers) -> Floats:
    """The `Features.shapes` that are not worth another calculation yet.

    `values` has a standardised column for each output, by result.
    """
    if models.is_on_lattice or not models.features.tells_copies_apart:
        return np.zeros(0)
    shapes = models.features.shapes(models.look_up(np.append(results, pending))[1])
    distinct, first, which = np.unique(shapes, return_index=True, return_inverse=True)
    differ = (np.abs(values - values[first[which[: len(results)]]]) > ALIKE).any()
    is_check_due = len(shapes) - len(distinct) <= math.log2(len(results) / FIRST_CHECK)
    return np.zeros(0) if differ or is_check_due else distinct
