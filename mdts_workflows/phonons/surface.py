"""A lead's self-energy, by the decimation of López Sancho et al., J. Phys. F 15, 851 (1985)."""

import numpy as np
from numpy.typing import NDArray

from mdts_workflows.cache import Arrays, cached
from mdts_workflows.errors import CalculationError
from mdts_workflows.phonons.bulk import Bulk, Complexes
from mdts_workflows.phonons.grid import Grid
from mdts_workflows.phonons.lanes import LANES, to_packs
from mdts_workflows.phonons.solver import Contact
from mdts_workflows.phonons.springs import Floats, Ints, rounded

# All as fractions of the frequency times the top frequency, which is the size of Γ for sound.
_DAMPINGS = (1e-7, 1e-6, 1e-5, 1e-4)  # the least that gives a sound result is used
_OPEN = 1e-4  # an eigenvalue of Γ below this is the damping's doing, not a channel
_RESIDUAL = 1e-6
_DOUBLINGS = 60


def contact(bulk: Bulk, grid: Grid) -> tuple[Contact, Ints]:
    """The self-energy on the device's end layer, and the channels at each `[k, frequency]`."""
    vectors = grid.kpoints[:, None] + bulk.lead.folds

    def compute() -> Arrays:
        top = bulk.band_limits[1]
        parts = [
            _at_one_k(*bulk.layers(folded), frequencies, top)
            for folded, frequencies in zip(vectors, grid.frequencies, strict=True)
        ]
        hermitian, couplings, ranks, channels = (
            np.concatenate(p) for p in zip(*parts, strict=True)
        )
        return {
            "hermitian": hermitian,
            "couplings": np.ascontiguousarray(couplings[:, :, :, : max(ranks.max(), 1)]),
            "ranks": ranks,
            "channels": channels,
        }

    key = [bulk.key, rounded(vectors), grid.frequencies, _DAMPINGS, _OPEN, LANES]
    arrays = cached("lead-self-energies", key, compute)
    repeat, tile, atom = bulk.lead.members(0, bulk.reach)
    rows = (3 * (repeat * len(bulk.lead.unit) + atom)[:, None] + np.arange(3)).ravel()
    tiles = bulk.lead.tiles[tile.repeat(3)]
    phases = np.exp(1j * vectors @ tiles.T) / np.sqrt(vectors.shape[1])
    packed = Contact(arrays["hermitian"], arrays["couplings"], arrays["ranks"], rows, phases)
    return packed, arrays["channels"]


def _at_one_k(
    layer: Complexes, outward: Complexes, frequencies: Floats, top: float
) -> tuple[Floats, Floats, Ints, Ints]:
    folds, size = layer.shape[:2]
    shape = (1, len(frequencies), folds)
    fold = np.tile(np.arange(folds), len(frequencies))
    repeated = frequencies.repeat(folds)
    energy, channels = _self_energy(layer[fold], outward[fold], repeated, top)

    strengths, directions = np.linalg.eigh(_broadening(energy))
    is_open = (strengths > _OPEN * top * repeated[:, None]) & (channels[:, None] > 0)
    couplings = _adjoint(directions * np.sqrt(strengths * is_open)[:, None, :])[:, ::-1]
    return (
        to_packs(((energy + _adjoint(energy)) / 2).reshape(*shape, size, size)),
        to_packs(couplings.reshape(*shape, size, size)),
        is_open.sum(axis=1).reshape(1, -1, LANES, folds).max(axis=2),
        channels.reshape(shape).sum(axis=2),
    )


@np.errstate(over="ignore", invalid="ignore")
def _self_energy(
    layer: Complexes, outward: Complexes, frequencies: Floats, top: float
) -> tuple[Complexes, Ints]:
    """Each result is put back into Dyson's equation, since decimation can lose its precision."""
    energy, channels = np.empty_like(layer), np.empty(len(layer), np.int64)
    todo = np.arange(len(layer))
    for damping in _DAMPINGS:
        f, out = frequencies[todo], outward[todo]
        squares = f * (f + 1j * damping * top)
        bare = squares[:, None, None] * np.eye(layer.shape[1]) - layer[todo]
        outer, inner = _decimate(bare, out, 1e-6 * top * f)
        error = _size(outer - out @ np.linalg.solve(bare - outer, _adjoint(out)))
        green = np.linalg.inv(bare - outer - inner)
        passing = _broadening(outer) @ green @ _broadening(inner) @ _adjoint(green)
        sound = error < _RESIDUAL * _size(outer)
        energy[todo[sound]] = outer[sound]
        channels[todo[sound]] = np.rint(np.trace(passing[sound], axis1=1, axis2=2).real)
        todo = todo[~sound]
        if len(todo) == 0:
            return energy, channels
    raise CalculationError(
        f"the lead's self-energy does not converge at {frequencies[todo[0]]:.4g} THz"
    )


def _decimate(bare: Complexes, outward: Complexes, small: Floats) -> tuple[Complexes, Complexes]:
    """The self-energies of the half crystals outside and inside a layer. NaN if not converged."""
    size = bare.shape[1]
    results = np.full((2, *bare.shape), np.nan, np.complex128)
    active = np.arange(len(bare))
    sides = np.zeros_like(results)
    hops = np.concatenate([outward, _adjoint(outward)], axis=1)
    for _ in range(_DOUBLINGS):
        through = hops @ np.linalg.inv(bare - sides[0] - sides[1])
        products = through @ np.concatenate([hops[:, :size], hops[:, size:]], axis=2)
        sides[0] += products[:, :size, size:]
        sides[1] += products[:, size:, :size]
        hops = np.concatenate([products[:, :size, :size], products[:, size:, size:]], axis=1)
        done = _size(hops) < small
        if done.any():
            results[:, active[done]] = sides[:, done]
            active, bare, hops, small = (each[~done] for each in (active, bare, hops, small))
            sides = sides[:, ~done]
        if len(active) == 0:
            break
    return results[0], results[1]


def _adjoint(matrices: Complexes) -> Complexes:
    return matrices.conj().swapaxes(-1, -2)


def _broadening(energy: Complexes) -> Complexes:
    return 1j * (energy - _adjoint(energy))


def _size(matrices: Complexes) -> NDArray[np.float64]:
    parts = np.ascontiguousarray(matrices).view(np.float64)
    return np.sqrt(np.einsum("nab,nab->n", parts, parts), dtype=np.float64)
