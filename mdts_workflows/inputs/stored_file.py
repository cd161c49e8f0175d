"""A file that travels with the campaign as its contents, so that no worker needs the original."""

import base64
import hashlib
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, ValidationInfo, model_validator

from mdts_workflows.errors import InputError
from mdts_workflows.inputs.copies import own_copy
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

    is_verbatim: ClassVar[bool] = False  # else text loses the marks that Windows adds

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
        clean = _as_unix_text(data)
        packed = zlib.compress(data if cls.is_verbatim else clean)
        if len(packed) > MAX_STORED_BYTES:
            raise InputError(f"{path} is too large: {TOO_LARGE}")
        digest = hashlib.sha256(cls.essence(clean)).hexdigest()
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
        """This process's own copy, at one path. It is mended if anything has written to it."""
        return own_copy(self.name, self.contents, self.read)


class VerbatimFile(StoredFile):
    """For the user's own code, which may read any format: it gets every byte."""

    is_verbatim: ClassVar[bool] = True


def _as_unix_text(data: bytes) -> bytes:
    if re.search(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]", data):  # no text has these
        return data
    return re.sub(rb"\r\n?", b"\n", data.removeprefix(BOM_UTF8))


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
