"""Evaluations to the optimum with one part of `guided` taken out, as a Markdown table."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.alloys.problems import ALLOYS, Energies
from benchmarks.alloys.runs import calculations, guided, score
from benchmarks.search.case import load
from benchmarks.search.problems import CASES
from benchmarks.search.run import Meter, strategy

STACKS, SMALL, LARGE = ["chain-26"], ["AgAuCu-32", "MoTaV-54"], ["CuAu-108", "rocksalt-108"]
PLAYOUTS, FEATURES = "search.guided.playouts", "model.supercell.features"


def _no_terms(problem, symmetry, near, basis, families):
    return np.zeros((sum(found.table.shape[0] for found in families.values()), 0))


# What is replaced, by what, and the problems on which that can matter.
VARIANTS = {
    "Defaults": (None, None, STACKS + SMALL + LARGE),
    "No chemistry": (f"{FEATURES}.energy_terms", _no_terms, SMALL + LARGE),
    "No superstructures": (f"{PLAYOUTS}.SUBGROUPS", 0, SMALL + LARGE),
    "No descent of the tree": (f"{PLAYOUTS}.FROM_TREE", 0.0, STACKS + LARGE),
    "No wave model": ("model.supercell.layers.LAYERS", (), STACKS),
    "`effort: 16`, as `auto` gives for DFT": (
        "search.strategy.SearchContext.effort",
        lambda self: 16.0,
        STACKS + LARGE,
    ),
}


def evaluations(case, data, seed, limit):
    problem, objective = load(case, data)
    meter = Meter(objective, case.sign, limit, case.is_optimal)
    run = meter.watch(strategy, problem, seed, strategy="guided", symmetry=case.symmetry)
    return run.evaluations if run.found else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of unep-v1.txt")
    parser.add_argument("--runs", default="build/alloys", help="where energies are kept")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=int, default=60)
    given = parser.parse_args()
    Path(given.runs).mkdir(parents=True, exist_ok=True)
    cases, names = {case.name: case for case in CASES}, STACKS + SMALL + LARGE

    def count(name, seed):
        if name in ALLOYS:
            return calculations(guided, Energies(name, given.data, given.runs), seed, given.limit)
        return evaluations(cases[name], given.data, seed, given.limit)

    print("| |", " | ".join(names), "|")
    for variant, (target, replacement, chosen) in VARIANTS.items():
        cells = dict.fromkeys(names, "")
        with patch(f"mdts_workflows.{target}", replacement) if target else nullcontext():
            for name in chosen:
                counts = [count(name, 2000 + seed) for seed in range(given.seeds)]
                cells[name] = f"{score(counts, given.limit):.1f}"
        print(f"| {variant} |", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    main()
