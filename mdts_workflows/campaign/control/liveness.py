"""Whether a job that has left the queue is still being worked on."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import cached_property

from mdts_workflows.campaign.control.queue import STARTED_STATES
from mdts_workflows.campaign.definition.settings import heartbeat_seconds
from mdts_workflows.campaign.storage.documents import TrialDocument
from mdts_workflows.campaign.storage.journal import Journal, journal_path, read_journal
from mdts_workflows.campaign.storage.launch import LAUNCHER
from mdts_workflows.campaign.storage.process import is_alive
from mdts_workflows.campaign.storage.trial import Document, time_of
from mdts_workflows.cluster.scheduler import can_ask_about


class Fate(Enum):
    ALIVE = auto()
    OVERDUE = auto()  # has missed heartbeats
    SUSPECT = auto()  # has missed all of them, but an outage or a suspended machine would do that
    LOST = auto()


@dataclass
class WatchedJob:
    id: str
    firework: Document
    trials: list[TrialDocument]
    launch: Document | None = None

    @cached_property
    def claim(self) -> Document | None:
        """The worker that last claimed the trials through the database."""
        workers = [trial["worker"] for trial in self.trials if trial["worker"]]
        return max(workers, key=lambda worker: worker["seen"], default=None)

    @cached_property
    def journal(self) -> Journal | None:
        if self.claim:
            return read_journal(self.claim["journal"])
        if self.launch:
            launch_id = self.launch["launch_id"]
            return read_journal(journal_path(self.launch["launch_dir"], self.id, launch_id))
        return None

    @property
    def worker(self) -> Document | None:
        """An offline worker is known only from its journal."""
        return self.claim or (self.journal.worker if self.journal else None)

    @property
    def reservation(self) -> str | None:
        """The scheduler's id for a job that waits in its queue."""
        if self.claim or not self.launch or self.launch["state"] != "RESERVED":
            return None
        if not can_ask_about(self.launch["launch_dir"]):
            return ""
        ids = [entry.get("reservation_id") for entry in self.launch["state_history"]]
        return next((str(found) for found in ids if found), None)

    @property
    def cause_of_loss(self) -> str:
        stored = ((self.launch or {}).get("action") or {}).get("stored_data", {})
        details = stored.get("_exception") or self.firework["spec"].get("_exception_details") or {}
        if trace := details.get("_stacktrace"):
            return f"the Firework fizzled: {trace.strip().splitlines()[-1]}"
        if self.worker:
            return f"the job on {self.worker['host']} was killed or stopped answering"
        return "the job was cancelled or killed before it started"

    def fate(self, now: datetime, lost_after: float, gone: set[str]) -> Fate:
        """`gone` holds the reservations that the scheduler no longer knows."""
        if self.worker:
            return self._fate_of_worker(self.worker, now, lost_after)
        if self.firework["state"] not in STARTED_STATES:
            return Fate.LOST
        if self.reservation is not None:
            return Fate.LOST if self.reservation in gone else Fate.ALIVE
        # It has been checked out, and a slow file system's imports come before its claim.
        launcher = (self.launch or {}).get("fworker", {}).get("env", {}).get(LAUNCHER)
        if launcher and is_alive(launcher) is False:
            return Fate.LOST
        checked_out = datetime.fromisoformat(str(self.firework["updated_on"])).replace(tzinfo=None)
        silent = (now - checked_out).total_seconds()
        if silent > lost_after:
            return Fate.LOST
        return Fate.OVERDUE if silent > heartbeat_seconds(lost_after) else Fate.ALIVE

    def _fate_of_worker(self, worker: Document, now: datetime, lost_after: float) -> Fate:
        running = is_alive(worker)
        if running is False:
            return Fate.LOST
        few_beats = 3 * heartbeat_seconds(lost_after)
        seen = worker.get("seen", datetime.min)
        if (now - seen).total_seconds() > few_beats and self.journal:
            seen = max(seen, time_of(self.journal.touched))
        silent = (now - seen).total_seconds()
        if silent <= few_beats:
            return Fate.ALIVE
        if self.firework["state"] not in STARTED_STATES:
            return Fate.LOST
        if silent <= lost_after:
            return Fate.OVERDUE
        if self.journal and not (running and self.claim):
            return Fate.LOST
        suspected = worker.get("suspected", datetime.min)
        if suspected < seen:
            return Fate.SUSPECT
        return Fate.LOST if (now - suspected).total_seconds() > few_beats else Fate.OVERDUE
