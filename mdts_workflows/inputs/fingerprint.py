"""Telling one version of a file from another."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mdts_workflows.errors import InputError
from mdts_workflows.inputs.python_source import digest_of, read_module

Stamp = tuple[int, int, int, int]


def stamp_of(path: str | Path) -> Stamp:
    """Changes with any write or replacement, even one that keeps the size and the date."""
    status = os.stat(path)  # noqa: PTH116  (pathlib would double the cost of each trial's checks)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: str | Path) -> str:
    """The SHA-256 of the bytes. The file is read again only if it has been touched."""
    return _of_bytes(str(path), stamp_of(path))


def meaning_digest(path: str) -> str:
    """The same, but for a Python module it is blind to comments and layout."""
    return (_of_module if path.endswith(".py") else _of_bytes)(path, stamp_of(path))


@lru_cache(maxsize=4096)
def _of_bytes(path: str, stamp: Stamp) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=4096)
def _of_module(path: str, stamp: Stamp) -> str:
    with suppress(InputError):
        return digest_of({"": read_module(Path(path))[1]})
    return _of_bytes(path, stamp)
