"""Default settings against the published table of 16-site interfaces, over every distinct pattern.

python -m benchmarks.conductance.accuracy FOLDER_WITH_sige16-conductance.csv
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np

from benchmarks.conductance.interface import interface, trial
from mdts_workflows.objectives.conductance import Conductance

TO_MEGAWATTS = 33.916  # from 1e-11 W/K for one cell


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with (parser.parse_args().data / "sige16-conductance.csv").open() as file:
        rows = list(csv.DictReader(file))
    problem, objective = interface(), Conductance(calculator="tersoff-sige")
    symmetry, distinct = problem.symmetry(objective.declared_symmetry), {}
    for row in rows:
        labels = tuple(("Si", "Ge")[int(digit)] for digit in row["pattern"])
        published = TO_MEGAWATTS * float(row["conductance"])
        distinct.setdefault(symmetry.key(problem.encode(labels)), (labels, published))
    patterns, table = zip(*distinct.values(), strict=True)

    objective.compute(*trial(problem, patterns[0]))
    start = time.process_time()
    values = np.array([objective.compute(*trial(problem, labels)).value for labels in patterns])
    seconds = (time.process_time() - start) / len(patterns)
    errors = values / table - 1
    print(f"{len(patterns)} patterns, {1e3 * seconds:.0f} ms of CPU each")
    print(f"error: mean {errors.mean():+.2%}, spread {errors.std():.2%}", end=", ")
    print(f"worst {np.abs(errors).max():.2%}")
    for name, pick in (("least", np.argmin), ("greatest", np.argmax)):
        same = "the same pattern" if pick(values) == pick(table) else "ANOTHER pattern"
        print(f"{name}: {values[pick(values)]:.1f}, table {table[pick(table)]:.1f}, {same}")


if __name__ == "__main__":
    main()
