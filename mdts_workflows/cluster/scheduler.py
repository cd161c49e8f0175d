"""Asks the batch scheduler whether it still knows the jobs that FireWorks submitted."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

ANSWER_SECONDS = 20

_SLURM_ENDED = {"BF", "CA", "CD", "DL", "F", "NF", "OOM", "PR", "TO"}
_PBS_ENDED = {"C", "F", "X"}


def can_ask_about(launch_dir: str) -> bool:
    """Not about another cluster's job, nor a colleague's, which a site may hide from this user."""
    try:
        return Path(launch_dir).stat().st_uid == os.getuid()
    except OSError:
        return False


def jobs_are_gone(reservation_ids: Iterable[str | int]) -> dict[str, bool | None]:
    """By id: True if the job has ended, False if it waits or runs, None if there is no telling.

    Ask only about jobs that pass `can_ask_about`. Read their ids from the database before calling
    this, and their files after, so that one that starts or ends meanwhile is not taken for lost.
    """
    ids = [str(reservation_id) for reservation_id in reservation_ids]
    alive = _live_jobs(set(ids)) if any(job.isdecimal() for job in ids) else None
    return {job: job not in alive if alive is not None and job.isdecimal() else None for job in ids}


def _live_jobs(wanted: set[str]) -> set[str] | None:
    # All jobs are listed, because asking for an id that has ended is an error, which could not
    # be told from a scheduler that is down.
    if shutil.which("squeue"):
        return _slurm_jobs_anywhere(wanted)
    return _pbs_jobs() if shutil.which("qstat") else None


def _slurm_jobs_anywhere(wanted: set[str]) -> set[str] | None:
    """A job that was sent with `--clusters` is unknown to this cluster's controller."""
    here = _slurm_jobs()
    if here is None or wanted <= here:
        return here
    if (everywhere := _slurm_jobs("--clusters=all")) is not None:
        return here | everywhere
    # Other clusters are reached through slurmdbd, so a site without one has none.
    settings = "\n".join(_ask("scontrol", "show", "config") or ())
    return None if "accounting_storage/slurmdbd" in settings else here


def _slurm_jobs(*options: str) -> set[str] | None:
    lines = _ask(
        "squeue", *options, "--all", f"--user={os.getuid()}", "--states=all", "--format=%F %t"
    )
    listing = [line for line in lines or () if not line.startswith("CLUSTER:")]
    if not listing or len(listing[0].split()) != 2:  # the heading, there even with no jobs
        return None
    rows = [line.split() for line in listing[1:]]
    return {row[0] for row in rows if row and row[-1] not in _SLURM_ENDED}


def _pbs_jobs() -> set[str] | None:
    listing = _ask("qstat")
    if listing is None:
        return None
    rows = [(re.match(r"\s*(\d+)", line), line.split()) for line in listing]
    if listing and not any(number for number, _ in rows):
        return None
    return {
        number[1]
        for number, words in rows
        if number and not (len(words) == 6 and words[4] in _PBS_ENDED)
    }


def _ask(*command: str) -> list[str] | None:
    # Variables such as SQUEUE_PARTITION would hide jobs.
    env = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            env=env,
            timeout=ANSWER_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return None if result.stderr.strip() else result.stdout.strip().splitlines()
