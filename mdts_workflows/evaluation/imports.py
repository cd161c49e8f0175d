"""Tells when the user's code waits for an import, which `time_limit` does not count.

On a cluster's shared disk, a library that a function imports as it runs can take minutes to load.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

MAX_IMPORT_SECONDS = 600  # in one calculation; so a module that hangs is still stopped


@contextmanager
def announcing_imports(announce: Callable[[bool], None]) -> Iterator[None]:
    """Calls it with True before this thread loads a module, and with False after."""
    # Python calls this for any kind of import, and only if the module is not loaded yet.
    machinery: Any = sys.modules["_frozen_importlib"]
    load, caller, is_loading = machinery._find_and_load, _caller(), False

    def announced(*arguments: Any) -> Any:
        nonlocal is_loading
        if is_loading or _caller() != caller:
            return load(*arguments)
        is_loading = True
        announce(True)
        try:
            return load(*arguments)
        finally:
            is_loading = False
            if _caller() == caller:
                announce(False)

    machinery._find_and_load = announced
    try:
        yield
    finally:
        machinery._find_and_load = load


def _caller() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()
