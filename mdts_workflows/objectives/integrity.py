"""Whether a relaxed structure is still the pattern that it began as."""

from itertools import product

import numpy as np
from ase import Atoms
from ase.geometry import minkowski_reduce, wrap_positions
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mdts_workflows.arrays import Floats
from mdts_workflows.calculators.core.failure import Failure

NEIGHBOURS = 12
TORN_BONDS = 3  # what an atom has to the next close-packed plane
MAX_STRETCH = 1.5  # of the cell, in any direction
COLLAPSED = 0.7  # Å: shorter than any bond


def require_same_pattern(start: Atoms, end: Atoms, sites: Floats, max_displacement: float) -> None:
    """`sites` are all the places that an atom may take, vacant ones too, in the starting cell."""
    cell, new_cell = start.cell.complete()[:], end.cell.complete()[:]
    stretches = np.linalg.svd(np.linalg.solve(cell, new_cell), compute_uv=False)
    if (
        worst := max(stretches, key=lambda s: abs(np.log(s)))
    ) > MAX_STRETCH or worst < 1 / MAX_STRETCH:
        raise Failure(
            "fell apart", f"the cell relaxed to {worst:.2f} times its size along one direction"
        )

    steps = end.positions @ np.linalg.inv(new_cell) - start.positions @ np.linalg.inv(cell)
    moves = (steps - np.round(steps - steps[0]) * start.pbc) @ cell
    before, neighbours = _nearest(start, start.positions, start.positions, NEIGHBOURS + 1)
    # Relative to its neighbours, since a long cell or a slab shifts whole regions as it relaxes.
    own_moves = moves - np.median(moves[neighbours], axis=1)
    distances = np.linalg.norm(own_moves, axis=1)

    to_site, site = (a[:, 0] for a in _nearest(start, sites, start.positions + own_moves, 1))
    atom = int(np.argmax(distances - to_site))
    if distances[atom] - to_site[atom] > 1e-6:
        origin = _nearest(start, sites, start.positions[[atom]], 1)[1].item()
        raise Failure(
            "hop",
            f"the {start.symbols[atom]} of site {origin} moved {distances[atom]:.2f} Å and ended "
            f"nearer site {site[atom]}, so the energy is not this pattern's",
        )
    atom = int(np.argmax(distances))
    if distances[atom] > max_displacement:
        raise Failure(
            "fell apart",
            f"{start.symbols[atom]} atom {atom} moved {distances[atom]:.2f} Å from its site; "
            f"max_displacement is {max_displacement:g}",
        )
    # A plane that slides or leaves takes most of each atom's neighbours with it, but not all.
    apart = np.sort(np.linalg.norm(moves[neighbours] - moves[:, None], axis=2), axis=1)
    torn = apart[:, -TORN_BONDS:][:, 0]
    atom = int(np.argmax(torn))
    if torn[atom] > max_displacement:
        raise Failure(
            "fell apart",
            f"{start.symbols[atom]} atom {atom} moved {torn[atom]:.2f} Å against several of its "
            f"neighbours, as when a plane slides; max_displacement is {max_displacement:g}",
        )
    if before.shape[1] > 1:
        after = _nearest(end, end.positions, end.positions, 2)[0][:, 1]
        atom = int(np.argmin(after / before[:, 1]))
        if after[atom] < min(0.5 * before[atom, 1], COLLAPSED):
            raise Failure(
                "fell apart", f"atom {atom} collapsed to {after[atom]:.2f} Å from another"
            )


def _nearest(
    frame: Atoms, points: Floats, queries: Floats, count: int
) -> tuple[Floats, NDArray[np.intp]]:
    """The distances and indices of the points nearest each query, periodic images included."""
    cell = minkowski_reduce(frame.cell.complete(), frame.pbc)[0]
    shifts = np.array(list(product(*[(-1, 0, 1) if p else (0,) for p in frame.pbc]))) @ cell
    points, queries = (wrap_positions(a, cell, frame.pbc) for a in (points, queries))
    images = (shifts[:, None] + points).reshape(-1, 3)
    distances, found = KDTree(images).query(queries, list(range(1, min(count, len(images)) + 1)))
    return distances, found % len(points)
