"""A single-node Slurm on the loopback address, and a project with the files of `mdts init`."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from mdts_workflows.cluster.launchers import write_launchers
from tests.conftest import missing
from tests.lab import wait_until

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
EnforcePartLimits=ALL
KillWait=2
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


class Slurm:
    def __init__(self, conf):
        self.conf = conf

    def __call__(self, *command):
        env = os.environ | {"SLURM_CONF": str(self.conf)}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.split()

    def jobs(self, states="PENDING,RUNNING,COMPLETING"):
        return self("squeue", "--noheader", "--format=%i", f"--states={states}")

    def cancel_all(self):
        while jobs := self.jobs():
            self("scancel", *jobs)
            wait_until(lambda: not set(jobs) & set(self.jobs()))

    def set_partition(self, state):
        self("scontrol", "update", "PartitionName=debug", f"State={state}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="session")
def slurm_daemons(program):
    if os.getuid():
        missing("Slurm's daemons need root")
    host = socket.gethostname().split(".")[0]
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        missing("Slurm binds to the host name's address, which is not the loopback here")
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="mdts-slurm-", dir="/tmp"))
        stack.callback(shutil.rmtree, folder)
        folder.chmod(0o755)  # munge insists
        slurm = Slurm(folder / "slurm.conf")
        ports = free_port(), free_port()
        slurm.conf.write_text(SLURM_CONF.format(host=host, folder=folder, ports=ports))
        for name in ("state", "spool"):
            (folder / name).mkdir()

        def start(name, *arguments):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            env = os.environ | {"SLURM_CONF": str(slurm.conf)}
            daemon = subprocess.Popen([program(name), *arguments], env=env, stdout=log, stderr=log)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        subprocess.run([program("mungekey"), "-c", "-k", folder / "munge.key"], check=True)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.sock", *files)
        wait_until((folder / "munge.sock").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%t") == ["idle"])
        yield slurm


@pytest.fixture
def slurm(slurm_daemons, project, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(slurm_daemons.conf))
    slurm_daemons.set_partition("UP")
    yield slurm_daemons
    project.stop()
    slurm_daemons.cancel_all()


class Project:
    def __init__(self, folder):
        self.launchers = folder / "launchers"
        self._started = []

    def edit(self, name, old, new):
        text = (self.launchers / name).read_text()
        assert old in text
        (self.launchers / name).write_text(text.replace(old, new))

    def start(self, line):
        """Run a line as the manual has it, after `source launchers/environment.sh`."""
        script = f"source launchers/environment.sh; {line}"
        self._started.append(subprocess.Popen(["bash", "-c", script]))
        return self._started[-1]

    def run(self, line):
        assert self.start(line).wait(120) == 0

    def stop(self):
        for shell in self._started:
            if shell.poll() is None:
                for process in psutil.Process(shell.pid).children(recursive=True):
                    process.kill()
                shell.kill()
                shell.wait()


@pytest.fixture
def project(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder / "home"))
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    monkeypatch.delenv("FW_CONFIG_FILE", raising=False)
    write_launchers(lab.folder, lab.launchpad_file)
    project = Project(lab.folder)
    yield project
    project.stop()
