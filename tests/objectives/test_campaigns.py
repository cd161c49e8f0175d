"""Real programs, from the command line to the stored trials, through FireWorks."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "workflows"


def run_to_the_end(folder, launchpad_file, example, name, budget, env):
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("mdts-*"))
    (folder / "worker.yaml").write_text(
        json.dumps({"name": "w", "category": "", "query": "{}", "env": env})
    )
    for arguments in (
        ["run", example, "-w", "worker.yaml", "--workers", "1", "--budget", str(budget)],
        ["export", name, "-o", "trials.csv"],
    ):
        subprocess.run(
            ["mdts", *arguments, "-l", launchpad_file], cwd=folder, check=True, timeout=600
        )
    with (folder / "trials.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["state"] for row in rows] == ["done"] * budget
    return [float(row["value"]) for row in rows]


def test_a_lammps_campaign(tmp_path, launchpad_file, program):
    program("lmp")
    values = run_to_the_end(tmp_path, launchpad_file, "cuni_lammps.yaml", "cuni-lammps", 4, {})
    assert len(set(values)) == 4
    assert all(0 < value < 0.06 for value in values)  # copper and nickel barely mix


def test_a_quantum_espresso_campaign(tmp_path, launchpad_file, espresso_env):
    example = "dft/alsi_espresso.yaml"
    values = run_to_the_end(tmp_path, launchpad_file, example, "alsi-espresso", 2, espresso_env)
    assert values[0] != values[1]
    assert values == pytest.approx([-556, -556], abs=1)
    assert len(list(tmp_path.rglob("pw.out"))) == 2
