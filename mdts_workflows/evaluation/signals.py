"""How a calculation's processes end."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

# What a scheduler, the kernel or a person sends; a fault in the code raises other signals.
OUTSIDE_SIGNALS = {
    signal.SIGKILL,
    signal.SIGTERM,
    signal.SIGINT,
    signal.SIGHUP,
    signal.SIGXCPU,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
GRACE_SECONDS = 5
PIPES_CLOSED = 123  # the exit status of a calculation that has closed its way of answering


def end_processes(find: Callable[[], list[psutil.Process]]) -> None:
    """Ask before killing: `srun` must live to end its step, whose ranks are not its children."""
    asked: set[psutil.Process] = set()
    deadline = time.monotonic() + GRACE_SECONDS
    while living := [process for process in asked.union(find()) if is_running(process)]:
        is_late = time.monotonic() > deadline
        for process in living:
            with suppress(psutil.Error):
                if is_late:
                    process.kill()
                elif process not in asked:
                    process.terminate()
                    process.resume()
        if is_late:
            return
        asked.update(living)
        time.sleep(0.02)


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
