"""What the controller costs, beside bare FireWorks jobs, on a private database of its own.

python -m benchmarks.controller [overhead] [busy] [scale]
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from statistics import median

from ase.build import bulk
from fireworks import Firework, FWorker, PyTask
from fireworks.core.rocket_launcher import launch_rocket, rapidfire

from benchmarks import toy_objectives
from benchmarks.synthetic import fill
from mdts_workflows import Campaign, Problem, Sublattice
from mdts_workflows.campaign.control.controller import Controller
from mdts_workflows.database.connection import connect

FRESH_STEP = """
import sys, time
start = time.perf_counter()
from mdts_workflows.campaign.control.controller import Controller
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.database.connection import connect
database = connect(create=False)
Controller(Store.open(database.db, sys.argv[1]), database.launchpad).see_stepped()
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"{time.perf_counter() - start:.1f} s, {int(peak) / 1e3:.0f} MB")
"""


def timed(case):
    def seconds_each():
        start = time.perf_counter()
        count = case()
        return (time.perf_counter() - start) / count

    return seconds_each


def overhead(database, rounds=5, jobs=100):
    """Rounds alternate between the cases, so that all meet the same machine."""
    launchpad = database.launchpad
    problem = Problem(
        bulk("Cu", cubic=True).repeat(2), Sublattice(composition={"Cu": 16, "Au": 16})
    )

    def bare():
        for _ in range(jobs):
            launchpad.add_wf(Firework(PyTask(func="builtins.abs", args=[1])))
        rapidfire(launchpad, FWorker(category="__none__"), nlaunches=jobs, strm_lvl="ERROR")
        return jobs

    def packed(pack, fireworks):
        settings = {"strategy": "mdts", "pack": pack, "budget": 10**6, "launchpad": launchpad}
        category = f"pack {pack}"
        queue = {"category": category}
        Campaign(category, problem, toy_objectives.instant, queue=queue, **settings).submit()

        def run():
            rapidfire(launchpad, FWorker(category=category), nlaunches=fireworks, strm_lvl="ERROR")
            return pack * fireworks

        return run

    def local(pack, fireworks):
        settings = {"strategy": "mdts", "pack": pack, "parallel": 2, "launchpad": launchpad}
        campaign = Campaign(f"local {pack}", problem, toy_objectives.instant, **settings)

        def run():
            count = pack * (fireworks + 1)
            campaign.run(workers=1, budget=len(campaign.trials()) + count)
            # From the end of the first job, by when the worker has started up.
            ends = sorted(trial.document["finished_at"] for trial in campaign.trials()[-count:])
            return (ends[-1] - ends[pack - 1]).total_seconds() / (count - pack)

        return run

    cases = {
        "bare Firework": timed(bare),
        "rlaunch alone": timed(packed(1, jobs)),
        "rlaunch alone, pack: 100": timed(packed(100, 5)),
        "mdts run": local(1, jobs),
        "mdts run, pack: 100": local(100, 5),
    }
    times = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, case in cases.items():
            times[name].append(case())
    reference = median(times["bare Firework"][1:])
    for name, seconds in times.items():
        typical = median(seconds[1:])
        print(f"{name}: {1e3 * typical:.2f} ms, {typical / reference:.2f} of a bare Firework")


def busy(database, workers=32, budget=800):
    problem = Problem.from_positions(24, {"a": 12, "b": 12})
    settings = {"strategy": "mdts", "budget": budget, "launchpad": database.launchpad}
    campaign = Campaign("busy", problem, toy_objectives.sleepy, **settings)
    campaign.run(workers=workers)
    trials = [trial.document for trial in campaign.trials()]
    # From when every worker has started up until the last trial is handed out.
    spans = [
        (t["finished_at"].timestamp() - t["seconds"], t["finished_at"].timestamp()) for t in trials
    ]
    first = {}
    for trial, (start, _) in zip(trials, spans, strict=True):
        first.setdefault(trial["worker"]["pid"], start)
    begin, end = max(first.values()), trials[-1]["created_at"].timestamp()
    working = sum(max(0, min(stop, end) - max(start, begin)) for start, stop in spans)
    print(
        f"{len(first)} workers busy {working / workers / (end - begin):.1%} of {end - begin:.0f} s"
    )


def scale(database):
    for strategy, sizes in [("mdts", (1000, 100_000)), ("guided", (1000, 2000, 100_000))]:
        for size in sizes:
            name = f"{strategy}-{size}"
            campaign = fill(database, name, size, strategy)
            campaign.store.update(**{"search.budget": 2 * size, "search.parallel": 1})
            controller = Controller(campaign.store, database.launchpad)
            worker = FWorker(query={"spec.mdts.campaign": name}, env={"mdts_step": False})
            steps = []
            for _ in range(20):
                start = time.perf_counter()
                controller.step()
                steps.append(time.perf_counter() - start)
                launch_rocket(database.launchpad, worker, strm_lvl="ERROR")
            fresh = subprocess.check_output([sys.executable, "-c", FRESH_STEP, name], text=True)
            print(
                f"{strategy} at {size:,} trials: a step {1e3 * median(steps):.1f} ms; "
                f"in a new process {fresh.strip()}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, busy, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    logging.disable(logging.INFO)
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), connect() as database:
            if not database.is_private:
                sys.exit("FireWorks is configured with a database; this would fill it.")
            parts[part](database)
