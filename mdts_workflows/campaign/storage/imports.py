"""The trials whose results came from `known`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pymongo import DeleteOne, UpdateOne

from mdts_workflows.campaign.storage.documents import TrialDocument
from mdts_workflows.campaign.storage.lease import Lease
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import NO_RESULT

_COMPARED = ["value", "atoms", "composition"]


class Imports:
    def __init__(self, store: Store) -> None:
        self._store = store
        # One that was rerun since has a result of its own.
        self._taken = store.where(state="done", known={"$exists": True}, started_at=None)

    def exist(self) -> bool:
        return self._store.trials.find_one(self._taken, ["_id"]) is not None

    def taken(self) -> list[TrialDocument]:
        fields = ["pattern", "known", "imported", "attempts", *_COMPARED]
        return list(self._store.find_trials(self._taken, fields))

    def first_own(self, count: int) -> list[TrialDocument]:
        own = self._store.where(state="done", started_at={"$ne": None})
        return list(self._store.find_trials(own, _COMPARED, sort=[("number", 1)], limit=count))

    def own_references(self) -> dict[str, float] | None:
        """The references' energies, as a calculation of the campaign's own found them."""
        query = self._store.where(state="done", imported=False)
        query["properties.references"] = {"$exists": True}
        found = self._store.trials.find_one(query, ["properties.references"])
        return dict(found["properties"]["references"]) if found else None

    def by_pattern(self, patterns: list[str]) -> dict[str, TrialDocument]:
        query = self._store.where(pattern={"$in": patterns})
        return {t["pattern"]: t for t in self._store.find_trials(query, {"structure": False})}

    def by_number(self, numbers: list[int]) -> Iterator[TrialDocument]:
        return self._store.find_trials(self._store.where(number={"$in": numbers}))

    def next_number(self) -> int:
        last = self._store.find_trials(
            self._store.where(), ["number"], sort=[("number", -1)], limit=1
        )
        return max((trial["number"] + 1 for trial in last), default=0)

    def withdraw(self, trials: Sequence[TrialDocument], lease: Lease) -> None:
        """One that had failed here is failed again. The others go, and may yet be proposed."""
        writes: list[DeleteOne | UpdateOne] = []
        for trial in trials:
            if trial["attempts"] and (last := trial["attempts"][-1])["state"] == "failed":
                values = {key: last.get(key, empty) for key, empty in NO_RESULT.items()}
                values |= {"state": "failed", "revision": lease.revision}
                undo = {"$set": values, "$unset": {"known": True}, "$pop": {"attempts": 1}}
                writes.append(UpdateOne({"_id": trial["_id"]}, undo))
            else:
                writes.append(DeleteOne({"_id": trial["_id"]}))
        if writes:
            lease.check()
            self._store.trials.bulk_write(writes)

    @contextmanager
    def announced(self) -> Iterator[None]:
        """Other processes rebuild their searches, since no revision tells of a removed trial."""
        mine = {"_id": self._store.id}
        news = {"$inc": {"physics_revision": 1}, "$unset": {"progress.leaders": True}}
        self._store.campaigns.update_one(mine, news)  # first, in case this process is killed
        yield
        self._store.campaigns.update_one(mine, news)
