import subprocess
import sys

import numpy as np
import pytest

from mdts_workflows.cache import cached, recall, remember

RACER = """
import time, numpy as np
from mdts_workflows.cache import cached
def compute():
    print("computed")
    time.sleep(0.5)
    return {"x": np.arange(5)}
assert cached("race", 1, compute)["x"].sum() == 10
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MDTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def number(key, fresh):
    return cached("numbers", key, lambda: {"x": np.array(fresh)})["x"]


def test_keys_may_hold_arrays():
    assert number({"a": np.zeros(4), "b": 1}, 1) == 1
    assert number({"b": 1, "a": np.zeros(4)}, 2) == 1
    assert number({"b": 1, "a": np.zeros((2, 2))}, 3) == 3


def test_concurrent_processes_compute_once():
    racers = [
        subprocess.Popen([sys.executable, "-c", RACER], stdout=subprocess.PIPE) for _ in "abc"
    ]
    assert b"".join(racer.communicate()[0] for racer in racers).split() == [b"computed"]
    assert [racer.returncode for racer in racers] == [0, 0, 0]


@pytest.mark.parametrize("kept", [0, 3, 100, -30])
def test_a_damaged_entry_is_computed_again(folder, kept):
    number("key", 1)
    (path,) = folder.glob("numbers/*.npz")
    path.write_bytes(path.read_bytes()[:kept])
    assert (number("key", 2), number("key", 3)) == (2, 2)


def test_a_cache_that_cannot_be_written_is_no_error(folder):
    folder.write_text("a file where the folder should be")
    remember("rows", "key", {"x": np.array(1)})
    assert (number("key", 1), number("key", 2), recall("rows", "key")) == (1, 2, None)


def test_entries_that_share_a_file_are_never_confused(folder):
    for key in range(500):
        remember("rows", key, {"x": np.array(key)})
    found = {key: recall("rows", key) for key in range(500)}
    assert all(row["x"] == key for key, row in found.items() if row)
    assert sum(map(bool, found.values())) == len(list(folder.glob("rows/*/*"))) < 500


def test_another_release_computes_afresh(monkeypatch):
    assert number("key", 1) == 1
    remember("small", "key", {"x": np.array(1)})
    monkeypatch.setattr("mdts_workflows.cache._RELEASE", "next")
    assert (number("key", 2), recall("small", "key")) == (2, None)


def test_the_cache_keeps_to_its_limit_and_to_what_is_in_use(folder, monkeypatch):
    monkeypatch.setenv("MDTS_CACHE_GB", "0.001")
    foreign = folder / "stored" / "potential.npz"
    foreign.parent.mkdir(parents=True)
    foreign.write_bytes(bytes(2_000_000))
    remember("rows", "costly", {"x": np.array(1)})
    for key in range(12):
        assert number("in use", np.full(25_000, key))[0] == 0
        number(key, np.zeros(25_000))
    assert sum(path.stat().st_size for path in folder.glob("numbers/*")) < 1e6
    assert (number(11, 1).size, number(0, 1).size) == (25_000, 1)
    assert recall("rows", "costly") and foreign.exists()
    assert number("too large", np.ones(200_000)).all() and number("too large", 2) == 2
