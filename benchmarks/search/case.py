"""What a benchmark problem is, and the hosts that several share."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pymatgen.core import Lattice, Structure

from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.sublattice import Sublattice

OPTIMA = Path(__file__).with_name("optima.json")


@dataclass(frozen=True)
class Case:
    name: str
    kind: str  # "table", "listable", "energy" or "rugged"
    about: str
    build: Callable  # the reference data's folder -> (problem, objective of a pattern)
    goal: str = "min"
    symmetry: str = "crystal"
    tolerance: float = 1e-6
    held_out: bool = False

    @property
    def sign(self):
        return 1 if self.goal == "max" else -1

    @property
    def optimum(self):
        return _optima()[self.name]["value"]

    @property
    def found_by(self):
        return _optima()[self.name]["method"]

    def is_optimal(self, value):
        return self.name in _optima() and self.sign * (self.optimum - value) <= self.tolerance


@cache
def _optima():
    return json.loads(OPTIMA.read_text())


@cache
def load(case, data):
    return case.build(data)


def shuffled(structure, replace, composition):
    """A problem on the sites of the elements in `replace`, with no meaning left in any order."""
    rng = np.random.default_rng(len(structure))
    structure = Structure.from_sites([structure[i] for i in rng.permutation(len(structure))])
    sites = [i for i, site in enumerate(structure) if site.specie.symbol in replace]
    return Problem(structure, [Sublattice(sites=sites, composition=composition)])


def chain(composition, lead="Si"):
    """A row of sites along z, with two fixed atoms of the lead at each end."""
    species = [lead] * 2 + ["He"] * sum(composition.values()) + [lead] * 2
    coordinates = [(0.5, 0.5, (i + 0.5) / len(species)) for i in range(len(species))]
    lattice = Lattice.tetragonal(200.0, 2.4 * len(species))
    return shuffled(Structure(lattice, species, coordinates), {"He"}, composition)


def cubic(group, a, species, coordinates, repeats):
    return Structure.from_spacegroup(group, Lattice.cubic(a), species, coordinates) * repeats
