"""How much each group of features is expected to matter, before any result."""

import numpy as np

from mdts_workflows.model.gaussian.kernel import LogNormal, Prior

# A group's effect over random patterns, beside that of the nearest pairs. These and the figures
# below made the energies of a hundred relaxed alloys likeliest; see benchmarks/alloys/drawn.py.
EFFECTS = {
    "surroundings": 3.5,
    "shells": 1.0,
    "chemistry": 0.6,
    "pairs by surroundings": 0.5,
    "electrostatics": 0.3,
    "relaxation by size": 0.23,
    "relaxation": 0.17,
    "sites": 0.15,
    "triplets": 0.15,
    "pairs by orbit": 0.07,
    "far pairs": 0.03,
    "quadruplets": 0.03,
}
# With no symmetry stated, these can tell copies apart. No fitted energy does, so they are guesses.
BY_PLACE = {"sites": 0.3, "pairs by direction": 0.15, "pairs by orbit": EFFECTS["pairs by orbit"]}


def like_an_energy(groups: list[str], size: int, copies_may_differ: bool) -> Prior:
    """A search's results are of ordered patterns, whose features grow as the root of the `size`."""
    by_name = EFFECTS | BY_PLACE if copies_may_differ else EFFECTS
    effects = np.array([by_name[name] for name in groups])
    return Prior(
        linear=LogNormal(effects**2 / size, 1.2),
        sharpness=LogNormal(0.7 / size, 1.0),
        curved=LogNormal(0.01, 2.0),
        noise=LogNormal(1e-4, 3.0),
        common=2.0,
    )
