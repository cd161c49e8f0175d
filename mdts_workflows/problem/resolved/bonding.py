"""`connected` and `min_coordination`: what vacancies may do to the host's network of bonds.

Both depend on the bonds alone, so every symmetry of the host keeps them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from mdts_workflows.arrays import Ints, Pattern
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, stated_for
from mdts_workflows.problem.statement.layout import Layout

_STRETCH = 1.2  # of the distance to the nearest neighbour; short of the next shell in fcc
_SPLIT = 0.7  # Å; sites this close are one atom's two places, not neighbours
_LONGEST = 4.5  # Å
_BASE = 2**20  # a shift by whole cells is one number, with a digit for each direction


class Bonding:
    """Called with a pattern, it says whether the pattern meets both rules."""

    def __init__(self, layout: Layout, crystal: Crystal) -> None:
        self._layout, self._crystal = layout, crystal
        self._first, self._second, shifts = bonds_of(crystal, layout.bond_length)
        self._position = layout.position_of_site
        self._is_atom = np.array(layout.species) != VACANCY
        self._fixed = (self._position < 0) & (np.array(crystal.labels) != VACANCY)
        variable = self._position >= 0
        # A fixed atom that no pattern can change is the host's affair.
        self._judged = variable | np.isin(range(len(crystal)), self._first[variable[self._second]])
        self._least = np.array([self._least_for(label) for label in layout.species])
        self._least_fixed = np.array([self._least_for(label) for label in crystal.labels])
        self._links: list[list[tuple[int, int]]] = [[] for _ in range(len(crystal))]
        codes = shifts @ _BASE ** np.arange(3)
        for one, other, code in np.column_stack([self._first, self._second, codes]).tolist():
            self._links[one].append((other, code))
        whole = self._pieces((self._fixed | variable).tolist())
        self._piece_of = {site: n for n, (sites, _) in enumerate(whole) for site in sites}
        self._dimensions = [dimensions for _, dimensions in whole]

    def __call__(self, pattern: Pattern) -> bool:
        return self.fault(pattern) is None

    def fault(self, pattern: Pattern) -> str | None:
        """What is wrong with the pattern, in words."""
        variable, species = self._position >= 0, pattern[self._position]
        held = self._fixed | (variable & self._is_atom[species])
        if self._layout.min_coordination:
            counts = np.bincount(self._first, held[self._second], len(held))
            least = np.where(variable, self._least[species], self._least_fixed)
            for site in np.flatnonzero(held & self._judged & (counts < least))[:1]:
                return (
                    f"the atom on site {site} has {counts[site]:.0f} of the {least[site]} "
                    "neighbours that `min_coordination` asks for"
                )
        if self._layout.connected:
            seen = set()
            for sites, dimensions in sorted(self._pieces(held.tolist()), key=lambda p: -len(p[0])):
                piece = self._piece_of[sites[0]]
                if piece in seen:
                    return f"the atom on site {sites[0]} is not `connected` to the rest"
                if dimensions < self._dimensions[piece]:
                    return "the vacancies cut the structure through, so it is not `connected`"
                seen.add(piece)
        return None

    def _least_for(self, label: str) -> int:
        stated = self._layout.min_coordination
        return stated if isinstance(stated, int) else stated_for(label, stated or {}) or 0

    def _pieces(self, held: list[bool]) -> list[tuple[list[int], int]]:
        """The sites of each bonded piece, and in how many dimensions it is endless."""
        cell_of: dict[int, int] = {}
        pieces = []
        for start, is_held in enumerate(held):
            if not is_held or start in cell_of:
                continue
            cell_of[start] = 0
            sites, loops = [start], set()
            for site in sites:
                for other, shift in self._links[site]:
                    if other in cell_of:
                        loops.add(cell_of[site] + shift - cell_of[other])
                    elif held[other]:
                        cell_of[other] = cell_of[site] + shift
                        sites.append(other)
            pieces.append((sites, _rank(frozenset(loops))))
        return pieces


def bonding_of(layout: Layout) -> Bonding | None:
    """None if the problem has no such rule, or no vacancy that could break one."""
    if layout.crystal is None or not (layout.connected or layout.min_coordination):
        return None
    if VACANCY not in layout.species and not layout.min_coordination:
        return None
    return Bonding(layout, layout.crystal)


def bonds_of(crystal: Crystal, length: float | None) -> tuple[Ints, Ints, Ints]:
    """Both ways round: a site, its neighbour, and the cell that the neighbour is in."""
    first, second, vectors = crystal.neighbours(crystal.coordinates, (length or _LONGEST) + 1e-4)
    lengths = np.linalg.norm(vectors, axis=1)
    bonded = lengths > _SPLIT
    if length is None:
        nearest = np.full(len(crystal), np.inf)
        np.minimum.at(nearest, first[bonded], lengths[bonded])
        bonded &= lengths < _STRETCH * np.maximum(nearest[first], nearest[second])
    if not bonded.any():
        raise InputError(f"bond_length: no two sites are within {length or _LONGEST:g} Å")
    shifts = vectors @ np.linalg.inv(crystal.lattice) + crystal.fractions[first]
    shifts = np.rint(shifts - crystal.fractions[second]).astype(np.int64)
    return first[bonded], second[bonded], shifts[bonded]


def described(layout: Layout) -> Iterable[str]:
    bonds = f"within {layout.bond_length:g} Å" if layout.bond_length else "to nearest neighbours"
    if layout.connected and VACANCY in layout.species:
        yield f"bonds {bonds} hold all atoms together, and run through the cell as the host's do"
    least = layout.min_coordination or {}
    for label, count in ({"atom": least} if isinstance(least, int) else least).items():
        yield f"each {label} has at least {count} bonds {bonds}"


@lru_cache(maxsize=1024)
def _rank(loops: frozenset[int]) -> int:
    return int(np.linalg.matrix_rank([_digits(loop) for loop in loops | {0}]))


def _digits(code: int) -> Sequence[int]:
    code += _BASE // 2 * (1 + _BASE + _BASE**2)
    return [code // _BASE**power % _BASE - _BASE // 2 for power in range(3)]
