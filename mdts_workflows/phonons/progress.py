"""Says how far a long step has got, on standard error, which a worker's log keeps."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

QUIET_SECONDS = 5.0  # a step that is over sooner says nothing
_LONGEST_SILENCE = 120.0

_Item = TypeVar("_Item")


def reported(items: Iterable[_Item], count: int, task: str, unit: str) -> Iterator[_Item]:
    """`items`, which take long to make, with an estimate as soon as there is one."""
    start = time.monotonic()
    due = QUIET_SECONDS / 5
    for done, item in enumerate(items, 1):
        spent = time.monotonic() - start
        left = spent * (count - done) / done
        if spent >= due and left > QUIET_SECONDS:
            due = spent + min(max(2 * QUIET_SECONDS, spent), _LONGEST_SILENCE)
            estimate = timedelta(seconds=round(left))
            print(f"{task}: {done:,} of {count:,} {unit}, about {estimate} left", file=sys.stderr)
        yield item
