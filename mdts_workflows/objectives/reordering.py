"""A relaxation that ends in another ordering: a result of that one, not of its own pattern."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from ase import Atoms

    from mdts_workflows.objectives.base import Objective, Outcome, TrialContext
    from mdts_workflows.problem.matching.match import Match

_UNSTRAINED = 1e-3


class LeftItsPattern(Failure):
    """`relaxed` has converged, and knows its energy."""

    def __init__(self, failure: Failure, relaxed: Atoms) -> None:
        super().__init__(failure.cause, str(failure))
        self.relaxed = relaxed


class Reordered(Failure):
    """`outcome` is that of the pattern `found`."""

    def __init__(self, failure: Failure, found: Match, outcome: Outcome) -> None:
        super().__init__(
            "hop", f"{failure}; it has become the ordering {' '.join(found.labels):.200}"
        )
        self.found, self.outcome = found, outcome


def new_ordering(relaxed: Atoms, context: TrialContext, relaxes_cell: bool) -> Match | None:
    """None unless it is another valid pattern beyond doubt, relaxed as that one would have been."""
    problem = context.problem
    try:
        found = problem.whole.match(relaxed.copy())
    except InputError:
        return None
    is_own = problem.whole.in_cell(found.cell) is problem and found.labels == context.labels
    return None if is_own or (found.strain > _UNSTRAINED and not relaxes_cell) else found


def in_cell_of(found: Match, outcome: Outcome, objective: Objective) -> Outcome:
    """With totals for the cell of the new ordering, which may be a smaller one."""
    if found.scale == 1:
        return outcome
    factors = {name: found.scale if grows else 1 for name, grows in objective.extensive.items()}
    totals = {k: v * factors[k] for k, v in outcome.properties.items() if k in factors}
    value = outcome.value * factors["value"]
    return replace(outcome, value=value, properties=totals, structure=None)
