"""The likeliest way that a structure lies on the parent lattice, if it is beyond doubt.

A way costs its mean squared strain, less the change of volume, plus the atoms' mean squared
distance from their sites in atomic radii (after Thomas et al., npj Comput. Mater. 7, 164, 2021).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mdts_workflows.errors import InputError
from mdts_workflows.problem.cells.hermite import well_shaped
from mdts_workflows.problem.cells.parent import Parent, opened
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import split_label
from mdts_workflows.problem.host.limits import MAX_SITES
from mdts_workflows.problem.matching.lattices import Fit, boxed, fits, scale_of
from mdts_workflows.problem.matching.sites import Seating, Sites

MAX_SCALE = 1.35  # of all lengths alike; lead's lattice is 1.3 times palladium's
MAX_SHAPE = 0.21  # beyond that, as a logarithm; from fcc to bcc is 0.23
MAX_DISPLACEMENT = 1.0  # Å
BROKEN_BOND = 1.37  # a close-packed plane that slides stretches a sixth of its bonds to 1.41
MOST_BROKEN = 0.04  # of the bonds
# Another ordering must cost this many times as much, and this much more.
_CLEAR_RATIO, _CLEAR_GAP = 2.0, 0.002
_STRAINS = (0.03, 0.07, 0.14, 0.26)
_MAX_FITS = 600


class Way(NamedTuple):
    cost: float
    fit: Fit
    seating: Seating

    @property
    def displacement(self) -> float:
        return float(np.linalg.norm(self.seating.moves, axis=1).max())

    @property
    def strain(self) -> float:
        return float(np.abs(self.fit.scale * np.exp(self.fit.shape) - 1).max())


class Mapping:
    """One structure against one parent lattice."""

    def __init__(self, parent: Parent, sites: Sites, given: Crystal) -> None:
        self._parent, self._sites = parent, sites
        self._elements = np.array([split_label(label).element for label in given.labels])
        for name in sorted(set(self._elements.tolist()) - sites.holds.keys()):
            raise InputError(f"no site may hold its {name}, only {', '.join(sorted(sites.holds))}")
        repeats = parent.repeats
        given = opened(given, 3 - int(repeats.sum()))
        if sum(given.periodic) != repeats.sum():
            raise InputError(
                f"it is periodic along {sum(given.periodic)} axes, and the problem along "
                f"{repeats.sum()}"
            )
        lattice = np.empty((3, 3))
        is_periodic = np.array(given.periodic)
        lattice[repeats], lattice[~repeats] = (
            given.lattice[is_periodic],
            given.lattice[~is_periodic],
        )
        lattice = boxed(lattice, repeats)
        self._cell = well_shaped(np.eye(3, dtype=int), lattice, repeats) @ lattice
        self._fractions = given.coordinates @ np.linalg.inv(self._cell)

    def contenders(self) -> list[Way]:
        """The best way, then all that it is not clearly better than. Raises if the best is poor."""
        ways: list[Way] = []
        bound, sizes, below = np.inf, self._sizes(), -1.0
        for most in _STRAINS:
            for cost, fit in sorted(self._fits(sizes, below, most), key=lambda f: round(f[0], 9))[
                :_MAX_FITS
            ]:
                if cost > bound:
                    break
                for way in self._ways(cost, fit):
                    ways.append(way)
                    bound = min(bound, _CLEAR_RATIO * way.cost + _CLEAR_GAP)
            # No fit with a larger strain along one axis can cost less than this.
            if (below := most) ** 2 / 2 > bound:
                break
        if not ways:
            raise InputError("its atoms fit the sites of no supercell of the lattice")
        ways = sorted((way for way in ways if way.cost <= bound), key=lambda w: round(w.cost, 7))
        self._require_close(ways[0])
        return ways

    def is_same_geometry(self, one: Way, other: Way) -> bool:
        """Whether two ways make the same ideal structure, though on other sites."""
        cells = [way.fit.matrix @ self._sites.lattice for way in (one, other)]
        moves = one.seating.moves @ np.linalg.solve(*cells) - other.seating.moves
        metrics = [cell @ cell.T for cell in cells]
        return (
            np.allclose(metrics[0], metrics[1], rtol=0, atol=2e-3 * metrics[0].max())
            and np.abs(moves).max() < 0.05
        )

    def offset(self, way: Way) -> float:
        """How far the ideal structure is from the given one as that lies."""
        ideal = (self._sites.places[way.seating.sites] + way.seating.points) @ self._sites.lattice
        return float(np.linalg.norm(ideal - self._fractions @ self._cell))

    def _sizes(self) -> dict[int, float]:
        """The numbers of primitive cells that could hold the atoms, each with its cost."""
        sites, counts = self._sites, Counter(self._elements.tolist())
        atoms, needed = len(self._elements), int((~sites.may_be_empty).sum())
        least = max(-(-n // int(sites.holds[name].sum())) for name, n in counts.items())
        least = max(least, -(-atoms // len(sites.places)))
        most = min(atoms // needed if needed else MAX_SITES, MAX_SITES // len(sites.places))
        formula = "".join(f"{name}{n}" for name, n in sorted(counts.items()))
        if least > most:
            raise InputError(f"its atoms, {formula}, fill no whole number of primitive cells")
        sizes = np.arange(least, most + 1)
        scales = scale_of(self._cell, sites.lattice, sites.repeats, 1)
        logs = np.abs(np.log(scales) - np.log(sizes) / max(sites.repeats.sum(), 1))
        if logs.min() > np.log(MAX_SCALE):
            raise InputError(
                f"its lengths differ from the lattice's by a factor of {np.exp(logs.min()):.2f}"
            )
        kept = [row for row in np.argsort(logs)[:40] if logs[row] <= np.log(MAX_SCALE)]
        return {int(sizes[row]): float(logs[row] ** 2 - logs.min() ** 2) for row in kept}

    def _fits(
        self, sizes: dict[int, float], below: float, most: float
    ) -> Iterator[tuple[float, Fit]]:
        sites, rotations = self._sites, self._parent.rotations
        if not sites.repeats.all():  # those that turn a slab over do not say so
            rotations = rotations[:1]
        for size, cost in sizes.items():
            for fit in fits(self._cell, sites.lattice, sites.repeats, rotations, size, most) or ():
                if np.abs(fit.shape).max() > below:
                    yield cost + fit.cost, fit

    def _ways(self, cost: float, fit: Fit) -> Iterator[Way]:
        places = self._fractions @ fit.matrix.astype(float)
        for seating in self._sites.seatings(places, self._elements, fit.matrix):
            moved = (seating.moves**2).sum(axis=1).mean() / self._sites.radius**2
            yield Way(cost + float(moved), fit, seating)

    def _require_close(self, way: Way) -> None:
        if (shape := np.abs(way.fit.shape).max()) > MAX_SHAPE:
            raise InputError(f"its cell is strained by {shape:.0%}, so it is on another lattice")
        if way.displacement > MAX_DISPLACEMENT:
            raise InputError(f"an atom is {way.displacement:.2f} Å from its site")
        scales = np.where(self._sites.repeats, way.fit.scale, 1)[:, None]
        deformation: Any = np.linalg.solve(
            way.fit.matrix @ self._sites.lattice, self._cell / scales
        )
        stretches = self._sites.bond_stretches(way.seating, way.fit.matrix, deformation)
        if (broken := (stretches > BROKEN_BOND).sum()) > MOST_BROKEN * len(stretches):
            raise InputError(
                f"{broken / len(stretches):.0%} of the lattice's bonds are broken in it, "
                "so it is on another lattice"
            )
