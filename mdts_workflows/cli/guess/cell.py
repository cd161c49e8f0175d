"""A compact supercell in which whole atoms keep the composition and leave something to search."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from math import factorial, prod
from typing import NamedTuple

import numpy as np

from mdts_workflows.arrays import Floats, Ints, Mask
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import by_element
from mdts_workflows.problem.host.supercell import Supercell
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.disorder import kinds_of
from mdts_workflows.problem.statement.rounding import Kind, Whole, nearest, totals
from mdts_workflows.problem.statement.sublattice import Sublattice

MIN_VARIABLE, MAX_VARIABLE = 16, 64  # sites that may change, where there is a choice
# In all: as a rule; to keep a trace element; and to leave any choice at all.
MAX_SITES, MAX_FOR_TRACE, MAX_FOR_CHOICE = 400, 640, 1600
MAX_IF_EXACT, MAX_IN_CELLS = 256, 120  # in all: only to avoid rounding, and under `cells`
MIN_PATTERNS = 50
# How far an element's atomic fraction may be from the structure's: close, and near enough.
CLOSE, NEAR = 0.004, 0.01
TRACE = 0.005  # no cell is enlarged for an element with less of a site
VACUUM = 6.0  # Å without atoms: the cell is not repeated across such a gap


class _Size(NamedTuple):
    copies: int
    variable: int
    patterns: int
    lost: int  # elements of which no atom is left
    miss: float

    def serves(self, miss: float) -> bool:
        is_roomy = self.variable >= MIN_VARIABLE and self.patterns >= MIN_PATTERNS
        return is_roomy and not self.lost and self.miss <= miss


def fraction_miss(found: Mapping[str, float], wanted: Mapping[str, float]) -> float:
    """The largest difference in any element's atomic fraction."""
    atoms, total = sum(found.values()) or 1, sum(wanted.values())
    return max(abs(found.get(element, 0) / atoms - x / total) for element, x in wanted.items())


def patterns(counts: Iterable[Iterable[int]]) -> int:
    return prod(factorial(sum(row)) // prod(map(factorial, row)) for row in map(list, counts))


def choose_supercell(cell: Crystal) -> Supercell:
    may_grow = growing_axes(cell)
    return compact(cell, _copies(cell) if may_grow.any() else 1, may_grow)


def choose_cells(ordered: Crystal, cell: Crystal) -> int | None:
    """For `cells`: the most primitive cells that stay small, if the shares fit them."""
    if not growing_axes(cell).all():
        return None
    kinds = kinds_of(cell)
    parts = [Sublattice(sites=kind.sites, composition=kind.labels) for kind in kinds]
    try:
        cells = Problem(ordered, parts, cells=1).cells
    except InputError:
        return None
    assert cells is not None
    per_cell = len(cell) // len(cells.parent.crystal)
    sites = [len(kind.sites) // per_cell for kind in kinds]
    most = min(MIN_VARIABLE // sum(sites), MAX_IN_CELLS * per_cell // len(cell))
    fitting = [
        size
        for size in range(2, most + 1)
        if all(
            np.allclose(atoms := np.multiply(kind.shares, size * number), atoms.round(), atol=1e-3)
            for kind, number in zip(kinds, sites, strict=True)
        )
    ]
    return fitting[-1] if fitting and fitting[-1] * sum(sites) >= MIN_VARIABLE / 2 else None


def growing_axes(cell: Crystal) -> Mask:
    along = np.sort(cell.fractions % 1, axis=0)
    gaps = np.diff(np.vstack([along, along[0] + 1]), axis=0).max(axis=0) * cell.heights
    return np.asarray(np.array(cell.periodic) & (gaps < VACUUM))


def _copies(cell: Crystal) -> int:
    kinds = kinds_of(cell)
    variable = sum(len(kind.sites) for kind in kinds)
    small = range(1, max(1, min(MAX_VARIABLE // variable, MAX_IF_EXACT // len(cell))) + 1)
    for copies in small:
        if all(kind.exact(copies) for kind in kinds) and _size(cell, kinds, copies).serves(NEAR):
            return copies
    sizes: list[_Size] = []
    for copies in range(1, max(2, MAX_FOR_CHOICE // len(cell)) + 1):
        limit = MAX_FOR_TRACE if all(size.lost for size in sizes) else MAX_SITES
        if copies * len(cell) > limit and any(size.patterns > 1 for size in sizes):
            break
        sizes.append(_size(cell, kinds, copies))
        if sizes[-1].serves(CLOSE):
            return copies
        if copies >= small[-1] and (near := [size for size in sizes if size.serves(NEAR)]):
            return min(near, key=lambda size: round(size.miss, 6)).copies
    # A trace may need a far larger cell, and is then left out.
    return min(
        sizes,
        key=lambda s: (s.patterns == 1, max(s.miss, NEAR), s.lost, -min(s.patterns, MIN_PATTERNS)),
    ).copies


def _size(cell: Crystal, kinds: Sequence[Kind], copies: int) -> _Size:
    kinds = [kind._replace(sites=kind.sites * copies) for kind in kinds]
    counts: Sequence[Whole] = [row for kind in kinds if (row := kind.exact())]
    if len(counts) < len(kinds):
        counts = nearest(kinds, None, 0)[0][0].counts
    fixed = [{cell.labels[site]: copies} for site in range(len(cell)) if cell.is_ordered(site)]
    found, wanted = by_element([*fixed, totals(kinds, counts)]), by_element(cell.occupancies)
    variable = sum(sum(row) for row in counts if max(row) < sum(row))
    dopants = [
        {ion: x} for k in kinds for ion, x in zip(k.ions, k.shares, strict=True) if x > TRACE
    ]
    lost = len(by_element(dopants).keys() - found.keys())
    return _Size(copies, variable, patterns(counts), lost, fraction_miss(found, wanted))


def compact(cell: Crystal, copies: int, may_grow: Mask) -> Supercell:
    """Plain repeats, unless they give a long cell and a matrix gives a shorter one."""
    divisors = [number for number in range(copies, 0, -1) if copies % number == 0]
    shapes = [
        [a, b, copies // (a * b)] for a, b in product(divisors, repeat=2) if copies % (a * b) == 0
    ]
    lengths = np.linalg.norm(cell.lattice, axis=1)
    shapes = [shape for shape in shapes if (may_grow | (np.array(shape) == 1)).all()]
    plain = min(shapes, key=lambda shape: round(float(lengths @ shape), 6))
    # A matrix would mix the directions that selective dynamics name.
    flags = cell.properties.get("selective_dynamics", ())
    edges = (lengths * plain)[may_grow]
    if copies == 1 or edges.max() < 2.05 * edges.min() or any(len(set(row)) > 1 for row in flags):
        return plain
    matrices = _short_bases(cell.lattice, copies, may_grow)
    edges = np.linalg.norm(matrices @ cell.lattice, axis=2).sum(axis=1).round(6)
    if not len(edges) or lengths @ plain < 1.03 * edges.min():
        return plain
    matrix: Supercell = matrices[edges.argmin()].tolist()
    return matrix


def _short_bases(lattice: Floats, copies: int, may_grow: Mask) -> Ints:
    """Right-handed supercells of this size, from vectors about as long as a cube's edge."""
    free = int(may_grow.sum())
    gram = (lattice @ lattice.T)[np.ix_(may_grow, may_grow)]
    edge = (copies * np.sqrt(np.linalg.det(gram))) ** (1 / free)
    vectors = np.array(list(product(*(range(8, -9, -1) if f else [0] for f in may_grow))))
    vectors = vectors[: len(vectors) // 2]  # one of each opposite pair, without zero
    misfit = np.abs(np.linalg.norm(vectors @ lattice, axis=1) - edge).round(6)
    chosen = np.array(list(combinations(vectors[np.argsort(misfit, kind="stable")[:60]], free)))
    matrices = np.tile(np.eye(3, dtype=int), (len(chosen), 1, 1))
    matrices[:, may_grow] = chosen
    volumes = np.rint(np.linalg.det(matrices)).astype(int)
    matrices[:, np.flatnonzero(may_grow)[-1]] *= np.sign(volumes)[:, None]
    return np.asarray(matrices[np.abs(volumes) == copies])
