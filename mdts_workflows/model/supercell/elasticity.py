"""What relaxing gains, in a network of springs between near sites."""

from itertools import combinations_with_replacement

import numpy as np
from ase import Atoms
from ase.neighborlist import neighbor_list
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.blas import dtrmm
from scipy.sparse import csr_array, hstack

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.supercell.basis import contrasts_of
from mdts_workflows.problem.resolved.geometry import Geometry

MOST_SITES = 300  # the cost grows with their cube
MOST_CHANNELS = 16  # which six species have
MOST_WORK = 2e6  # for each pattern: the channels times the square of the degrees of freedom
STIFFNESS = 3.3  # eV/Å², of a nearest neighbour's spring
# Springs to the ideal sites stand in for the bending stiffness that open lattices need.
ANCHOR = 0.05 * STIFFNESS
_AT_ONCE = 200  # patterns


class Network:
    """The sites move, and the cell strains if it is periodic in all directions."""

    def __init__(self, geometry: Geometry, spacing: float) -> None:
        count = len(geometry.coordinates)
        atoms = Atoms(positions=geometry.coordinates, cell=geometry.lattice, pbc=geometry.periodic)
        first, second, vectors = neighbor_list("ijD", atoms, 1.3 * spacing)
        once = vectors @ np.sqrt([2, 3, 5]) > 0  # each bond is listed from both of its ends
        ends, vectors = np.stack([first, second])[:, once], vectors[once]
        self.ends: Integers = geometry.position_of_site[ends]
        """By end and bond: a position, or -1 for a fixed site."""
        lengths = np.linalg.norm(vectors, axis=1).clip(0.5 * spacing)
        self.stiffness = STIFFNESS * (spacing / lengths) ** 6
        along = vectors / lengths[:, None]
        bonds, axes = np.tile(np.arange(len(along)), 2), 3 * ends.reshape(-1, 1) + np.arange(3)
        entries = np.vstack([-along, along]).ravel(), (bonds.repeat(3), axes.ravel())
        row, column = np.triu_indices(3)
        strains = along[:, row] * vectors[:, column] * np.where(row == column, 1, 2**0.5)
        by_move = csr_array(entries, (len(along), 3 * count))
        stretch = hstack([by_move, csr_array(strains * all(geometry.periodic))], format="csr")
        self._pull = csr_array(stretch.T * self.stiffness)
        anchors = ANCHOR * np.eye(self.freedom)
        lower = cholesky((self._pull @ stretch).toarray() + anchors, lower=True)
        self._whitening = np.asfortranarray(solve_triangular(lower, anchors / ANCHOR, lower=True))

    @classmethod
    def of(cls, geometry: Geometry, spacing: float) -> "Network | None":
        is_possible = geometry.lattice is not None and len(geometry.coordinates) <= MOST_SITES
        return cls(geometry, spacing) if is_possible else None

    @property
    def freedom(self) -> int:
        return int(self._pull.shape[0])

    def response(self, misfits: Floats) -> Floats:
        """A row for each column of bonds' excess lengths. Relaxing gains half of its square."""
        forces = (self._pull @ misfits).T
        return np.asarray(dtrmm(1.0, self._whitening, forces, side=1, lower=1, trans_a=1))

    def couplings(self, size: int) -> Floats:
        """By two positions, in eV/Å²: the relaxed energy is half of this form in excess radii."""
        misfits = (self.ends[:, :, None] == np.arange(size)).sum(axis=0, dtype=float)
        response = self.response(misfits)
        return np.asarray((misfits.T * self.stiffness) @ misfits - response @ response.T)


class Relaxation:
    """Features for bonds whose natural length is not the sum of two radii.

    How much too long each kind of bond is, is unknown. What relaxing gains is a quadratic form in
    those lengths, and the features are its coefficients. They reach further than any cluster.
    """

    def __init__(self, network: Network, frequency: Floats, radius: Floats) -> None:
        self._network = network
        # A last row, of zeros, is for the fixed sites.
        excess = np.append(radius - frequency @ radius / frequency.sum(), 0)
        contrasts = np.pad(contrasts_of(frequency), ((0, 1), (0, 0))).T
        channels = [np.add.outer(excess, excess)]
        for one, other in combinations_with_replacement(range(len(contrasts)), 2):
            product = np.outer(contrasts[one], contrasts[other])
            channels.append((product + product.T) / (2 if one == other else 2**0.5))
        self._misfits = np.stack(channels, axis=2).reshape(-1, len(channels))
        self._kinds = len(excess)
        # The radii's own square is a sum over pairs, and is in the first guess.
        self._pairs = np.array(np.triu_indices(len(channels)))[:, 1:]
        by_size = len(channels) - 1
        self.widths = {"relaxation by size": by_size, "relaxation": self._pairs.shape[1] - by_size}

    @classmethod
    def of(cls, network: Network | None, frequency: Floats, radius: Floats) -> "Relaxation | None":
        channels = 1 + len(frequency) * (len(frequency) - 1) // 2
        if network is None or not 1 < channels <= min(
            MOST_CHANNELS, MOST_WORK / network.freedom**2
        ):
            return None
        return cls(network, frequency, radius)

    def __call__(self, patterns: Pattern) -> Floats:
        one, other = self._pairs
        forms = np.empty((len(patterns), len(one)))
        for start in range(0, len(patterns), _AT_ONCE):
            some = patterns[start : start + _AT_ONCE]
            species = np.vstack([some.T, np.full(len(some), self._kinds - 1, np.int8)])
            first, second = species[self._network.ends]
            misfits = self._misfits.take(first * self._kinds + second, axis=0)
            bonds, _, channels = misfits.shape
            response = self._network.response(misfits.reshape(bonds, len(some) * channels))
            response = np.ascontiguousarray(response).reshape(len(some), channels, -1)
            forms[start : start + _AT_ONCE] = (response @ response.mT)[:, one, other]
        return forms * np.where(one == other, 1, 2**0.5)
