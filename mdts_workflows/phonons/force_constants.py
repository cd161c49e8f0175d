"""Force constants from any ASE calculator, by central differences in a supercell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from ase import Atoms
from ase.geometry import find_mic, minkowski_reduce
from pymatgen.optimization.neighbors import find_points_in_spheres

from mdts_workflows.arrays import Complexes, Floats, Integers
from mdts_workflows.cache import Arrays, digest, recall, remember
from mdts_workflows.calculators.ase.tersoff import TersoffSiGe
from mdts_workflows.calculators.core.atoms import results_of
from mdts_workflows.errors import InputError
from mdts_workflows.phonons.springs import Springs, rounded, traits

ROUNDING = 1e-9  # of the largest block; anything smaller is zero
_CLEARANCE = 2.0  # Å left between the spheres of displaced atoms, so that a longer reach shows


class Range(NamedTuple):
    """Blocks are kept up to `radius`. It is `exact` if the calculator gives nothing beyond it."""

    radius: float
    exact: bool


class Found(NamedTuple):
    springs: Springs
    beyond: Floats  # the length and size of blocks outside the radius, zeros too unless it is exact


@dataclass(frozen=True)
class ForceConstants:
    """`identity` tells this calculator from every other, for the cache."""

    calculator: Callable[[], Any]  # the same one at every call
    identity: object
    displacement: float

    @cached_property
    def key(self) -> str:
        return digest([self.identity, self.displacement])

    def forces(self, atoms: Atoms) -> Floats:
        periodic = atoms.copy()
        periodic.pbc, periodic.calc = True, self.calculator()
        periodic.wrap()
        if "forces" not in (results := results_of(periodic, with_energy=False)):
            raise InputError("a conductance needs forces, and the calculator gives none")
        return np.array(results["forces"], dtype=np.float64)

    def fingerprinted(self, samples: list[Atoms]) -> Self:
        """Known also by its forces: a calculator's package or model can change behind its name."""
        answers = []
        for sample in samples:
            rattled = sample.copy()
            rattled.rattle(0.03, seed=0)
            answers.append(self.forces(rattled).round(5) + 0.0)
        return replace(self, identity=[self.identity, answers])

    def around(self, atoms: Atoms, count: int, reach: Range, wary: bool = False) -> Found:
        """The springs from the first `count` atoms to all others within range.

        `wary` puts an exact range to the test: atoms are displaced alone, in a wider supercell.
        """
        if type(calculator := self.calculator()) is TersoffSiGe:
            springs = Springs(*calculator.force_constants(atoms))
            springs = springs.where(springs.first < count)
            lengths = springs.lengths(atoms)
            far = lengths > reach.radius
            beyond = np.column_stack([lengths[far], sizes(springs.blocks[far])])
            return Found(springs.where(~far), np.vstack([beyond, (np.inf, 0)]))

        first, second, shifts, vectors = _neighbours(atoms, count, reach.radius)
        rows = [slice(*ends) for ends in np.searchsorted(first, np.arange(count)[:, None] + [0, 1])]
        kinds = traits(atoms)
        if reach.exact:
            contents = [[kinds[i], kinds[second[row]], vectors[row]] for i, row in enumerate(rows)]
        else:
            whole = digest([kinds, rounded(atoms.positions), rounded(atoms.cell.array)])
            contents = [[whole, i] for i in range(count)]
        keys = [digest([self.key, reach, wary, content]) for content in contents]

        examples = {key: i for i, key in enumerate(keys)}
        known = {key: row for key in examples if (row := recall("force-constants", key))}
        unknown = {
            i: (second[rows[i]], shifts[rows[i]]) for k, i in examples.items() if k not in known
        }
        for atom, row in self._displace(atoms, unknown, reach, wary):
            known[keys[atom]] = row
            remember("force-constants", keys[atom], row)

        blocks = np.concatenate([known[key]["blocks"] for key in keys])
        nonzero = sizes(blocks) > ROUNDING * sizes(blocks).max(initial=0)
        beyond = np.concatenate([row["beyond"] for row in known.values()])
        return Found(Springs(first, second, shifts, blocks).where(nonzero), beyond)

    def _displace(
        self,
        atoms: Atoms,
        neighbours: dict[int, tuple[Integers, Integers]],
        reach: Range,
        wary: bool,
    ) -> Iterator[tuple[int, Arrays]]:
        """Atoms that are certain not to feel each other are displaced in the same calculation."""
        if not neighbours:
            return
        clearance = _CLEARANCE * (3 if wary else 1) if reach.exact else 0.01
        width = 2 * reach.radius + clearance
        supercell, index_of = _supercell(atoms, width)
        spacing = width if reach.exact and not wary else None
        for batch in _batches(supercell, list(neighbours), spacing):
            response = np.empty((len(supercell), 3, 3))
            for axis, step in enumerate(self.displacement * np.eye(3)):
                ahead, behind = supercell.copy(), supercell.copy()
                ahead.positions[batch] += step
                behind.positions[batch] -= step
                difference = self.forces(behind) - self.forces(ahead)
                response[:, axis] = difference / (2 * self.displacement)

            near = {atom: index_of(*neighbours[atom]) for atom in batch}
            far = (sizes(response) > ROUNDING * sizes(response).max()) | (not reach.exact)
            far[np.concatenate([batch, *near.values()])] = False
            lengths = _distances(supercell, batch, np.flatnonzero(far)).min(axis=0)
            beyond = np.column_stack([lengths, sizes(response[far])])
            for atom in batch:
                yield atom, {"blocks": response[near[atom]], "beyond": beyond}


def sizes(blocks: Floats | Complexes) -> Floats:
    return np.asarray(np.linalg.norm(blocks, axis=(1, 2)))


def _neighbours(
    atoms: Atoms, count: int, radius: float
) -> tuple[Integers, Integers, Integers, Floats]:
    """Sorted by atom and then by vector, so that equal surroundings give equal rows."""
    positions, cell = np.ascontiguousarray(atoms.positions), np.ascontiguousarray(atoms.cell.array)
    first, second, images, lengths = find_points_in_spheres(
        positions, positions[:count], radius, atoms.pbc.astype(np.int64), cell
    )
    vectors = rounded(positions[second] + images @ cell - positions[first])
    order = np.lexsort([*vectors.round(4).T, first])
    order = order[lengths[order] > 1e-6]
    return first[order], second[order], images[order].astype(np.int64), vectors[order]


def _supercell(
    atoms: Atoms, width: float
) -> tuple[Atoms, Callable[[Integers, Integers], Integers]]:
    """No image is nearer than `width`. Also gives the index of an atom in a shifted cell."""
    cell, change = minkowski_reduce(atoms.cell.array, atoms.pbc)
    repeats = np.where(atoms.pbc, np.ceil(width / np.linalg.norm(cell, axis=1)), 1).astype(int)

    def shortest() -> float:
        reduced = minkowski_reduce(repeats[:, None] * cell, atoms.pbc)[0]
        return float(np.linalg.norm(reduced[atoms.pbc], axis=1).min())

    while shortest() < width:
        repeats += atoms.pbc
    reduced = atoms.copy()
    reduced.cell = cell
    to_reduced = np.rint(np.linalg.inv(change)).astype(np.int64)

    def index_of(atom: Integers, shifts: Integers) -> Integers:
        copies = np.ravel_multi_index(tuple((shifts @ to_reduced).T), tuple(repeats), mode="wrap")
        return np.asarray(copies * len(atoms) + atom, dtype=np.int64)

    return reduced.repeat(repeats), index_of


def _distances(atoms: Atoms, sources: list[int], targets: Integers) -> Floats:
    vectors = atoms.positions[targets] - atoms.positions[sources][:, None]
    if vectors.size == 0:
        return np.empty(vectors.shape[:2])
    lengths = find_mic(vectors.reshape(-1, 3), atoms.cell, atoms.pbc)[1]
    return np.asarray(lengths).reshape(vectors.shape[:2])


def _batches(supercell: Atoms, atoms: list[int], spacing: float | None) -> list[list[int]]:
    if spacing is None:
        return [[atom] for atom in atoms]
    first, second, _, _ = _neighbours(supercell[atoms], len(atoms), spacing)
    colours = np.full(len(atoms), -1)
    for index, close in enumerate(np.split(second, np.searchsorted(first, range(1, len(atoms))))):
        colours[index] = np.setdiff1d(np.arange(len(close) + 1), colours[close])[0]
    return [np.array(atoms)[colours == colour].tolist() for colour in range(colours.max() + 1)]
