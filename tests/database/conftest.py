import os
import subprocess
import sys

import pytest

from mdts_workflows.database.folder import DataFolder

HOLDER = """
import signal, sys
from mdts_workflows.database.connection import connect

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background ignores it
with connect() as database:
    print(database.launchpad.get_new_fw_id() if sys.argv[1:] else "up", flush=True)
    try:
        sys.stdin.read()
    except KeyboardInterrupt:
        database.db.results.insert_one({"saved": True})
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty working directory, with no FireWorks configuration and no Slurm in sight."""
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    monkeypatch.delenv("FW_CONFIG_FILE", raising=False)
    yield folder
    for identity in tmp_path.rglob("database.json"):
        if supervisor := DataFolder(identity.parent).process("supervisor"):
            supervisor.terminate()


@pytest.fixture
def folder(project):
    return DataFolder(project / "mdts-data")


@pytest.fixture
def command():
    """Starts a command that uses the private database until its input is closed."""
    started = []

    def start(*arguments):
        started.append(
            subprocess.Popen(
                [sys.executable, "-c", HOLDER, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    """Puts a shell script first on PATH."""
    programs = tmp_path / "bin"
    programs.mkdir()
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)

    def write(name, body):
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
        return programs / name

    return write
