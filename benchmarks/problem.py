"""Times setting up and counting half-and-half fcc alloys: `python -m benchmarks.problem`."""

import resource
from collections.abc import Callable
from functools import partial
from time import process_time

from ase.build import bulk

from mdts_workflows import Problem, Sublattice

CELLS = [(2, 2, 1), (2, 2, 2), (4, 4, 4), (8, 8, 8), (13, 13, 14)]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = process_time()
    for _ in range(repeats):
        work()
    return (process_time() - start) / repeats


def row(cells: tuple[int, int, int]) -> str:
    host = bulk("Cu", cubic=True) * cells
    half = len(host) // 2
    start = process_time()
    problem = Problem(host, Sublattice(composition={"Cu": half, "Au": half}))
    symmetry = problem.symmetry("crystal")
    key = partial(symmetry.key, problem.space.example)
    key()
    set_up = process_time() - start
    count = seconds(lambda: problem.count("crystal"))
    canonical = seconds(key, max(3, 20_000 // len(host)))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return (
        f"| {len(host):,} | {symmetry.order:,} | {set_up:.2f} s | {count:.2f} s "
        f"| {canonical * 1e3:.3f} ms | {memory:.2f} GB |"
    )


if __name__ == "__main__":
    row((1, 1, 1))  # imports
    print("| Sites | Operations | Set-up | Distinct count | One canonical form | Peak memory |")
    print("|---|---|---|---|---|---|")
    for cells in CELLS:
        print(row(cells), flush=True)
