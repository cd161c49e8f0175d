"""Running any method on any problem, and keeping each run so that none is made twice."""

import json
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.search import peers
from benchmarks.search.case import load
from benchmarks.search.run import Meter, Run, strategy

HEATS = (0.03, 0.06, 0.12, 0.25, 0.5, 1.0)  # in units of the typical change in one swap
SWEEPS = (None, 10, 40)  # moves a site in one cooling; None for no cooling
POPULATIONS = (6, 12, 24, 48)
TUNING_SEEDS = range(1000, 1012)


class Runs:
    """One file of JSON lines a method. Delete a method's file to run it anew."""

    def __init__(self, folder, data):
        self.folder, self.data = Path(folder), data
        self.folder.mkdir(parents=True, exist_ok=True)
        self._kept, self._warm = {}, set()
        for path in self.folder.glob("*.jsonl"):
            for key, run in map(json.loads, path.read_text().splitlines()):
                self._kept[key] = Run(**run)

    def get(self, case, method, seeds, limit, **settings):
        return [self._one(case, method, seed, limit, settings) for seed in seeds]

    def _one(self, case, method, seed, limit, settings):
        key = json.dumps([case.name, method, settings, limit, seed], sort_keys=True)
        if key not in self._kept:
            problem, objective = load(case, self.data)
            given = dict(settings)
            meter = Meter(
                objective, case.sign, limit, case.is_optimal, given.pop("seconds", np.inf)
            )
            if method in ("annealing", "genetic", "physbo"):
                run = meter.watch(getattr(peers, method), problem, seed, **given)
            else:
                given = {"strategy": method, "symmetry": case.symmetry, **given}
                if (case.name, method) not in self._warm:  # loads and compiles, untimed
                    self._warm.add((case.name, method))
                    Meter(objective, case.sign, 12).watch(strategy, problem, seed, **given)
                run = meter.watch(strategy, problem, seed, **given)
            self._kept[key] = run
            with (self.folder / f"{method}.jsonl").open("a") as file:
                print(json.dumps([key, asdict(run)]), file=file)
        return self._kept[key]

    def tuned(self, case, method, limit, seeds=TUNING_SEEDS):
        """A peer's best settings for this very problem, found on seeds that are not reported."""
        if method == "genetic":
            grid = [{"population": population} for population in POPULATIONS]
        else:
            problem, objective = load(case, self.data)
            scale, size = peers.swap_scale(problem, objective), problem.space.size
            grid = [
                {"temperature": float(f"{heat * scale:.3g}"), "sweep": sweep and sweep * size}
                for heat, sweep in product(HEATS, SWEEPS)
            ]

        def cost(settings, seeds):
            runs = self.get(case, method, seeds, limit, **settings)
            return np.mean([np.log(run.evaluations * (1 if run.found else 2)) for run in runs])

        # Two rounds: a few seeds rule out the hopeless, and all of them choose among the rest.
        finalists = sorted(grid, key=lambda settings: cost(settings, seeds[: len(seeds) // 3 + 1]))
        return min(finalists[:5], key=lambda settings: cost(settings, seeds))


def quantile(runs, share, measure="evaluations"):
    """Of the effort to reach the optimum; infinite if too few runs did."""
    efforts = [getattr(run, measure) if run.found else 1e18 for run in runs]
    value = np.quantile(efforts, share, method="linear" if share == 0.5 else "inverted_cdf")
    return float(value) if value < 1e15 else np.inf


def design_time(runs):
    """CPU seconds a candidate."""
    return sum(run.design_seconds for run in runs) / sum(run.evaluations for run in runs)
