"""With no symmetry stated, copies of the best pattern look as promising as it is.

Each is a calculation that most likely repeats a result. So they wait, except for a few that check
whether the value has the crystal's symmetry after all.
"""

import math
from collections.abc import Sequence

import numpy as np

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.model.models import Models

ALIKE = 0.01  # standard deviations of the results
FIRST_CHECK = 4  # results; one more copy is computed each time that they double


def waiting_shapes(
    models: Models, outputs: Sequence[str], results: Integers, pending: Integers
) -> Floats:
    """The `Features.shapes` that are not worth another calculation yet."""
    if models.is_on_lattice or not models.features.tells_copies_apart:
        return np.zeros(0)
    shapes = models.features.shapes(models.look_up(np.append(results, pending))[1])
    distinct, first, which = np.unique(shapes, return_index=True, return_inverse=True)
    originals, differ = results[first[which[: len(results)]]], False
    for model in map(models.of, outputs):
        gaps = np.abs(model.values()[results] - model.values()[originals])
        differ |= bool((gaps > ALIKE * model.posterior().fit.scale).any())
    is_check_due = len(shapes) - len(distinct) <= math.log2(len(results) / FIRST_CHECK)
    return np.zeros(0) if differ or is_check_due else distinct
