"""Design time, resuming and memory with many results, each measured in a process of its own."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.search.problems import fcc
from mdts_workflows.search.search import Search

SIZES = [
    ("guided", 2000),
    ("guided", 20_000),
    ("guided", 100_000),
    ("mdts", 1000),
    ("mdts", 100_000),
]
TIMED = 30


def measure(strategy, results, repeats):
    """The earlier trials are random for `guided`, and its own for `mdts`, whose tree they shape."""
    sites = 4 * repeats**3
    problem, objective = fcc(3.85, repeats, {"Cu": sites // 2, "Au": sites // 2})

    def advance(search, count):
        for _ in range(count):
            (candidate,) = search.ask()
            search.tell(candidate, objective(problem.encode(candidate.labels)))

    advance(Search(problem, strategy=strategy), 12)  # compiles and imports
    # Without symmetry, the earlier trials are quick to make; restoring trusts their keys.
    earlier = Search(problem, strategy="random" if strategy == "guided" else strategy)
    advance(earlier, results)
    records = earlier.records()
    del earlier
    start = time.process_time()
    search = Search(problem, strategy=strategy, symmetry="crystal")
    search.restore(records)
    del records
    advance(search, 1)
    resumed = time.process_time()
    advance(search, TIMED)
    each = (time.process_time() - resumed) / TIMED
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return strategy, sites, f"{results:,}", f"{resumed - start:.1f}", f"{1e3 * each:.1f}", int(peak)


def scale(plan):
    yield "Strategy", "Sites", "Results", "Resume, s", "Design, ms", "Peak memory, MB"
    if plan.quick:
        yield measure("mdts", 20, 2)
        return
    for strategy, results in SIZES:
        with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
            yield pool.submit(measure, strategy, results, 4).result()
