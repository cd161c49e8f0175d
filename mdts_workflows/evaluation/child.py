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
from mdts_workflows.evaluation.signals import OUTSIDE_SIGNALS
from mdts_workflows.objectives.base import Objective, Outcome, TrialContext
from mdts_workflows.objectives.kinds import parse_objective
from mdts_workflows.objectives.plain import plain
from mdts_workflows.problem.problem import Problem

MAX_MESSAGE = 2000
_MACHINE_ERRORS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO, errno.ESTALE),
    *(errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN),
}


def serve(requests: int, replies: int) -> None:
    faulthandler.enable()
    with open(requests, "rb") as source, open(replies, "wb") as sink:
        trials = _Trials()
        for line in source:
            for reply in trials.answer(json.loads(line)):
                sink.write(json.dumps(reply).encode() + b"\n")
                sink.flush()


class _Trials:
    problem: Problem
    objective: Objective
    env: dict[str, Any]
    ready = False

    def answer(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The structure and then the result, or a failure in place of either."""
        try:
            if setup := request.get("setup"):
                self.problem = Problem.from_dict(setup["problem"])
                self.objective, self.env = parse_objective(setup["objective"]), setup["env"]
                self.objective.prepare()
                self.ready = True
            structure = self.problem.build(request["labels"])
            built = {"structure": _as_dict(structure), "versions": _versions()}
        except (Exception, SystemExit) as error:
            yield {"failure": _explain(error), "spent": not self.ready}
            return
        yield built
        context = TrialContext(
            problem=self.problem,
            labels=tuple(request["labels"]),
            path=Path(request["directory"]),
            env=self.env,
            previous_directory=request["previous"] and Path(request["previous"]),
            known_files=request["known_files"],
        )
        result: dict[str, Any]
        try:
            with _working_in(context.path):
                if request["task"] == "diagnose":
                    result = {"rows": plain(self.objective.diagnose(structure, context))}
                else:
                    result = _result_of(self.objective.compute(structure, context))
        except (Exception, SystemExit) as error:
            result = {"failure": _explain(error)}
        versions = {**_versions(), **context.versions}
        yield {**result, "versions": versions, "worker_files": context.worker_files}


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


def _result_of(outcome: Outcome) -> dict[str, Any]:
    value, error = float(outcome.value), outcome.uncertainty
    if not math.isfinite(value):
        raise Failure("not finite", f"the value is {value}")
    if error is not None and not 0 <= error < math.inf:
        raise Failure("bad value", f"the uncertainty is {error}; it must be finite and at least 0")
    return {
        "value": value,
        "uncertainty": plain(error),
        "properties": plain(outcome.properties),
        "relaxed_structure": _as_dict(outcome.structure),
    }


def _as_dict(structure: Any) -> Any:
    """None for what is no structure, as a problem that is no crystal may build."""
    if hasattr(structure, "get_chemical_symbols"):
        from mdts_workflows.calculators.core.atoms import to_structure

        structure = to_structure(structure)
    return plain(structure.as_dict(verbosity=0)) if hasattr(structure, "lattice") else None


@cache
def _versions() -> dict[str, str]:
    packages = ("mdts-workflows", "numpy", "ase", "pymatgen")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def _explain(error: BaseException) -> dict[str, Any]:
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
    return {"cause": cause, "message": text[0], "retry": retry, "traceback": text[1]}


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
