"""Finds a `mongod` of the pinned series, installing it from conda-forge once if need be."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from mdts_workflows.errors import DatabaseError
from mdts_workflows.folders import cache_folder, writable_cache

# A long-term release. A data folder is only ever opened by the series that made it.
SERIES = "8.0"


def find_mongod(series: str = SERIES) -> Path:
    on_path = shutil.which("mongod")
    if on_path and _series_of(Path(on_path)) == series:
        return Path(on_path).absolute()
    prefix = cache_folder() / f"mongodb-{series}"
    if not os.path.exists(prefix / "installed"):  # noqa: PTH110 (Path's raises if it may not look)
        prefix = writable_cache() / prefix.name
    finished = prefix / "installed"
    if not finished.exists():
        try:
            with FileLock(f"{prefix}.lock"):
                if not finished.exists():
                    _install(series, prefix)
                    finished.touch()
        except Exception as error:  # rattler's exceptions have no common base
            raise DatabaseError(
                f"MongoDB {series} could not be installed from conda-forge into {prefix}: {error}\n"
                "Do one of these instead:\n"
                f"  - put mongod {series} on PATH (conda install -c conda-forge mongodb={series})\n"
                "  - use any MongoDB server, with -l my_launchpad.yaml\n"
                "  - if the disk is full, set MDTS_CACHE to a folder with 1 GB free"
            ) from None
    return prefix / "bin" / "mongod"


def _install(series: str, prefix: Path) -> None:
    print(f"Installing MongoDB {series} into {prefix}. This happens once.", file=sys.stderr)
    if prefix.exists():  # left by an install that was interrupted
        shutil.rmtree(prefix)
    # In a process of its own, because a notebook already runs an event loop, and because the
    # installer's threads neither heed Ctrl-C nor let this process fork safely.
    command = [sys.executable, "-P", "-m", __name__, series, str(prefix)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise DatabaseError(result.stdout.strip() or "the installer was stopped")
    if _series_of(prefix / "bin" / "mongod") != series:
        raise DatabaseError("it does not run on this machine (it needs a processor with AVX)")


async def _download(series: str, prefix: Path) -> None:
    import rattler

    downloads = prefix / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [f"mongodb {series}.*"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
    shutil.rmtree(downloads)


def _series_of(program: Path) -> str | None:
    result = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"db version v(\d+\.\d+)", result.stdout)
    return version[1] if version else None


if __name__ == "__main__":
    try:
        asyncio.run(_download(sys.argv[1], Path(sys.argv[2])))
    except (Exception, KeyboardInterrupt) as failure:
        print(failure)
        raise SystemExit(1) from None
