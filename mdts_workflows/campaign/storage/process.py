"""Telling whether a process that another one wrote down is still there."""

import os
import socket
from functools import cache
from hashlib import sha256
from pathlib import Path

import psutil

from mdts_workflows.campaign.storage.trial import Document


@cache
def _machine() -> str:
    """Equal only for processes that can see each other.

    Clusters reuse host names, containers renumber processes, and other users' may be hidden.
    """
    identity, namespace = Path("/etc/machine-id"), Path("/proc/self/ns/pid")
    parts = (
        socket.gethostname(),
        os.getuid(),
        identity.exists() and identity.read_text(),
        namespace.exists() and namespace.stat().st_ino,
    )
    return sha256(repr(parts).encode()).hexdigest()[:16]


def this_process() -> Document:
    return {
        "host": socket.gethostname(),
        "machine": _machine(),
        "pid": os.getpid(),
        "born": psutil.Process().create_time(),
    }


def is_alive(process: Document) -> bool | None:
    """None if it cannot be told from here."""
    if process["machine"] != _machine():
        return None
    try:
        found = psutil.Process(process["pid"])
        if found.status() == psutil.STATUS_ZOMBIE:
            return False
        # Another age means a reused id, or a clock that was set.
        return True if abs(found.create_time() - process["born"]) < 2 else None
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None
