"""A campaign's documents in `mdts_campaigns` and `mdts_trials`."""

from typing import Any, Self

from pymongo import ASCENDING, IndexModel
from pymongo.collection import Collection
from pymongo.database import Database

from mdts_workflows.campaign.storage.physics import Physics
from mdts_workflows.campaign.storage.trial import STATES, STRUCTURES, Document, Trial, new_id, now
from mdts_workflows.errors import InputError, MdtsError, suggest

FORMAT_VERSION = 1
MAX_NAME = 100

TRIAL_INDEXES = [
    IndexModel(["campaign", "number"], unique=True),
    IndexModel(["campaign", "pattern"], unique=True),
    IndexModel(["campaign", "state", "value", "number"]),
    IndexModel(["campaign", "revision"]),
    IndexModel(["campaign", "imported"], partialFilterExpression={"imported": True}),
    IndexModel(["job"]),
]
# Partial, so that other people's Fireworks are in neither.
FIREWORK_INDEXES = [
    IndexModel(keys, unique=unique, partialFilterExpression={keys[0]: {"$exists": True}})
    for keys, unique in [(["spec.mdts.job"], True), (["spec.mdts.campaign_id", "state"], False)]
]


class CampaignDeleted(MdtsError):
    """The campaign is no longer in the database."""


def campaign_names(db: Database[Document]) -> list[str]:
    return sorted(db.mdts_campaigns.distinct("name"))


def ensure_indexes(db: Database[Document]) -> None:
    db.mdts_campaigns.create_index("name", unique=True)
    db.mdts_trials.create_indexes(TRIAL_INDEXES)
    db.fireworks.create_indexes(FIREWORK_INDEXES)


def check_format(campaign: Document) -> None:
    if campaign["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"the campaign '{campaign['name']}' is stored in format {campaign['format_version']}, "
            f"and this mdts-workflows knows formats up to {FORMAT_VERSION}; upgrade it"
        )


def check_name(name: object, key: str) -> None:
    if not isinstance(name, str) or not (name.strip() and name.isprintable()):
        raise InputError(f"{key}: must be one line of text, not {name!r}")
    if len(name) > MAX_NAME:
        raise InputError(f"{key}: may have at most {MAX_NAME} characters")


def new_campaign(name: str, physics: Physics, unit: str, settings: Document) -> Document:
    return {
        "_id": new_id(),
        "name": name,
        "format_version": FORMAT_VERSION,
        "physics": physics,
        "physics_revision": 0,
        "unit": unit,
        "worker_files": [],
        "created_at": now(),
        "started_at": now(),
        "workers": 1,
        "paused": False,
        "paused_jobs": [],
        "resumed_revision": 0,
        "deleting": False,
        "lease": {"revision": 0, "holder": None, "until": None},
        "resident": None,
        "progress": {"revision": 0, "planned": 0},
        **settings,
    }


class Store:
    """One campaign's part of the two collections."""

    def __init__(self, db: Database[Document], campaign_id: str, name: str) -> None:
        self.db, self.id, self.name = db, campaign_id, name

    @property
    def campaigns(self) -> Collection[Document]:
        return self.db.mdts_campaigns

    @property
    def trials(self) -> Collection[Document]:
        return self.db.mdts_trials

    @classmethod
    def find(cls, db: Database[Document], name: str) -> Self | None:
        campaign = db.mdts_campaigns.find_one({"name": name}, ["name", "format_version"])
        if campaign is None:
            return None
        check_format(campaign)
        return cls(db, campaign["_id"], name)

    @classmethod
    def with_id(cls, db: Database[Document], campaign_id: str) -> Self:
        return cls(db, campaign_id, cls(db, campaign_id, campaign_id).campaign()["name"])

    @classmethod
    def open(cls, db: Database[Document], name: str) -> Self:
        if store := cls.find(db, name):
            return store
        names = campaign_names(db)
        advice = suggest(name, names) if names else "this database holds none"
        raise InputError(f"there is no campaign named '{name}'; {advice}")

    @classmethod
    def create(cls, db: Database[Document], campaign: Document) -> Self:
        """Store `campaign`, unless one of its name is there; return whichever is stored."""
        ensure_indexes(db)
        name = campaign["name"]
        db.mdts_campaigns.update_one({"name": name}, {"$setOnInsert": campaign}, upsert=True)
        return cls.open(db, name)

    def campaign(self) -> Document:
        """The campaign's document without its physics, which may be megabytes."""
        return self._read({"physics": False})

    def physics(self) -> Physics:
        physics: Physics = self._read(["name", "format_version", "physics"])["physics"]
        return physics

    def _read(self, projection: Any) -> Document:
        campaign = self.campaigns.find_one({"_id": self.id}, projection)
        if campaign is None:
            raise CampaignDeleted(f"the campaign '{self.name}' has been deleted")
        check_format(campaign)
        return campaign

    def update(self, **values: Any) -> None:
        self.campaigns.update_one(
            {"_id": self.id, "format_version": FORMAT_VERSION}, {"$set": values}
        )

    def where(self, **conditions: Any) -> Document:
        """A filter for this campaign's trials."""
        return {"campaign": self.name, **conditions}

    def counts(self) -> dict[str, int]:
        counts = {state: self.trials.count_documents(self.where(state=state)) for state in STATES}
        return {**counts, "imported": self.trials.count_documents(self.where(imported=True))}

    def all_trials(self, state: str | None = None) -> list[Trial]:
        """By number. Structures are most of a trial's size, so each is fetched when it is used."""
        query = self.where(state=state) if state else self.where()
        found = self.trials.find(query, dict.fromkeys(STRUCTURES, False), sort=[("number", 1)])
        return [Trial.from_document(trial, collection=self.trials) for trial in found]

    def ranking(self, k: int) -> list[Trial]:
        """The best `k` trials: by the controller's estimates under noise, else by value."""
        campaign = self.campaign()
        estimates = dict(campaign["progress"].get("estimates", [])[:k])
        estimated = self.trials.find(self.where(state="done", number={"$in": list(estimates)}))
        by_number = {trial["number"]: trial for trial in estimated} if estimates else {}
        best = [
            Trial.from_document(by_number[n], estimates[n]) for n in estimates if n in by_number
        ]
        if len(best) < k:
            sign = ASCENDING if campaign["search"]["goal"] == "min" else -ASCENDING
            rest = self.trials.find(self.where(state="done", number={"$nin": list(by_number)}))
            best += map(
                Trial.from_document,
                rest.sort([("value", sign), ("number", sign)]).limit(k - len(best)),
            )
        return best
