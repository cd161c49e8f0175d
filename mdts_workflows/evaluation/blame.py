"""Whether an exception is the structure's fault or the machine's."""

import errno
import re
import socket
import subprocess
import traceback
from pathlib import Path

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import CalculationError, InputError, MdtsError, WorkerError
from mdts_workflows.evaluation.calculation import FailureDocument
from mdts_workflows.evaluation.signals import OUTSIDE_SIGNALS

MAX_MESSAGE = 2000
_MACHINE_ERRORS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO, errno.ESTALE),
    *(errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN),
    *(errno.ECONNREFUSED, errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ENETDOWN),
}
# PyTorch, CuPy, JAX and TensorFlow raise ordinary exceptions for a GPU that is absent or full.
_DEVICE_TROUBLE = re.compile(
    r"no NVIDIA driver|No (CUDA|HIP) GPUs|not compiled with CUDA|on a CUDA device but"
    r"|(CUDA|HIP) (error|driver|out of memory)|cudaError|invalid device ordinal"
    r"|Unable to initialize backend|Unknown backend|RESOURCE_EXHAUSTED|can't allocate memory"
    r"|can't start new thread|std::bad_alloc",
    re.IGNORECASE,
)


def explain(error: BaseException) -> FailureDocument:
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


def spoils_process(error: BaseException) -> bool:
    """Memory or descriptors that have leaked, and a GPU's errors, last as long as the process."""
    if isinstance(error, WorkerError):
        return error.__context__ is not None and spoils_process(error.__context__)
    return _is_machine_fault(error)


def _is_relative(filename: object) -> bool:
    return isinstance(filename, str | Path) and not Path(filename).is_absolute()


def _is_machine_fault(error: BaseException) -> bool:
    if isinstance(error, WorkerError) or _DEVICE_TROUBLE.search(str(error)[:MAX_MESSAGE]):
        return True
    if isinstance(error, subprocess.CalledProcessError):
        status = error.returncode  # from a shell, 127 is a missing program and 128 + n a signal
        return status == 127 or not OUTSIDE_SIGNALS.isdisjoint((-status, status - 128))
    if isinstance(error, OSError):
        raised_in = [frame.filename for frame in traceback.extract_tb(error.__traceback__)[-1:]]
        return (
            error.errno in _MACHINE_ERRORS
            or isinstance(error, socket.gaierror)
            or subprocess.__file__ in raised_in
        )
    if isinstance(error, MdtsError):
        return False
    # PyTorch and CuPy have this name for a full GPU. ASE wraps a program's error in its own.
    return (
        isinstance(error, MemoryError | ImportError)
        or type(error).__name__ == "OutOfMemoryError"
        or (error.__cause__ is not None and _is_machine_fault(error.__cause__))
    )
