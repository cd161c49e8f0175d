"""A campaign as its user states it, checked, and matched against what is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import bson
from bson.errors import BSONError
from pymongo.database import Database

from mdts_workflows.campaign.definition.file import CampaignFile
from mdts_workflows.campaign.definition.settings import QueueSettings, RunSettings
from mdts_workflows.campaign.storage.folder import files_as_found, follow_folder
from mdts_workflows.campaign.storage.leaders import goal_of
from mdts_workflows.campaign.storage.physics import Physics, describe_differences, frozen
from mdts_workflows.campaign.storage.store import Store, check_name, new_campaign
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.campaign.storage.unjudged import unknown_output
from mdts_workflows.errors import InputError, blaming
from mdts_workflows.evaluation.physics import objectives_of
from mdts_workflows.goals.base import Goal
from mdts_workflows.objectives.base import Objective
from mdts_workflows.objectives.kinds import ObjectiveKeys
from mdts_workflows.objectives.named import Objectives
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.extensive import goal_for, stated_growth
from mdts_workflows.search.search import Search


@dataclass(frozen=True)
class Definition:
    name: str
    problem: Problem
    objectives: Objectives
    search: RunSettings
    queue: QueueSettings
    source: str = "Campaign"  # what an error message names
    lists_all_known: bool = True  # a stored campaign does not keep its `known`

    @classmethod
    def from_file(cls, path: Path) -> Self:
        file = CampaignFile.read(path)
        with blaming(str(path)):
            objectives = Objectives.of(file.objective, file.objectives)
        problem = file.build_problem(path)
        return cls(file.name, problem, objectives, file.search, file.queue, str(path)).checked()

    @classmethod
    def from_python(
        cls, name: str, problem: Problem, keys: Mapping[str, object], search: object, queue: object
    ) -> Self:
        """`keys` has `objective` and `objectives`."""
        if not isinstance(problem, Problem):
            raise InputError(f"Campaign: problem: must be a Problem, not {type(problem).__name__}")
        stated = ObjectiveKeys.parse(keys, "Campaign")
        with blaming("Campaign"):
            objectives = Objectives.of(stated.objective, stated.objectives)
        return cls(
            name,
            problem,
            objectives,
            RunSettings.parse(search, "Campaign"),
            QueueSettings.parse(queue or {}, "Campaign: queue"),
        ).checked()

    @classmethod
    def from_store(cls, store: Store) -> Self:
        campaign, physics = store.campaign(), store.physics()
        return cls(
            store.name,
            Problem.from_dict(physics["problem"]),
            Objectives.from_stored(objectives_of(physics)),
            RunSettings.parse(campaign["search"], store.name),
            QueueSettings.parse(campaign["queue"], store.name),
            store.name,
            lists_all_known=False,
        )

    def checked(self) -> Self:
        check_name(self.name, f"{self.source}: name")
        with blaming(self.source):
            self.objectives.check(self.problem)
            return replace(self, problem=self.objectives.implied(self.problem))

    def with_settings(self, **changes: Any) -> Self:
        """The same physics with other run settings. None leaves a setting as it is."""
        given = {key: value for key, value in changes.items() if value is not None}
        search = RunSettings.parse({**dict(self.search), **given}, self.source)
        return replace(self, search=search)

    @property
    def objective(self) -> Objective:
        """The first, which gives `value`."""
        return self.objectives.first

    @property
    def symmetry(self) -> str:
        if self.problem.cells is None:
            return self.search.symmetry or self.objectives.symmetry
        with blaming(f"{self.source}: search"):
            return self.problem.symmetry_kind(self.search.symmetry)

    @property
    def goal(self) -> Goal:
        with blaming(f"{self.source}: search"):
            return goal_for(self.problem, self._search_in_full)

    @property
    def extensive(self) -> dict[str, bool]:
        """Which outputs grow with the cell, as the objectives know or the user says."""
        return stated_growth(self.search) | self.objectives.extensive

    @property
    def _search_in_full(self) -> RunSettings:
        grows = None if self.problem.cells is None else self.extensive
        return self.search.model_copy(update={"extensive": grows})

    @cached_property
    def physics(self) -> Physics:
        return frozen(self.problem.to_dict(), self.objectives.to_stored(), self.symmetry)

    def new_search(self) -> Search:
        """Also finds the faults that only show once the strategy is built."""
        settings = self._search_in_full.model_copy(update={"symmetry": self.symmetry})
        with blaming(f"{self.source}: search"):
            return Search.from_settings(self.problem, settings)

    def check_can_run(self) -> None:
        search = self.search
        if (search.budget, search.target, search.patience, search.wall_time) == (None,) * 4:
            raise InputError(f"{self.source}: search.budget: say how many calculations to spend")
        with blaming(f"{self.source}: problem"):
            self.objectives.check_labels(self.problem)
        with blaming(f"{self.source}: search"):
            self.objectives.check_serve(search.judge, self.problem)
        self.new_search()
        self._settings()

    def check_matches(self, store: Store) -> None:
        if differences := self.differences_from(store.physics()):
            raise InputError(
                f"{self.source}: the campaign '{self.name}' is stored with other physics, and "
                f"their values cannot be mixed:{differences}\n"
                "Give this one another name, or remove the stored one with `mdts delete`."
            )
        with blaming(self.source):
            self.check_files(store)

    def check_files(self, store: Store) -> None:
        """Refuses data files that are not as that campaign's calculations read them."""
        files_as_found(store, self.physics, self.search.unwatched)

    def save(self, db: Database[Document]) -> Store:
        """Create the campaign, or bring a stored one's run settings up to date."""
        settings = self._settings()
        store = Store.find(db, self.name) or Store.create(
            db, new_campaign(self.name, self.physics, self.objectives.units, **settings)
        )
        store.check_can_continue()
        self.check_matches(store)
        goal = self.search.judge
        is_new = not set(goal.outputs) <= set(goal_of(store.campaign()).outputs)
        if is_new and (unknown := unknown_output(store, goal)):
            raise InputError(f"{self.source}: search: {unknown}")
        follow_folder(store, self.physics, self.search.unwatched)
        store.update_settings(**settings, physics=self.physics)
        store.update(units=self.objectives.units)
        return store

    def differences_from(self, stored: Physics) -> str:
        was, first = (next(iter(objectives_of(each))) for each in (stored, self.physics))
        reordered = f"\n  objectives: the first, which gives `value`, was {was} and is now {first}"
        return describe_differences(stored, self.physics) or reordered * (was != first)

    def _settings(self) -> Document:
        settings = {}
        try:
            for key, section in [("search", self._search_in_full), ("queue", self.queue)]:
                settings[key] = section.model_dump(mode="json")
                bson.encode(settings[key])
        except (ValueError, OverflowError, BSONError) as error:
            raise InputError(f"{self.source}: {key}: cannot be stored: {error}") from None
        return settings
