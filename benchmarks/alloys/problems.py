"""The alloys, and their energies in eV an atom: ten chosen ones, and those drawn at random."""

import json
import sqlite3
from functools import cached_property
from pathlib import Path

import numpy as np
from ase.build import fcc100, fcc111
from ase.cluster import Icosahedron, Octahedron

from benchmarks.alloys.drawn import drawn
from benchmarks.alloys.hosts import BULK, OPEN, Alloy, boxed, cubic, slab
from benchmarks.alloys.relaxed import Relaxer
from mdts_workflows import Problem

BEST_KNOWN = Path(__file__).with_name("best_known.json")
MARGIN = 0.001


ALLOYS = {
    "CuPd-32": Alloy("fcc", cubic("fcc", 3.72, 2), {"Cu": 20, "Pd": 12}, BULK),
    "AgAuCu-32": Alloy("fcc", cubic("fcc", 3.95, 2), {"Ag": 8, "Au": 12, "Cu": 12}, BULK),
    "MoTaV-54": Alloy("bcc", cubic("bcc", 3.17, 3), {"Mo": 24, "Ta": 18, "V": 12}, BULK),
    "AlCuNiPdPt-32": Alloy(
        "fcc", cubic("fcc", 3.76, 2), {"Al": 8, "Cu": 4, "Ni": 8, "Pd": 4, "Pt": 8}, BULK
    ),
    "AuPd-48": Alloy("(111) slab", slab(fcc111, (4, 3, 4), 4.03), {"Au": 18, "Pd": 30}, OPEN),
    "CuPt-38": Alloy(
        "particle; a fifth fail",
        boxed(Octahedron("Pt", 4, cutoff=1, latticeconstant=3.7)),
        {"Cu": 20, "Pt": 18},
        OPEN,
        failing=0.2,
    ),
    "CuAu-108": Alloy("fcc", cubic("fcc", 3.8, 3), {"Cu": 72, "Au": 36}, BULK),
    "TaW-128": Alloy("bcc", cubic("bcc", 3.22, 4), {"Ta": 48, "W": 80}, BULK, held_out=True),
    "CuNiPt-45": Alloy(
        "(100) slab",
        slab(fcc100, (3, 3, 5), 3.7),
        {"Cu": 12, "Ni": 15, "Pt": 18},
        OPEN,
        held_out=True,
    ),
    "AgAuPd-55": Alloy(
        "icosahedron",
        boxed(Icosahedron("Pd", 3, latticeconstant=3.95)),
        {"Ag": 18, "Au": 12, "Pd": 25},
        OPEN,
        held_out=True,
    ),
}
TUNING = [name for name, alloy in ALLOYS.items() if not alloy.held_out]
# Those numbered below 63 served the tuning of `guided`.
DRAWN = dict(map(drawn, range(100, 127)))


class Energies:
    """The objective of one alloy. Every energy is kept in `folder`, since runs meet often."""

    def __init__(self, name, data, folder):
        self.name, self.alloy, self._data = name, (ALLOYS | DRAWN)[name], Path(data)
        self.problem = Problem(self.alloy.host, [{"composition": self.alloy.composition}])
        self.key = self.problem.symmetry("crystal").key
        self._kept = sqlite3.connect(Path(folder) / f"{name}.sqlite", 60, isolation_level=None)
        self._kept.execute("pragma synchronous = off")
        self._kept.execute("create table if not exists e (key primary key, pattern, energy)")

    @cached_property
    def relaxer(self):
        return Relaxer(self.alloy.host, self._data / "unep-v1.txt")

    @property
    def best_known(self):
        """The lowest that any method has found, here or in the runs that made the file."""
        listed = json.loads(BEST_KNOWN.read_text()).get(self.name, {"energy": 0})["energy"]
        return min(listed, self._kept.execute("select min(energy) from e").fetchone()[0] or 0)

    def results(self):
        rows = self._kept.execute("select pattern, energy from e").fetchall()
        return np.array([np.frombuffer(p, np.int8) for p, _ in rows]), np.array(
            [e for _, e in rows]
        )

    def __call__(self, pattern):
        key = self.key(pattern)
        if int(key[-4:], 16) < self.alloy.failing * 16**4:
            return np.nan
        if kept := self._kept.execute("select energy from e where key = ?", [key]).fetchone():
            return kept[0]
        energy = self.relaxer(self.problem.decode(pattern)) / len(pattern)
        self._kept.execute("replace into e values (?, ?, ?)", [key, pattern.tobytes(), energy])
        return energy
