"""Find the optima anew: `python -m benchmarks.search.optima --data FOLDER [NAME...]`."""

import argparse
import json
from itertools import product

from benchmarks.search import held_out, peers, problems
from benchmarks.search.case import OPTIMA, load
from benchmarks.search.run import Meter

MOST_ENUMERATED = 1_000_000


def find(case, data, evaluations):
    problem, objective = load(case, data)
    if problem.count() <= MOST_ENUMERATED:
        patterns = problem.space.all_patterns(MOST_ENUMERATED)
        best = max(patterns, key=lambda pattern: case.sign * objective(pattern))
        method = "enumeration"
    else:
        scale, meters = peers.swap_scale(problem, objective), []
        for seed, (heat, sweeps) in enumerate(product((1.0, 0.5, 0.25, 0.1), (1, 4, 16))):
            meters.append(meter := Meter(objective, case.sign, evaluations))
            schedule = {"temperature": heat * scale, "sweep": evaluations // sweeps}
            meter.watch(peers.annealing, problem, seed, **schedule)
        leader = max(meters, key=lambda meter: meter.best)
        best = leader.best_pattern
        agree = sum(meter.best >= leader.best - case.tolerance for meter in meters)
        method = f"{agree} of {len(meters)} annealing runs of {evaluations:,} evaluations"
    return {"value": objective(best), "labels": " ".join(problem.decode(best)), "method": method}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data", help="the folder of sige16-conductance.csv")
    parser.add_argument("--evaluations", type=int, default=50_000)
    arguments = parser.parse_args()
    optima = json.loads(OPTIMA.read_text())
    for case in problems.CASES + held_out.CASES:
        if case.name in arguments.names or not arguments.names:
            optima[case.name] = found = find(case, arguments.data, arguments.evaluations)
            print(case.name, found["value"], found["method"], flush=True)
            OPTIMA.write_text(json.dumps(optima, indent=1) + "\n")


if __name__ == "__main__":
    main()
