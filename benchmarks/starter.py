"""How many structure files pass `mdts init` and `mdts check` unedited, and how well.

    python -m benchmarks.starter FILE... [--run 20]

All in one process, so times are CPU time without imports. `--run` also runs that many of the
campaigns, spread evenly over the files, to the end of a small budget.
"""

import argparse
import io
import resource
import subprocess
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pymatgen.core import Composition

from mdts_workflows import Campaign
from mdts_workflows.cli.check import print_check
from mdts_workflows.cli.starter import write_starter
from mdts_workflows.errors import MdtsError
from mdts_workflows.problem.host.labels import by_element
from mdts_workflows.problem.reading.read import read_crystal

BUDGET = 6


def cpu_seconds():
    """With that of the process that computes the trial calculations."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def fraction_miss(structure, campaign):
    """Between a structure that the campaign builds and the file's occupancies."""
    problem = Campaign.from_file(campaign).problem
    built = problem.build(problem.decode(problem.space.example)).composition.element_composition
    wanted = Composition(by_element(read_crystal(structure).occupancies))
    return max(abs(built.get_atomic_fraction(e) - wanted.get_atomic_fraction(e)) for e in wanted)


def try_file(structure, folder, calculate):
    start = cpu_seconds()
    [campaign], _ = write_starter(str(structure), folder)
    with redirect_stdout(io.StringIO()):
        print_check(campaign, calculate, None, None)
    return campaign, cpu_seconds() - start, fraction_miss(structure, campaign)


def runs_to_the_end(campaign):
    command = ["mdts", "run", campaign.name, f"--budget={BUDGET}"]
    result = subprocess.run(command, cwd=campaign.parent, capture_output=True, text=True)
    print(campaign.name, *(result.stderr or result.stdout).splitlines()[-3:], sep=" | ", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--run", type=int, default=0)
    parser.add_argument("--no-calculate", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    passed = []
    with TemporaryDirectory() as folder:
        for structure in arguments.files:
            try:
                passed.append(try_file(structure, Path(folder), not arguments.no_calculate))
                print(structure.name, "{1:.1f} s, off by {2:.4f}".format(*passed[-1]), flush=True)
            except MdtsError as error:
                print(structure.name, "FAILS:", error, flush=True)
        campaigns, seconds, misses = zip(*passed, strict=True)
        print(f"{len(passed)} of {len(arguments.files)} pass")
        print(f"CPU seconds: median {median(seconds):.1f}, most {max(seconds):.1f}")
        print(f"Atomic fractions: median miss {median(misses):.4f}, most {max(misses):.4f}")
        if runs := min(arguments.run, len(campaigns)):
            chosen = [campaigns[n * len(campaigns) // runs] for n in range(runs)]
            print(f"{sum(map(runs_to_the_end, chosen))} of {runs} run to the end")


if __name__ == "__main__":
    main()
