"""How `mongod` is called, and what its log says when it fails."""

import json
from collections import deque
from pathlib import Path

# `transaction_sync` hands the journal to the system before a write is acknowledged, so that a
# killed server loses none, without waiting for the disk. Small journal files keep a new folder
# at a few MB instead of 200.
ENGINE = "log=(file_max=2MB,prealloc=false),transaction_sync=(enabled=true,method=none)"


def command(
    program: Path, data: Path, socket_path: Path, address: tuple[str, int] | None = None
) -> list[str]:
    """Without an address it opens no port. With one it always asks for a password."""
    if address:
        listen = ["--bind_ip", f"{socket_path},{address[0]}", "--port", str(address[1]), "--auth"]
    else:
        listen = ["--bind_ip", str(socket_path)]
    return [
        *(str(program), "--dbpath", str(data), *listen, "--nounixsocket", "--quiet"),
        *("--wiredTigerCacheSizeGB", "0.5", "--wiredTigerEngineConfigString", ENGINE),
        *("--setParameter", "diagnosticDataCollectionEnabled=false"),
        *("--slowms", "10000"),
    ]


def cause_of_failure(log: Path) -> str:
    with log.open(errors="replace") as file:
        lines = [line.strip() for line in deque(file, maxlen=200)]
    for line in lines:
        if line.startswith('{"t"') and line.endswith("}"):
            entry = json.loads(line)
            if entry["s"] in ("E", "F"):
                return f"{entry['msg']} {json.dumps(entry.get('attr', ''))}"[:500]
    return lines[-1][:500] if lines else "it left no message"
