"""Which outputs grow with the cell, so that cells of different sizes are compared per site."""

from typing import TYPE_CHECKING

from mdts_workflows.errors import InputError
from mdts_workflows.goals.table import VALUE
from mdts_workflows.search.settings import SearchSettings

if TYPE_CHECKING:
    from mdts_workflows.problem.problem import Problem


def extensive_outputs(problem: "Problem", settings: SearchSettings) -> list[str]:
    """Those of the goal's. A goal that needs atoms takes totals, and divides them itself."""
    if problem.cells is None:
        return []
    goal, stated = settings.judge, settings.extensive
    judged = [name for name in goal.outputs if not (goal.needs_atoms and name in goal.signs)]
    if isinstance(stated, bool):
        return judged if stated else []
    for name in judged:
        if name not in (stated or {}):
            example = "true" if goal.outputs == (VALUE,) else f"{{{name}: true}}"
            what = "the value" if name == VALUE else f"'{name}'"
            raise InputError(
                f"extensive: cells of different sizes are compared, so say whether {what} grows "
                f"with the cell: {example} for a total, such as the cell's energy, which is then "
                "ranked per site; false for one that does not, such as a band gap"
            )
    return [name for name in judged if stated and stated[name]]
