"""What an evaluator needs of a campaign's physics, which is plain JSON."""

from collections.abc import Mapping
from typing import Any


def objectives_of(physics: Mapping[str, Any], method: str = "") -> dict[str, dict[str, Any]]:
    """A method's objectives by name. "" is the campaign's own; any other has a key of its name."""
    objectives: dict[str, dict[str, Any]] = physics[method or "objectives"]
    return objectives
