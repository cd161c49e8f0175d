import inspect
import re

import pytest
from fireworks.core import rocket
from monty.io import zopen


def test_fireworks_still_needs_its_offline_mode_mended(tmp_path):
    """Once this fails, require the release that mends it and delete database/offline.py."""
    assert re.search(r"\bzopen\(\w+\)", inspect.getsource(rocket)), "FireWorks now gives a mode"
    path = tmp_path / "FW_offline.json"
    path.write_text("{}")
    with pytest.raises(TypeError, match="mode"):
        zopen(path)
