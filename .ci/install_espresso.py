"""Installs conda-forge's pw.x into this environment's qe/, where the tests look for it."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["qe >=7.5"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(Path(sys.prefix, "qe")))
os._exit(0)  # rattler's threads can crash the interpreter as it shuts down
