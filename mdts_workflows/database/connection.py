"""Which database a command uses, and its hold on it."""

import atexit
import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pymongo
import pymongo.database
from pymongo.errors import DuplicateKeyError, PyMongoError

from mdts_workflows.database.client import (
    describe,
    explain,
    make_launchpad_plain,
    open_database,
    why_too_old,
)
from mdts_workflows.database.folder import PRIVATE_FOLDER, DataFolder
from mdts_workflows.database.launchpad_file import (
    checked_launchpad,
    configured_launchpad,
    read_launchpad,
)
from mdts_workflows.errors import DatabaseError
from mdts_workflows.inputs.paths import expand_home

if TYPE_CHECKING:
    from fireworks import LaunchPad

    from mdts_workflows.database.private import PrivateServer

LaunchPadLike: TypeAlias = "str | Path | Mapping[str, Any] | LaunchPad | None"

CONNECT_SECONDS = 5.0


class Database:
    """An open database. Make one with `connect`."""

    def __init__(
        self,
        settings: dict[str, Any],
        launchpad_file: Path | None = None,
        server: "PrivateServer | None" = None,
        borrowed: "LaunchPad | None" = None,
    ) -> None:
        self.launchpad_file = launchpad_file
        self.is_private = server is not None
        self.description = (
            f"the private database in {server.folder.path}" if server else describe(settings)
        )
        self._settings = settings
        self._server = server
        self._clients: list[pymongo.MongoClient[Any]] = []
        if borrowed:
            make_launchpad_plain(borrowed)
            self.launchpad = borrowed
        self.db: pymongo.database.Database[Any] = borrowed.db if borrowed else self._open()
        if server:
            atexit.register(self.close)

    @cached_property
    def launchpad(self) -> "LaunchPad":
        with redirect_stdout(sys.stderr):  # on import, FireWorks prints which files it chose
            from fireworks import LaunchPad
        launchpad = LaunchPad.from_dict(self.launchpad_settings())
        self._clients.append(launchpad.connection)
        make_launchpad_plain(launchpad)
        return launchpad

    def launchpad_settings(self) -> dict[str, Any]:
        """For `LaunchPad.from_dict` or `connect`. It may hold a password: never put it in argv."""
        return deepcopy(self._settings) | {"strm_lvl": "ERROR"}

    def keep_up(self) -> None:
        """Leave the private database running, until `mdts db stop`."""
        if self._server:
            self._server.keep_up()

    def revive(self) -> None:
        """Restart the private database if it has died."""
        if self._server:
            self._server.acquire()

    def close(self) -> None:
        atexit.unregister(self.close)
        while self._clients:
            with pymongo.timeout(1):  # closing tells the server, which may be gone
                self._clients.pop().close()
        if self._server:
            self._server.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Database: {self.description}>"

    def _open(self) -> pymongo.database.Database[Any]:
        with warnings.catch_warnings(action="ignore"):  # they quote the URI's options
            db = open_database(self._settings)
        self._clients.append(db.client)
        return db


def connect(launchpad: LaunchPadLike = None, create: bool = True) -> Database:
    """Open `launchpad`, else the one that FireWorks is configured with, else ./mdts-data.

    With `create`, a missing private database is made, and an empty one readied for FireWorks.
    """
    if launchpad is None:
        launchpad = configured_launchpad()
    if launchpad is None:
        if not create and not DataFolder(PRIVATE_FOLDER).identity_file.exists():
            raise DatabaseError(
                f"There is no database here: no {PRIVATE_FOLDER} in {Path.cwd()}, and no launchpad "
                "is configured. Go to the folder where the campaign was run, or name its "
                "launchpad with -l."
            )
        return _connect_private(DataFolder(PRIVATE_FOLDER), create)
    if isinstance(launchpad, str | Path):
        return _connect_file(launchpad, create)
    if isinstance(launchpad, Mapping):
        return _reach(checked_launchpad(launchpad, "launchpad"), create)
    settings = checked_launchpad(launchpad.to_dict(), "launchpad")
    # Under `rlaunch multi` a task gets a proxy, which has methods only.
    return _reach(settings, create, borrowed=launchpad if hasattr(launchpad, "db") else None)


def _connect_file(name: str | Path, create: bool) -> Database:
    if str(name).startswith(("mongodb:", "mongodb+srv:")):
        raise DatabaseError("Name a launchpad file, and put the URI in it, with uri_mode: true")
    path = expand_home(name).resolve()
    folder = DataFolder(path.parent)
    if path == folder.launchpad_file and folder.identity_file.exists():
        return _connect_private(folder, create)
    return _reach(read_launchpad(path), create, path)


def _connect_private(folder: DataFolder, create: bool) -> Database:
    from mdts_workflows.database.private import PrivateServer

    path = folder.launchpad_file
    if folder.is_served_elsewhere():
        return _reach(read_launchpad(path), create, path)
    server = PrivateServer(folder.path)
    try:
        server.acquire()
        return _reach(read_launchpad(path), create, path, server)
    except BaseException:
        server.release()
        raise


def _reach(
    settings: dict[str, Any],
    create: bool,
    path: Path | None = None,
    server: "PrivateServer | None" = None,
    borrowed: "LaunchPad | None" = None,
) -> Database:
    database = None
    try:
        database = Database(settings, path, server, borrowed)
        with pymongo.timeout(60 if server else CONNECT_SECONDS):
            cause = why_too_old(database.db)
            is_new = database.db.fw_id_assigner.find_one() is None
        if not cause:
            if is_new and create:
                _ready_for_fireworks(database)
            return database
    except (PyMongoError, OSError, TypeError, ValueError) as error:
        cause = explain(error, settings)
    # Raised out here so that it does not carry pymongo's exception, which may quote a password.
    if database:
        database.close()
    raise DatabaseError(f"Cannot use {describe(settings)}{f' ({path})' if path else ''}: {cause}")


def _ready_for_fireworks(database: Database) -> None:
    """What `lpad reset` does for a new database, deleting nothing."""
    database.launchpad.tuneup()
    counters = {"_id": -1}
    for collection, key in (("fireworks", "fw_id"), ("launches", "launch_id")):
        last = database.db[collection].find_one(sort=[(key, -1)])
        counters[f"next_{key}"] = last[key] + 1 if last else 1
    # Last, since it marks the work as done. Of several callers at once, one wins.
    with suppress(DuplicateKeyError):
        database.db.fw_id_assigner.insert_one(counters)
