"""Transmission through a device between two leads.

A lead's self-energy is Λ - iWW†/2, with Λ Hermitian and one column of W for each open channel. With
A = ω² - D - Λ, the Caroli formula Tr[Γ G Γ G†] equals 4‖(1 + iK/2)⁻¹‖² over the block that joins
the two leads, where K = W†A⁻¹W. A is Hermitian and banded, so K falls out of one LDL† sweep over A
bordered by W: half the work of a general factorisation, no back-substitution, and no broadening.

The sweep does not pivot. It adds up |L||D||L†|, which bounds its backward error, and a point where
that is too large is solved again at a slightly different frequency.
"""

from typing import Any, NamedTuple

import numpy as np

from mdts_workflows.arrays import Complexes, Floats, Integers
from mdts_workflows.errors import CalculationError
from mdts_workflows.phonons.device import Device
from mdts_workflows.phonons.lanes import (
    LANES,
    conjugate_times_real,
    helper,
    invert,
    kernel,
    load,
    minus_product,
    plus_size,
    real_reciprocal,
    spread,
    store,
    times,
    to_packs,
)

_GROWTH_LIMIT = 1e9  # keeps the backward error below 1e-7 of the matrix
_NUDGES = (0.0, 1e-7, 1e-5)  # added to ω², as a fraction of the matrix


class Contact(NamedTuple):
    """A lead's self-energy on a grid, kept for its primitive cell and unfolded as it is used."""

    hermitian: Floats  # Λ, packs [k, group, fold, row, column]
    couplings: Floats  # W†, packs [k, group, fold, channel, column]
    channels: Integers  # [k, group, fold]: rows of W† in use
    primitive_row: Integers  # of each row of the device's end layer
    phases: Complexes  # [k, fold, row of the end layer]


def transmission(
    device: Device, left: Contact, right: Contact, kpoints: Floats, frequencies: Floats
) -> Floats:
    """The transmission at each `[k, frequency]`."""
    phases = np.exp(1j * kpoints @ device.translations.T)
    scale = np.abs(device.blocks).max()
    result = np.full(frequencies.shape, np.nan)
    for nudge in _NUDGES:
        unsolved = np.isnan(result)
        groups = np.argwhere(unsolved.reshape(len(result), -1, LANES).any(axis=2))
        squares = to_packs(frequencies**2 + nudge * scale)
        values, growth = np.zeros_like(squares), np.zeros_like(squares)
        matrix = device.blocks, phases, device.first, device.row_start
        _sweep(*matrix, squares, groups, left, right, 1 / scale, values, growth)
        solved = unsolved & (growth[:, :, 0].reshape(result.shape) < _GROWTH_LIMIT)
        result[solved] = values[:, :, 0].reshape(result.shape)[solved]
        if np.isfinite(result).all():
            return result
    raise CalculationError(
        f"the Green's function is singular at {frequencies[~np.isfinite(result)][0]:.4g} THz"
    )


@kernel
def _sweep(
    blocks: Floats,
    phases: Complexes,
    first_of_atom: Integers,
    start_of_row: Integers,
    squares: Floats,
    groups: Integers,
    left: Contact,
    right: Contact,
    weight: float,
    values: Floats,
    growth: Floats,
) -> None:
    """Rows come in threes, and entry (i, j) of the lower triangle is pack `start[i] + 3 j`."""
    atoms, entries = len(first_of_atom), blocks.shape[1]
    size = 3 * atoms
    right_edge = size - len(right.primitive_row)
    most_left, most_right = left.couplings.shape[2:4], right.couplings.shape[2:4]
    spare = 3 * ((most_left[0] * most_left[1] + most_right[0] * most_right[1] + 4) // 3)
    first = np.empty(atoms + spare // 3, np.int64)
    start = np.empty(size + spare, np.int64)
    for row in range(size):
        first[row // 3], start[row] = first_of_atom[row // 3], start_of_row[row]
    for row in range(spare):
        start[size + row] = entries + (row - row % 3) * (size + spare) + row % 3
    work = np.empty((entries + spare * (size + spare), 2, LANES))
    scratch = np.empty((2 * size + spare * spare, 2, LANES))
    minus_dynamical = np.empty(entries, np.complex128)

    current = -1
    for item in range(len(groups)):
        k, group = groups[item, 0], groups[item, 1]
        from_left, from_right = left.channels[k, group].sum(), right.channels[k, group].sum()
        if from_left == 0 or from_right == 0:
            continue
        if k != current:
            current = k
            _bloch_sum(blocks, phases[k], minus_dynamical)

        left_end = atoms + (from_left + 2) // 3
        end = left_end + (from_right + 2) // 3
        for entry in range(entries):
            store(work, entry, spread(minus_dynamical[entry]))
        for triple in range(atoms, end):
            first[triple] = 0 if triple < left_end else right_edge
            for entry in range(3 * first[triple], 9 * end):
                store(work, start[3 * triple] + entry, spread(0j))
        point = k * squares.shape[1] + group
        for row in range(size):
            at = start[row] + 3 * row
            store(work, at, minus_product(load(work, at), load(squares, point), spread(-1.0)))
        _attach(work, start, left, k, group, np.int64(0), size)
        _attach(work, start, right, k, group, right_edge, 3 * left_end)

        bound = _eliminate(work, scratch, first, start, atoms, left_end, end, weight)
        value, more = _scatter(work, scratch, start, size, from_left, 3 * left_end, from_right)
        store(values, point, value)
        store(growth, point, plus_size(bound, more, spread(1.0)))


@helper
def _bloch_sum(blocks: Floats, phases: Complexes, out: Complexes) -> None:
    for entry in range(len(out)):
        out[entry] = 0
    for cell in range(len(phases)):
        real, imaginary = phases[cell].real, phases[cell].imag
        for entry in range(len(out)):
            out[entry] -= complex(real * blocks[cell, entry], imaginary * blocks[cell, entry])


@helper
def _attach(
    work: Floats, start: Integers, contact: Contact, k: int, group: int, edge: int, border: int
) -> None:
    """Subtract Λ from the layer that starts at row `edge`, and write W† from row `border` on."""
    _, groups, folds, most, width, _, _ = contact.couplings.shape
    source, rows = contact.primitive_row, len(contact.primitive_row)
    for fold in range(folds):
        point = (k * groups + group) * folds + fold
        phases = contact.phases[k, fold]
        for row in range(rows):
            at, origin = start[edge + row] + 3 * edge, (point * width + source[row]) * width
            for column in range(row + 1):
                phase = spread(phases[row] * phases[column].conjugate())
                term = load(contact.hermitian, origin + source[column])
                store(
                    work, at + 3 * column, minus_product(load(work, at + 3 * column), term, phase)
                )
        for channel in range(contact.channels[k, group, fold]):
            at, origin = start[border] + 3 * edge, (point * most + channel) * width
            for column in range(rows):
                term = load(contact.couplings, origin + source[column])
                store(work, at + 3 * column, times(term, spread(phases[column].conjugate())))
            border += 1


@helper
def _eliminate(
    work: Floats,
    scratch: Floats,
    first: Integers,
    start: Integers,
    atoms: int,
    left_end: int,
    end: int,
    weight: float,
) -> Any:
    """Overwrite A with LD, column by column, which leaves -K in the corner. Returns the growth."""
    size = 3 * atoms
    bound = spread(0j)
    reached = 0
    for column in range(3 * end):
        own, stop = column // 3, min(column, size)
        row_size = spread(0j)
        for inner in range(first[own], stop):
            entry = load(work, start[column] + 3 * inner)
            factor = conjugate_times_real(entry, load(scratch, size + inner))
            row_size = plus_size(row_size, entry, factor)
            store(scratch, inner, factor)
        bound = plus_size(bound, row_size, spread(weight if column < size else 1.0))

        while reached < atoms and first[reached] <= column:
            reached += 1
        last = end if column >= first[left_end] else left_end
        triple = own
        while triple < last:
            base = start[3 * triple]
            at = base + 3 * column
            x, y, z = load(work, at), load(work, at + 1), load(work, at + 2)
            for inner in range(max(first[triple], first[own]), stop):
                factor = load(scratch, inner)
                x = minus_product(x, load(work, base + 3 * inner), factor)
                y = minus_product(y, load(work, base + 3 * inner + 1), factor)
                z = minus_product(z, load(work, base + 3 * inner + 2), factor)
            store(work, at, x)
            store(work, at + 1, y)
            store(work, at + 2, z)
            triple = atoms if triple + 1 == reached else triple + 1
        if column < size:
            store(scratch, size + column, real_reciprocal(load(work, start[column] + 3 * column)))
    return bound


@helper
def _scatter(
    work: Floats,
    matrix: Floats,
    start: Integers,
    left_row: int,
    from_left: int,
    right_row: int,
    from_right: int,
) -> Any:
    """Invert 1 + iK/2, whose pivots are at least 1, and sum the block between the leads."""
    count = from_left + from_right
    one = spread(1.0)
    for i in range(count):
        row = left_row + i if i < from_left else right_row + i - from_left
        for j in range(i + 1):
            column = left_row + j if j < from_left else right_row + j - from_left
            entry, identity = load(work, start[row] + 3 * column), spread(1.0 if i == j else 0.0)
            mirrored = conjugate_times_real(entry, one)
            store(matrix, j * count + i, minus_product(identity, mirrored, spread(0.5j)))
            store(matrix, i * count + j, minus_product(identity, entry, spread(0.5j)))
    growth = invert(matrix, np.int64(0), count)
    total = spread(0j)
    for i in range(from_left, count):
        for j in range(from_left):
            entry = load(matrix, i * count + j)
            total = plus_size(total, entry, conjugate_times_real(entry, spread(4.0)))
    return total, growth
