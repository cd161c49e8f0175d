"""What an output is called on an axis, and how it is compared between cells."""

import re
from dataclasses import dataclass
from typing import Self

from mdts_workflows.campaign.definition.definition import Definition
from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.goals.figures import figures, grid_error
from mdts_workflows.goals.table import VALUE
from mdts_workflows.objectives.base import Objective

_NOUNS = {"energy": "energy", "conductance": "conductance", "ewald": "electrostatic energy"}
_VERB = re.compile(r"^(calc|calculate|compute|evaluate|get|main|objective|run)(_|$)")


@dataclass(frozen=True)
class Quantity:
    output: str
    noun: str
    unit: str
    is_per_site: bool = False

    @classmethod
    def of(cls, definition: Definition, output: str) -> Self:
        noun = _noun(definition.objective) if output == VALUE else output
        unit = definition.objectives.units.get(output, "")
        is_per_site = output in definition.goal.extensive
        return cls(output, noun, f"{unit} a site".strip() if is_per_site else unit, is_per_site)

    @property
    def heading(self) -> str:
        return self.noun.capitalize() if self.noun.islower() else self.noun

    @property
    def title(self) -> str:
        return f"{self.heading} ({self.unit})" if self.unit else self.heading

    def divisor(self, trial: Trial) -> int:
        return int(trial.document["sites"]) if self.is_per_site else 1

    def measured(self, trial: Trial) -> float:
        return trial.outputs[self.output] / self.divisor(trial)

    def figure(self, trial: Trial, style: str = ".7g") -> str:
        if of_grid := grid_error(trial.properties, self.output):
            return " ± ".join(figures(self.measured(trial), of_grid))
        error = trial.errors.get(self.output)
        spread = f" ± {error / self.divisor(trial):.2g}" if error else ""
        return f"{self.measured(trial):{style}}{spread}"

    def stated(self, trial: Trial) -> str:
        return f"{self.noun} {self.figure(trial)} {self.unit}".strip()


def _noun(objective: Objective) -> str:
    """A user's value goes by the name of their function, or of their script's variable."""
    if getattr(objective, "references", None):
        return "formation energy"
    if function := getattr(objective, "function", None):
        name = _VERB.sub("", function.name.rpartition(":")[2]) or VALUE
    else:
        name = _NOUNS.get(objective.kind) or getattr(objective, "value", VALUE)
    return str(name).replace("_", " ").strip()


def subscript(formula: str) -> str:
    return formula.translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
