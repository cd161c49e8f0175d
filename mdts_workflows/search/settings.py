"""The `search:` section of a campaign file, and the arguments of `Search`."""

from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any, Literal

from pydantic import Field

from mdts_workflows.inputs.settings import AnyCase, Settings

BUILT_IN = {
    "guided": ("guided.strategy", "Guided"),
    "mdts": ("mdts", "Mdts"),
    "bayes": ("bayes", "Bayes"),
    "random": ("blind", "Random"),
    "exhaustive": ("blind", "Exhaustive"),
}


class SearchSettings(Settings):
    goal: Annotated[Literal["min", "max"], AnyCase] = "min"
    strategy: Annotated[str, AnyCase] = "guided"
    options: dict[str, Any] = Field(default_factory=dict)
    symmetry: Annotated[Literal["crystal", "x", "y", "z", "none"] | None, AnyCase] = None
    budget: Annotated[int, Field(ge=0)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    effort: Annotated[Annotated[float, Field(gt=0)] | Literal["auto"], AnyCase] = 1.0
    target: float | None = None
    patience: Annotated[int, Field(ge=1)] | None = None
    wall_time: Annotated[float, Field(gt=0)] | None = None

    @property
    def strategy_name(self) -> str:
        return self.strategy

    def strategy_class(self) -> Callable[..., Any]:
        module, name = BUILT_IN[self.strategy]
        built_in: type = getattr(import_module(f"mdts_workflows.search.{module}"), name)
        return built_in
