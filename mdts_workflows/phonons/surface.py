"""A lead's self-energy at every point of a grid, checked and kept on disk."""

import numpy as np

from mdts_workflows.arrays import Complexes, Floats, Integers
from mdts_workflows.cache import Arrays, cached
from mdts_workflows.errors import CalculationError, InputError
from mdts_workflows.phonons.bulk import Bulk
from mdts_workflows.phonons.decimation import decimate
from mdts_workflows.phonons.force_constants import sizes
from mdts_workflows.phonons.grid import Grid
from mdts_workflows.phonons.lanes import LANES, to_packs
from mdts_workflows.phonons.solver import Contact
from mdts_workflows.phonons.springs import rounded

# All as fractions of the frequency times the top frequency, which is the size of Γ for sound.
_DAMPINGS = (1e-7, 1e-6, 1e-5, 1e-4)  # the least that gives a sound result is used
_OPEN = 1e-4  # an eigenvalue of Γ below this is the damping's doing, not a channel
_RESIDUAL = 1e-6

_MOST_GIGABYTES = 8


def contact(bulk: Bulk, grid: Grid) -> tuple[Contact, Integers]:
    """The self-energy on the device's end layer, and the channels at each `[k, frequency]`."""
    vectors = grid.kpoints[:, None] + bulk.lead.folds
    atoms, tiles = bulk.face
    rows, primitive_row = np.unique(3 * atoms[:, None] + np.arange(3), return_inverse=True)
    key = [bulk.key, rows, rounded(vectors), grid.frequencies, _DAMPINGS, _OPEN, LANES]
    arrays = cached("lead-self-energies", key, lambda: _tabulate(bulk, rows, vectors, grid))
    phases = np.exp(1j * vectors @ bulk.lead.tiles[tiles.repeat(3)].T) / np.sqrt(vectors.shape[1])
    parts = arrays["hermitian"], arrays["couplings"], arrays["ranks"]
    return Contact(*parts, primitive_row.ravel(), phases), arrays["channels"]


def _tabulate(bulk: Bulk, rows: Integers, vectors: Floats, grid: Grid) -> Arrays:
    """Only the face's `rows` are kept: the others are zero."""
    (count, bins), folds, size = grid.frequencies.shape, vectors.shape[1], len(rows)
    if (gigabytes := 16e-9 * count * bins * folds * size**2) > _MOST_GIGABYTES:
        raise InputError(
            f"the {bulk.lead.side} lead would take {gigabytes:.0f} GB with {grid}; the limit is "
            f"{_MOST_GIGABYTES} GB. Set fewer `kpoints` or `frequencies`"
        )
    hermitian = np.empty((count, bins // LANES, folds, size, size, 2, LANES))
    ranks = np.empty(hermitian.shape[:3], np.int64)
    channels = np.empty((count, bins), np.int64)
    fold, shape, ragged = np.tile(np.arange(folds), bins), (1, bins, folds, -1, size), []
    for k in range(count):
        layer, outward = bulk.layers(vectors[k])
        frequencies = grid.frequencies[k].repeat(folds)
        energy, couplings, passing = _self_energy(
            layer[fold], outward[fold], rows, frequencies, bulk.band_limits[1]
        )
        channels[k] = passing.reshape(bins, folds).sum(axis=1)
        ranks[k] = couplings.any(axis=2).sum(axis=1).reshape(-1, LANES, folds).max(axis=1)
        hermitian[k] = to_packs(((energy + _adjoint(energy)) / 2).reshape(shape))[0]
        ragged.append(to_packs(couplings[:, : max(ranks[k].max(), 1)].reshape(shape))[0])
    padded = np.zeros((*ranks.shape, max(ranks.max(), 1), size, 2, LANES))
    for k, packs in enumerate(ragged):
        padded[k, :, :, : packs.shape[2]] = packs
    return {"hermitian": hermitian, "couplings": padded, "ranks": ranks, "channels": channels}


@np.errstate(over="ignore", invalid="ignore")
def _self_energy(
    layer: Complexes, outward: Complexes, rows: Integers, frequencies: Floats, top: float
) -> tuple[Complexes, Complexes, Integers]:
    """Σ, the rows of W† with the strongest first, and the number of channels.

    Decimation can lose its precision, so each result must satisfy Dyson's equation and absorb.
    """
    face = np.s_[:, rows[:, None], rows]
    energy, couplings = np.empty_like(layer[face]), np.empty_like(layer[face])
    channels = np.empty(len(layer), np.int64)
    todo = np.arange(len(layer))
    for damping in _DAMPINGS:
        f, out = frequencies[todo], outward[todo]
        squares = f * (f + 1j * damping * top)
        bare = squares[:, None, None] * np.eye(layer.shape[1]) - layer[todo]
        outer, inner = decimate(bare, out, 1e-6 * top * f)
        error = sizes(outer - out @ np.linalg.solve(bare - outer, _adjoint(out)))
        green = np.linalg.inv(bare - outer - inner)
        widths = _broadening(outer)
        passing = np.einsum("nab,nab->n", widths @ green, (green @ _broadening(inner)).conj())
        strengths, directions = np.linalg.eigh(np.nan_to_num(widths[face], posinf=0, neginf=0))
        faint = _OPEN * top * f[:, None]
        sound = (error < _RESIDUAL * sizes(outer)) & (strengths > -faint).all(axis=1)

        strengths *= (strengths > faint) & (passing.real[:, None] > 0.5)
        energy[todo], channels[todo] = outer[face], np.rint(passing.real)
        couplings[todo] = _adjoint(directions * np.sqrt(strengths)[:, None, :])[:, ::-1]
        todo = todo[~sound]
        if len(todo) == 0:
            return energy, couplings, channels
    raise CalculationError(
        f"the lead's self-energy does not converge at {frequencies[todo[0]]:.4g} THz"
    )


def _adjoint(matrices: Complexes) -> Complexes:
    return matrices.conj().swapaxes(-1, -2)


def _broadening(energy: Complexes) -> Complexes:
    return 1j * (energy - _adjoint(energy))
