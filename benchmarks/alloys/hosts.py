"""What an alloy of these benchmarks is made of."""

from dataclasses import dataclass

from ase import Atoms
from ase.build import bulk

# For the peer: the cutoffs of pairs, triplets and quadruplets, in nearest-neighbour distances.
BULK, OPEN = (2.05, 1.45, 1.2), (1.8, 1.05, 1.05)


@dataclass
class Alloy:
    about: str
    host: Atoms
    composition: dict
    cutoffs: tuple
    held_out: bool = False
    failing: float = 0.0  # share of the calculations


def boxed(atoms):
    atoms = Atoms(atoms.symbols, atoms.positions, cell=[30, 30, 30])
    atoms.center()
    return atoms


def cubic(lattice, a, repeats):
    return bulk("Cu", lattice, a=a, cubic=True) * repeats


def slab(build, size, a):
    layers = build("Pt", size, a=a, vacuum=8)
    return Atoms(layers.symbols, layers.positions, cell=layers.cell, pbc=layers.pbc)
