"""Relaxed energies with the UNEP-v1 potential (Song et al., Nat. Commun. 15, 10208, 2024)."""

import numpy as np
from ase.neighborlist import neighbor_list
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize


class Relaxer:
    """Quasi-Newton steps from a spring model's Hessian: a third of the forces that ASE's take.

    The cell relaxes too if all three directions are periodic.
    """

    def __init__(self, atoms, potential):
        from calorine.calculators import CPUNEP

        self._ideal, self._atoms = atoms, atoms.copy()
        self._atoms.pbc = True
        self._atoms.calc = CPUNEP(str(potential))
        count = len(atoms)
        first, second, vectors = neighbor_list("ijD", atoms, 3.4)
        lengths = np.linalg.norm(vectors, axis=1)
        blocks = np.einsum("bi,bj->bij", vectors, vectors) / lengths[:, None, None] ** 2
        hessian = np.zeros((count, 3, count, 3))
        np.add.at(hessian, (first, slice(None), second), -2 * blocks)
        np.add.at(hessian, (first, slice(None), first), 2 * blocks)
        hessian = hessian.reshape(3 * count, -1) + 0.4 * np.eye(3 * count)
        self._moves = solve_triangular(cholesky(hessian), np.eye(3 * count))
        shear, bulk = np.eye(9), np.outer(np.eye(3), np.eye(3)) / 3
        self._strains = (shear - 0.55 * bulk) / np.sqrt(atoms.get_volume() * 0.7) * atoms.pbc.all()

    def __call__(self, symbols, steps=150):
        self._atoms.symbols = symbols
        start = np.zeros(len(self._moves) + 9)
        if not steps:
            return self._energy(start)[0]
        options = {"gtol": 0.004, "ftol": 0, "maxiter": steps, "maxcor": 30}
        bounds = [(-2, 2)] * len(start)  # a wild trial step can crush the cell
        found = minimize(self._energy, start, (), "L-BFGS-B", True, bounds=bounds, options=options)
        return float(found.fun)

    def _energy(self, coordinates):
        atoms, strain = self._atoms, (self._strains @ coordinates[-9:]).reshape(3, 3)
        stretch = np.eye(3) + (strain + strain.T) / 2
        atoms.cell = self._ideal.cell[:] @ stretch
        moves = (self._moves @ coordinates[:-9]).reshape(-1, 3)
        atoms.positions = (self._ideal.positions + moves) @ stretch
        pull = np.linalg.solve(stretch, atoms.get_stress(voigt=False)) * atoms.get_volume()
        gradient = [
            -(atoms.get_forces() @ stretch).ravel() @ self._moves,
            (pull + pull.T).ravel() / 2 @ self._strains,
        ]
        return atoms.get_potential_energy(), np.concatenate(gradient)
