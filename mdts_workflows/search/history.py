"""Every trial of a search, as arrays indexed by trial number."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdts_workflows.arrays import Pattern
from mdts_workflows.search.record import Record


class History:
    """Strategies read it; only `Search` writes it.

    A number that has not been heard of yet, below one that has, has the state "" and no merit.
    """

    def __init__(self, positions: int, sign: float) -> None:
        self.sign = sign  # merit = sign × value
        self.version = 0  # grows with every change
        self.keys: list[str] = []
        self.origins: list[dict[str, Any]] = []
        self.number_of_key: dict[str, int] = {}
        self.pending: set[int] = set()
        self.spent = 0  # trials that count against the budget
        self.stated_errors = 0
        self._best: int | None = None
        self._best_is_stale = False
        self._patterns = np.zeros((0, positions), np.int8)
        self._floats = np.zeros((3, 0))
        self._states = np.zeros(0, "U9")
        self._imported = np.zeros(0, bool)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def patterns(self) -> Pattern:
        return self._patterns[: len(self)]

    @property
    def merits(self) -> NDArray[np.float64]:
        """Higher is better whatever the goal; NaN unless the trial is done."""
        return self._floats[0, : len(self)]

    @property
    def errors(self) -> NDArray[np.float64]:
        """The stated uncertainty of each merit, or NaN."""
        return self._floats[1, : len(self)]

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self._floats[2, : len(self)]

    @property
    def states(self) -> NDArray[np.str_]:
        return self._states[: len(self)]

    @property
    def imported(self) -> NDArray[np.bool_]:
        return self._imported[: len(self)]

    @property
    def best(self) -> int | None:
        """The number of the first trial with the highest merit."""
        if self._best_is_stale:
            self._best = None if np.isnan(self.merits).all() else int(np.nanargmax(self.merits))
            self._best_is_stale = False
        return self._best

    def place(self, record: Record, pattern: Pattern) -> None:
        """Say which pattern a trial is. `settle` says what became of it."""
        number = record.number
        if number >= len(self):
            self._grow(number + 1)
        if self.number_of_key.get(self.keys[number]) == number:
            del self.number_of_key[self.keys[number]]
        self.number_of_key[record.key] = number
        self.keys[number] = record.key
        self.origins[number] = record.origin or {}
        self._patterns[number] = pattern

    def settle(self, record: Record) -> None:
        number, state = record.number, record.state
        merit = error = math.nan
        if state == "done" and record.value is not None and math.isfinite(record.value):
            merit = self.sign * record.value
            error = math.nan if record.uncertainty is None else record.uncertainty
        elif state == "done":
            state = "failed"
        self.spent += _costs(state, record.imported)
        self.spent -= _costs(self._states.item(number), self._imported.item(number))
        self.stated_errors += int(error > 0) - (self._floats.item(1, number) > 0)
        (self.pending.add if state == "pending" else self.pending.discard)(number)
        self._floats[:, number] = merit, error, record.seconds
        self._states[number] = state
        self._imported[number] = record.imported
        self._track_best(number, merit)
        self.version += 1

    def _track_best(self, number: int, merit: float) -> None:
        best = self._best
        if number == best:
            self._best_is_stale = True
        elif not math.isnan(merit) and (
            best is None or (merit, -number) > (self._floats.item(0, best), -best)
        ):
            self._best = number

    def _grow(self, length: int) -> None:
        if length > len(self._states):
            extra = max(length, 64)
            self._patterns = np.pad(self._patterns, ((0, extra), (0, 0)))
            self._floats = np.pad(self._floats, ((0, 0), (0, extra)), constant_values=np.nan)
            self._states = np.concatenate([self._states, np.zeros(extra, self._states.dtype)])
            self._imported = np.pad(self._imported, (0, extra))
        self.origins.extend({} for _ in range(length - len(self)))
        self.keys.extend([""] * (length - len(self)))


def _costs(state: str, imported: bool) -> bool:
    return not imported and state in ("pending", "done", "failed")
