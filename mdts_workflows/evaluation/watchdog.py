"""The parent of the calculating process. It leaves nothing of a calculation running.

A process, not a thread: compiled code can hold the interpreter's lock for hours. It exits with
the calculation's status, or as a shell does with 128 + its signal.
"""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress

import psutil

from mdts_workflows.evaluation.signals import OUTSIDE_SIGNALS, end_processes

PR_SET_CHILD_SUBREAPER = 36


def _start(requests: int, replies: int, lifeline: int) -> None:
    if sys.platform == "linux":  # orphans come here, also those that have left the session
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, every exit status would read 0
    if calculation := os.fork():
        os.close(requests)
        os.close(replies)
        os._exit(_watch(psutil.Process(calculation), lifeline))
    os.close(lifeline)

    from mdts_workflows.evaluation.child import serve

    serve(requests, replies)


def _watch(calculation: psutil.Process, lifeline: int) -> int:
    family: list[psutil.Process] = []

    def kill_when_unwanted() -> None:
        os.read(lifeline, 1)  # returns when the Evaluator says so, or is gone
        with suppress(psutil.Error):
            family.extend(calculation.children(recursive=True))
            calculation.kill()

    for number in OUTSIDE_SIGNALS - {signal.SIGKILL}:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=kill_when_unwanted, daemon=True).start()
    while (ended := os.wait())[0] != calculation.pid:
        pass
    end_processes(lambda: family + psutil.Process().children(recursive=True))
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    _start(*map(int, sys.argv[1:]))
