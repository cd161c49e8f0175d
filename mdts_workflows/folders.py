"""Where files go that belong to no campaign. It is imported first, so it stays light."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def cache_folder() -> Path:
    """Where everything that can be made again is kept. `MDTS_CACHE` moves it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("MDTS_CACHE") or user_cache_path("mdts-workflows")).expanduser()


def writable_cache() -> Path:
    """Compute nodes often mount the home folder read-only."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        if os.access(cache_folder(), os.W_OK):
            return cache_folder()
    make_private(own_temporary_folder())
    return own_temporary_folder()


def own_temporary_folder() -> Path:
    """Not in TMPDIR, which differs between a shell, cron and a batch job."""
    return Path(f"/tmp/mdts-{os.getuid()}")


def make_private(path: Path) -> None:
    path.mkdir(mode=0o700, exist_ok=True)
    status = path.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise PermissionError(f"{path} must be a folder that only you can open; remove it")


def find_numba_a_cache() -> None:
    """Numba keeps its code beside ours, or else at home, and fails if it can write to neither."""
    if os.access(Path(__file__).parent, os.W_OK) or os.environ.get("NUMBA_CACHE_DIR"):
        return
    with suppress(OSError):
        os.environ["NUMBA_CACHE_DIR"] = str(writable_cache() / "numba")
        if config := sys.modules.get("numba.core.config"):
            config.reload_config()
