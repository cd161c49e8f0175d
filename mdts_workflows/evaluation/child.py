"""The Evaluator's other end: builds each structure, computes it, and explains any failure."""

import errno
import faulthandler
import json
import math
import os
import platform
import subprocess
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import CalculationError, InputError, MdtsError, WorkerError
from mdts_workflows.evaluation.calculation import Calculation, FailureDocument, atoms_in
from mdts_workflows.evaluation.physics import lone_objective
from mdts_workflows.evaluation.request import Request
from mdts_workflows.evaluation.signals import OUTSIDE_SIGNALS
from mdts_workflows.objectives.base import Objective, Outcome, TrialContext
from mdts_workflows.objectives.kinds import parse_objective
from mdts_workflows.objectives.plain import plain, structure_document
from mdts_workflows.problem.problem import Problem

MAX_MESSAGE = 2000
_MACHINE_ERRORS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO, errno.ESTALE),
    *(errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN),
}


def serve(requests: int, replies: int) -> None:
    faulthandler.enable()
    with open(requests, "rb") as source, open(replies, "wb") as sink:
        setup = json.loads(source.readline())
        trials = _Trials(setup["physics"], setup["env"])
        for line in source:
            for calculation in trials.answer(json.loads(line)):
                reply = {"calculation": calculation.to_document(), "spent": trials.is_spent}
                sink.write(json.dumps(reply).encode() + b"\n")
                sink.flush()


class _Trials:
    """Builds each cell's problem and each method's objective on first use."""

    def __init__(self, physics: dict[str, Any], env: dict[str, Any]) -> None:
        self._physics, self._env = physics, env
        self._problems: dict[int, Problem] = {}
        self._objectives: dict[str, Objective] = {}
        self.is_spent = False  # a set-up that failed may have left modules half imported

    def answer(self, request: Request) -> Iterator[Calculation]:
        """The structure and then the result, or a failure in place of either."""
        try:
            self.is_spent = True
            problem, objective = self._problem(request["cell"]), self._objective(request["method"])
            self.is_spent = False
            structure = problem.build(request["labels"])
            stored = structure_document(structure)
            built = Calculation(structure=stored, atoms=atoms_in(stored), versions=_versions())
        except (Exception, SystemExit) as error:
            yield Calculation(failure=_explain(error))
            return
        yield built
        context = TrialContext(
            problem=problem,
            labels=tuple(request["labels"]),
            path=Path(request["directory"]),
            env=self._env,
            previous_directory=Path(request["previous"]) if request["previous"] else None,
            known_files=request["known_files"],
        )
        try:
            with _working_in(context.path):
                if request["task"] == "diagnose":
                    rows = plain(objective.diagnose(structure, context))
                    result = Calculation(properties={"rows": rows})
                else:
                    result = _calculation_of(objective.compute(structure, context))
        except (Exception, SystemExit) as error:
            result = Calculation(failure=_explain(error))
        result.versions = {**_versions(), **context.versions}
        result.worker_files = context.worker_files
        yield result

    def _problem(self, cell: int) -> Problem:
        if cell not in self._problems:
            if cell != 0:
                raise InputError(f"the problem has no cell {cell}")
            self._problems[cell] = Problem.from_dict(self._physics["problem"])
        return self._problems[cell]

    def _objective(self, method: str) -> Objective:
        if method not in self._objectives:
            objective = parse_objective(lone_objective(self._physics, method))
            objective.prepare()
            self._objectives[method] = objective
        return self._objectives[method]


@contextmanager
def _working_in(directory: Path) -> Iterator[None]:
    """Whatever is written lands in `directory`, which stays only if something was."""
    made = [folder for folder in (directory, *directory.parents[:3]) if not folder.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir("/")
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _calculation_of(outcome: Outcome) -> Calculation:
    value, error = float(outcome.value), outcome.uncertainty
    if not math.isfinite(value):
        raise Failure("not finite", f"the value is {value}")
    if error is not None and not 0 <= error < math.inf:
        raise Failure("bad value", f"the uncertainty is {error}; it must be finite and at least 0")
    result = Calculation.of_value(value, plain(error), plain(outcome.properties))
    result.relaxed_structure = structure_document(outcome.structure)
    return result


@cache
def _versions() -> dict[str, str]:
    packages = ("mdts-workflows", "numpy", "ase", "pymatgen")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def _explain(error: BaseException) -> FailureDocument:
    message = str(error) if isinstance(error, MdtsError) else f"{type(error).__name__}: {error}"
    retry = _is_machine_fault(error)
    if retry:
        cause = "machine"
    elif isinstance(error, Failure):
        cause = error.cause
    elif isinstance(error, CalculationError):
        cause = "calculation"
    else:
        cause = "input" if isinstance(error, InputError) else "exception"
    if isinstance(error, FileNotFoundError) and not retry and _is_relative(error.filename):
        message += " (a trial runs in its own directory; use Path(__file__).parent for data files)"
    details = "".join(traceback.format_exception(error))
    text = [part.encode(errors="replace").decode() for part in (message[:MAX_MESSAGE], details)]
    return {
        "cause": cause,
        "message": text[0],
        "directory": None,
        "retry": retry,
        "traceback": text[1],
    }


def _is_relative(filename: object) -> bool:
    return isinstance(filename, str | Path) and not Path(filename).is_absolute()


def _is_machine_fault(error: BaseException) -> bool:
    if isinstance(error, subprocess.CalledProcessError):
        status = error.returncode  # from a shell, 127 is a missing program and 128 + n a signal
        return status == 127 or not OUTSIDE_SIGNALS.isdisjoint((-status, status - 128))
    if isinstance(error, OSError):
        raised_in = [frame.filename for frame in traceback.extract_tb(error.__traceback__)[-1:]]
        return error.errno in _MACHINE_ERRORS or subprocess.__file__ in raised_in
    if isinstance(error, MdtsError):
        return isinstance(error, WorkerError)
    # PyTorch and CuPy have this name for a full GPU. ASE wraps a program's error in its own.
    return (
        isinstance(error, MemoryError | ImportError)
        or type(error).__name__ == "OutOfMemoryError"
        or (error.__cause__ is not None and _is_machine_fault(error.__cause__))
    )
