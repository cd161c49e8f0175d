"""When a relaxation is over."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Convergence:
    """`cell` says whether the cell relaxes too. `max_force` is in eV/Å."""

    cell: bool
    max_force: float
    max_steps: int
