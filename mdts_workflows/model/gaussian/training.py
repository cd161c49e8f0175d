"""The results that a model learns from: a bounded choice of them, with wild values tamed."""

from dataclasses import dataclass

import numpy as np

from mdts_workflows.arrays import Floats, Integers

WILD_VARIANCE = 100.0
OUTLIER_GAP = 8.0  # times the range of all the values nearer the middle


@dataclass(frozen=True)
class TrainingSet:
    numbers: Integers
    values: Floats
    errors: Floats
    """Zero where none was stated."""

    def __getitem__(self, rows: Integers | slice) -> "TrainingSet":
        return TrainingSet(self.numbers[rows], self.values[rows], self.errors[rows])

    def __len__(self) -> int:
        return len(self.numbers)

    def fingerprint(self) -> bytes:
        return self.numbers.tobytes() + self.values.tobytes() + self.errors.tobytes()

    def choice(self, most: int) -> "TrainingSet":
        """The best, the latest, and an even spread of the rest."""
        count = len(self)
        if count <= most:
            return self
        chosen = np.zeros(count, bool)
        chosen[np.argpartition(-self.values, most // 3)[: most // 3]] = True
        chosen[-(most // 4) :] = True
        rest = np.flatnonzero(~chosen)
        # Scrambled numbers rather than a stride: the choice then changes little between steps.
        scrambled, places = self.numbers[rest] * 2654435761 % 2**32, most - chosen.sum()
        chosen[rest[np.argpartition(scrambled, places)[:places]]] = True
        return self[np.flatnonzero(chosen)]


def usual_range(values: Floats) -> tuple[float, float]:
    """Grows outwards from the middle values, until only a wide gap is left on either side."""
    levels = np.unique(values).tolist()
    if len(levels) < 5:
        return levels[0], levels[-1]
    low, high = len(levels) // 4, len(levels) - 1 - len(levels) // 4
    while True:
        reach = OUTLIER_GAP * (levels[high] - levels[low])
        lower = int(np.searchsorted(levels, levels[low] - reach))
        higher = int(np.searchsorted(levels, levels[high] + reach, side="right")) - 1
        if (lower, higher) == (low, high):
            return levels[low], levels[high]
        low, high = lower, higher


@np.errstate(over="ignore")  # what overflows is clipped
def standardised(results: TrainingSet, centre: float, scale: float) -> tuple[Floats, Floats]:
    """Targets and their known variances. A wild value is clipped, and carries little weight."""
    tame = np.clip(results.values, *usual_range(results.values))
    variances = np.minimum(results.errors / scale, 1e6) ** 2
    is_wild = tame != results.values
    return np.clip((tame - centre) / scale, -1e6, 1e6), variances + WILD_VARIANCE * is_wild
