"""A file that travels with the campaign as its contents, so that no worker needs the original."""

import base64
import hashlib
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field, ValidationInfo, model_validator

from mdts_workflows.errors import InputError
from mdts_workflows.inputs.paths import expand_home
from mdts_workflows.inputs.settings import Settings, folder_of

# As base64, this leaves room for the rest of the campaign in a 16 MB MongoDB document.
MAX_STORED_BYTES = 10_000_000
MAX_FILE_BYTES = 10 * MAX_STORED_BYTES
TOO_LARGE = (
    f"stored files may total {MAX_STORED_BYTES / 1e6:.0f} MB compressed; keep a larger one on "
    "the workers, and name it under `worker_files`"
)


class StoredFile(Settings):
    """Made from a path. `digest` stands for `contents` when two campaigns are compared."""

    name: str = Field(pattern=r"^[^/]+$")
    digest: str
    contents: str = Field(repr=False)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, Mapping):
            return value
        if not isinstance(value, str | Path):
            raise InputError(f"give a file's path, not {value!r:.80}")
        path = cls.locate(expand_home(value), folder_of(info))
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{path} is too large: {TOO_LARGE}")
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if not data:
            raise InputError(f"{path} is empty")
        if b"\0" not in data:
            data = re.sub(rb"\r\n?", b"\n", data.removeprefix(BOM_UTF8))
        packed = zlib.compress(data)
        if len(packed) > MAX_STORED_BYTES:
            raise InputError(f"{path} is too large: {TOO_LARGE}")
        digest = hashlib.sha256(cls.essence(data)).hexdigest()
        return {"name": path.name, "digest": digest, "contents": base64.b64encode(packed).decode()}

    @classmethod
    def locate(cls, path: Path, folder: Path) -> Path:
        """The file that the user means by `path`."""
        return folder / path

    @classmethod
    def essence(cls, data: bytes) -> bytes:
        """The part of the file that can change a result."""
        return data

    def read(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.contents))

    def write(self, directory: Path) -> Path:
        path = directory / self.name
        path.write_bytes(self.read())
        return path

    def cached_path(self) -> Path:
        """A copy on this machine, shared by all calculations."""
        name = f"file_{hashlib.sha256(self.contents.encode()).hexdigest()[:32]}"
        return cached_copy(name, {self.name: self.read()}) / self.name


def cached_copy(name: str, files: Mapping[str, bytes]) -> Path:
    """A folder that holds `files` whole, however many processes ask at once."""
    from mdts_workflows.cache import cache_folder

    try:
        return _fill(cache_folder() / "stored" / name, files)
    except OSError:  # compute nodes often mount the home folder read-only
        return _fill(Path(_own_cache().name) / name, files)


@cache
def _own_cache() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="mdts-")


def _fill(folder: Path, files: Mapping[str, bytes]) -> Path:
    for relative, data in files.items():
        path = folder / relative
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{os.urandom(8).hex()}")
            draft.write_bytes(data)
            draft.replace(path)
    return folder


def stored_bytes(dump: object) -> int:
    """How much the stored files in a dump of settings take, compressed."""
    if isinstance(dump, list):
        return sum(map(stored_bytes, dump))
    if not isinstance(dump, dict):
        return 0
    if "digest" in dump and isinstance(dump.get("contents"), str):
        return len(dump["contents"]) * 3 // 4
    return stored_bytes(list(dump.values()))


def without_contents(dump: Any) -> Any:
    """A dump of settings with each stored file or function reduced to its name and digest."""
    if isinstance(dump, list):
        return [without_contents(item) for item in dump]
    if not isinstance(dump, dict):
        return dump
    skipped = ("contents", "location") if "digest" in dump else ()
    return {key: without_contents(value) for key, value in dump.items() if key not in skipped}
