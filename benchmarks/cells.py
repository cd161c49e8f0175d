"""CPU time and memory of problems in many cells, and of matching structures to them.

python benchmarks/cells.py [FOLDER with sic-wurtzite.vasp and sicaln-relaxed.extxyz]
"""

import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

import ase.io
from ase.build import bulk

from mdts_workflows import Problem, Search, Sublattice
from mdts_workflows.errors import InputError

SPECIES = ["Ag", "Pd", "Au", "Cu", "Pt"]


def set_up(species: int, cells: int) -> None:
    start = time.process_time()
    problem = Problem(bulk("Ag"), Sublattice(composition=SPECIES[:species]), cells=cells)
    search = Search(problem, strategy="random", extensive=True)
    search.ask()
    ready = time.process_time()
    crystals = problem.tally()
    counted = time.process_time()
    search.ask(200)
    each = (time.process_time() - counted) / 200
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{species} species to {cells} cells: set-up {ready - start:.2f} s, counting "
        f"{counted - ready:.2f} s, {1000 * each:.1f} ms a random crystal, {megabytes:.0f} MB so "
        f"far; {len(problem.cells):,} cells, {crystals} crystals"
    )


def match_relaxed(folder: Path) -> None:
    parts = [
        Sublattice(sites={"species": "Si"}, composition=["Si", "Al"]),
        Sublattice(sites={"species": "C"}, composition=["C", "N"]),
    ]
    problem = Problem(folder / "sic-wurtzite.vasp", parts, cells=4)
    frames, found = ase.io.read(folder / "sicaln-relaxed.extxyz", ":"), []
    start = time.process_time()
    for atoms in frames:
        with suppress(InputError):
            found.append(problem.match(atoms))
    each = (time.process_time() - start) / len(frames)
    distinct = len({(match.cell, match.labels) for match in found})
    print(f"matched {len(found)} of {len(frames)}, {distinct} distinct, {1000 * each:.0f} ms each")


def match_large(repeats: int) -> None:
    problem = Problem(bulk("Ag"), Sublattice(composition=SPECIES[:2]), cells=8)
    atoms = bulk("Ag", cubic=True).repeat(repeats)
    atoms.symbols[::7] = "Pd"
    atoms.rattle(0.1)
    start = time.process_time()
    problem.match(atoms)
    print(f"matched {len(atoms)} atoms in {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    for case in [(2, 8), (2, 16), (5, 16), (2, 32), (2, 48)]:
        set_up(*case)
    if sys.argv[1:]:
        match_relaxed(Path(sys.argv[1]))
    for size in (2, 4, 7):
        match_large(size)
