"""FireWorks' `rlaunch`, with a random key on the port through which `multi` shares the launchpad.

FireWorks reads the key from the first FW_config.yaml that it finds: a user's own leaves it 1234.
"""

import multiprocessing
import secrets

from fireworks.features import multi_launcher
from fireworks.scripts.rlaunch_run import rlaunch
from fireworks.utilities import fw_utilities

if __name__ == "__main__":
    multi_launcher.DS_PASSWORD = fw_utilities.DS_PASSWORD = secrets.token_bytes(24)
    multiprocessing.set_start_method("fork")  # so that the workers have the key too
    raise SystemExit(rlaunch())
