"""What FireWorks records of the worker that takes a Firework.

It would copy the worker's whole `env`, tokens included, into the database and into FW.json,
where others can read it. The record gets the launcher's process in its place.
"""

from copy import copy
from typing import Any

from fireworks import FWorker, Launch
from fireworks.core import launchpad

from mdts_workflows.campaign.storage.process import this_process

LAUNCHER = "mdts_launcher"  # in a launch's `fworker.env`


def keep_env_out_of_launches() -> None:
    """Call it on importing a Firetask: a launchpad loads a Firework before it makes its launch."""
    launchpad.Launch = _LaunchWithoutEnv


class _LaunchWithoutEnv(Launch):  # type: ignore[misc]
    def __init__(
        self, state: str, launch_dir: str, fworker: FWorker = None, *args: Any, **keywords: Any
    ) -> None:
        recorded = copy(fworker) if fworker else FWorker()
        recorded.env = {LAUNCHER: this_process()} if state == "RUNNING" else {}
        super().__init__(state, launch_dir, recorded, *args, **keywords)
