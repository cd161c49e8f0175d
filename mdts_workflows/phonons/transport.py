"""From a pattern to its transmission, with everything that patterns share worked out once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from ase import Atoms

from mdts_workflows.arrays import Floats, Integers
from mdts_workflows.cache import Arrays, cached
from mdts_workflows.errors import CalculationError
from mdts_workflows.phonons.bulk import NEGLIGIBLE, PROBED_RADII, SLACK, Bulk, probe
from mdts_workflows.phonons.device import Device
from mdts_workflows.phonons.force_constants import ROUNDING, ForceConstants, Range, sizes
from mdts_workflows.phonons.grid import Grid, Sampling
from mdts_workflows.phonons.junction import Junction
from mdts_workflows.phonons.solver import Contact, transmission
from mdts_workflows.phonons.springs import Springs, rounded, traits
from mdts_workflows.phonons.surface import contact

# Looser than for the leads, so that a block at the threshold does not enlarge the device.
_NOTICEABLE = 10 * NEGLIGIBLE
_LONGEST_EXACT = 7.0  # Å; wider surroundings hardly recur, and are not worth their supercells


class Model(NamedTuple):
    """A pattern's dynamical matrix, and the range of its force constants."""

    device: Device
    reach: Range


class Spectrum(NamedTuple):
    """By `[k, frequency]`. `channels` are those of the lead that has fewer."""

    grid: Grid
    transmission: Floats
    channels: Integers


class Transport:
    """Serves every pattern of one host. `extremes` are patterns with much of each species."""

    def __init__(
        self,
        host: Junction,
        extremes: Iterable[Atoms],
        source: ForceConstants,
        cutoff: float | None,
    ) -> None:
        self.host, self._cutoff = host, cutoff
        (left, near), (right, far) = (probe(lead, source, cutoff) for lead in host.leads)
        self.reach = Range(max(near.radius, far.radius), near.exact and far.exact)
        self.bulks = (
            Bulk.within(host.left, left, self.reach.radius),
            Bulk.within(host.right, right, self.reach.radius),
        )
        self._leads: dict[Sampling, tuple[Grid, Contact, Contact, Integers]] = {}
        # Reuse is exact only if no species reaches further than the surroundings that are compared.
        for atoms in extremes:
            if self.reach.exact:
                self.reach = self._reach_in(host.holding(atoms), source)

    def _reach_in(self, junction: Junction, source: ForceConstants) -> Range:
        def measure() -> Arrays:
            return {"range": np.array(self._springs(junction, source, self.reach, wary=True)[2])}

        core = junction.core
        shape = traits(core), rounded(core.positions), rounded(core.cell.array)
        key = [source.key, shape, [bulk.key for bulk in self.bulks], self.reach, self._cutoff]
        radius, exact = cached("force-constant-ranges", key, measure)["range"]
        return Range(float(radius), bool(exact))

    def layers(self, junction: Junction, radius: float) -> tuple[int, int]:
        """The repeats of each lead that the core can disturb, or that a spring can span."""
        left, right = junction.repeats_within(radius)
        return max(left, self.bulks[0].reach), max(right, self.bulks[1].reach)

    def _springs(
        self, junction: Junction, source: ForceConstants, reach: Range, wary: bool = False
    ) -> tuple[Springs, Floats, Range]:
        """The device's springs and masses, with the range widened until it holds them all."""
        while True:
            layers = self.layers(junction, reach.radius)
            atoms = junction.periodic_cell(layers, reach.radius)
            count = len(junction.core) + sum(
                repeats * lead.atoms_per_repeat
                for repeats, lead in zip(layers, junction.leads, strict=True)
            )
            springs, beyond = source.around(atoms, count, reach, wary)
            threshold = (ROUNDING if reach.exact else _NOTICEABLE) * sizes(springs.blocks).max()
            needed = float(beyond[beyond[:, 1] > threshold, 0].max(initial=0)) + SLACK
            if needed <= reach.radius or (self._cutoff and not reach.exact):
                return springs.where(springs.second < count), atoms.get_masses()[:count], reach
            if needed < (self._cutoff or (_LONGEST_EXACT if reach.exact else PROBED_RADII[-1])):
                reach = Range(needed, reach.exact)
            elif reach.exact:
                reach = Range(self._cutoff or reach.radius, exact=False)
            else:
                raise CalculationError(
                    f"this structure's force constants have not died away at {needed:.1f} Å. "
                    "Make the forces less noisy, or set `cutoff`"
                )

    def model(self, junction: Junction, source: ForceConstants, strain: float = 0.0) -> Model:
        """`strain` is how much longer than in the host the springs may have become."""
        reach = self.reach._replace(radius=(1 + strain) * self.reach.radius)
        springs, masses, reach = self._springs(junction, source, reach)
        left, right = (bulk.outside for bulk in self.bulks)
        between = np.zeros((len(masses) - len(left) - len(right), 3, 3))
        matrix = springs.symmetrised().dynamical(masses, np.concatenate([left, between, right]))
        return Model(Device.from_blocks(matrix, junction.frame.cell, len(left), len(right)), reach)

    def spectrum(self, model: Model, sampling: Sampling) -> Spectrum:
        if sampling not in self._leads:
            grid = sampling.grid(self.bulks)
            (left, from_left), (right, from_right) = (contact(bulk, grid) for bulk in self.bulks)
            self._leads[sampling] = grid, left, right, np.minimum(from_left, from_right)
        grid, left, right, channels = self._leads[sampling]
        values = transmission(model.device, left, right, grid.kpoints, grid.frequencies)
        return Spectrum(grid, values, channels)
