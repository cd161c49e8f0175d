import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Tests run side by side, so threads in the numerical libraries would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def missing(reason):
    """Skip on a user's machine; fail in CI, which has everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("the outside reference data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def program():
    """`program("pw.x")` is the program's path, or the test is skipped."""
    return lambda name: shutil.which(name) or missing(f"{name} is not installed")
