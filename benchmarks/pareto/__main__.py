"""Median evaluations to 99% of the hypervolume, as a Markdown table."""

import argparse
import pickle
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.pareto.methods import PEERS, guided
from benchmarks.pareto.problems import HELD_OUT, TUNING, Enumerated
from benchmarks.search.run import Finished
from mdts_workflows import Problem


def run(method, case, seed, limit):
    """The evaluations that it took, or infinity; the share reached; CPU seconds a candidate."""
    rows, spent, since = [], 0.0, time.process_time()

    def evaluate(pattern):
        nonlocal spent, since
        spent += time.process_time() - since
        if (row := case.row_of(pattern)) not in rows:
            rows.append(row)
            if case.share(rows) >= 0.99 or len(rows) >= limit:
                raise Finished
        since = time.process_time()
        return case.outputs[row]

    with suppress(Finished), warnings.catch_warnings(action="ignore"):
        method(case, seed, evaluate, limit)
    return len(rows) if case.share(rows) >= 0.99 else np.inf, case.share(rows), spent / len(rows)


def kept(path, compute):
    if not path.exists():
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def load(name, data, folder):
    def parts():
        case = (TUNING | HELD_OUT)[name](data)
        return case.problem.to_dict(), case.symmetry, case.patterns, case.outputs

    problem, *rest = kept(folder / f"{name}.pickle", parts)
    return Enumerated(Problem.from_dict(problem), *rest)


def peer_runs(peer, name, case, seeds, limit, folder):
    """Stops once the median is known to be past the limit."""
    runs = []
    for seed in range(seeds):
        path = folder / f"{name} {peer} {seed} {limit}.pickle"
        runs.append(kept(path, lambda seed=seed: run(PEERS[peer], case, seed, limit)))
        if sum(np.isinf(count) for count, _, _ in runs) > seeds / 2:
            break
    return runs


def cell(runs, limit):
    count, share, seconds = np.median(runs, axis=0)
    found = f"{count:g}" if count < np.inf else f"> {limit} ({share:.0%})"
    return f"{found}, {1000 * seconds:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of sige16-conductance.csv")
    parser.add_argument("--runs", default="build/pareto", help="where the peers' runs are kept")
    parser.add_argument("--problems", nargs="*", default=[*TUNING, *HELD_OUT])
    parser.add_argument("--peers", nargs="*", default=list(PEERS))
    parser.add_argument("--seeds", type=int, default=11, help="of ours")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--peer-seeds", type=int, default=5)
    parser.add_argument("--limit", type=int, default=150)
    given = parser.parse_args()
    (folder := Path(given.runs)).mkdir(parents=True, exist_ok=True)
    print("| Problem | Patterns | Front | guided |", " | ".join(given.peers), "|")
    for name in given.problems:
        case = load(name, given.data, folder)
        seeds = range(given.first_seed, given.first_seed + given.seeds)
        runs = [[run(guided, case, seed, given.limit) for seed in seeds]] if seeds else []
        runs += [
            peer_runs(p, name, case, given.peer_seeds, given.limit, folder) for p in given.peers
        ]
        cells = [name, f"{len(case.patterns):,}", len(case.front)]
        print("|", *(f"{c} |" for c in cells + [cell(r, given.limit) for r in runs]), flush=True)


if __name__ == "__main__":
    main()
