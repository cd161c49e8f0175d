"""Crystals in any cells, with what the model sees of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mdts_workflows.arrays import UNASSIGNED, Floats, Ints, Mask, Pattern
from mdts_workflows.model.lattice.features import LatticeFeatures

# A DFT calculation's time grows as the square of its cell or faster, but what is counted and
# queued is calculations. This much favours small cells without putting off the large ones.
COST_EXPONENT = 0.75


@dataclass(frozen=True)
class Candidates:
    """A row each. `LatticeFeatures.atoms(features)` gives their atoms."""

    cells: Ints
    patterns: Pattern
    """Those of smaller cells end in -1."""
    features: Floats

    @classmethod
    def of(cls, lattice: LatticeFeatures, cell: int, patterns: Pattern) -> Self:
        return cls(np.full(len(patterns), cell), patterns, lattice.of(patterns, cell))

    @classmethod
    def joined(cls, lattice: LatticeFeatures, parts: Iterable["Candidates"]) -> Self:
        nothing = cls(np.zeros(0, int), np.zeros((0, 1), np.int8), np.zeros((0, lattice.width)))
        every: list[Candidates] = [nothing, *parts]
        cells = np.concatenate([part.cells for part in every])
        width = max(part.patterns.shape[1] for part in every)
        patterns, start = np.full((len(cells), width), UNASSIGNED, np.int8), 0
        for part in every:
            patterns[start : (start := start + len(part)), : part.patterns.shape[1]] = part.patterns
        return cls(cells, patterns, np.vstack([part.features for part in every]))

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Ints | Mask) -> "Candidates":
        return Candidates(self.cells[rows], self.patterns[rows], self.features[rows])

    def pattern(self, row: int) -> Pattern:
        pattern: Pattern = self.patterns[row]
        return np.compress(pattern != UNASSIGNED, pattern)

    @property
    def log_costs(self) -> Floats:
        return np.asarray(COST_EXPONENT * np.log((self.patterns != UNASSIGNED).sum(axis=1)))
