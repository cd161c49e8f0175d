"""How atoms that are too large or too small interact, through a network of springs."""

import numpy as np
from ase import Atoms
from ase.neighborlist import neighbor_list
from scipy.linalg import solve
from scipy.sparse import csr_array

from mdts_workflows.arrays import Floats
from mdts_workflows.problem.resolved.geometry import Geometry

MOST_SITES = 300  # the cost grows with their cube
STIFFNESS = 5.0  # eV/Å², of a nearest neighbour's spring


def strain_couplings(geometry: Geometry, spacing: float) -> Floats | None:
    """By two sites, in eV/Å²: the relaxed energy is half of this form in their excess radii."""
    count = len(geometry.coordinates)
    if geometry.lattice is None or count > MOST_SITES:
        return None
    atoms = Atoms(positions=geometry.coordinates, cell=geometry.lattice, pbc=geometry.periodic)
    first, second, vectors = neighbor_list("ijD", atoms, 1.3 * spacing)
    lengths = np.linalg.norm(vectors, axis=1).clip(0.5 * spacing)
    root = np.sqrt(STIFFNESS / 2 * (spacing / lengths) ** 6)  # each bond is listed twice
    bonds, ends = np.tile(np.arange(len(first)), 2), np.append(first, second)
    misfit = csr_array((np.tile(root, 2), (bonds, ends)), (len(first), count))
    along = np.vstack([-vectors, vectors]) * np.tile(root / lengths, 2)[:, None]
    axes = (3 * ends[:, None] + np.arange(3)).ravel()
    stretch = csr_array((along.ravel(), (bonds.repeat(3), axes)), (len(first), 3 * count))
    forces = (stretch.T @ misfit).toarray()
    # Springs to the ideal sites stand in for the bending stiffness that open lattices need.
    hessian = (stretch.T @ stretch).toarray() + 0.05 * STIFFNESS * np.eye(3 * count)
    return np.asarray(
        (misfit.T @ misfit).toarray() - forces.T @ solve(hessian, forces, assume_a="pos")
    )
