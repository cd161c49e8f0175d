"""The file in a launch directory where a job writes each result before the database gets it.

One JSON object a line: first the worker, then a result for each trial. The file's modification
time is the job's heartbeat.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mdts_workflows.campaign.storage.migrations.from_1 import read_result
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.evaluation.calculation import Calculation


def journal_path(directory: str | Path, job: str, launch_id: int) -> Path:
    """Jobs and their reruns may share a directory, so each launch has a file of its own."""
    return Path(directory) / f"mdts-{job}-{launch_id}.jsonl"


def trial_directory(journal: str | Path, number: int) -> Path:
    return Path(journal).with_suffix("") / f"trial-{number}"


def append(path: Path, entry: Document, sync: bool = False) -> None:
    """Half a line, as a full disk leaves it, is taken back: it would spoil the next."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
            if sync:
                file.flush()
                os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise


@dataclass
class Journal:
    touched: float
    worker: Document | None = None
    results: dict[str, Calculation] = field(default_factory=dict)


def read_journal(path: str | Path) -> Journal | None:
    """None if the file is not there, or not on a file system that this machine sees."""
    try:
        journal = Journal(Path(path).stat().st_mtime)
        lines = Path(path).read_bytes().splitlines()
    except OSError:
        return None
    for line in lines:
        with suppress(ValueError):  # a kill may cut the last line short
            entry = json.loads(line)
            journal.worker = entry.get("worker", journal.worker)
            if "trial" in entry:
                journal.results[entry["trial"]] = read_result(entry["result"])
    return journal
