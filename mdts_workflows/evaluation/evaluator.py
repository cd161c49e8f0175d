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
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from mdts_workflows.errors import CalculationError, WorkerError
from mdts_workflows.evaluation.calculation import (
    Calculation,
    FailureDocument,
    machine_failure,
    structure_failure,
)
from mdts_workflows.evaluation.physics import lone_objective
from mdts_workflows.evaluation.request import Request
from mdts_workflows.evaluation.signals import OUTSIDE_SIGNALS, kill_family


class Evaluator:
    """Takes a campaign's physics, as it is stored, and a FireWorks worker's `env`.

    The child starts at the first call, and again after a crash. It and all that it starts end
    with this process, however that ends. What they print goes to standard error.
    """

    def __init__(self, physics: Mapping[str, Any], env: Mapping[str, Any] | None = None) -> None:
        self._physics, self._env = physics, dict(env or {})
        self._child: _Child | None = None

    def evaluate(
        self,
        labels: Sequence[str],
        directory: str | Path,
        previous_directory: str | Path | None = None,
        known_files: Mapping[str, str] | None = None,
        *,
        cell: int = 0,
        method: str = "",
    ) -> Calculation:
        """A failed calculation is a result too."""
        request = _request(labels, directory, cell, method)
        request["previous"] = (
            str(Path(previous_directory).absolute()) if previous_directory else None
        )
        request["known_files"] = dict(known_files or {})
        return self._ask(request, lone_objective(self._physics, method).get("time_limit"))

    def diagnose(
        self, labels: Sequence[str], directory: str | Path, *, cell: int = 0, method: str = ""
    ) -> list[tuple[str, str]]:
        """The objective's extra rows for `mdts check`. Raises if they cannot be computed."""
        request = _request(labels, directory, cell, method)
        request["task"] = "diagnose"
        result = self._ask(request, None)
        if failure := result.failure:
            raise (WorkerError if failure["retry"] else CalculationError)(failure["message"])
        return [(name, text) for name, text in result.properties["rows"]]

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(self, request: Request, limit: float | None) -> Calculation:
        if self._child and self._child.process.poll() is not None:
            self.close()
        is_new = self._child is None
        child = self._child = self._child or _Child()
        result, started = Calculation(), time.monotonic()
        try:
            if is_new:
                child.send({"physics": self._physics, "env": self._env})
            child.send(request)
            result = child.receive(None)  # the structure: imports are done, so time starts
            started = time.monotonic()
            if not result.failure:
                result = replace(
                    child.receive(limit), structure=result.structure, atoms=result.atoms
                )
        except TimeoutError:
            self.close()
            message = f"the calculation passed the objective's time_limit of {limit:g} s"
            result.failure = structure_failure("time limit", message)
        except (EOFError, BrokenPipeError):
            self.close()
            result.failure = _explain_exit(child.process.returncode)
        except BaseException:
            self.close()
            raise
        result.seconds = time.monotonic() - started
        if child.is_spent:
            self.close()
        if result.failure:
            _keep(request, result.failure, result.structure)
        return result


def _request(labels: Sequence[str], directory: str | Path, cell: int, method: str) -> Request:
    return Request(
        task="compute",
        cell=cell,
        method=method,
        labels=list(labels),
        directory=str(Path(directory).absolute()),
        previous=None,
        known_files={},
    )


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
        self.is_spent = False
        self._unread = bytearray()
        self._selector = selectors.PollSelector()
        self._selector.register(self._replies, selectors.EVENT_READ)
        ours = (self._requests, self._replies, held)
        self.stop = weakref.finalize(self, _stop, self.process, ours, os.getpid())

    def send(self, message: Mapping[str, Any]) -> None:
        with open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(message, default=str).encode() + b"\n")

    def receive(self, seconds: float | None) -> Calculation:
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
        reply = json.loads(self._unread[:end])
        del self._unread[: end + 1]
        self.is_spent = reply["spent"]
        return Calculation.from_document(reply["calculation"])


def _stop(process: subprocess.Popen[bytes], descriptors: Sequence[int], owner: int) -> None:
    if os.getpid() == owner:  # not in a fork of the owner
        kill_family(process.pid)
        process.wait()
    for descriptor in descriptors:
        os.close(descriptor)


def _explain_exit(status: int) -> FailureDocument:
    if -status in OUTSIDE_SIGNALS:
        message = (
            f"the calculation was killed from outside ({signal.Signals(-status).name}), as by a "
            "scheduler or for lack of memory"
        )
        return machine_failure("killed", message)
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return structure_failure("crash", f"the calculation's process died: {how}")


def _keep(request: Request, failure: FailureDocument, structure: dict[str, Any] | None) -> None:
    """Leave what is needed to study the failure."""
    directory, labels = Path(request["directory"]), request["labels"]
    failure["directory"] = str(directory)
    details = failure.pop("traceback", "")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "error.txt").write_text(
            f"{failure['cause']}: {failure['message']}\nlabels: {' '.join(labels)}\n\n{details}",
            encoding="utf-8",
        )
        if structure:
            (directory / "structure.json").write_text(json.dumps(structure))
    except OSError as error:
        failure["message"] += f" (and {directory} could not be written: {error.strerror})"
