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

from mdts_workflows.campaign.local import local_worker
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.errors import WorkerError
from mdts_workflows.evaluation.signals import end_processes

CRASHES_IN_A_ROW = 5
CRASH_SECONDS = 60  # a worker that dies later than this was able to start
STOP_SECONDS = 12
LOG_BYTES = 10_000_000


def usable_cores() -> int:
    """Within a batch allocation, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class LocalWorkers:
    def __init__(self, count: int, folder: Path, settings: Document) -> None:
        self._folder, self._settings = folder, {**settings, "folder": folder}
        self._log = folder / "workers.log"
        self._threads = str(max(1, usable_cores() // max(count, 1)))
        self.count, self._crashes = count, 0
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._born: dict[int, float] = {}

    def wait(self, seconds: float) -> None:
        """Wake the workers, and return when one has finished a job or died, or time is up."""
        while len(self._processes) < self.count:
            self._start()
        for process in self._processes.values():
            self._send(process, b"\n")
        ready, _, _ = select.select(list(self._processes), [], [], seconds)
        self._shorten_log()
        for pipe in ready:
            if not (written := os.read(pipe, 4096)):
                self._bury(pipe)
            elif local_worker.JOB_ENDED in written:
                self._crashes = 0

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
        end_processes(lambda: family)

    def _shorten_log(self) -> None:
        """In place, since the workers have it open. Its end is kept in another file."""
        with suppress(OSError):
            if self._log.stat().st_size > LOG_BYTES:
                with self._log.open("r+b") as log:
                    log.seek(-LOG_BYTES, os.SEEK_END)
                    end = log.read(LOG_BYTES)
                    log.truncate(0)
                self._log.with_suffix(".previous.log").write_bytes(end)

    def _start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", local_worker.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env={"OMP_NUM_THREADS": self._threads, **os.environ},
                start_new_session=True,  # Ctrl-C is for the controller, which stops them in order
            )
        assert process.stdin and process.stdout
        self._processes[process.stdout.fileno()] = process
        self._born[process.stdout.fileno()] = time.monotonic()
        # By pipe, because the settings may hold a password.
        self._send(process, json.dumps(self._settings, default=str).encode() + b"\n")
        os.set_blocking(process.stdin.fileno(), False)

    def _send(self, process: subprocess.Popen[bytes], message: bytes) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(message)

    def _end(self, pipe: int) -> None:
        with self._processes.pop(pipe) as process:
            process.kill()

    def _bury(self, pipe: int) -> None:
        self._end(pipe)
        self._crashes += time.monotonic() - self._born[pipe] < CRASH_SECONDS
        if self._crashes >= CRASHES_IN_A_ROW + self.count:
            last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise WorkerError(f"the local workers keep crashing: {last_line} (see {self._log})")
