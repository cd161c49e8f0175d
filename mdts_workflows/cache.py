"""Arrays kept on disk between processes, because on a cluster every job is a new one."""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from mdts_workflows.drafts import draft_of
from mdts_workflows.folders import cache_folder as cache_folder

Arrays = dict[str, NDArray[Any]]

_RELEASE = version("mdts-workflows")  # part of every key: results depend on the code too


def digest(key: object) -> str:
    """A stable hash of plain JSON data, in which arrays may stand anywhere."""
    return hashlib.sha256(json.dumps(key, sort_keys=True, default=_describe).encode()).hexdigest()


def cached(name: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returns, computed once however many processes ask at the same time.

    `key` must hold everything that the result depends on. A cache that cannot be written, as on
    a read-only or full disk, costs time but is no error.
    """
    path = cache_folder() / name / f"{digest([_RELEASE, key])}.npz"
    if (arrays := _read(path)) is not None:
        return arrays
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))
        if (arrays := _read(path)) is None:
            arrays = compute()
            _write(path, arrays)
    return arrays


def recall(name: str, key: object) -> Arrays | None:
    """What `remember` was given for this key, unless a later entry has taken its place."""
    fingerprint = digest([_RELEASE, key])
    arrays = _read(_slot(name, fingerprint))
    return arrays if arrays is not None and arrays.pop("key") == fingerprint else None


def remember(name: str, key: object, arrays: Arrays) -> None:
    """For small entries that come without end: they share a fixed number of files."""
    fingerprint = digest([_RELEASE, key])
    path = _slot(name, fingerprint)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    _write(path, {**arrays, "key": np.array(fingerprint)})


def _slot(name: str, fingerprint: str) -> Path:
    return cache_folder() / name / fingerprint[:2] / f"{fingerprint[2:4]}.npz"


def _describe(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be part of a cache key")


def _read(path: Path) -> Arrays | None:
    """None if the entry is missing or damaged; the archive's checksums reveal damage."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, BadZipFile):
        return None


def _write(path: Path, arrays: Arrays) -> None:
    with suppress(OSError), draft_of(path) as draft:
        np.savez(draft, allow_pickle=False, **arrays)
