"""The worker processes of `mdts run`."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from mdts_workflows.campaign import local_worker
from mdts_workflows.campaign.trial import Document
from mdts_workflows.errors import WorkerError

CRASHES_IN_A_ROW = 5
STOP_SECONDS = 6


class LocalWorkers:
    def __init__(self, count: int, folder: Path, settings: Document) -> None:
        self._folder, self._settings = folder, settings
        self._log = folder / "workers.log"
        self._threads = str(max(1, (os.cpu_count() or 1) // max(count, 1)))
        self._count, self._crashes = count, 0
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def wait(self, seconds: float) -> bool:
        """Wake the workers, and return when one has finished a job or died, or time is up."""
        while len(self._processes) < self._count:
            self._start()
        for process in self._processes.values():
            self._send(process, b"\n")
        ready, _, _ = select.select(list(self._processes), [], [], seconds)
        for pipe in ready:
            if os.read(pipe, 4096):
                self._crashes = 0
            else:
                self._bury(pipe)
        return bool(ready)

    def stop(self) -> None:
        family = [
            child
            for process in self._processes.values()
            for child in psutil.Process(process.pid).children(recursive=True)
        ]
        for process in self._processes.values():
            assert process.stdin
            process.stdin.close()
        deadline = time.monotonic() + STOP_SECONDS
        for pipe, process in list(self._processes.items()):
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            self._end(pipe)
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def _start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", local_worker.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=self._folder,
                env={"OMP_NUM_THREADS": self._threads, **os.environ},
                start_new_session=True,  # Ctrl-C is for the controller, which stops them in order
            )
        assert process.stdin and process.stdout
        self._processes[process.stdout.fileno()] = process
        # By pipe, because the settings may hold a password.
        self._send(process, json.dumps(self._settings).encode() + b"\n")
        os.set_blocking(process.stdin.fileno(), False)

    def _send(self, process: subprocess.Popen[bytes], message: bytes) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(message)

    def _end(self, pipe: int) -> int:
        with self._processes.pop(pipe) as process:
            process.kill()
        return process.returncode

    def _bury(self, pipe: int) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._processes[pipe].wait(1)
        self._crashes += self._end(pipe) == 1
        if self._crashes >= CRASHES_IN_A_ROW + self._count:
            last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise WorkerError(f"the local workers keep crashing: {last_line} (see {self._log})")
