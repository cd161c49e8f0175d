"""Moving a campaign between databases.

A dump is gzip around a line with the format's version, then BSON: the campaign, its trials, and
its screen's trials.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

import bson
from bson.codec_options import CodecOptions
from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument
from pymongo.database import Database

from mdts_workflows.campaign.storage.copying import copy_in, copy_out
from mdts_workflows.campaign.storage.documents import FORMAT_VERSION
from mdts_workflows.campaign.storage.hull import create_view, current_levels, keep_levels
from mdts_workflows.campaign.storage.migrations.in_place import check_format
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.errors import InputError
from mdts_workflows.results.files import replacing

_HEADING = b"mdts-workflows campaign, format "
_CHECKED_FIRST = 1000  # trials
_RAW = CodecOptions(RawBSONDocument)  # structures pass through without being decoded


def dump(store: Store, path: Path) -> int:
    """Returns the number of trials. It takes no lease, so the campaign may be running."""
    campaign, trials, screened = copy_out(store)
    if path.is_file() and path.stat().st_size and _version_of(path) is None:
        raise InputError(f"{path} exists and is not a dump; remove it or choose another name")
    count = 0
    with replacing(path) as draft, gzip.open(draft, "wb", compresslevel=1) as file:
        file.write(b"%s%d\n" % (_HEADING, FORMAT_VERSION) + bson.encode(campaign))
        for batch in trials:
            file.write(batch)
            count += len(bson.decode_all(batch, _RAW))
        file.writelines(screened)
    return count


def inspect_dump(path: Path) -> Document:
    """The campaign's document. A fault late in a large file shows only in `load`, which undoes."""
    documents = _documents(path)
    campaign = next(documents, None)
    if campaign is None:
        raise InputError(f"{path} holds no campaign; make the dump again")
    for _ in islice(documents, _CHECKED_FIRST):
        pass
    return bson.decode(campaign.raw)


def load(db: Database[Document], path: Path, dumped: Document, name: str | None) -> Store:
    """`dumped` is from `inspect_dump`."""
    trials = islice(_documents(path), 1, None)
    store = copy_in(db, dumped, trials, dumped["name"] if name is None else name)
    if levels := current_levels(store):
        create_view(store)
        keep_levels(store, store.campaign(), levels, store.latest_revision())
    return store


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
        raise InputError(f"{path} is not a file that `mdts dump` wrote, or is cut short or damaged")
    check_format(path, version)
    try:
        with gzip.open(path) as unpacked, BufferedReader(unpacked, 1 << 20) as file:
            file.readline()
            yield from bson.decode_file_iter(cast("BinaryIO", file), _RAW)
    except (gzip.BadGzipFile, EOFError, zlib.error, BSONError, ValueError):
        raise InputError(f"{path} is cut short or damaged; copy or dump it again") from None
