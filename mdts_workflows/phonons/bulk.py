"""The vibrations of a lead's crystal: the range of its force constants, bands and stability."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from ase.geometry import find_mic

from mdts_workflows.arrays import Complexes, Floats, Integers
from mdts_workflows.cache import Arrays, cached
from mdts_workflows.errors import InputError
from mdts_workflows.phonons.force_constants import ROUNDING, ForceConstants, Range, sizes
from mdts_workflows.phonons.lead import Lead
from mdts_workflows.phonons.springs import Springs, rounded, traits

NEGLIGIBLE = 5e-4  # of the largest block
PROBED_RADII = (5.0, 7.0, 9.5, 12.5)  # Å
SLACK = 0.02  # Å, so that rounding never splits a shell of neighbours
_IMAGINARY = 0.02  # of the top frequency; more than finite differences can cause
_SAMPLES = 12  # wave vectors along each direction, to look at the bands
_CHUNK = 2**21  # complex numbers in one batch of matrices


def probe(lead: Lead, source: ForceConstants, cutoff: float | None) -> tuple[Springs, Range]:
    """The lead's springs, in ever larger supercells until they are seen to have died away."""
    unit = lead.unit.copy()
    unit.positions -= unit.positions[0]

    def measure() -> Arrays:
        for radius in [cutoff] if cutoff else PROBED_RADII:
            springs, beyond = source.around(unit, len(unit), Range(radius, exact=False))
            lengths = np.concatenate([springs.lengths(unit), beyond[:, 0]])
            size = np.concatenate([sizes(springs.blocks), beyond[:, 1]])
            if not size.any():
                raise InputError(f"the calculator gives no forces in the {lead.side} lead ({lead})")
            for threshold in (ROUNDING, NEGLIGIBLE):
                reach = lengths[size > threshold * size.max()].max() + SLACK
                if reach < min(radius, lengths.max()) and (threshold == ROUNDING or not cutoff):
                    return {**springs._asdict(), "range": np.array([reach, threshold == ROUNDING])}
        if cutoff:
            return {**springs._asdict(), "range": np.array([cutoff, False])}
        raise InputError(
            f"the force constants of the {lead.side} lead ({lead}) have not died away at "
            f"{radius:g} Å. Make the forces less noisy, or set `cutoff`"
        )

    shape = traits(unit), rounded(unit.positions), rounded(unit.cell.array), unit.pbc
    arrays = cached("lead-springs", [source.key, shape, cutoff, NEGLIGIBLE], measure)
    radius, exact = arrays.pop("range")
    return Springs(**arrays), Range(float(radius), bool(exact))


@dataclass(frozen=True)
class Bulk:
    lead: Lead
    springs: Springs  # symmetrised

    @classmethod
    def within(cls, lead: Lead, springs: Springs, radius: float) -> Self:
        bulk = cls(lead, springs.where(springs.lengths(lead.unit) <= radius).symmetrised())
        if bulk.reach == 0:
            raise InputError(
                f"the repeats of the {lead.side} lead ({lead}) are not bonded to each other "
                f"within {radius:.2f} Å"
            )
        lowest, highest = bulk.band_limits
        if lowest < -_IMAGINARY * highest:
            raise InputError(
                f"the {lead.side} lead ({lead}) is unstable with this calculator: it has an "
                f"imaginary frequency of {-lowest:.2f}i THz. Check its lattice parameters"
            )
        return bulk

    @cached_property
    def reach(self) -> int:
        """How many repeats a spring can span."""
        return int(np.abs(self.springs.shifts[:, 2]).max(initial=0))

    @cached_property
    def matrix(self) -> Springs:
        return self.springs.dynamical(self.lead.unit.get_masses())

    @cached_property
    def key(self) -> object:
        """All that the bands and the self-energy depend on."""
        return [self.matrix, rounded(self.lead.unit.cell.array), self.lead.unit.pbc]

    @cached_property
    def _by_cell(self) -> tuple[Floats, Floats]:
        """The translations within the plane, and `[translation, repeat, row, column]`."""
        first, second, shifts, blocks = self.matrix
        cells, cell_of = np.unique(shifts[:, :2], axis=0, return_inverse=True)
        count = len(self.lead.unit)
        dense = np.zeros((len(cells), 2 * self.reach + 1, count, count, 3, 3))
        np.add.at(dense, (cell_of.ravel(), shifts[:, 2] + self.reach, first, second), blocks)
        matrices = dense.swapaxes(3, 4).reshape(*dense.shape[:2], 3 * count, 3 * count)
        return cells @ self.lead.unit.cell.array[:2], matrices

    def hoppings(self, vectors: Floats) -> Complexes:
        """`[wave vector in the plane, repeat from -reach to reach, row, column]`, in THz²."""
        translations, dense = self._by_cell
        phases = np.exp(1j * vectors @ translations.T)
        return np.asarray(np.tensordot(phases, dense, axes=1), dtype=np.complex128)

    def layers(self, vectors: Floats) -> tuple[Complexes, Complexes]:
        """The matrix of a layer of `reach` repeats, and its coupling to the next one outwards."""
        hoppings = np.pad(self.hoppings(vectors), [(0, 0), (0, self.reach), (0, 0), (0, 0)])
        apart = np.arange(2 * self.reach) - np.arange(self.reach)[:, None]
        size = self.reach * hoppings.shape[-1]
        both = hoppings[:, apart + self.reach].swapaxes(2, 3).reshape(-1, size, 2 * size)
        return both[:, :, :size], both[:, :, size:]

    @cached_property
    def face(self) -> tuple[Integers, Integers]:
        """A layer's outer atoms, as deep as the next layer reaches, in the order of the device.

        For each, its number in the primitive layer and its tile.
        """
        repeat, tile, atom = self.lead.members(0, self.reach)
        spans = np.zeros(len(self.lead.unit), np.int64)
        np.maximum.at(spans, self.springs.first, self.springs.shifts[:, 2])
        touching = np.flatnonzero(repeat + spans[atom] >= self.reach)
        part = slice(touching[0], None) if self.lead.rise > 0 else slice(touching[-1] + 1)
        return (repeat * len(self.lead.unit) + atom)[part], tile[part]

    @cached_property
    def outside(self) -> Floats:
        """For each atom of the face, the sum of its springs to the layers further out."""
        spans = self.springs.shifts[:, 2]
        leaving = (self.springs.where(start + spans >= self.reach) for start in range(self.reach))
        return np.concatenate([each.sums(len(self.lead.unit)) for each in leaving])[self.face[0]]

    def bands(self, vectors: Floats) -> Floats:
        """The lowest and highest frequency over each wave vector in the plane; imaginary is < 0."""
        limits = []
        repeats = np.arange(-self.reach, self.reach + 1)
        per_vector = _SAMPLES * (3 * len(self.lead.unit)) ** 2
        for part in np.array_split(vectors, len(vectors) * per_vector // _CHUNK + 1):
            turns = (part @ self.lead.step)[:, None] + 2 * np.pi * np.arange(_SAMPLES) / _SAMPLES
            phases = np.exp(1j * turns[:, :, None] * repeats)
            squares = np.linalg.eigvalsh(np.einsum("qzs,qsab->qzab", phases, self.hoppings(part)))
            limits.append([squares.min(axis=(1, 2)), squares.max(axis=(1, 2))])
        squares = np.concatenate(limits, axis=1)
        return np.asarray(np.sign(squares) * np.sqrt(np.abs(squares)))

    @cached_property
    def _reciprocal(self) -> Floats:
        across = 2 * np.pi * np.linalg.pinv(self.lead.unit.cell.array[:2]).T
        return np.vstack([across, self.lead.frame.normal])

    @cached_property
    def survey(self) -> Floats:
        """`bands` over the whole zone."""
        counts = np.where(self.lead.frame.periodic, _SAMPLES, 1)
        vectors = np.indices(tuple(counts)).reshape(2, -1).T / counts @ self._reciprocal[:2]
        return cached("lead-bands", self.key, lambda: {"bands": self.bands(vectors)})["bands"]

    @property
    def band_limits(self) -> tuple[float, float]:
        return float(self.survey[0].min()), float(self.survey[1].max())

    def onsets(self, kpoints: Floats) -> Floats:
        """The lowest frequency at each wave vector of the cross-section."""
        unfolded = (kpoints[:, None] + self.lead.folds).reshape(-1, 3)
        nearest = find_mic(unfolded, self._reciprocal, self.lead.frame.across)[0]
        return np.asarray(self.bands(nearest)[0].reshape(len(kpoints), -1).min(axis=1))
