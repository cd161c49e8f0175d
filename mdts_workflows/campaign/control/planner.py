"""A `Search` that mirrors a campaign's stored trials, and proposes new ones."""

import time
from collections.abc import Iterable
from datetime import UTC
from functools import cached_property

from mdts_workflows.campaign.storage.physics import Physics
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, new_id, new_trial
from mdts_workflows.objectives.base import UsersOwn
from mdts_workflows.objectives.kinds import parse_objective
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.record import Known, Record
from mdts_workflows.search.search import Search
from mdts_workflows.search.settings import SearchSettings

ESTIMATES_KEPT = 100
_FIELDS = ["number", "labels", "pattern", "origin", "state", "value", "uncertainty", "seconds"]


class Planner:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._search: Search | None = None
        self._settings: Document = {}
        self._revision = -1
        self._newest: Document | None = None
        self.has_seen_failure = False
        self.has_news = False  # since the last `estimates`

    @cached_property
    def _physics(self) -> Physics:
        return self._store.physics()

    @cached_property
    def _problem(self) -> Problem:
        return Problem.from_dict(self._physics["problem"])

    @cached_property
    def _is_exact(self) -> bool:
        """However rugged a built-in objective's values, none of them is a lucky draw."""
        return not isinstance(parse_objective(self._physics["objective"]), UsersOwn)

    @property
    def search(self) -> Search:
        assert self._search is not None, "sync comes first"
        return self._search

    def forget(self) -> None:
        """After an interrupted step, the mirror may hold what the database does not."""
        self._search = None

    def sync(self, campaign: Document, revision: int) -> None:
        """Learn what has changed. No write stamped `revision` or less may still be to come."""
        settings = {key: campaign["search"][key] for key in SearchSettings.model_fields}
        if self._search is None or settings != self._settings:
            parsed = SearchSettings.parse({**settings, "symmetry": self._physics["symmetry"]})
            self._search = Search.from_settings(self._problem, parsed)
            self._settings, self._revision, self._newest = settings, -1, None
        self._search.started = campaign["started_at"].replace(tzinfo=UTC).timestamp()
        known = self._newest
        # The newest trial comes too: a database that crashed may have forgotten it.
        since = (
            [{"revision": {"$gt": self._revision}}, {"number": {"$gte": known["number"]}}]
            if known
            else [{}]
        )
        query = {"$or": [self._store.where(**condition) for condition in since]}
        records, intact = [], known is None
        for trial in self._store.trials.find(query, [*_FIELDS, "imported", "revision"]):
            intact = intact or trial["_id"] == (known or {})["_id"]
            if trial["revision"] > self._revision:
                records.append(_record(trial, self._is_exact))
            if self._newest is None or trial["number"] > self._newest["number"]:
                self._newest = trial
        if not intact:
            self.forget()
            self.sync(campaign, revision)
            return
        self._search.restore(sorted(records, key=lambda record: record.number))
        self._revision = revision
        self.has_seen_failure |= any(record.state == "failed" for record in records)
        self.has_news |= bool(records)

    def as_stored(self) -> Search:
        """The search as the last step left it, for a reader that holds no lease."""
        campaign = self._store.campaign()
        self.sync(campaign, campaign["progress"]["revision"])
        return self.search

    def propose(self, count: int) -> list[Document]:
        """Up to `count` new trials, as one job. They must be stored, or the mirror forgotten."""
        start = time.perf_counter()
        candidates = self.search.ask(count)
        seconds = (time.perf_counter() - start) / max(len(candidates), 1)
        job = new_id()
        return self._remember(
            new_trial(self._store.name, candidate.number, candidate.labels, candidate.key)
            | {
                "origin": candidate.origin,
                "prediction": candidate.prediction
                and dict(zip(("mean", "std"), candidate.prediction, strict=True)),
                "design_seconds": seconds,
                "job": job,
            }
            for candidate in candidates
        )

    def import_known(self, rows: Iterable[Known]) -> list[Document]:
        """Finished trials for those of `rows` that the campaign lacks."""
        problem = self._problem
        return self._remember(
            new_trial(self._store.name, record.number, record.labels, record.key)
            | {
                "state": "done",
                "imported": True,
                "origin": record.origin,
                "value": record.value,
                "uncertainty": record.uncertainty,
                "structure": problem.host and problem.build(record.labels).as_dict(),
            }
            for record in self.search.add_known(rows)
        )

    def estimates(self) -> list[tuple[int, float]]:
        """Under noise, the best trials' numbers with their estimated true values."""
        self.has_news = False
        if not self.search.noisy:
            return []
        return [(best.number, best.estimate) for best in self.search.ranking(ESTIMATES_KEPT)]

    def _remember(self, new: Iterable[Document]) -> list[Document]:
        trials = [{**trial, "revision": self._revision} for trial in new]
        self._newest = trials[-1] if trials else self._newest
        return trials


def _record(trial: Document, is_exact: bool) -> Record:
    return Record(
        number=trial["number"],
        labels=tuple(trial["labels"]),
        key=trial["pattern"],
        origin=trial["origin"],
        state=trial["state"],
        value=trial["value"],
        uncertainty=0.0 if is_exact else trial["uncertainty"],
        seconds=trial["seconds"],
        imported=trial["imported"],
    )
