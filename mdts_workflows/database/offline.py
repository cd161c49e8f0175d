"""Mends FireWorks' offline mode, which opens files in a way that current monty refuses."""

from typing import Any

from fireworks.core import rocket
from monty.io import zopen


def mend_offline_mode() -> None:
    """Call it on importing a Firetask: a Rocket loads its Firework before it opens those files."""
    rocket.zopen = _zopen_as_text


def _zopen_as_text(filename: str, mode: str = "rt", **options: Any) -> Any:
    return zopen(filename, mode, **options)
