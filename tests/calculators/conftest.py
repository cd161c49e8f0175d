import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.conftest import missing


@pytest.fixture
def espresso_env(program):
    """A worker's env for pw.x, with the pseudopotentials of its own examples."""
    folder = Path(os.environ.get("ESPRESSO_PSEUDO", "/usr/share/espresso/pseudo"))
    if not (folder / "Si.pz-vbc.UPF").exists():
        missing(f"Si.pz-vbc.UPF is not in {folder}")
    return {"espresso_command": program("pw.x"), "espresso_pseudo_dir": str(folder)}


@pytest.fixture(scope="session")
def chgnet():
    if not find_spec("chgnet"):
        missing("chgnet is not installed")


@pytest.fixture
def current_espresso_env(espresso_env, monkeypatch):
    """The same with a pw.x that reads the HUBBARD card. .ci/run installs one."""
    program = Path(os.environ.get("CURRENT_PW_X", Path(sys.prefix, "qe", "bin", "pw.x")))
    if not program.exists():
        missing("no current pw.x: run `python .ci/install_espresso.py`, or set CURRENT_PW_X")
    # Or Open MPI spends a second of each run looking for networks.
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    monkeypatch.setenv("OMPI_MCA_btl", "self")
    return {**espresso_env, "espresso_command": str(program)}


@pytest.fixture(params=["espresso_env", "current_espresso_env"])
def each_espresso_env(request):
    return request.getfixturevalue(request.param)
