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
from mdts_workflows.campaign.local.workers import LocalWorkers
from mdts_workflows.campaign.storage.lease import LeaseLost
from mdts_workflows.campaign.storage.outage import retry_during_outage
from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.errors import MdtsError

LONGEST_PAUSE = 2.0
CLOSING_SECONDS = 10.0  # for Fireworks to end after their last results


def run_to_end(
    controller: Controller,
    workers: LocalWorkers,
    revive: Callable[[], None],
    report: Callable[[], None],
) -> None:
    with _handling(signal.SIGTERM, signal.default_int_handler):
        try:
            _loop(controller, workers, revive, report)
        finally:
            with (
                _handling(signal.SIGINT, signal.SIG_IGN),
                _handling(signal.SIGTERM, signal.SIG_IGN),
            ):
                workers.stop()
                # Anything missed here is found by the next step, from the workers' journals.
                with suppress(PyMongoError, MdtsError), pymongo.timeout(10):
                    controller.lease.leave()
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
        workers.wait(min(max(quiet / 4, 0.02), LONGEST_PAUSE))


@contextmanager
def _handling(number: int, handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)
