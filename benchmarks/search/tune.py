"""Try a strategy on the tuning problems: `python -m benchmarks.search.tune guided chain-26`."""

import argparse
import json

import numpy as np

from benchmarks.search.case import load
from benchmarks.search.methods import design_time
from benchmarks.search.problems import CASES
from benchmarks.search.run import Meter, strategy


def main():
    cases = {case.name: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strategy")
    parser.add_argument("problems", nargs="+", choices=cases, metavar="problem")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000, help="reported runs start at 0")
    parser.add_argument("--limit", type=int, default=500, help="evaluations a run")
    parser.add_argument("--batch", type=int, default=1, help="calculations in flight")
    parser.add_argument("--options", type=json.loads, default={}, help="the strategy's, as JSON")
    parser.add_argument("--data", help="the folder of sige16-conductance.csv")
    given = parser.parse_args()
    settings = {"strategy": given.strategy, "options": given.options, "batch": given.batch}
    for case in (cases[name] for name in given.problems):
        problem, objective = load(case, given.data)
        runs = [
            Meter(objective, case.sign, given.limit, case.is_optimal).watch(
                strategy, problem, seed, symmetry=case.symmetry, **settings
            )
            for seed in range(given.first_seed, given.first_seed + given.seeds)
        ]
        rounds = sorted(run.rounds if run.found else np.inf for run in runs)
        gaps = [case.sign * (case.optimum - run.gains[-1][2]) for run in runs]
        design = design_time(runs)
        print(
            f"{case.name}: median {np.median(rounds):g} rounds, {1e3 * design:.2f} ms a candidate,"
            f" gap {np.mean(gaps):.3g} (mean) to {min(gaps):.3g} (least); rounds {rounds}",
            flush=True,
        )


if __name__ == "__main__":
    main()
