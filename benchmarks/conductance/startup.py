"""Seconds from a new process to its first conductance, with an empty cache and then a warm one.

python -m benchmarks.conductance.startup
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

from benchmarks.conductance.interface import SILICON

LABELS = ",".join("Ge" if digit == "1" else "Si" for digit in "1111000011000011")
IN_PYTHON = f"""
from benchmarks.conductance.interface import interface, trial
from mdts_workflows.objectives.conductance import Conductance
Conductance(calculator="tersoff-sige").compute(*trial(interface(), "{LABELS}".split(",")))
"""
COMMANDS = {
    "Python": [sys.executable, "-c", IN_PYTHON],
    "mdts evaluate": [
        "mdts",
        "evaluate",
        SILICON.with_name("sige_interface.yaml"),
        "--labels",
        LABELS,
    ],
}


def seconds(command, environment):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return cpu, time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"MDTS_CACHE": folder, "NUMBA_CACHE_DIR": folder}
        report = "{}: {:.1f} s of CPU, {:.1f} s on the clock"
        print(report.format("first process", *seconds(COMMANDS["Python"], environment)))
        for name, command in COMMANDS.items():
            print(report.format(name, *min(seconds(command, environment) for _ in range(3))))


if __name__ == "__main__":
    main()
