"""The step in a loop, until a campaign can go no further."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymongo
from pymongo.errors import BulkWriteError, PyMongoError

from mdts_workflows.campaign.control.controller import Controller
from mdts_workflows.campaign.local.folder import runs_folder
from mdts_workflows.campaign.local.workers import LocalWorkers, usable_cores
from mdts_workflows.campaign.storage.lease import LeaseLost
from mdts_workflows.campaign.storage.outage import retry_during_outage
from mdts_workflows.campaign.storage.screen import screen_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.database.connection import Database
from mdts_workflows.errors import MdtsError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LONGEST_PAUSE = 2.0
CLOSING_SECONDS = 10.0  # for Fireworks to end after their last results


def run_here(
    store: Store,
    database: Database,
    workers: int | None,
    parallel: int | None,
    fworker: Document,
    report: Callable[[], None],
) -> None:
    """The workers also compute the screen. By default they are `parallel`, up to the cores."""
    ids = [each.id for each in (store, screen_of(store)) if each]
    local = LocalWorkers(
        min(parallel or workers or 1, usable_cores() if workers is None else workers),
        runs_folder(store.name),
        {**fworker, "launchpad": database.launchpad_settings(), "campaign_ids": ids},
    )
    controller = Controller(store, database.launchpad, resident=True)
    _run_to_end(controller, local, database.revive, report)


def _run_to_end(
    controller: Controller,
    workers: LocalWorkers,
    revive: Callable[[], None],
    report: Callable[[], None],
) -> None:
    with _handling(_interrupt):
        try:
            _loop(controller, workers, revive, report)
        finally:
            with _handling(signal.SIG_IGN):
                workers.stop()
                # Anything missed here is found by the next step, from the workers' journals.
                with suppress(PyMongoError, MdtsError), pymongo.timeout(10):
                    controller.leave()
                    controller.step(propose=False, blame=False)


def _loop(
    controller: Controller,
    workers: LocalWorkers,
    revive: Callable[[], None],
    report: Callable[[], None],
) -> None:
    def step() -> Document:
        # A unique index refuses what another controller, whose lease had lapsed, wrote first.
        for _ in range(2):
            with suppress(LeaseLost, BulkWriteError):
                return controller.step()
        return controller.step()

    last_news = time.monotonic()
    workers.wait(0)  # they start up while the search does
    while True:
        progress = retry_during_outage(step, revive)
        retry_during_outage(report, revive)
        if progress["changed"]:
            last_news = time.monotonic()
        quiet = time.monotonic() - last_news
        busy = progress["queued"] or progress["running"]
        if not busy and (not progress["closing"] or quiet > CLOSING_SECONDS):
            return
        # Others' workers send no signal, so look often while things happen and seldom otherwise.
        workers.wait(min(max(quiet / 4, 0.2 if workers.count else 0.02), LONGEST_PAUSE))


def _interrupt(*_: object) -> None:
    """Only once: a terminal that closes sends its signal twice."""
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def _handling(handler: Any) -> Iterator[None]:
    previous = {}
    if threading.current_thread() is threading.main_thread():
        # `nohup` ignores SIGHUP, and must be obeyed.
        heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
