"""Sites so close together that they hold one atom between them."""

from dataclasses import replace

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, split_label

# Rounded occupancies may add up to this much.
FULL = 1.021
# Shorter than any bond but that of H2, in Å.
DEFAULT_MERGE_DISTANCE = 0.7
_COINCIDENT = 0.3
# Two places for a proton on one hydrogen bond, as in ice, are closer than this.
_HYDROGENS = 1.1


def clusters(crystal: Crystal, distance: float) -> list[list[int]]:
    """The sets of sites that steps of at most `distance` join, in order of their first sites."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    one, other, _ = crystal.neighbours(crystal.coordinates, distance)
    graph = coo_array((np.ones(len(one)), (one, other)), shape=(len(crystal),) * 2)
    found: dict[int, list[int]] = {}
    for site, name in enumerate(connected_components(graph, directed=False)[1].tolist()):
        found.setdefault(name, []).append(site)
    return list(found.values())


def merged(crystal: Crystal, distance: float | None) -> Crystal:
    """Each cluster of partly occupied sites that holds at most one atom, as one at its centre."""
    distance = DEFAULT_MERGE_DISTANCE if distance is None else distance
    if not 0 <= distance <= 3:
        raise InputError(f"merge_distance: give 0 to 3 Å, not {distance}")
    occupancies = [
        {label: share for label, share in site.items() if share > 0 and label != VACANCY}
        for site in crystal.occupancies
    ]
    totals = np.array([sum(site.values()) for site in occupancies])
    partial = np.flatnonzero((totals > 0) & (totals < 0.99))
    fractions, dropped = crystal.fractions.copy(), set()
    for members in clusters(crystal.take(partial), distance) if len(partial) and distance else ():
        leader, *others = sites = partial[members].tolist()
        if others and totals[sites].sum() <= FULL:
            fractions[leader] = _centre(crystal, sites, totals[sites])
            for other in others:
                for label, share in occupancies[other].items():
                    occupancies[leader][label] = occupancies[leader].get(label, 0) + share
            dropped.update(others)
    whole = replace(crystal, fractions=fractions, occupancies=list(map(_tidy, occupancies)))
    return whole.take(sorted(set(range(len(crystal))) - dropped)) if dropped else whole


def check_apart(crystal: Crystal, occupied: list[int]) -> None:
    atoms = [site for site in occupied if crystal.labels[site] != VACANCY]
    for members in clusters(crystal.take(atoms), _COINCIDENT) if atoms else ():
        if len(members) > 1:
            one, other = atoms[members[0]], atoms[members[1]]
            raise InputError(
                f"sites {one} and {other} are less than {_COINCIDENT} Å apart: "
                "an atom is listed twice, or lengths are not in Å"
            )


def overlapping(crystal: Crystal) -> dict[tuple[int, int], float]:
    """Pairs of sites that may be vacant and are too close for two atoms, with their distances."""
    sites = [n for n, site in enumerate(crystal.occupancies) if sum(site.values()) < 0.99]
    if not sites:
        return {}
    part = crystal.take(sites)
    radii = np.array([min(map(_radius, site)) for site in part.occupancies])
    one, other, vectors = part.neighbours(part.coordinates, max(1.5 * radii.max(), _HYDROGENS))
    distances = np.linalg.norm(vectors, axis=1)
    # No bond is this much shorter than the covalent radii, unless between large ions.
    least = np.minimum(0.7 * (radii[one] + radii[other]), 2)
    least[np.maximum(radii[one], radii[other]) <= _radius("H")] = _HYDROGENS
    close = np.flatnonzero((distances < least) & (one < other))
    close = close[np.argsort(-distances[close])]
    return dict(sorted({(sites[one[n]], sites[other[n]]): distances[n] for n in close}.items()))


def _radius(label: str) -> float:
    from ase.data import atomic_numbers, covalent_radii

    return float(covalent_radii[atomic_numbers.get(split_label(label).element, 1)])


def _centre(crystal: Crystal, sites: list[int], weights: Floats) -> Floats:
    offsets = crystal.fractions[sites] - crystal.fractions[sites[0]]
    offsets -= np.rint(offsets) * crystal.periodic
    centre = crystal.fractions[sites[0]] + np.average(offsets, axis=0, weights=weights)
    return np.asarray(centre.round(12) - np.floor(centre + 1e-9) * crystal.periodic)


def _tidy(site: dict[str, float]) -> dict[str, float]:
    """Occupancies that miss one only by their rounding, such as 3 × 0.333, made to reach it."""
    total = sum(site.values())
    if not site:
        return {VACANCY: 1.0}
    scale = total if total > 1 or (len(site) == 1 and total > 0.9975) else 1
    return {label: round(share / scale, 9) for label, share in site.items()}
