"""Problems whose Pareto fronts are found by enumeration. Every output is to be raised."""

from dataclasses import dataclass

import numpy as np
from ase.build import graphene
from optuna._hypervolume import compute_hypervolume

from benchmarks.search import models
from benchmarks.search.case import cubic
from benchmarks.search.problems import MASSES, mass_chain, table
from mdts_workflows import Problem
from mdts_workflows.calculators.ase.tersoff import TersoffSiGe


@dataclass
class Enumerated:
    """The hypervolume counts from the front's worst corner, less a tenth of the front's span."""

    problem: Problem
    symmetry: str
    patterns: np.ndarray
    outputs: np.ndarray

    def __post_init__(self):
        self._canonical = self.problem.symmetry(self.symmetry).canonical
        self._rows = {pattern.tobytes(): row for row, pattern in enumerate(self.patterns)}
        self.outputs = self.outputs.round(9)
        beaten = [
            ((self.outputs >= row).all(axis=1) & (self.outputs > row).any(axis=1)).any()
            for row in self.outputs
        ]
        self.front = np.unique(self.outputs[~np.array(beaten)], axis=0)
        self._floor = self.front.min(axis=0) - 0.1 * np.ptp(self.front, axis=0)
        self._whole = self._volume(self.front)

    def row_of(self, pattern):
        return self._rows[self._canonical(np.asarray(pattern, np.int8)).tobytes()]

    def share(self, rows):
        return self._volume(self.outputs[rows]) / self._whole

    def _volume(self, outputs):
        above = outputs[(outputs > self._floor).all(axis=1)]
        return compute_hypervolume(-above, -self._floor) if len(above) else 0.0


def enumerated(problem, symmetry, objective):
    patterns = problem.space.all_patterns(10**6)
    patterns = np.unique(problem.symmetry(symmetry).canonical(patterns), axis=0)
    return Enumerated(problem, symmetry, patterns, np.array([objective(p) for p in patterns]))


def interface(data):
    """The paper's Si/Ge interface: low conductance, and low Tersoff energy."""
    problem, conductance = table(data)
    calculator = TersoffSiGe()

    def objective(pattern):
        atoms = problem.build(problem.decode(pattern)).to_ase_atoms()
        return -conductance(pattern), -calculator.get_potential_energy(atoms)

    return enumerated(problem, "z", objective)


def stack(_):
    """A 16-layer stack as a filter: low conductance at 300 K, and high at 30 K."""
    problem, warm = mass_chain({"Si": 8, "Ge": 8})
    cold = models.chain_conductance(problem, MASSES, lead="Si", temperature=30.0)
    return enumerated(problem, "z", lambda pattern: (-warm(pattern), cold(pattern)))


def alloy(_):
    """Cu8Ag4Pt4 with EMT: low energy, and a high bulk modulus."""
    composition = [{"composition": {"Cu": 8, "Ag": 4, "Pt": 4}}]
    problems = [
        Problem(cubic("Fm-3m", a, ["Cu"], [(0, 0, 0)], (1, 2, 2)), composition)
        for a in (3.76, 3.8, 3.84)
    ]
    energies = [models.emt(problem) for problem in problems]

    def objective(pattern):
        small, middle, large = (energy(pattern) for energy in energies)
        return -middle, small + large - 2 * middle

    return enumerated(problems[1], "crystal", objective)


def sheet(_):
    """Held out. B and N in 18 sites of graphene: a wide gap, and a low band energy."""
    atoms = graphene(size=(3, 3, 1), vacuum=8)
    atoms.pbc = True
    problem = Problem(atoms, [{"composition": {"C": 12, "B": 3, "N": 3}}])
    first, second, images, _ = problem.host.get_neighbor_list(1.6)
    onsite = np.array([{"C": 0.0, "B": 2.3, "N": -2.3}[name] for name in problem.species])
    grid = np.mgrid[0:3, 0:3].reshape(2, -1).T / 3
    hopping = np.zeros((len(grid), 18, 18), complex)
    for matrix, k in zip(hopping, grid, strict=True):
        np.add.at(matrix, (first, second), -2.7 * np.exp(2j * np.pi * images[:, :2] @ k))

    def objective(pattern):
        levels = np.linalg.eigvalsh(hopping + np.diag(onsite[pattern]))
        return levels[:, 9].min() - levels[:, 8].max(), -2 * levels[:, :9].sum(axis=1).mean()

    return enumerated(problem, "crystal", objective)


TUNING = {"interface": interface, "stack": stack, "alloy": alloy}
HELD_OUT = {"sheet": sheet}
