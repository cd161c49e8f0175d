"""A campaign's life: create, run, watch, pause, retry and delete."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mdts_workflows.campaign.local.fworker import FWorkerLike, load_fworker
from mdts_workflows.campaign.storage.status import Status
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import STATES, Document, Trial
from mdts_workflows.database.connection import Database, LaunchPadLike, connect
from mdts_workflows.errors import CalculationError, InputError, suggest

if TYPE_CHECKING:
    from mdts_workflows.campaign.control.controller import Controller
    from mdts_workflows.campaign.definition.definition import Definition
    from mdts_workflows.objectives.base import Objective
    from mdts_workflows.problem.problem import Problem

RUNS_FOLDER = "mdts-runs"


class ManagedCampaign:
    """Nothing is stored until `run`, `submit` or `step`.

    `settings` are the keys of a campaign file's `search:` section, and `queue` is its `queue:`
    section. Heavy imports wait in the methods, so that reading a stored campaign is quick.
    """

    def __init__(
        self,
        name: str,
        problem: Problem,
        objective: Objective | Mapping[str, Any] | Callable[..., Any],
        *,
        launchpad: LaunchPadLike = None,
        queue: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        from mdts_workflows.campaign.definition.definition import Definition

        self._begin(
            name, launchpad, Definition.from_python(name, problem, objective, settings, queue)
        )

    def _begin(self, name: str, launchpad: LaunchPadLike, stated: Definition | None) -> Self:
        self.name, self._launchpad, self._stated = name, launchpad, stated
        self._store: Store | None = None
        self._is_saved = stated is None
        return self

    @classmethod
    def from_file(cls, path: str | Path, launchpad: LaunchPadLike = None, **settings: Any) -> Self:
        """`settings` replace those of the file's `search:` section."""
        from mdts_workflows.campaign.definition.definition import Definition

        stated = Definition.from_file(Path(path)).with_settings(**settings)
        return cls.__new__(cls)._begin(stated.name, launchpad, stated)

    @classmethod
    def open(cls, name: str, launchpad: LaunchPadLike = None) -> Self:
        """A stored campaign, with no file at hand."""
        campaign = cls.__new__(cls)._begin(name, launchpad, None)
        try:
            campaign._store = Store.open(campaign.database.db, name)
        except InputError:
            campaign.close()
            raise
        return campaign

    @cached_property
    def database(self) -> Database:
        return connect(self._launchpad, create=self._stated is not None)

    @property
    def store(self) -> Store:
        if store := self._find_store():
            return store
        raise InputError(f"the campaign '{self.name}' has not been run or submitted yet")

    @property
    def definition(self) -> Definition:
        from mdts_workflows.campaign.definition.definition import Definition

        self._stated = self._stated or Definition.from_store(self.store)
        return self._stated

    @property
    def problem(self) -> Problem:
        return self.definition.problem

    @property
    def objective(self) -> Objective:
        return self.definition.objective

    @property
    def folder(self) -> Path:
        """Where local workers calculate."""
        return Path.cwd() / RUNS_FOLDER / (re.sub(r"[^\w-]+", "_", self.name).strip("_") or "_")

    def run(
        self,
        workers: int | None = None,
        fworker: FWorkerLike = None,
        progress: Callable[[], None] | None = None,
        **settings: Any,
    ) -> Status:
        """Create or resume the campaign, and see it to its end. `settings` change its own.

        With `workers=0` the computing is left to `rlaunch` or `qlaunch`. `progress` is called
        after each step. Raises `CalculationError` if the campaign halts or nothing succeeds.
        """
        from mdts_workflows.campaign.control.controller import Controller
        from mdts_workflows.campaign.local.loop import run_to_end
        from mdts_workflows.campaign.local.workers import LocalWorkers, usable_cores
        from mdts_workflows.campaign.storage.halting import first_error

        if workers is not None and workers < 0:
            raise InputError(f"workers: must be 0 or more, not {workers}")
        chosen = load_fworker(fworker)
        self._start(workers or 1, **settings)
        store, database = self.store, self.database
        parallel = self.definition.search.parallel or workers or 1
        local = LocalWorkers(
            min(parallel, usable_cores() if workers is None else workers),
            self.folder,
            {**chosen, "launchpad": database.launchpad_settings(), "campaign_id": store.id},
        )
        controller = Controller(store, database.launchpad, resident=True)
        run_to_end(controller, local, database.revive, progress or (lambda: None))
        status = self.status()
        if fault := status.reason if status.state == "halted" else first_error(store):
            raise CalculationError(f"the campaign '{self.name}' stopped: {fault}")
        return status

    def submit(self, **settings: Any) -> Status:
        """Queue the campaign for `rlaunch` or `qlaunch`. A private database is left running."""
        self._start(1, **settings)
        self.database.keep_up()
        return self.step()

    def step(self) -> Status:
        """Collect results, retry lost jobs and fill the free slots, once."""
        if not self._is_saved:
            self._save()
        self._controller.step()
        return self.status()

    def evaluate(
        self, patterns: Sequence[Sequence[str]], fworker: FWorkerLike = None
    ) -> list[Document]:
        """Compute these lists of labels here, storing nothing. A failed one has a `failure`."""
        from mdts_workflows.campaign.definition.by_hand import evaluate

        return evaluate(self.definition, patterns, load_fworker(fworker)["env"])

    def pause(self) -> None:
        """Queue nothing more and hold what has not started. Running jobs finish, and count."""
        from mdts_workflows.campaign.control.commands import pause

        pause(self._controller)

    def resume(self, **settings: Any) -> Status:
        """Continue a campaign that was paused, has halted, or has stopped for lack of budget."""
        self._start(self.store.campaign()["workers"], **settings)
        return self.step()

    def retry(self, numbers: Sequence[int] = (), cancelled: bool = False) -> list[int]:
        """Queue these trials again, or else all failed ones, and the cancelled if asked."""
        from mdts_workflows.campaign.control.commands import retry

        states = ["failed", "cancelled"] if cancelled or numbers else ["failed"]
        retried = retry(self._controller, states, [int(number) for number in numbers])
        self._controller.step(propose=False)
        return retried

    def delete(self) -> None:
        """Remove the campaign, its trials and its Fireworks. Launch directories stay."""
        from mdts_workflows.campaign.control.commands import delete

        delete(self._controller)
        self._store, self._is_saved = None, False
        del self._controller

    def status(self) -> Status:
        return Status.of(self.store)

    @property
    def best(self) -> Trial | None:
        """The best trial; under noise, the one with the best `estimate`."""
        return next(iter(self.ranking(1)), None)

    def ranking(self, k: int = 10) -> list[Trial]:
        """The best `k` trials, best first."""
        store = self._find_store()
        return store.ranking(k) if store else []

    def trials(self, state: str | None = None) -> list[Trial]:
        """All trials, or those in `state`, by number."""
        if state is not None and state not in STATES:
            raise InputError(f"there is no state '{state}'; {suggest(state, STATES)}")
        store = self._find_store()
        return store.all_trials(state) if store else []

    def close(self) -> None:
        """Let go of the database. A private one stops if nothing else needs it."""
        if database := self.__dict__.pop("database", None):
            database.close()
        self.__dict__.pop("_controller", None)
        self._store = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Campaign {self.name!r}>"

    @cached_property
    def _controller(self) -> Controller:
        from mdts_workflows.campaign.control.controller import Controller

        return Controller(self.store, self.database.launchpad)

    def _find_store(self) -> Store | None:
        if self._store is None and (store := Store.find(self.database.db, self.name)):
            if self._stated:
                self._stated.check_matches(store)
            self._store = store
        return self._store

    def _start(self, workers: int, /, **settings: Any) -> None:
        from mdts_workflows.campaign.control.commands import resume

        self._stated = self.definition.with_settings(**settings)
        self._save()
        self.store.update(workers=workers)
        resume(self._controller)

    def _save(self) -> None:
        definition = self.definition
        definition.check_can_run()
        known = definition.known_from_files()
        known += definition.known_from_campaigns(self.database.db)
        self._store = definition.save(self.database.db)
        if known:
            self._controller.import_known(known)
        self._is_saved = True
