"""Writing a file so that it is either complete or as it was."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mdts_workflows.drafts import draft_of
from mdts_workflows.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields where to write. That file takes the place of `path` if the block ends well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
        yield path
        return
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(target) as draft:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
