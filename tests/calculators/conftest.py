import os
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
