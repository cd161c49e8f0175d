"""The private database's folder: its files, its locks and the processes that have it open.

Every command that uses the database holds a shared lock on `users.lock`, which the system drops
however the command ends. Starting and stopping happen under an exclusive lock on `change.lock`.
The supervisor imports this file, so it stays free of heavy imports.
"""

import fcntl
import hashlib
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil

from mdts_workflows.drafts import draft_of
from mdts_workflows.folders import own_temporary_folder

PRIVATE_FOLDER = Path("mdts-data")

# A supervisor touches its record every few seconds. Other hosts can tell only from that
# whether the folder is open: many shared file systems keep locks local to each host.
SILENCE_SECONDS = 120


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.data = self.path / "db"
        self.log = self.path / "mongod.log"
        self.launchpad_file = self.path / "my_launchpad.yaml"
        self.identity_file = self.path / "database.json"
        self.record_file = self.path / "running.json"
        self.address_file = self.path / "address.json"
        self.password_file = self.path / "password"
        self.keep_file = self.path / "keep-up"

    def fingerprint(self) -> str:
        """Differs between a folder, its copy, and a later folder at the same path."""
        identity = os.fsencode(self.path) + self.identity_file.read_bytes()
        return hashlib.sha256(identity).hexdigest()[:16]

    def socket_path(self) -> Path:
        # Not in the folder: a socket's path stops at 107 bytes, and some file systems hold none.
        return own_temporary_folder() / f"{self.fingerprint()}.sock"

    def is_kept_up(self) -> bool:
        """A copy of the folder is not, though it has the file."""
        with suppress(FileNotFoundError):
            return self.fingerprint().startswith(self.keep_file.read_text())
        return False

    def served(self) -> dict[str, Any]:
        """The address, and the host that it is `on`. A copy of the folder has none of its own."""
        served = read_json(self.address_file)
        with suppress(KeyError, OSError):
            if not self.path.samefile(served["folder"]):
                return {}
        return served

    @contextmanager
    def changing(self, wait: bool = True) -> Iterator[None]:
        with (self.path / "change.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield

    def hold(self, kind: int = fcntl.LOCK_SH) -> IO[str]:
        """Count as a user until the file is closed. Call it while `changing`."""
        lock = (self.path / "users.lock").open("a+")
        try:
            fcntl.flock(lock, kind | fcntl.LOCK_NB)
        except OSError:
            lock.close()
            raise
        return lock

    def in_use(self) -> bool:
        """Call it while `changing`."""
        try:
            self.hold(fcntl.LOCK_EX).close()
        except BlockingIOError:
            return True
        return False

    def record(self, mongod: psutil.Process) -> None:
        """Called by the supervisor, once it has started `mongod`."""
        record = {"host": socket.gethostname(), "fingerprint": self.fingerprint()}
        write_secret(
            self.record_file, json.dumps(record | {"mongod": mongod.pid, "supervisor": os.getpid()})
        )

    def other_host(self) -> str | None:
        """The host that has the folder open, unless that is this one."""
        host: str | None = read_json(self.record_file).get("host")
        if self._is_another(host):
            with suppress(FileNotFoundError):
                if time.time() - self.record_file.stat().st_mtime < SILENCE_SECONDS:
                    return host
        return None

    def is_local(self) -> bool:
        """Whether this is a private database that opens no port."""
        return self.identity_file.exists() and not self.served()

    def is_served_elsewhere(self) -> bool:
        """Only the host that serves it may restart it: the address is that host's."""
        return self._is_another(self.served().get("on"))

    def _is_another(self, host: str | None) -> bool:
        """A laptop changes its name with the network, while its processes run on."""
        if host in (None, socket.gethostname()):
            return False
        return not (self.process("supervisor") or self.process("mongod"))

    def process(self, role: str) -> psutil.Process | None:
        """The live "mongod" or "supervisor" of this folder on this host."""
        record = read_json(self.record_file)
        if record.get("fingerprint") == self.fingerprint():
            with suppress(psutil.Error):
                process = psutil.Process(record[role])
                # Process ids are reused. A process that has ended has no arguments.
                if str(self.data) in process.cmdline():
                    return process
        return None

    def forget_server(self) -> None:
        for path in (self.socket_path(), self.record_file):
            path.unlink(missing_ok=True)


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}


def write_secret(path: Path, text: str) -> None:
    """Replace the file in one step with one that only its owner can read."""
    with draft_of(path) as draft, draft.open("w") as file:
        draft.chmod(0o600)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
