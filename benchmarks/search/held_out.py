"""Problems that `tune` does not know. The ladders did settle that a stack gets no chemistry."""

from functools import partial

import numpy as np
from ase.cluster import Octahedron
from numba import njit
from pymatgen.core import Lattice, Structure

from benchmarks.search import models
from benchmarks.search.case import Case, shuffled
from benchmarks.search.problems import MASSES


def particle(_):
    atoms = Octahedron("Pd", length=4, cutoff=1, latticeconstant=3.8)
    coordinates = 0.5 + (atoms.positions - atoms.positions.mean(axis=0)) / 24
    host = Structure(Lattice.cubic(24), atoms.get_chemical_symbols(), coordinates)
    problem = shuffled(host, {"Pd"}, {"Au": 14, "Pd": 12, "Ni": 12})
    return problem, models.emt(problem)


def ladder(_, rungs):
    """Two chains joined by rungs, so two channels that mix. The value is the mean transmission."""
    length = rungs + 4
    coordinates = [(x, 0.5, (n + 0.5) / length) for n in range(length) for x in (0.494, 0.506)]
    lattice = Lattice.orthorhombic(200, 190, 2.4 * length)
    host = Structure(lattice, ["Si"] * 4 + ["He"] * 2 * rungs + ["Si"] * 4, coordinates)
    problem = shuffled(host, {"He"}, {"Si": rungs, "Ge": rungs})
    x, _, z = problem.host.cart_coords[[sites[0] for sites in problem.positions]].round(3).T
    order = np.lexsort((x, z))
    masses = np.array([MASSES[name] / MASSES["Si"] for name in problem.species])
    squared = 6 * ((np.arange(128) + 0.5) / 128) ** 2
    cosines = np.array([1.0, 2.0]) - squared[:, None] / 2  # of the even and the odd lead mode
    steps = np.exp(1j * np.arccos(cosines + 0j))
    steps = np.where(np.abs(cosines) > 1, np.where(np.abs(steps) > 1, 1 / steps, steps).real, steps)
    return problem, lambda pattern: _transmitted(masses[pattern[order]], squared, steps)


@njit(cache=True, fastmath=True)
def _transmitted(masses, squared, steps):
    """Recursive Green's functions, as 2 × 2 matrices in the even and odd modes."""
    total = 0.0
    for f in range(len(squared)):
        even, odd = steps[f]
        g11, g12, g22 = even, 0j, odd
        p11, p12, p21, p22 = 1 + 0j, 0j, 0j, 1 + 0j
        for n in range(0, len(masses), 2):
            mean = squared[f] * (masses[n] + masses[n + 1]) / 2
            a, d = 2 - mean - g11, 4 - mean - g22
            b = squared[f] * (masses[n + 1] - masses[n]) / 2 - g12
            if n == len(masses) - 2:
                a, d = a - even, d - odd
            inverse = 1 / (a * d - b * b)
            g11, g12, g22 = d * inverse, -b * inverse, a * inverse
            p11, p12 = p11 * g11 + p12 * g12, p11 * g12 + p12 * g22
            p21, p22 = p21 * g11 + p22 * g12, p21 * g12 + p22 * g22
        u, v = 2 * even.imag, 2 * odd.imag
        total += abs(u * p11) ** 2 + u * v * (abs(p12) ** 2 + abs(p21) ** 2) + abs(v * p22) ** 2
    return total / len(squared)


def _ladder_case(rungs):
    about = f"Least phonon transmission of a two-leg ladder of {rungs} Si, {rungs} Ge"
    build = partial(ladder, rungs=rungs)
    return Case(f"ladder-{2 * rungs}", "rugged", about, build, "min", "z", 1e-8)


CASES = [
    Case(
        "particle-38",
        "energy",
        "EMT: 14 Au, 12 Pd, 12 Ni in a nanoparticle",
        particle,
        held_out=True,
    ),
    _ladder_case(13),
    _ladder_case(18),
]
