"""What a search hands out, and what it is rebuilt from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

State = Literal["pending", "done", "failed", "cancelled"]


@dataclass(slots=True)
class Record:
    """One trial as a search needs to know it. A list of these is a search's whole state."""

    number: int
    labels: Sequence[str]
    key: str
    origin: dict[str, Any] = field(default_factory=dict)
    state: State = "pending"
    value: float | None = None
    uncertainty: float | None = None
    seconds: float | None = None
    imported: bool = False


@dataclass(frozen=True)
class _Buildable:
    number: int
    labels: tuple[str, ...]
    _build: Callable[[Sequence[str]], Any] = field(repr=False, compare=False)

    @cached_property
    def structure(self) -> Any:
        """The pymatgen `Structure`, built on first use."""
        return self._build(self.labels)


@dataclass(frozen=True)
class Candidate(_Buildable):
    """A pattern to calculate. `prediction` is the strategy's (mean, deviation), if it has one."""

    key: str = field(repr=False)
    origin: dict[str, Any] = field(repr=False, compare=False)
    prediction: tuple[float, float] | None = field(compare=False)


@dataclass(frozen=True)
class Result(_Buildable):
    """A finished trial. `estimate` differs from `value` only when values are noisy."""

    value: float
    estimate: float
    uncertainty: float | None
