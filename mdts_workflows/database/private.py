"""The private database: a `mongod` that runs while a command needs it, or while it is kept up."""

import fcntl
import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import psutil
from pymongo import MongoClient

from mdts_workflows.database import mongod, supervisor
from mdts_workflows.database.folder import SILENCE_SECONDS, DataFolder, read_json, write_secret
from mdts_workflows.database.install import SERIES, find_mongod
from mdts_workflows.errors import DatabaseError
from mdts_workflows.folders import make_private

NAME = "mdts"  # of the database, and of its user when it is served
START_SECONDS = 120


class PrivateServer:
    def __init__(self, path: Path) -> None:
        self.folder = DataFolder(path)
        self._hold: IO[str] | None = None
        self._holder = os.getpid()
        self._supervisor: subprocess.Popen[bytes] | None = None

    def acquire(self) -> None:
        """Start the server unless it runs, and keep it running until `release`."""
        with self._changing():
            self._hold = self._hold or self.folder.hold()
            self._start()

    def release(self) -> None:
        """If nothing else needs the server, it has ended when this returns."""
        if self._hold and self._holder == os.getpid():
            fcntl.flock(self._hold, fcntl.LOCK_UN)  # closing would leave it with forked children
            self._hold.close()
            self._hold = None
            with suppress(FileNotFoundError), self.folder.changing():
                if not self.folder.is_kept_up() and not self.folder.other_host():
                    self._stop_if_unused()

    def keep_up(self, address: tuple[str, int | None] | None = None) -> None:
        """Leave the server running until `let_down`, for other hosts too if given an address."""
        with self._changing():
            if address:
                self._serve(*address)
            self._start()
            write_secret(self.folder.keep_file, self.folder.fingerprint())

    def let_down(self) -> bool:
        """Undo `keep_up`. False if the server runs on, for commands that still use it."""
        with self._changing():
            self.folder.keep_file.unlink(missing_ok=True)
            return self._stop_if_unused()

    def address(self) -> tuple[str, int] | None:
        served = self.folder.served()
        return (served["host"], served["port"]) if served else None

    @contextmanager
    def _changing(self) -> Iterator[None]:
        folder = self.folder
        try:
            folder.path.mkdir(mode=0o700, exist_ok=True)
            if folder.path.stat().st_uid != os.getuid():
                raise DatabaseError(f"{folder.path} belongs to another user")
            with folder.changing():
                if host := folder.other_host():
                    raise DatabaseError(
                        f"The database in {folder.path} is open on the host {host}. Run this "
                        "command there, or serve it with `mdts db start --serve ADDRESS`. "
                        f"If that host is down, try again in {SILENCE_SECONDS} seconds."
                    )
                if not folder.identity_file.exists():
                    folder.path.chmod(0o700)
                    identity = {"series": SERIES, "id": secrets.token_hex(8)}
                    write_secret(folder.identity_file, json.dumps(identity))
                yield
        except OSError as error:
            raise DatabaseError(
                f"The private database cannot use {folder.path}: {error}. Work in a folder that "
                "you can write to and that supports file locks, or name a server with -l."
            ) from None

    def _start(self) -> None:
        folder = self.folder
        self._wake()
        if folder.process("mongod") and self._answers():
            return
        self._stop()
        program = find_mongod(read_json(folder.identity_file)["series"])
        folder.path.chmod(0o700)  # a copy or an archive may have opened it up
        folder.data.mkdir(mode=0o700, exist_ok=True)
        make_private(folder.socket_path().parent)
        # JSON is YAML too.
        write_secret(folder.launchpad_file, json.dumps(self._launchpad(), indent=2) + "\n")
        command = mongod.command(program, folder.data, folder.socket_path(), self.address())
        self._supervisor = supervisor.start(command, folder.log)
        if not self._await_socket():
            self._stop()
            cause = mongod.cause_of_failure(folder.log)
            raise DatabaseError(f"MongoDB did not start: {cause}\nIts log is {folder.log}")

    def _wake(self) -> None:
        """A process that a signal has stopped would keep every command waiting."""
        for role in ("supervisor", "mongod"):
            if process := self.folder.process(role):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.folder.socket_path())) == 0

    def _await_socket(self) -> bool:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            if self._answers():
                return True
            starting = self._supervisor and self._supervisor.poll() is None
            if not starting and not self.folder.process("mongod"):
                break
            time.sleep(0.02)
        return False

    def _stop_if_unused(self) -> bool:
        if self.folder.in_use():
            return False
        self._stop()
        self.folder.address_file.unlink(missing_ok=True)
        return True

    def _stop(self) -> None:
        self._wake()
        # The supervisor passes the signal on, and ends after mongod. It may have been killed.
        for role in ("supervisor", "mongod"):
            if process := self.folder.process(role):
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
                    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                        time.sleep(0.01)
        if self._supervisor:
            self._supervisor.terminate()
            self._supervisor.wait()
            self._supervisor = None
        self.folder.forget_server()

    def _serve(self, host: str, port: int | None) -> None:
        folder = self.folder
        # The same port each time, and another for each folder.
        port = port or 20000 + int(folder.fingerprint(), 16) % 7000
        if self.address() == (host, port):
            return
        if folder.in_use():
            raise DatabaseError(
                "Another mdts command is using the database, and serving it needs a restart. "
                "Let that command end first."
            )
        if folder.served().get("port") == port:
            self._stop_if_unused()  # it is in its own way
        try:
            socket.create_server((host, port)).close()
        except OSError as error:
            raise DatabaseError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Name one of this machine's own "
                "addresses, and a free port."
            ) from None
        self._stop_if_unused()
        # The password is set while no port is open.
        self._start()
        if not folder.password_file.exists():
            write_secret(folder.password_file, secrets.token_hex(24))
        client: MongoClient[Any]
        with MongoClient(self._launchpad()["host"]) as client:
            action = (
                "updateUser" if client[NAME].command("usersInfo", NAME)["users"] else "createUser"
            )
            password = folder.password_file.read_text()
            client[NAME].command(action, NAME, pwd=password, roles=["readWrite", "dbAdmin"])
        self._stop()
        served = {
            "host": host,
            "port": port,
            "on": socket.gethostname(),
            "folder": str(folder.path),
        }
        write_secret(folder.address_file, json.dumps(served))

    def _launchpad(self) -> dict[str, Any]:
        if not (address := self.address()):
            uri = f"mongodb://{quote(str(self.folder.socket_path()), safe='')}"
            return {"host": uri, "uri_mode": True, "name": NAME}
        # Not as a URI, which FireWorks would print, password and all, when it cannot connect.
        return {
            "host": socket.gethostname() if address[0] == "0.0.0.0" else address[0],
            "port": address[1],
            "name": NAME,
            "username": NAME,
            "password": self.folder.password_file.read_text(),
        }
