"""Runs the private `mongod`, and stops it once no command needs it, however they ended.

It runs in a session of its own, so Ctrl-C in a terminal reaches neither it nor `mongod`.
"""

import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from mdts_workflows.database.folder import DataFolder

POLL_SECONDS = 1.0


def supervise(command: list[str]) -> int | None:
    folder = DataFolder(Path(command[command.index("--dbpath") + 1]).parent)
    fingerprint, socket_path = folder.fingerprint(), folder.socket_path()
    with suppress(ValueError):  # each worker holds a few connections; macOS refuses "unlimited"
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    mongod = psutil.Popen(command)
    signal.signal(signal.SIGTERM, lambda *_: mongod.terminate())
    folder.record(mongod)
    while True:
        with suppress(psutil.TimeoutExpired):
            return mongod.wait(POLL_SECONDS)
        if _is_gone(folder, fingerprint):
            mongod.kill()  # a clean shutdown would write into whatever is at that path now
            socket_path.unlink(missing_ok=True)
            return mongod.wait()
        # A lock that is taken, or a file system that stalls, only puts off the next look.
        with suppress(OSError):
            os.utime(folder.record_file)
            os.utime(socket_path)  # or a cleaner of /tmp takes it for old
        with suppress(OSError), folder.changing(wait=False):
            if not folder.is_kept_up() and not folder.in_use():
                mongod.terminate()
                mongod.wait()
                folder.forget_server()
                folder.address_file.unlink(missing_ok=True)


def _is_gone(folder: DataFolder, fingerprint: str) -> bool:
    """Whether the folder was deleted, moved, replaced, or taken over while this host slept."""
    try:
        return folder.fingerprint() != fingerprint or folder.other_host() is not None
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def start(command: list[str], log: Path) -> subprocess.Popen[bytes]:
    if log.exists():
        log.replace(log.with_suffix(".previous.log"))
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "mdts_workflows.database.supervisor", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            start_new_session=True,
        )


if __name__ == "__main__":
    raise SystemExit(supervise(sys.argv[1:]))
