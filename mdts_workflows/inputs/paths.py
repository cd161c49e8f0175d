"""Paths as users type them."""

import os
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """An unknown `~name` stays, to be reported as a missing file; pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
