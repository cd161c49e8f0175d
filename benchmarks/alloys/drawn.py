"""Alloys drawn at random, since a gain of a tenth shows only over dozens of problems."""

import numpy as np
from ase.build import bulk, fcc100, fcc111
from ase.cluster import Octahedron

from benchmarks.alloys.hosts import BULK, OPEN, Alloy, boxed, cubic, slab

FCC = {"Ag": 4.15, "Al": 4.04, "Au": 4.16, "Cu": 3.63, "Ni": 3.52, "Pd": 3.94, "Pt": 3.97}
BCC = {"Cr": 2.86, "Mo": 3.16, "Ta": 3.32, "V": 2.99, "W": 3.18}
KINDS = ["fcc", "fcc", "bcc", "slab", "particle", "fcc", "large", "slab", "bcc"]


def drawn(number):
    """Its name, and the alloy: two to four metals, in any proportions."""
    rng, kind = np.random.default_rng([7, number]), KINDS[number % len(KINDS)]
    count = int(rng.choice([2, 2, 2, 3, 3, 4]))
    is_bcc = kind == "bcc" or (kind == "large" and rng.random() < 0.35)
    count = min(count, 3) if kind == "large" else count
    metals, is_open = BCC if is_bcc else FCC, kind in ("slab", "particle")
    while True:
        elements = sorted(map(str, rng.choice(list(metals), count, replace=False)))
        # These rebuild their surfaces, and leave the lattice.
        if not (is_open and ("Al" in elements or {"Ag", "Ni"} <= set(elements))):
            break
    shares = rng.dirichlet([6] * count)
    hosts = _hosts(kind, is_bcc, float(shares @ [metals[element] for element in elements]))
    host = hosts[rng.integers(len(hosts))]
    counts = np.maximum((shares * len(host)).round().astype(int), 3)
    counts[counts.argmax()] += len(host) - counts.sum()
    composition = dict(zip(elements, counts.tolist(), strict=True))
    name = f"{number}-{''.join(elements)}-{len(host)}"
    return name, Alloy(kind, host, composition, OPEN if is_open else BULK)


def _hosts(kind, is_bcc, a):
    primitive = bulk("Cu", "fcc", a=a)
    if kind == "large" and is_bcc:
        return [cubic("bcc", a, (4, 4, 3))]
    if kind == "large":
        return [cubic("fcc", a, 3), primitive * 4, cubic("fcc", a, (2, 3, 4))]
    if kind == "bcc":
        return [cubic("bcc", a, repeats) for repeats in (3, (2, 2, 4), (3, 3, 2), (2, 3, 4))]
    if kind == "fcc":
        boxes = [cubic("fcc", a, 2), cubic("fcc", a, (2, 2, 3))]
        return [*boxes, primitive * (4, 4, 2), primitive * (3, 3, 4)]
    if kind == "slab":
        return [slab(face, size, a) for size in ((3, 3, 4), (4, 2, 5)) for face in (fcc111, fcc100)]
    shapes = (4, 1), (5, 2), (4, 0)
    return [boxed(Octahedron("Pt", *shape, latticeconstant=0.98 * a)) for shape in shapes]
