"""Reading or writing very many trials."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_KEY_BYTES = 3  # a field's type, its one letter and a null


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Searching a large campaign's documents for cycles, over and over, takes half of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def pairs_in(batch: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The two halves, still as BSON, of each document `{"a": {…}, "b": {…}}` in a raw batch."""
    start = 0
    while start < len(batch):
        end = start + int.from_bytes(batch[start : start + 4], "little")
        first = start + 4 + _KEY_BYTES
        middle = first + int.from_bytes(batch[first : first + 4], "little")
        yield batch[first:middle], batch[middle + _KEY_BYTES : end - 1]
        start = end
