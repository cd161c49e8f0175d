"""Whether `stop_within` stops rightly and soon, and whether `predict`'s intervals hold."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.alloys.problems import ALLOYS, MARGIN, Energies
from benchmarks.hull import tables
from mdts_workflows import Search

HULL_MARGIN = 0.003


def on_alloy(energies, **settings):
    """After each calculation: the search, its candidate, the value, and how far it still is off."""
    search, best = Search(energies.problem, symmetry="crystal", **settings), energies.best_known
    while candidates := search.ask():
        search.tell(candidates[0], value := energies(energies.problem.encode(candidates[0].labels)))
        yield search, candidates[0], value, search.best.value - best if search.best else np.inf


def on_table(table, **settings):
    search, rows = Search(table.problem, goal="hull", **settings), []
    while candidates := search.ask():
        if (row := table.row_of_key.get(candidates[0].key)) is None:
            search.restore([replace(search.records()[candidates[0].number], state="cancelled")])
            continue
        rows.append(row)
        search.tell(candidates[0], value := table.frames[row].get_potential_energy())
        yield search, candidates[0], value, table.error(rows)


def cases(names, data, alloys, hulls):
    """By name: how to run it, what it runs on, and its margin."""
    for name in names:
        if name in ALLOYS:
            yield name, on_alloy, Energies(name, data, alloys), MARGIN
        else:
            yield name, on_table, tables.load(name, Path(data), Path(hulls)), HULL_MARGIN


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of unep-v1.txt")
    parser.add_argument("--runs", default="build/alloys", help="where energies are kept")
    parser.add_argument("--tables", default="build/hull", help="where the hull tables are kept")
    parser.add_argument("--names", nargs="*", default=[*ALLOYS, *tables.TUNING, *tables.HELD_OUT])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=int, default=100)
    given = parser.parse_args()
    for folder in (given.runs, given.tables):
        Path(folder).mkdir(parents=True, exist_ok=True)
    print("| Problem | Right | Needed | Stopped | Past twice, plus 5 | In 90% intervals |")
    everything = []

    def show(name, runs):
        right, needed, stopped, inside, predicted = np.array(runs).T
        late = np.median(stopped - 2 * needed - 5)
        print(
            f"| {name} | {right.sum():.0f} of {len(runs)} | {np.median(needed):g} | "
            f"{np.median(stopped):g} | {late:+g} | {inside.sum() / predicted.sum():.0%} |",
            flush=True,
        )

    for name, run, case, margin in cases(given.names, given.data, given.runs, given.tables):
        runs = []
        for seed in range(given.seeds):
            steps = list(run(case, seed=seed, stop_within=margin, budget=given.limit))
            off = np.array([step[3] for step in steps]) > margin
            told = [(*c.prediction, v) for _, c, v, _ in steps if c.prediction and np.isfinite(v)]
            inside = sum(abs(value - mean) <= 1.645 * spread for mean, spread, value in told)
            runs.append((not off[-1], min(off.sum() + 1, len(off)), len(off), inside, len(told)))
        show(name, runs)
        everything += runs
    show("All", everything)


if __name__ == "__main__":
    main()
