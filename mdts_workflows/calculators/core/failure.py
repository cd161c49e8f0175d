"""Why a calculation failed, in a word that results can be grouped by."""

from typing import Literal

from mdts_workflows.errors import CalculationError

Cause = Literal[
    "crash",
    "unconverged",
    "truncated",
    "not finite",
    "bad value",
    "fell apart",
    "hop",
    "unstable",
    "mismatch",
]


class Failure(CalculationError):
    """`properties` is what was measured on the way, and is kept with the failed trial."""

    def __init__(
        self, cause: Cause, message: str, properties: dict[str, float] | None = None
    ) -> None:
        super().__init__(message)
        self.cause, self.properties = cause, properties or {}
