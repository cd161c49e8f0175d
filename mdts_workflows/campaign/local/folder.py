"""Where a campaign's local workers calculate."""

import re
from pathlib import Path
from zlib import crc32

RUNS_FOLDER = "mdts-runs"
MAX_FOLDER_BYTES = 240  # a file's name stops at 255


def runs_folder(name: str) -> Path:
    word = re.sub(r"[^\w-]+", "_", name).strip("_") or "_"
    if len(word.encode()) > MAX_FOLDER_BYTES:
        word = f"{word[:40]}-{crc32(word.encode()):08x}"
    return Path.cwd() / RUNS_FOLDER / word
