"""Waiting for a database that has gone away."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

T = TypeVar("T")

logger = logging.getLogger("mdts_workflows")

# MongoDB's codes for a server that is stopping, changing role or has forgotten a cursor.
PASSING_FAULTS = {43, 91, 189, 11600, 11602}


def is_outage(error: BaseException) -> bool:
    return isinstance(error, ConnectionFailure) or (
        isinstance(error, OperationFailure) and error.code in PASSING_FAULTS
    )


def retry_during_outage(action: Callable[[], T], revive: Callable[[], None] = lambda: None) -> T:
    """Repeat `action`, which must be safe to repeat, for as long as the database is away."""
    warned = False
    while True:
        try:
            return action()
        except PyMongoError as error:
            if not is_outage(error):
                raise
        if not warned:
            logger.warning("The database does not answer; waiting for it.")
            warned = True
        revive()
        time.sleep(0.5)


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Give a sign of life in the background. One that an outage swallows is simply missed."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            with suppress(PyMongoError, OSError):
                action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
