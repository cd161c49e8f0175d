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
from mdts_workflows.campaign.definition.sources import ScreenSettings
from mdts_workflows.campaign.storage.documents import Screen
from mdts_workflows.campaign.storage.folder import files_as_found, follow_folder
from mdts_workflows.campaign.storage.leaders import goal_of
from mdts_workflows.campaign.storage.physics import Physics, describe_differences, frozen
from mdts_workflows.campaign.storage.screen import screen_name
from mdts_workflows.campaign.storage.store import Store, check_name, new_campaign
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.campaign.storage.unjudged import unknown_output
from mdts_workflows.errors import InputError, blaming
from mdts_workflows.evaluation.physics import objectives_of
from mdts_workflows.goals.base import Goal
from mdts_workflows.objectives.base import Objective
from mdts_workflows.objectives.energy import Energy
from mdts_workflows.objectives.kinds import ObjectiveKeys
from mdts_workflows.objectives.named import Objectives
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.extensive import goal_for, stated_growth
from mdts_workflows.search.screen import screen_settings
from mdts_workflows.search.search import Search

SCREEN_PACK = 10


@dataclass(frozen=True)
class Definition:
    name: str
    problem: Problem
    objectives: Objectives
    search: RunSettings
    queue: QueueSettings
    source: str = "Campaign"  # what an error message names
    screen: ScreenSettings | None = None
    is_as_stated: bool = True  # a stored one does not keep its `known`, `patterns` or `screen`
    is_screen: bool = False

    @classmethod
    def from_file(cls, path: Path) -> Self:
        file = CampaignFile.read(path)
        with blaming(str(path)):
            objectives = Objectives.of(file.objective, file.objectives)
        problem = file.build_problem(path)
        screen = ScreenSettings.read(file.screen, str(path), path.absolute().parent)
        return cls(
            file.name, problem, objectives, file.search, file.queue, str(path), screen
        ).checked()

    @classmethod
    def from_python(
        cls,
        name: str,
        problem: Problem,
        keys: Mapping[str, object],
        search: object,
        queue: object,
        screen: object = None,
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
            screen=ScreenSettings.read(screen, "Campaign"),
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
            is_as_stated=False,
        )

    def checked(self) -> Self:
        if not self.is_screen:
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
    def seeks_total(self) -> bool:
        """Whether the goal's first output is known to grow with the cell."""
        goal = self.search.judge
        return goal.needs_atoms or self.extensive.get(goal.outputs[0], False)

    @cached_property
    def computed_screen(self) -> Self | None:
        """The campaign that computes its screen, on the same problem."""
        if not (self.screen and self.screen.objective):
            return None
        screen, source = self.screen, f"{self.source}: screen"
        search = screen_settings(self._search_in_full, screen.budget)
        search |= {"symmetry": self.symmetry, "wall_time": self.search.wall_time}
        search["pack"] = screen.pack or max(1, min(SCREEN_PACK, search["budget"] // SCREEN_PACK))
        search |= {"parallel": screen.parallel, "unwatched": self.search.unwatched}
        own = QueueSettings.parse(screen.queue or {}, f"{source}: queue")
        return type(self)(
            screen_name(self.name),
            self.problem,
            Objectives.of(screen.objective, None),
            RunSettings.parse(search, source),
            self.queue.model_copy(update=own.model_dump(exclude_unset=True)),
            source,
            is_screen=True,
        ).checked()

    @property
    def stored_screen(self) -> Screen | None:
        """As it is until it has ended."""
        if not (screen := self.screen):
            return None
        source = screen.campaign and f"the campaign '{screen.campaign}'"
        computed = self.computed_screen
        return Screen(
            source=str(screen.path) if screen.path else source,
            head_start=screen.head_start,
            power=self.seeks_total - computed.seeks_total if computed else 0,
            ended=None,
        )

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
        ends = search.budget, search.target, search.patience, search.wall_time, search.stop_within
        if self.is_as_stated and not search.patterns and set(ends) == {None}:
            raise InputError(f"{self.source}: search.budget: say how many calculations to spend")
        with blaming(f"{self.source}: problem"):
            self.objectives.check_labels(self.problem)
        with blaming(f"{self.source}: search"):
            self.objectives.check_serve(search.judge, self.problem)
        self.new_search()
        self._settings()
        if self.screen:
            with blaming(f"{self.source}: screen"):
                self._check_screen_serves(self.screen)
        if self.computed_screen:
            self.computed_screen.check_can_run()

    def _check_screen_serves(self, screen: ScreenSettings) -> None:
        relaxes = any(isinstance(each, Energy) and each.relax for each in self.objectives.values())
        if screen.head_start and not relaxes:
            raise InputError("head_start: only an energy with `relax` starts from a geometry")
        if screen.head_start and screen.objective and not screen.objective.relaxation_key:
            raise InputError("head_start: the screen has no `relax`, and so no geometry to give")
        if self.search.patterns and (screen.objective or not screen.head_start):
            raise InputError("with `search.patterns` nothing is searched, so take the screen out")
        strategy = self.search.strategy
        if isinstance(strategy, str) and strategy != "guided" and not self.search.patterns:
            raise InputError(f"the strategy '{strategy}' learns nothing from it; use 'guided'")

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
        given = bool(self.search.patterns)
        roles = {"screen": self.stored_screen, "is_screen": self.is_screen, "given": given}
        store = Store.find(db, self.name) or Store.create(
            db,
            {**new_campaign(self.name, self.physics, self.objectives.units, **settings), **roles},
        )
        store.check_can_continue()
        self.check_matches(store)
        goal = self.search.judge
        is_new = not set(goal.outputs) <= set(goal_of(store.campaign()).outputs)
        if is_new and (unknown := unknown_output(store, goal)):
            raise InputError(f"{self.source}: search: {unknown}")
        follow_folder(store, self.physics, self.search.unwatched)
        if given or self.is_as_stated:
            store.update(given=given)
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
