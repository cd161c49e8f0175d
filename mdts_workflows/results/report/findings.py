"""A campaign as the report reads it, once, and the parts that a goal's answer is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mdts_workflows.arrays import Ints
from mdts_workflows.campaign.control.planner import Planner
from mdts_workflows.campaign.control.ranking import ranking
from mdts_workflows.campaign.definition.definition import Definition
from mdts_workflows.campaign.status import Status
from mdts_workflows.campaign.storage.columns import named_columns
from mdts_workflows.campaign.storage.leaders import LEADERS_KEPT, table_of
from mdts_workflows.campaign.storage.screen import screen_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.goals.table import Table
from mdts_workflows.results.report.charts import Chart
from mdts_workflows.results.report.methods import versions_used
from mdts_workflows.results.report.quantities import Quantity, counted
from mdts_workflows.results.report.sites import MOST_TRIALS
from mdts_workflows.results.trace import TRACE_FIELDS, frame_of, trace_of
from mdts_workflows.search.search import Search

_COLUMNS = (*TRACE_FIELDS, "predicted", "predicted_std", "host", "losses", "versions")
_MOST_OF_A_FRONT = 60


@dataclass(frozen=True)
class Panel:
    id: str
    title: str
    chart: Chart
    note: str = ""


@dataclass(frozen=True)
class Answer:
    """The first tile, the charts beside and after the structure, and the table under them."""

    heading: str
    figure: str
    unit: str = ""
    remark: str = ""
    panels: Sequence[Panel] = ()
    progress: Sequence[Panel] = ()
    table_title: str = ""
    rows: Sequence[Trial] = ()
    columns: dict[str, list[str]] = field(default_factory=dict)


def note_of(sentences: Mapping[str, object]) -> str:
    """Those whose condition holds."""
    return " ".join(sentence for sentence, holds in sentences.items() if holds)


class Findings:
    def __init__(self, store: Store) -> None:
        self.store, self.definition = store, Definition.from_store(store)
        self.problem, self.status = self.definition.problem, Status.of(store)
        self.goal = self.status.judge  # with the phases that an objective has computed
        self.leaders = ranking(store, MOST_TRIALS if self.goal.is_plain else LEADERS_KEPT)
        columns = named_columns(store, _COLUMNS)
        self.versions = versions_used(columns.pop("versions"))
        self.trials = frame_of(columns)
        self.done = self.trials[self.trials["state"] == "done"].sort_values("number")
        self.quantities = [Quantity.of(self.definition, name) for name in self.goal.outputs]

    @cached_property
    def numbers(self) -> Ints:
        return np.asarray(self.done["number"])

    @cached_property
    def table(self) -> Table:
        """A row for each of `done`."""
        facts = (self.done[name].tolist() for name in ("outputs", "atoms", "sites"))
        return table_of(self.goal, *facts)

    @cached_property
    def trace(self) -> pd.DataFrame:
        return trace_of(self.trials, self.goal)

    @cached_property
    def search(self) -> Search:
        return Planner(self.store).as_stored()

    @cached_property
    def screen(self) -> Definition | None:
        """Of one that is computed."""
        is_computed = self.status.screen and not self.status.screen.source
        store = screen_of(self.store) if is_computed else None
        return Definition.from_store(store) if store else None

    @property
    def is_noisy(self) -> bool:
        return any(trial.estimate is not None for trial in self.leaders)

    @cached_property
    def front(self) -> list[Trial]:
        """An even sample of a long one."""
        front = self.status.front
        rows = np.linspace(0, len(front) - 1, min(len(front), _MOST_OF_A_FRONT)).round()
        return [front[int(row)] for row in rows]

    def front_title(self, whole: str) -> str:
        is_sample = len(self.front) < len(self.status.front)
        return f"{whole}: an even sample of {len(self.front)}" if is_sample else whole

    def stated(self, trial: Trial) -> str:
        return "; ".join(quantity.stated(trial) for quantity in self.quantities)

    def found_after(self, trials: Sequence[Trial]) -> str:
        """When the last of these was found."""
        computed = [trial.number for trial in trials if not trial.imported]
        count = self.trace["evaluation"][self.trace["number"].isin(computed)].max()
        if not computed:
            return "imported"
        return f"{'the last ' * (len(trials) > 1)}found after {counted(int(count), 'evaluation')}"
