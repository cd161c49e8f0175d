"""A FireWorks worker for one campaign, started by `LocalWorkers`.

Its first line of input holds its settings, and each later one says that there may be new work.
It writes a byte after each job, and stops when its input is closed, which a killed parent's is.
"""

import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from types import FrameType

from fireworks import FWorker
from fireworks.core.rocket_launcher import launch_rocket
from fireworks.utilities.fw_utilities import create_datestamp_dir

from mdts_workflows.campaign.storage.outage import retry_during_outage
from mdts_workflows.campaign.worker.compute import close_evaluators, is_calculating
from mdts_workflows.campaign.worker.job import STEP_KEY
from mdts_workflows.database.connection import connect

JOB_ENDED = b"\0"  # no text, since FireWorks may print as it is imported


class LocalWorker:
    def __init__(self) -> None:
        self._settings = json.loads(sys.stdin.readline())
        self._finished = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._wake, self._stop = threading.Event(), threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._interrupt_calculation)
        threading.Thread(target=self._listen, daemon=True).start()
        settings, folder = self._settings, self._settings["folder"]
        launchpad = connect(settings["launchpad"]).launchpad
        fworker = FWorker(
            name=settings["name"],
            query={"spec.mdts.campaign_id": {"$in": settings["campaign_ids"]}},
            env={**settings["env"], STEP_KEY: False},
        )
        while not self._stop.is_set():
            self._wake.clear()
            if not retry_during_outage(lambda: launchpad.run_exists(fworker)):
                self._wake.wait(2)
                continue
            directory = Path(create_datestamp_dir(folder, launchpad.m_logger, prefix="launcher_"))
            os.chdir(directory)
            launched = launch_rocket(launchpad, fworker, strm_lvl="ERROR")
            os.chdir(folder)
            if launched:
                os.write(self._finished, JOB_ENDED)
            else:
                directory.rmdir()

    def _listen(self) -> None:
        for _ in sys.stdin:
            self._wake.set()
        self._stop.set()
        self._wake.set()
        for _ in range(200):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.05)
        os._exit(1)

    def _interrupt_calculation(self, _signal: int, _frame: FrameType | None) -> None:
        """Anything else that the worker does is quick, and is left to finish cleanly."""
        self._stop.set()
        if is_calculating():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            raise KeyboardInterrupt


def main() -> int:
    try:
        LocalWorker().run()
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        close_evaluators()
    return 0


if __name__ == "__main__":
    os._exit(main())  # FireWorks' ping thread may be waiting for a database that is gone
