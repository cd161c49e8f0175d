"""An installation and a home folder that cannot be written to, as on many compute nodes."""

import os
import subprocess
import sys

import pytest

# Root may write anywhere, so the system's answers are changed, not the files' modes.
READ_ONLY = """
import os, sys, tempfile
{first}
def is_open(path):
    return str(path).startswith((sys.argv[1], "/tmp/mdts-"))

def temporary_file(dir, make=tempfile.TemporaryFile):
    if not is_open(dir):
        raise PermissionError(dir)
    return make(dir=dir)

os.access = lambda path, mode, **_: is_open(path)
tempfile.TemporaryFile = temporary_file

from mdts_workflows.search.bayes import cholesky
print(os.environ["NUMBA_CACHE_DIR"])
"""


@pytest.mark.parametrize("is_moved", [True, False])
def test_compiled_code_finds_a_cache(tmp_path, is_moved):
    code = READ_ONLY.format(first="import numba" if is_moved else "")
    moved = tmp_path / "scratch"
    env = os.environ | {"HOME": str(tmp_path), "MDTS_CACHE": str(moved) if is_moved else ""}
    env |= {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    found = subprocess.check_output([sys.executable, "-c", code, moved], env=env, text=True)
    assert found.strip() == f"{moved if is_moved else f'/tmp/mdts-{os.getuid()}'}/numba"
