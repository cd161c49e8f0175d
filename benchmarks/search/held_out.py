"""Two problems that are kept out of all tuning. Do not run them to choose a default."""

import numpy as np
from ase.build import fcc111
from pymatgen.core import Structure

from benchmarks.search import models
from benchmarks.search.case import Case, chain, shuffled


def slab(_):
    atoms = fcc111("Pd", (3, 4, 3), a=3.85, vacuum=8.0, orthogonal=True, periodic=True)
    host = Structure(atoms.cell[:], atoms.get_chemical_symbols(), atoms.get_scaled_positions())
    problem = shuffled(host, {"Pd"}, {"Pd": 12, "Au": 12, "Ni": 12})
    return problem, models.emt(problem)


def electron_filter(_):
    """A tight-binding wire that should pass one window of energies and stop those beside it."""
    problem = chain({"Ga": 17, "Al": 11}, lead="Ga")
    energies = np.linspace(-1.2, 0.4, 256)
    passes = np.abs(energies + 0.4) < 0.2
    weights = np.where(passes, 1 / passes.sum(), -1 / (~passes).sum())
    levels = np.array([{"Ga": 0.0, "Al": 0.8}[name] for name in problem.species])
    return problem, models.scattering(problem, levels[:, None] - energies, -energies, weights)


CASES = [
    Case("slab-36", "energy", "EMT: 12 Pd, 12 Au, 12 Ni in a (111) slab", slab, held_out=True),
    Case(
        "filter-28",
        "rugged",
        "Sharpest band-pass of a tight-binding wire of 17 Ga, 11 Al",
        electron_filter,
        goal="max",
        symmetry="z",
        held_out=True,
    ),
]
