"""Objectives that take microseconds. Each maps a pattern of a problem to a value."""

import numpy as np
from numba import njit


def _sites(problem):
    return np.array([sites[0] for sites in problem.positions])


def _any_structure(problem):
    return problem.build(problem.decode(problem.space.example))


def point_charges(problem, charges):
    """The Ewald energy in eV, which is a quadratic form in the charges."""
    from pymatgen.analysis.ewald import EwaldSummation

    structure = _any_structure(problem)
    q = np.array([charges[site.specie.symbol] for site in structure], float)
    structure.add_oxidation_state_by_element(charges)
    matrix = EwaldSummation(structure, acc_factor=14).total_energy_matrix / np.outer(q, q)
    matrix = (matrix + matrix.T) / 2
    sites = _sites(problem)
    q[sites] = 0
    constant, field, coupling = q @ matrix @ q, 2 * matrix[sites] @ q, matrix[np.ix_(sites, sites)]
    charge_of = np.array([charges[name] for name in problem.species], float)

    def energy(pattern):
        variable = charge_of[pattern]
        return float(constant + variable @ (field + coupling @ variable))

    return energy


def emt(problem):
    """ASE's EMT energy in eV of the unrelaxed lattice, with every distance looked up once.

    Jacobsen, Stoltze and Nørskov, Surf. Sci. 366, 394 (1996). Every site must be variable.
    """
    from ase.calculators.emt import EMT, beta
    from ase.data import atomic_numbers
    from ase.neighborlist import neighbor_list

    atoms = _any_structure(problem).to_ase_atoms()[_sites(problem)]
    calculator = EMT()
    calculator.initialize(atoms)
    rows = [list(calculator.par["Z"]).index(atomic_numbers[name]) for name in problem.species]
    p = {name: values[rows] for name, values in calculator.par.items()}
    first, second, r = neighbor_list("ijd", atoms, calculator.rc_list)
    r = r[:, None]
    weight = p["n0"] / (1 + np.exp(calculator.acut * (r - calculator.rc)))
    density = weight * np.exp(-p["eta2"] * (r - beta * p["s0"]))
    repulsion = weight * np.exp(-p["kappa"] * (r / beta - p["s0"]))
    constants = np.array(
        [
            p["inv12gamma1"] / p["n0"],
            p["neghalfv0overgamma2"] / p["n0"],
            beta * p["eta2"],
            *(p[name] for name in ("lambda", "kappa", "E0", "V0")),
        ]
    ).T.copy()
    starts = np.searchsorted(first, np.arange(len(atoms) + 1))
    return lambda pattern: _emt(pattern, starts, second, density, repulsion, constants)


@njit(cache=True)
def _emt(pattern, starts, neighbours, density, repulsion, constants):
    energy = 0.0
    for i in range(len(pattern)):
        sigma1 = sigma2 = 0.0
        for bond in range(starts[i], starts[i + 1]):
            species = pattern[neighbours[bond]]
            sigma1 += density[bond, species]
            sigma2 += repulsion[bond, species]
        norm1, norm2, decay, lam, kappa, e0, v0 = constants[pattern[i]]
        ds = -np.log(sigma1 * norm1) / decay
        energy += e0 * ((1 + lam * ds) * np.exp(-lam * ds) - 1)
        energy += 6 * v0 * np.exp(-kappa * ds) + norm2 * sigma2
    return energy


def chain_conductance(problem, masses, lead, top=16.0, temperature=300.0):
    """The thermal conductance in pW/K of masses on equal springs between two pure leads.

    The leads' band ends at `top` THz.
    """
    from scipy.constants import h, k

    count = 256
    frequencies = (np.arange(count) + 0.5) / count * top
    x = h * frequencies * 1e12 / (k * temperature)
    weights = k * (x / 2 / np.sinh(x / 2)) ** 2 * (top * 1e12 / count) * 1e12
    ratios = np.array([masses[name] / masses[lead] for name in problem.species])
    squared = 4 * (frequencies / top) ** 2
    return scattering(problem, 2 - np.outer(ratios, squared), 2 - squared, weights)


def scattering(problem, diagonal, lead, weights):
    """A weighted sum of transmissions along z through u[n+1] + u[n-1] = diagonal[species] u[n]."""
    order = np.argsort(problem.host.cart_coords[_sites(problem), 2])
    return lambda pattern: _transmitted(pattern, order, diagonal, lead / 2, weights)


@njit(cache=True, fastmath=True)
def _transmitted(pattern, order, diagonal, cosine, weights):
    a, b = np.ones_like(cosine), np.zeros_like(cosine)
    c, d = np.zeros_like(cosine), np.ones_like(cosine)
    for position in order:
        row = diagonal[pattern[position]]
        for f in range(len(cosine)):
            a[f], c[f] = row[f] * a[f] - c[f], a[f]
            b[f], d[f] = row[f] * b[f] - d[f], b[f]
    total = 0.0
    for f in range(len(cosine)):
        sine2 = 1 - cosine[f] ** 2
        real = b[f] - c[f] + (a[f] - d[f]) * cosine[f]
        total += weights[f] * 4 * sine2 / (real**2 + (a[f] + d[f]) ** 2 * sine2)
    return total
