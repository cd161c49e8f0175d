"""The product as pip installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGED = ["mdts_workflows", "workflows", "templates", "launchers"]


def test_a_wheel_holds_everything_and_runs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in PACKAGED:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        str("mdts_workflows" / path.relative_to(source / folder if n == 0 else source))
        for n, folder in enumerate(PACKAGED)
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    # What running the examples in a checkout leaves behind.
    for stray in (
        "workflows/mdts-data/password",
        "workflows/mdts-data/launches/objective.py",
        "workflows/dft/mdts-data/password",
        "workflows/dft/mdts-data/launches/objective.py",
        "workflows/mdts-runs/alloy/0/relaxed.extxyz",
        "workflows/__pycache__/graphene_gap.cpython-311.pyc",
        "mdts_workflows/problem/space/__pycache__/repair._anneal-80.py311.nbi",
    ):
        (source / stray).parent.mkdir(parents=True, exist_ok=True)
        (source / stray).touch()
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    script = (
        "import mdts_workflows.workflows as examples; print(examples.__file__);"
        "from mdts_workflows.cli.main import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, "init", "emt_alloy"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.startswith(str(site))
    assert (tmp_path / "copper.cif").exists()


def test_help_imports_nothing_heavy():
    script = "import sys, mdts_workflows.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pymongo", "fireworks", "pydantic"} & set(loaded)
