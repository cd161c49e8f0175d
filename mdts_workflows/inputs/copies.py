"""Stored contents as files on this machine, in the cache."""

import hashlib
import itertools
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from mdts_workflows.drafts import draft_of
from mdts_workflows.folders import cache_folder
from mdts_workflows.inputs.fingerprint import Stamp, stamp_of

_LONG_AGO = 10**9  # a copy's date, so that even a write in the same clock tick shows

_own_copies: dict[tuple[str, str], tuple[Path, Stamp]] = {}
_held: list[object] = []  # locks, until the process ends


def shared_copy(name: str, files: Mapping[str, bytes]) -> Path:
    """A folder that holds `files` whole, however many processes ask at once."""
    return _in_cache(lambda stored: _fill(stored / name, files))


def own_copy(name: str, key: str, read: Callable[[], bytes]) -> Path:
    """A file that no other living process uses, and that holds what `read` gives."""
    with suppress(KeyError, OSError):
        path, stamp = _own_copies[name, key]
        if stamp_of(path) == stamp:
            return path
    folder = hashlib.sha256(key.encode()).hexdigest()[:32]
    path = _in_cache(lambda stored: _fill(_own_folder(stored) / folder, {name: read()})) / name
    os.utime(path, (_LONG_AGO, _LONG_AGO))
    _own_copies[name, key] = path, stamp_of(path)
    return path


def stored_folders() -> list[Path]:
    """Wherever a copy may be."""

    return [cache_folder(), *([Path(_spare().name)] if _spare.cache_info().currsize else [])]


def _in_cache(write: Callable[[Path], Path]) -> Path:

    try:
        return write(cache_folder() / "stored")
    except (OSError, NotImplementedError):  # a read-only home, or a file system without locks
        return write(Path(_spare().name))


@cache
def _spare() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="mdts-")


@cache
def _own_folder(stored: Path) -> Path:
    """Calculating processes end by SIGKILL, so the next takes over a folder that is free."""
    from filelock import FileLock, Timeout

    for number in itertools.count():
        folder = stored / f"{socket.gethostname()}-{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout):
            _held.append(FileLock(folder / "lock", thread_local=False).acquire(blocking=False))
            break
    return folder


def _fill(folder: Path, files: Mapping[str, bytes]) -> Path:
    for relative, data in files.items():
        path = folder / relative
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft_of(path) as draft:
                draft.write_bytes(data)
    return folder
