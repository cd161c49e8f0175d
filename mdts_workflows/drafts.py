"""Writing a file so that it is either complete or as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields where to write. That file takes the place of `path` if the block ends well.

    The draft has the file's own name, from which writers take its format. It lies in a folder that
    only its owner can enter, and that no other writer shares, on this node or another.
    """
    with TemporaryDirectory(prefix=".mdts-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)
