"""How many distinct patterns there are, and how sure that number is."""

from dataclasses import dataclass
from math import exp, floor, inf, lgamma, log, log10, prod

import numpy as np

from mdts_workflows.problem.burnside import count_distinct
from mdts_workflows.problem.space import Space
from mdts_workflows.problem.symmetry import Symmetry


@dataclass(frozen=True)
class Tally:
    """`value` is the number itself, or else an upper bound."""

    value: int
    is_exact: bool
    estimate: int | None = None

    def __str__(self) -> str:
        if self.is_exact:
            return _written(self.value)
        bound = f"at most {_written(self.value)}"
        if self.estimate is None:
            return f"{bound} (a bound)"
        return f"about {_written(self.estimate, 2)} (an estimate; {bound})"


def tally(space: Space, symmetry: Symmetry) -> Tally:
    only_counts = space.pairs is None and not space.has_predicate
    if not only_counts and space.listed is not None:
        canonical = symmetry.canonical(space.listed)
        return Tally(int((canonical == space.listed).all(axis=1).sum()), True)
    bound = count_distinct(space.counts, space.cell, symmetry)
    if bound is not None and only_counts:
        return Tally(bound, True)
    bound = bound or space.bound or prod(space.allowed.sum(axis=1).tolist())
    return Tally(bound, False)


def _written(number: int, digits: int | None = None) -> str:
    power = floor(log10(max(number, 1)))
    if power < 15:
        return f"{number if digits is None else round(number, digits - 1 - power):,}"
    return f"{number / 10**power:.{(digits or 4) - 1}f}e{power}"
