"""Moving a campaign between databases.

A dump is gzip around a line with the format's version, then BSON: the campaign, and its trials.
"""

import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

import bson
from bson.codec_options import CodecOptions
from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument
from pymongo.database import Database

from mdts_workflows.campaign.storage.store import (
    FORMAT_VERSION,
    Store,
    check_format,
    check_name,
    new_campaign,
)
from mdts_workflows.campaign.storage.trial import Document, new_id
from mdts_workflows.errors import InputError
from mdts_workflows.results.files import replacing

_HEADING = b"mdts-workflows campaign, format "
_RAW = CodecOptions(RawBSONDocument)  # structures pass through without being decoded
_BATCH_BYTES = 8_000_000


def dump(store: Store, path: Path) -> int:
    """Returns the number of trials. It takes no lease, so the campaign may be running."""
    campaign = {**store.campaign(), "physics": store.physics()}
    if campaign["deleting"]:
        raise InputError(
            f"the campaign '{store.name}' is incomplete: it is being loaded or deleted"
        )
    if path.is_file() and path.stat().st_size and _version_of(path) is None:
        raise InputError(f"{path} exists and is not a dump; remove it or choose another name")
    campaign |= {"lease": {"revision": campaign["lease"]["revision"]}, "resident": None}
    trials = store.trials.find_raw_batches(store.where(), sort=[("number", 1)])
    count = 0
    with replacing(path) as draft, gzip.open(draft, "wb", compresslevel=1) as file:
        file.write(b"%s%d\n" % (_HEADING, FORMAT_VERSION) + bson.encode(campaign))
        for batch in cast("Iterator[bytes]", trials):
            file.write(batch)
            count += len(bson.decode_all(batch, _RAW))
    return count


def inspect_dump(path: Path) -> Document:
    """The campaign's document, once the whole file is known to be sound."""
    documents = _documents(path)
    campaign = next(documents, None)
    if campaign is None:
        raise InputError(f"{path} holds no campaign; make the dump again")
    for _ in documents:
        pass
    return bson.decode(campaign.raw)


def load(db: Database[Document], path: Path, dumped: Document, name: str) -> Store:
    """`dumped` is from `inspect_dump`. Fireworks stay behind, so pending trials get new ones."""
    check_name(name, "name")
    fresh = new_campaign(name, dumped["physics"], dumped["unit"], {})
    own = {key: fresh[key] for key in ("_id", "name", "lease", "paused_jobs")}
    # Until it is whole, no controller steps it, and `mdts delete` removes it.
    store = Store.create(db, {**dumped, **own, "deleting": True})
    if store.id != own["_id"]:
        raise InputError(
            f"this database already has a campaign named '{name}'; load this one under another "
            "name (--name), or remove that one with `mdts delete`"
        )
    try:
        revision, unsent = _insert_trials(store, path)
        revision = max(revision, dumped["lease"]["revision"])
        progress = {**dumped["progress"], "revision": revision, "planned": revision, "error": None}
        progress |= dict.fromkeys(("queued", "running", "paused", "overdue", "closing"), 0)
        lease = {**own["lease"], "revision": revision}
        store.update(deleting=False, lease=lease, progress={**progress, "unsent": unsent})
    except BaseException:
        store.trials.delete_many(store.where())
        store.campaigns.delete_one({"_id": store.id})
        raise
    return store


def _insert_trials(store: Store, path: Path) -> tuple[int, int]:
    """Returns the highest revision, and the number of jobs that need a Firework."""
    jobs: defaultdict[str, str] = defaultdict(new_id)
    batch: list[Document] = []
    revision, size, unsent = 0, 0, set()
    for raw in islice(_documents(path), 1, None):
        trial: Document = {**raw, "_id": new_id(), "campaign": store.name}
        trial |= {"fw_id": None, "reruns": 0}
        trial["job"] = trial["job"] and jobs[trial["job"]]
        trial["attempts"] = [{**attempt, "fw_id": None} for attempt in trial["attempts"]]
        if trial["state"] == "pending":
            trial["worker"] = None
            unsent.add(trial["job"])
        revision, size = max(revision, trial["revision"]), size + len(raw.raw)
        batch.append(trial)
        if size > _BATCH_BYTES:
            store.trials.insert_many(batch)
            batch, size = [], 0
    if batch:
        store.trials.insert_many(batch)
    return revision, len(unsent)


def _version_of(path: Path) -> int | None:
    """None if the file is no dump."""
    try:
        with gzip.open(path) as file:
            heading = re.fullmatch(_HEADING + rb"(\d+)\n", file.readline(100))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return int(heading[1]) if heading else None


def _documents(path: Path) -> Iterator[RawBSONDocument]:
    if (version := _version_of(path)) is None:
        raise InputError(f"{path} is not a file that `mdts dump` wrote, or only the start of one")
    check_format({"name": path, "format_version": version})
    try:
        with gzip.open(path) as file:
            file.readline()
            yield from bson.decode_file_iter(cast("BinaryIO", file), _RAW)
    except (gzip.BadGzipFile, EOFError, zlib.error, BSONError, ValueError):
        raise InputError(f"{path} is cut short or damaged; copy or dump it again") from None
