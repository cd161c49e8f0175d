"""Says how far a long step has got, on standard error, which a worker's log keeps."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from threading import Timer
from typing import TypeVar

QUIET_SECONDS = 5.0  # a step that is over sooner says nothing
_LONGEST_SILENCE = 120.0

_Item = TypeVar("_Item")


def reported(items: Iterable[_Item], count: int, task: str, unit: str) -> Iterator[_Item]:
    """`items`, which take long to make, with an estimate as soon as there is one."""

    def say(text: str) -> None:
        print(f"{task}: {text}", file=sys.stderr, flush=True)

    start, due = time.monotonic(), QUIET_SECONDS / 5
    waiting = Timer(QUIET_SECONDS, say, [f"at the first of {count:,} {unit}"])
    waiting.start()
    try:
        for done, item in enumerate(items, 1):
            waiting.cancel()
            spent = time.monotonic() - start
            left = spent * (count - done) / done
            if spent >= due and left > QUIET_SECONDS:
                due = spent + min(max(2 * QUIET_SECONDS, spent), _LONGEST_SILENCE)
                say(f"{done:,} of {count:,} {unit}, about {timedelta(seconds=round(left))} left")
            yield item
    finally:
        waiting.cancel()
