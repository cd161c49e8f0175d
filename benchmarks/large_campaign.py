"""Time every command and call that reads a campaign, on a small one and on a large one.

    python -m benchmarks.large_campaign [--trials 100 100000] [--only report status] [--folder DIR]

Each runs once in a new process, against a private database that is already up. A command's time
includes starting Python; a call's includes the imports that it needs. "CPU" adds the client's and
the server's processor time, so it stays true on a machine that is busy with other work.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import psutil

from benchmarks.synthetic import fill
from mdts_workflows import Campaign
from mdts_workflows.campaign.storage.store import campaign_names
from mdts_workflows.database.connection import connect

COMMANDS = [
    "status",
    "status NAME",
    "best NAME",
    "best NAME -o out.cif",
    "export NAME -o out.csv",
    "export NAME -o out.json",
    "export NAME -o out.extxyz",
    "export NAME -o out.db",
    "report NAME -o out.html",
    "dump NAME -o out.mdts",
    "load out.mdts --name copy",
]
CALLS = [
    "best",
    "_repr_html_()",
    "best_atoms(10)",
    "trials()",
    "dataframe()",
    "dataframe(sort='value', limit=10)",
    "trace()",
    "tree()",
    "predict(campaign.best.labels)",
]
CALLER = "from mdts_workflows import Campaign; campaign = Campaign.open('NAME'); campaign."


def measure(arguments, server):
    """Seconds on the clock, and of processor time."""

    def processor_time():
        own, servers = psutil.Process().cpu_times(), server.cpu_times()
        return own.children_user + own.children_system + servers.user + servers.system

    start, spent = time.perf_counter(), processor_time()
    subprocess.run(arguments, check=True, capture_output=True)
    return time.perf_counter() - start, processor_time() - spent


def cell(task, name, server):
    if task in COMMANDS:
        arguments = [Path(sys.executable).with_name("mdts"), *task.replace("NAME", name).split()]
    else:
        arguments = [sys.executable, "-c", CALLER.replace("NAME", name) + task]
    clock, processor = measure(arguments, server)
    size = ""
    if " -o " in task:
        written = list(Path().glob(f"out*{Path(task.split()[-1]).suffix}"))
        size = f", {sum(path.stat().st_size for path in written) / 1e6:.3g} MB"
    if task.startswith("load"):
        with Campaign.open("copy") as copy:
            copy.delete()
    return f"{clock:.2f} s ({processor:.2f} CPU){size}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--only", nargs="+", default=[""], help="words that a task must contain")
    parser.add_argument("--folder", type=Path, help="keep the database here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        with chdir(folder), connect() as database:
            if not database.is_private:
                sys.exit(f"This would fill {database.description}; run it without a launchpad.")
            server = psutil.Process(database.db.command("serverStatus")["pid"])
            names = [f"synthetic-{trials}" for trials in options.trials]
            for name, trials in zip(names, options.trials, strict=True):
                if name not in campaign_names(database.db):
                    fill(database, name, trials, "guided").close()
            tasks = [t for t in COMMANDS + CALLS if any(word in t for word in options.only)]
            for name in names:
                for task in tasks:
                    print(f"{name:18} {task:34} {cell(task, name, server)}", flush=True)


if __name__ == "__main__":
    main()
