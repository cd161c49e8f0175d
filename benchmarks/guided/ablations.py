"""Evaluations to the optimum with one part of `guided` taken out, as a Markdown table."""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from benchmarks.search.case import load
from benchmarks.search.problems import CASES
from benchmarks.search.run import Meter, strategy

PACKAGE = "mdts_workflows"
STACKS, CRYSTALS = ["table-max", "chain-26"], ["rocksalt-48", "emt-32-ternary"]
UNLISTED = ["chain-26", *CRYSTALS]
# What is replaced, by what, and the problems on which that can matter.
VARIANTS = {
    "Defaults": (None, None, STACKS + CRYSTALS),
    "Every playout from the root": ("search.guided.playouts.FROM_TREE", 0.0, UNLISTED),
    "Every playout descends the tree": ("search.guided.playouts.FROM_TREE", 1.0, UNLISTED),
    "No wave model": ("model.supercell.layers.LAYERS", (), STACKS),
    "No electrostatics": (
        "model.supercell.neighbours._Cell.potentials",
        lambda self, vectors, unit: np.zeros((len(vectors), 2)),
        CRYSTALS,
    ),
}


def evaluations(case, data, seed, limit):
    problem, objective = load(case, data)
    meter = Meter(objective, case.sign, limit, case.is_optimal)
    run = meter.watch(strategy, problem, seed, strategy="guided", symmetry=case.symmetry)
    return run.evaluations if run.found else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of sige16-conductance.csv")
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--limit", type=int, default=150)
    given = parser.parse_args()
    cases = {case.name: case for case in CASES}
    print("| |", " | ".join(STACKS + CRYSTALS), "|\n" + "|---" * 5 + "|")
    for variant, (target, replacement, names) in VARIANTS.items():
        cells = dict.fromkeys(STACKS + CRYSTALS, "")
        with patch(f"{PACKAGE}.{target}", replacement) if target else nullcontext():
            for name in names:
                seeds = range(2000, 2000 + given.seeds)
                counts = [evaluations(cases[name], given.data, s, given.limit) for s in seeds]
                cell = f"{np.median(counts):g} ({min(counts)}–{max(counts)})"
                cell = "inf" if min(counts) == np.inf else cell
                cells[name] = cell.replace("inf", f">{given.limit}")
        print(f"| {variant} |", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    main()
