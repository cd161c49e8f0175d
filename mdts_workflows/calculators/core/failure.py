"""Why a calculation failed, in a word that results can be grouped by."""

from typing import Literal

from mdts_workflows.errors import CalculationError

Cause = Literal[
    "crash", "unconverged", "truncated", "not finite", "bad value", "fell apart", "hop", "mismatch"
]


class Failure(CalculationError):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
