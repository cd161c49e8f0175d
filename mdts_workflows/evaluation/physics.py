"""What an evaluator needs of a campaign's physics, which is plain JSON."""

from collections.abc import Mapping
from typing import Any


def objectives_of(physics: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By name."""
    objectives: dict[str, dict[str, Any]] = physics["objectives"]
    return objectives
