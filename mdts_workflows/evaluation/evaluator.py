"""Runs calculations in one long-lived child process, so that a crash or a hang costs one trial."""

import json
import os
import selectors
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from mdts_workflows.errors import CalculationError, WorkerError
from mdts_workflows.evaluation.signals import OUTSIDE_SIGNALS, kill_family


class Evaluator:
    """Takes the dumps of a problem and an objective, and a FireWorks worker's `env`.

    The child starts at the first call, and again after a crash. It and all that it starts end
    with this process, however that ends. What they print goes to standard error.
    """

    def __init__(
        self,
        problem_dict: Mapping[str, Any],
        objective_dict: Mapping[str, Any],
        env: Mapping[str, Any] | None = None,
    ) -> None:
        self._setup = {"problem": problem_dict, "objective": objective_dict, "env": dict(env or {})}
        self._time_limit: float | None = objective_dict.get("time_limit")
        self._child: _Child | None = None

    def evaluate(
        self,
        labels: Sequence[str],
        directory: str | Path,
        previous_directory: str | Path | None = None,
        known_files: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """The trial's result as plain JSON. A failed calculation is a result too."""
        request = {
            "task": "compute",
            "previous": previous_directory and str(Path(previous_directory).absolute()),
            "known_files": dict(known_files or {}),
        }
        return self._ask(request, labels, Path(directory).absolute(), self._time_limit)

    def diagnose(self, labels: Sequence[str], directory: str | Path) -> list[tuple[str, str]]:
        """The objective's extra rows for `mdts check`. Raises if they cannot be computed."""
        request: dict[str, Any] = {"task": "diagnose", "previous": None, "known_files": {}}
        result = self._ask(request, labels, Path(directory).absolute(), None)
        if failure := result["failure"]:
            raise (WorkerError if failure["retry"] else CalculationError)(failure["message"])
        return [(name, text) for name, text in result["rows"]]

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(
        self, request: dict[str, Any], labels: Sequence[str], directory: Path, limit: float | None
    ) -> dict[str, Any]:
        result: dict[str, Any] = {
            **dict.fromkeys(("value", "uncertainty", "structure", "relaxed_structure", "failure")),
            "properties": {},
            "versions": {},
            "worker_files": {},
            "seconds": 0.0,
        }
        if self._child and self._child.process.poll() is not None:
            self.close()
        if self._child is None:
            self._child, request = _Child(), {**request, "setup": self._setup}
        started = time.monotonic()
        try:
            self._child.send({**request, "labels": list(labels), "directory": str(directory)})
            result |= self._child.receive(None)  # the structure: imports are done, so time starts
            started = time.monotonic()
            if not result["failure"]:
                result |= self._child.receive(limit)
        except TimeoutError:
            self.close()
            message = f"the calculation passed the objective's time_limit of {limit:g} s"
            result["failure"] = {"cause": "time limit", "message": message, "retry": False}
        except (EOFError, BrokenPipeError):
            process = self._child.process
            self.close()
            result["failure"] = _explain_exit(process.returncode)
        except BaseException:
            self.close()
            raise
        result["seconds"] = time.monotonic() - started
        if result.pop("spent", False):
            self.close()
        if result["failure"]:
            _keep(directory, labels, result)
        return result


class _Child:
    def __init__(self) -> None:
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        lifeline, held = os.pipe()
        theirs = (requests, replies, lifeline)
        self.process = subprocess.Popen(
            [sys.executable, "-uPm", "mdts_workflows.evaluation.watchdog", *map(str, theirs)],
            pass_fds=theirs,
            stdin=subprocess.DEVNULL,
            stdout=2,
            start_new_session=True,
        )
        for descriptor in theirs:
            os.close(descriptor)
        self._unread = bytearray()
        self._selector = selectors.PollSelector()
        self._selector.register(self._replies, selectors.EVENT_READ)
        ours = (self._requests, self._replies, held)
        self.stop = weakref.finalize(self, _stop, self.process, ours, os.getpid())

    def send(self, message: dict[str, Any]) -> None:
        with open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(message, default=str).encode() + b"\n")

    def receive(self, seconds: float | None) -> dict[str, Any]:
        deadline = time.monotonic() + (seconds or float("inf"))
        while (end := self._unread.find(b"\n")) < 0:
            if self._selector.select(min(1.0, deadline - time.monotonic())):
                if not (data := os.read(self._replies, 1 << 16)):
                    raise EOFError
                self._unread += data
            elif self.process.poll() is not None:  # a process that it forked holds the pipe open
                raise EOFError
            elif time.monotonic() >= deadline:
                raise TimeoutError
        message: dict[str, Any] = json.loads(self._unread[:end])
        del self._unread[: end + 1]
        return message


def _stop(process: subprocess.Popen[bytes], descriptors: Sequence[int], owner: int) -> None:
    if os.getpid() == owner:  # not in a fork of the owner
        kill_family(process.pid)
        process.wait()
    for descriptor in descriptors:
        os.close(descriptor)


def _explain_exit(status: int) -> dict[str, Any]:
    if -status in OUTSIDE_SIGNALS:
        message = (
            f"the calculation was killed from outside ({signal.Signals(-status).name}), as by a "
            "scheduler or for lack of memory"
        )
        return {"cause": "killed", "message": message, "retry": True}
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return {"cause": "crash", "message": f"the calculation's process died: {how}", "retry": False}


def _keep(directory: Path, labels: Sequence[str], result: dict[str, Any]) -> None:
    """Leave what is needed to study the failure."""
    failure = result["failure"]
    failure["directory"] = str(directory)
    details = failure.pop("traceback", "")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "error.txt").write_text(
            f"{failure['cause']}: {failure['message']}\nlabels: {' '.join(labels)}\n\n{details}",
            encoding="utf-8",
        )
        if result["structure"]:
            (directory / "structure.json").write_text(json.dumps(result["structure"]))
    except OSError as error:
        failure["message"] += f" (and {directory} could not be written: {error.strerror})"
