"""Force constants as a list of 3×3 blocks between pairs of atoms."""

from typing import Any, NamedTuple, Self

import numpy as np
from ase import Atoms
from numpy.typing import NDArray

from mdts_workflows.arrays import Floats, Integers

THZ_SQUARED = 15.633304**2  # of a frequency, in one eV / (Å² amu)


class Springs(NamedTuple):
    """The second derivative of the energy, in eV/Å², by atom `first` and an image of `second`.

    Blocks of one pair add up.
    """

    first: Integers
    second: Integers
    shifts: Integers  # of the second atom, in cell vectors
    blocks: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    def where(self, keep: NDArray[Any]) -> Self:
        return type(self)(*(field[keep] for field in self))

    def lengths(self, atoms: Atoms) -> Floats:
        ends = atoms.positions[self.second] + self.shifts @ atoms.cell.array
        return np.asarray(np.linalg.norm(ends - atoms.positions[self.first], axis=1))

    def sums(self, count: int) -> Floats:
        """Each atom's blocks added up."""
        total = np.zeros((count, 3, 3))
        np.add.at(total, self.first, self.blocks)
        return total

    def symmetrised(self) -> Self:
        """The mean of each block and its counterpart, as seen from the other atom."""
        half = self.blocks / 2
        back = type(self)(self.second, self.first, -self.shifts, half.transpose(0, 2, 1))
        return self.joined([self._replace(blocks=half), back])

    def dynamical(self, masses: Floats, outside: Floats | float = 0.0) -> Self:
        """Blocks of the dynamical matrix in THz², from symmetrised springs between distinct atoms.

        Each atom's own block makes a rigid shift cost nothing. `outside` is the sum of its springs
        to atoms that are not listed.
        """
        own = -(self.sums(len(masses)) + outside)
        atoms = np.arange(len(masses))
        unshifted = np.zeros((len(masses), 3), np.int64)
        on_site = type(self)(atoms, atoms, unshifted, (own + own.transpose(0, 2, 1)) / 2)
        every = self.joined([self, on_site])
        weights = THZ_SQUARED / np.sqrt(masses[every.first] * masses[every.second])
        return every._replace(blocks=every.blocks * weights[:, None, None])


def traits(atoms: Atoms) -> Floats:
    """One row an atom: all that tells it from another, apart from its place."""
    moments, charges = atoms.get_initial_magnetic_moments(), atoms.get_initial_charges()
    return np.column_stack([atoms.numbers, atoms.get_masses(), moments, charges]).astype(np.float64)


def rounded(values: Floats) -> Floats:
    """For a cache key: rounding noise, and the sign of zero, must not tell equal things apart."""
    return values.round(7) + 0.0
