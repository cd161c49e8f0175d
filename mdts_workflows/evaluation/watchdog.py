"""Starts the Evaluator's child beside a watchdog, which ends it when the Evaluator is gone."""

import os
import signal
import sys

from mdts_workflows.evaluation.signals import kill_family


def _start(requests: int, replies: int, lifeline: int) -> None:
    leader = os.getpid()
    # A process, not a thread: compiled code can hold the interpreter's lock for hours.
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.close(requests)
        os.close(replies)
        os.read(lifeline, 1)  # nothing is ever written, so this returns when the Evaluator ends
        kill_family(leader)
    os.close(lifeline)
    os.set_inheritable(requests, False)
    os.set_inheritable(replies, False)

    from mdts_workflows.evaluation.child import serve

    serve(requests, replies)
    signal.pause()  # so that the watchdog can still find this process's descendants


if __name__ == "__main__":
    _start(*map(int, sys.argv[1:]))
