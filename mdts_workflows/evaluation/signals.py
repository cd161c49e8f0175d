"""How a calculation's processes end."""

import os
import signal
from contextlib import suppress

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


def kill_family(leader: int) -> None:
    """Kill a session's leader, its group, and descendants that left the group, as MPI ranks do."""
    import psutil

    family = []
    with suppress(psutil.Error):
        family = psutil.Process(leader).children(recursive=True)
    for member in family:
        if member.pid != os.getpid():
            with suppress(psutil.Error):
                member.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
