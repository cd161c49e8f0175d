"""The calculating process's pipes, which it shares with whatever the user's code does."""

import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mdts_workflows.evaluation.signals import PIPES_CLOSED


class Pipes:
    def __init__(self, requests: int, replies: int) -> None:
        self._identities = {pipe: _identity(pipe) for pipe in (requests, replies)}
        self._source = os.fdopen(requests, "rb", closefd=False)
        self._sink = os.fdopen(replies, "wb", closefd=False)
        for pipe in self._identities:
            os.set_inheritable(pipe, False)

    def __iter__(self) -> Iterator[Any]:
        return map(json.loads, self._source)

    def reply(self, request_id: str, message: dict[str, Any]) -> None:
        """On a line of its own that names the request, so nothing else can pass for it."""
        if any(_identity(pipe) != known for pipe, known in self._identities.items()):
            os._exit(PIPES_CLOSED)
        self._sink.write(f"\n{request_id}{json.dumps(message)}\n".encode())
        self._sink.flush()


def _identity(descriptor: int) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.fstat(descriptor)
        return status.st_dev, status.st_ino
    return None


@contextmanager
def users_code() -> Iterator[None]:
    """A fork that leaves the block ends there, and no alarm goes off in a later trial."""
    calculating = os.getpid()
    try:
        yield
    except BaseException as error:
        if os.getpid() != calculating:
            os._exit(_exit_status(error))
        raise
    finally:
        if os.getpid() != calculating:
            os._exit(0)
        signal.alarm(0)


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        return error.code or 0
    with suppress(OSError, ValueError):
        traceback.print_exception(error, file=sys.stderr)
    return 1
