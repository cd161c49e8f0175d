"""A whole campaign's documents, out of one database and into another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

import bson
from bson.errors import InvalidBSON
from bson.raw_bson import RawBSONDocument
from pymongo.database import Database

from mdts_workflows.campaign.storage.atoms import AtomCounter
from mdts_workflows.campaign.storage.bulk import collecting_rarely
from mdts_workflows.campaign.storage.migrations import from_1
from mdts_workflows.campaign.storage.store import Store, check_name, new_campaign
from mdts_workflows.campaign.storage.trial import Document, new_id
from mdts_workflows.errors import InputError

_BATCH_BYTES = 8_000_000
# What loading reads or changes. A dump has these first, then `pattern`, so that the rest of a
# trial need not be decoded.
_HEAD = ("_id", "campaign", "state", "revision", "job", "fw_id", "worker", "reruns", "attempts")
_PATTERN_FIELD = b"\x02pattern\x00"


def copy_out(store: Store) -> tuple[Document, Iterator[bytes]]:
    """The campaign's document, and batches of its trials as BSON. It may be running."""
    campaign: Document = {**store.campaign(), "physics": store.physics()}
    if campaign["deleting"]:
        raise InputError(
            f"the campaign '{store.name}' is incomplete: it is being loaded or deleted"
        )
    campaign |= {"lease": {"revision": campaign["lease"]["revision"]}, "resident": None}
    reordered = {"$mergeObjects": [dict.fromkeys([*_HEAD, "pattern"]), "$$ROOT"]}
    stages: list[Document] = [{"$match": store.where()}, {"$sort": {"number": 1}}]
    trials = store.trials.aggregate_raw_batches(
        [*stages, {"$replaceWith": reordered}], allowDiskUse=True
    )
    return campaign, cast("Iterator[bytes]", trials)


def copy_in(
    db: Database[Document], dumped: Document, trials: Iterable[RawBSONDocument], name: str
) -> Store:
    """They may be of format 1. Fireworks stay behind, so pending trials get new ones."""
    check_name(name, "name")
    if is_old := dumped["format_version"] == 1:
        dumped = dumped | from_1.campaign_changes(dumped)
    fresh = new_campaign(name, dumped["physics"], dumped["units"], {}, {})
    own: Document = {key: fresh.get(key) for key in ("_id", "name", "lease", "paused_jobs")}
    # Until it is whole, no controller steps it, and `mdts delete` removes it.
    store = Store.create(db, {**dumped, **own, "deleting": True})
    if store.id != own["_id"]:
        raise InputError(
            f"this database already has a campaign named '{name}'; load this one under another "
            "name (--name), or remove that one with `mdts delete`"
        )
    try:
        with collecting_rarely():
            revision, unsent = _insert_trials(store, trials, is_old)
        revision = max(revision, dumped["lease"]["revision"])
        progress = {**dumped["progress"], "revision": revision, "planned": revision, "error": None}
        progress |= dict.fromkeys(("queued", "running", "paused", "overdue", "closing"), 0)
        lease = {**own["lease"], "revision": revision}
        store.update(deleting=False, lease=lease, progress={**progress, "unsent": unsent})
    except BaseException:
        store.remove()
        raise
    return store


def _insert_trials(
    store: Store, trials: Iterable[RawBSONDocument], is_old: bool
) -> tuple[int, int]:
    """Returns the highest revision, and the number of jobs that need a Firework."""
    jobs: defaultdict[str, str] = defaultdict(new_id)
    batch: list[Any] = []
    revision, size, unsent = 0, 0, set()
    count_atoms = AtomCounter(store.physics()["problem"])
    for raw in trials:
        trial, rest = _split(bytes(raw.raw), is_old)
        trial |= {"_id": new_id(), "campaign": store.name}
        if is_old:
            trial |= from_1.trial_changes(trial, count_atoms)
        trial |= {"fw_id": None, "reruns": 0}
        trial["job"] = trial["job"] and jobs[trial["job"]]
        trial["attempts"] = [{**attempt, "fw_id": None} for attempt in trial["attempts"]]
        if trial["state"] == "pending":
            trial["worker"] = None
            unsent.add(trial["job"])
        revision, size = max(revision, trial["revision"]), size + len(raw.raw)
        batch.append(RawBSONDocument(_document(bson.encode(trial)[4:-1] + rest)) if rest else trial)
        if size > _BATCH_BYTES:
            store.trials.insert_many(batch)
            batch, size = [], 0
    if batch:
        store.trials.insert_many(batch)
    return revision, len(unsent)


def _split(raw: bytes, wholly: bool) -> tuple[Document, bytes]:
    """A trial's `_HEAD` or more, decoded, and the BSON of its other fields."""
    if not wholly and (cut := raw.find(_PATTERN_FIELD)) > 0:
        with suppress(InvalidBSON):  # an earlier attempt has a property of that name
            head = bson.decode(_document(raw[4:cut]))
            if tuple(head) == _HEAD:
                return head, raw[cut:-1]
    return bson.decode(raw), b""


def _document(fields: bytes) -> bytes:
    return (len(fields) + 5).to_bytes(4, "little") + fields + b"\0"
