"""With no symmetry stated, copies of the best pattern look as promising as it is.

Each is a calculation that most likely repeats a result. So they wait, except for a few that check
whether the value has the crystal's symmetry after all.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.model.models import Models

ALIKE = 0.01  # standard deviations of the results
FIRST_CHECK, GROWTH = 4, 1.5  # one more copy is computed each time that the results grow so much
UNCHECKED = 0.5  # the chance that the value lacks the symmetry
MISSED = 0.4  # the chance that a copy agrees all the same, as a third do in a field along an axis


class Copies(NamedTuple):
    waiting: Floats = np.zeros(0)
    """The `Features.shapes` that are not worth another calculation yet."""
    doubt: float = 0.0
    """The chance that copies differ, although no result shows it."""


def copies_of(
    models: Models, outputs: Sequence[str], results: Integers, pending: Integers
) -> Copies:
    if models.is_on_lattice or not models.features.tells_copies_apart:
        return Copies()
    shapes = models.features.shapes(models.look_up(np.append(results, pending))[1])
    distinct, first, which = np.unique(shapes, return_index=True, return_inverse=True)
    originals = results[first[which[: len(results)]]]
    for model in map(models.of, outputs):
        gaps = np.abs(model.values()[results] - model.values()[originals])
        if (gaps > ALIKE * model.posterior().fit.scale).any():
            return Copies()
    is_check_due = len(shapes) - len(distinct) <= math.log(len(results) / FIRST_CHECK, GROWTH)
    doubt = UNCHECKED * MISSED ** int((originals != results).sum())
    return Copies(distinct[:0] if is_check_due else distinct, doubt)
