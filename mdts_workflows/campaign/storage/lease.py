"""The right to change a campaign's trials, held by one controller at a time.

Every time is the server's, since the clocks of a cluster's nodes differ. Each taking of the
lease has the next revision number, which stamps the trials written under it.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import cast

from pymongo import ReturnDocument
from pymongo.errors import PyMongoError

from mdts_workflows.campaign.storage.documents import FORMAT_VERSION, CampaignDocument
from mdts_workflows.campaign.storage.outage import is_outage, repeating
from mdts_workflows.campaign.storage.process import is_alive, this_process
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, new_id
from mdts_workflows.errors import MdtsError

LEASE_SECONDS = 30.0
FRESH_SECONDS = 0.5


class LeaseLost(MdtsError):
    """Another controller has taken over; this step must start again."""


class Lease:
    def __init__(self, store: Store, resident: bool = False) -> None:
        """A `resident` controller steps in a loop, and jobs leave the stepping to it."""
        self._store = store
        self._holder = {**this_process(), "token": new_id()}
        self.is_resident = resident
        self._renewed = 0.0
        self.campaign = cast(CampaignDocument, {})  # as it was when the lease was taken

    @property
    def revision(self) -> int:
        return int(self.campaign["lease"]["revision"])

    @property
    def now(self) -> datetime:
        """The server's time when the lease was taken."""
        taken: datetime = self.campaign["lease"]["taken"]
        return taken

    def recent_campaign(self) -> CampaignDocument:
        """The campaign's document, not read again if a step has only just brought it."""
        is_fresh = self.campaign and time.monotonic() - self._renewed < FRESH_SECONDS
        return self.campaign if is_fresh else self._store.campaign()

    def try_take(self, defer_to_resident: bool = False) -> bool:
        free = [
            {"$lt": ["$lease.until", "$$NOW"]},
            {"$eq": ["$lease.holder.token", self._holder["token"]]},
        ]
        conditions: list[Document] = [{"$or": free}]
        if defer_to_resident:
            conditions.append({"$lt": ["$resident.until", "$$NOW"]})
        taken = {"revision": {"$add": ["$lease.revision", 1]}, "taken": "$$NOW"}
        self._renewed = time.monotonic()
        campaign = self._store.campaigns.find_one_and_update(
            {
                "_id": self._store.id,
                "format_version": FORMAT_VERSION,
                "migrating": False,
                "$expr": {"$and": conditions},
            },
            [{"$set": {"lease": taken}}, self._extension()],
            projection={"physics": False},
            return_document=ReturnDocument.AFTER,
        )
        self.campaign = cast(CampaignDocument, campaign or {})
        return campaign is not None

    def clear_dead(self, campaign: CampaignDocument) -> None:
        """Don't wait for a lease to expire when its holder is known to be gone."""
        for role, term in (("lease", campaign["lease"]), ("resident", campaign["resident"])):
            holder = (term or {}).get("holder")
            if holder and is_alive(holder) is False:
                self._vacate(role, holder)

    @contextmanager
    def kept(self) -> Iterator[Document]:
        """Renew the taken lease until the block ends. Set the yielded fields on release."""
        outcome: Document = {}
        try:
            with repeating(self._renew, LEASE_SECONDS / 6):
                yield outcome
        except BaseException as error:
            if not is_outage(error):
                with suppress(PyMongoError):
                    self._vacate("lease", self._holder)
            raise
        self._vacate("lease", self._holder, outcome)

    def check(self) -> None:
        """Call before writing: a process that was suspended may no longer hold the lease."""
        if time.monotonic() - self._renewed > LEASE_SECONDS / 2 and not self._renew():
            raise LeaseLost(f"another controller took over the campaign '{self._store.name}'")

    def leave(self) -> None:
        """Stop being the resident controller."""
        self.is_resident = False
        self._vacate("resident", self._holder)

    def _renew(self) -> bool:
        asked = time.monotonic()
        mine = {"_id": self._store.id, "lease.holder.token": self._holder["token"]}
        if held := self._store.campaigns.update_one(mine, [self._extension()]).matched_count:
            self._renewed = asked
        return bool(held)

    def _extension(self) -> Document:
        term = {
            "holder": {"$literal": self._holder},
            "until": {"$add": ["$$NOW", int(1000 * LEASE_SECONDS)]},
        }
        return {"$set": {"lease": term, **({"resident": term} if self.is_resident else {})}}

    def _vacate(self, role: str, holder: Document, outcome: Document | None = None) -> None:
        self._store.campaigns.update_one(
            {"_id": self._store.id, f"{role}.holder.token": holder["token"]},
            {"$set": {f"{role}.holder": None, f"{role}.until": None, **(outcome or {})}},
        )
