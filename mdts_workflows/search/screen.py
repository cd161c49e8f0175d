"""A cheap objective's results, as a search of their own whose model serves the costly one."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from mdts_workflows.errors import CalculationError
from mdts_workflows.goals.table import VALUE
from mdts_workflows.search.record import Candidate, Known
from mdts_workflows.search.settings import SearchSettings

ScreenLike = Callable[[Any], float] | Iterable[Known | tuple[Any, ...]]

SCREEN_BUDGET = 100
FIRST_FAILURES = 5  # with no success yet, after which the function itself is at fault


class Asked(Protocol):
    failures: dict[int, str]

    def ask(self) -> list[Candidate]: ...

    def tell(self, candidate: Candidate, value: float) -> None: ...

    def fail(self, candidate: Candidate, reason: str) -> None: ...


def screen_settings(settings: SearchSettings, budget: int | None = None) -> dict[str, Any]:
    """Keywords for the search of a screen, whose value stands in for the goal's first output."""
    goal = settings.judge
    output, sign = next(iter(goal.signs.items()))
    stated = settings.extensive
    return {
        "goal": goal.word if goal.needs_atoms else "max" if sign > 0 else "min",
        "symmetry": settings.symmetry,
        "seed": settings.seed,
        "extensive": {VALUE: stated.get(output, False)} if isinstance(stated, dict) else stated,
        "budget": SCREEN_BUDGET if budget is None else budget,
    }


def run_screen(search: Asked, function: Callable[[Any], float]) -> None:
    """Spend the budget of a screen's `Search`. A calculation that raises has failed."""
    while batch := search.ask():
        try:
            value = function(batch[0].structure)
        except Exception as error:
            search.fail(batch[0], f"{type(error).__name__}: {error}")
        else:
            search.tell(batch[0], value)
        if len(search.failures) == batch[0].number + 1 >= FIRST_FAILURES:
            raise CalculationError(f"the screen has only failed, first with {search.failures[0]}")
