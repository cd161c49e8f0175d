"""The controller's step. It may be killed anywhere, and run by any number of processes."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

from bson.errors import InvalidDocument
from fireworks import LaunchPad

from mdts_workflows.campaign.control.hull import HullKeeper
from mdts_workflows.campaign.control.queue import Queue
from mdts_workflows.campaign.control.reconcile import Reconciler, Slots
from mdts_workflows.campaign.control.refinement import being_refined, to_refine
from mdts_workflows.campaign.control.reordered import credit_new_orderings
from mdts_workflows.campaign.control.requeue import requeue
from mdts_workflows.campaign.storage.changes import Changes
from mdts_workflows.campaign.storage.documents import CampaignDocument, TrialDocument
from mdts_workflows.campaign.storage.halting import ended_outage, reason_to_halt
from mdts_workflows.campaign.storage.jobs import Jobs
from mdts_workflows.campaign.storage.leaders import stored_leaders
from mdts_workflows.campaign.storage.lease import Lease
from mdts_workflows.campaign.storage.outlook import is_due
from mdts_workflows.campaign.storage.screen import Screened, is_screening, screen_of
from mdts_workflows.campaign.storage.store import CampaignDeleted, Store
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.campaign.storage.unjudged import reason_to_wait
from mdts_workflows.cluster.scheduler import jobs_are_gone
from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from mdts_workflows.campaign.control.planner import Planner

SCHEDULER_SECONDS = 60  # between questions to the scheduler, which is shared
LATE_SECONDS = 60  # between looks through the failed trials
QUICK_SECONDS = 0.1
SCREEN_ROUNDS = 4
_OPEN = ("unsent", "queued", "running", "paused")


class Controller:
    def __init__(self, store: Store, launchpad: LaunchPad, resident: bool = False) -> None:
        self.store = store
        self.connect(launchpad)
        self.lease = Lease(store, resident)
        self._screen: Controller | None = None
        self._scheduler_asked = self._looked_for_late = -float("inf")
        self._warm = self._plans_quickly = False

    def connect(self, launchpad: LaunchPad) -> None:
        """Go on through this connection to the same database, keeping the search."""
        self.store.db = launchpad.db
        self.queue = Queue(self.store, launchpad)

    @cached_property
    def planner(self) -> Planner:
        from mdts_workflows.campaign.control.planner import Planner

        return Planner(self.store)

    @property
    def screen(self) -> Controller | None:
        """That of the campaign which computes this one's screen. Its lease is taken second."""
        if (store := screen_of(self.store)) is None:
            return None
        if self._screen is None or self._screen.store.id != store.id:
            self._screen = Controller(store, self.queue.launchpad, self.lease.is_resident)
        self._screen.connect(self.queue.launchpad)
        return self._screen

    def leave(self) -> None:
        """Stop being the resident controller."""
        self.lease.leave()
        if self._screen:
            self._screen.leave()

    @cached_property
    def _hull(self) -> HullKeeper:
        return HullKeeper(self.store, self.planner)

    def step(self, propose: bool = True, blame: bool = True) -> Document:
        """Collect, reconcile and fill the free slots. Returns the campaign's `progress`.

        Without `blame`, jobs found dead were stopped on purpose, and cost their trials no retry.
        """
        if propose:
            self._warm_up()
        with self.holding() as outcome:
            return self._step(outcome, propose, blame)

    def see_stepped(self, propose: bool = True) -> Document:
        """Return once a step that began after this call has ended, whoever took it."""
        begun, pause = None, 0.002
        while True:
            # A resident controller takes the step, and then no search need be rebuilt here.
            if propose and not self._warm and not _has_resident(self.store.campaign()):
                self._warm_up()
            if self.lease.try_take(defer_to_resident=True):
                with self._kept() as outcome:
                    return self._step(outcome, propose, blame=True)
            campaign = self.store.campaign()
            begun = campaign["lease"]["revision"] if begun is None else begun
            progress: Document = campaign["progress"]
            if progress["planned" if propose else "revision"] > begun:
                return progress
            self.lease.clear_dead(campaign)
            time.sleep(pause)
            pause = min(1.5 * pause, 0.5)

    def collect(self) -> None:
        """Take in the results that wait. The lease must be held."""
        Reconciler(self.store, self.queue, self.lease, self._find_gone).run()

    @contextmanager
    def holding(self) -> Iterator[Document]:
        """Wait for the lease, and keep it until the block ends."""
        while not self.lease.try_take():
            self.lease.clear_dead(self.store.campaign())
            time.sleep(0.02)
        with self._kept() as outcome:
            yield outcome

    @contextmanager
    def _kept(self) -> Iterator[Document]:
        try:
            with self.lease.kept() as outcome:
                yield outcome
        except BaseException:
            if self._warm:
                self.planner.forget()
            self._warm = False
            raise

    def _warm_up(self) -> None:
        """Rebuild the search before taking the lease, so that others need not wait for it."""
        if not self._warm:
            campaign = self.store.campaign()
            self.planner.forget()
            self.planner.sync(campaign, campaign["progress"]["revision"])
            self._warm = True

    def _step(self, outcome: Document, propose: bool, blame: bool) -> Document:
        campaign, revision = self.lease.campaign, self.lease.revision
        if campaign["deleting"]:
            raise CampaignDeleted(f"the campaign '{self.store.name}' is being deleted")
        if campaign["progress"]["revision"] != revision - 1:  # the last holder ended no step
            self.queue.remove_empty_workflows()
        self._reopen_answered()
        screening = self._step_screen(propose, blame)
        reconciler = Reconciler(self.store, self.queue, self.lease, self._find_gone, blame)
        slots = reconciler.run()
        if propose and (outage := ended_outage(self.store, campaign)):
            requeue(self.store, self.lease, self.queue, outage)
            slots = Reconciler(self.store, self.queue, self.lease, self._find_gone, blame).run()
        progress = {**campaign["progress"], "revision": revision, "error": None}
        progress["screen_closing"] = screening.get("closing", 0)
        is_held = campaign["given"] and progress.get("halted")  # all its trials are unsent
        if not (campaign["paused"] or campaign["refusal"] or is_held):
            self._resubmit(slots)
        if propose or not stored_leaders(campaign, self.store.latest_revision()):
            self._sync()
            progress["leaders"] = self.planner.leaders(campaign)
        if propose:
            if not self._plans_quickly:  # readers should not wait for the proposals
                self.lease.check()
                self.store.update(**{"progress.leaders": progress["leaders"]})
            started = time.monotonic()
            progress |= self._plan(slots, reconciler.has_failed_a_trial)
            if self._refine(progress, slots):
                slots = Reconciler(self.store, self.queue, self.lease, self._find_gone, blame).run()
                self._resubmit(slots)
                self._sync()
                progress["leaders"] = self.planner.leaders(campaign)
            self._look_ahead(progress, slots)
            self._plans_quickly = time.monotonic() - started < QUICK_SECONDS
        outcome["progress"] = {**progress, **asdict(slots), "unsent": len(slots.unsent)}
        both = dict(outcome["progress"])
        for key in (*_OPEN, "overdue", "closing", "changed") if screening else ():
            both[key] += screening[key]
        return both

    def _step_screen(self, propose: bool, blame: bool) -> Document:
        """The screen's `progress`, for as long as it has jobs. Notes when it has ended."""
        campaign = self.lease.campaign
        waits, stated = is_screening(campaign), campaign["screen"]
        if not (waits or campaign["progress"].get("screen_closing")) or not (screen := self.screen):
            return {}
        progress = screen.step(propose, blame)
        is_open = progress.get("halted") or any(progress[key] for key in _OPEN)
        is_over = propose and progress["stop_reason"] and not is_open
        if stated and waits and is_over and Screened(self.store).count():
            ended = f"{screen.store.id} {screen.store.latest_revision()}"
            campaign["screen"] = {**stated, "ended": ended}
            self.lease.check()
            self.store.update(screen=campaign["screen"])
            screen.leave()
        return progress

    def _look_ahead(self, progress: Document, slots: Slots) -> None:
        campaign, front, now = self.lease.campaign, progress["leaders"]["front"], self.lease.now
        if not front or campaign["is_screen"] or campaign["given"] or is_screening(campaign):
            return
        is_idle = not slots.queued + slots.running
        is_at_hand = campaign["search"].get("stop_within") is not None  # the search has just asked
        if is_due(campaign, front, self.planner.ended, now, is_idle or is_at_hand):
            progress["outlook"] = self.planner.outlook(campaign, now)

    def _reopen_answered(self) -> None:
        """A job that was suspended for long may finish after its trial has been given up."""
        if time.monotonic() - self._looked_for_late > LATE_SECONDS:
            changes = Changes(self.store, self.lease)
            for trial in Jobs(self.store).answered_late():
                changes.reopen(trial, losses=0)
            changes.commit()
            self._looked_for_late = time.monotonic()

    def _sync(self) -> None:
        self._warm = True
        self._hull.take_in_phases(self.lease.campaign)
        self.planner.sync(self.lease.campaign, self.lease.revision)
        credit_new_orderings(self.store, self.lease, self.planner)
        self._hull.keep(self.lease.campaign, self.lease.revision)

    @property
    def _parallel(self) -> int:
        campaign = self.lease.campaign
        search, workers = campaign["search"], campaign["workers"]
        if campaign["is_screen"]:  # its search learns only between rounds
            workers = min(workers, search["budget"] // (SCREEN_ROUNDS * search["pack"]) or 1)
        return int(search["parallel"] or workers)

    def _resubmit(self, slots: Slots) -> None:
        """Retries wait for a slot like new trials, but go before them."""
        free = max(0, self._parallel - slots.queued - slots.running)
        due, slots.unsent = slots.unsent[:free], slots.unsent[free:]
        self._submit(list(Jobs(self.store).to_queue(due).values()), slots)

    def _plan(self, slots: Slots, has_failed: bool) -> Document:
        campaign, planner = self.lease.campaign, self.planner
        last = campaign["progress"]
        was_sound = last["planned"] == self.lease.revision - 1 and not last.get("halted")
        may_halt = has_failed or (planner.has_seen_failure and not was_sound)
        halted = reason_to_halt(self.store, campaign) if may_halt else None
        halted = planner.contradiction(campaign) or halted
        # A computed result on the front shows that calculations give what the goal needs.
        if not halted and planner.search.history.imported[planner.leaders(campaign)["front"]].all():
            halted = reason_to_wait(self.store, campaign)
        found: Document = {"planned": self.lease.revision, "halted": halted}
        if campaign["given"]:
            return {**found, "stop_reason": "the given patterns have been tried"}
        if is_screening(campaign):
            return {**found, "stop_reason": None}
        # While its leaders are away, a search that had reached its target would seem not to have.
        if (ended := campaign["progress"].get("stop_reason")) and being_refined(self.store):
            return {**found, "stop_reason": ended}
        if not (campaign["paused"] or campaign["refusal"] or halted):
            self._fill(slots, campaign["search"]["pack"])
        return {**found, "stop_reason": planner.search.stop_reason}

    def _refine(self, progress: Document, slots: Slots) -> bool:
        """Whether the search has ended, and some of its leaders now wait for a finer grid."""
        campaign, reason = self.lease.campaign, progress["stop_reason"]
        is_held = campaign["paused"] or campaign["refusal"] or progress["halted"]
        if campaign["is_screen"]:  # its order need not be certain
            return False
        if not reason or "wall time" in reason or is_held or slots.taken or slots.paused:
            return False
        if trials := to_refine(self.store, campaign, progress["leaders"]["ranking"]):
            requeue(self.store, self.lease, self.queue, trials)
            self.planner.forget()  # it has already seen this revision
        return bool(trials)

    def _fill(self, slots: Slots, pack: int) -> None:
        jobs: list[list[TrialDocument]] = []
        sent = time.monotonic()
        while slots.taken + len(jobs) < self._parallel and (trials := self.planner.propose(pack)):
            jobs.append(trials)
            # Idle workers should not wait for all of a long round of proposals.
            if time.monotonic() - sent > QUICK_SECONDS:
                self._launch(jobs, slots)
                jobs, sent = [], time.monotonic()
        self._launch(jobs, slots)

    def _launch(self, jobs: list[list[TrialDocument]], slots: Slots) -> None:
        self.insert([trial for trials in jobs for trial in trials])
        self._submit(jobs, slots)

    def insert(self, trials: list[TrialDocument]) -> None:
        # Numbers are unique, so even a controller that lost its lease cannot pass the budget.
        if trials:
            if (screen := self.lease.campaign["screen"]) and screen["head_start"]:
                Screened(self.store).add_head_starts(trials)
            self.lease.check()
            try:
                self.store.insert(trials)
            except InvalidDocument as error:
                raise InputError(f"a proposal's origin must be plain JSON: {error}") from None

    def _submit(self, jobs: list[list[TrialDocument]], slots: Slots) -> None:
        if not jobs:
            return
        self.lease.check()
        fw_ids = self.queue.submit(jobs, self.lease.campaign)
        Jobs(self.store).set_fw_ids(
            {trials[0]["job"]: fw_id for trials, fw_id in zip(jobs, fw_ids, strict=True)}
        )
        slots.queued += len(jobs)
        slots.changed = True

    def _find_gone(self, reservations: list[str]) -> set[str]:
        pause = min(SCHEDULER_SECONDS, self.lease.campaign["queue"]["lost_after"])
        if not reservations or time.monotonic() - self._scheduler_asked < pause:
            return set()
        self._scheduler_asked = time.monotonic()
        return {job for job, gone in jobs_are_gone(reservations).items() if gone}


def _has_resident(campaign: CampaignDocument) -> bool:
    return bool(campaign["resident"] and campaign["resident"]["holder"])
