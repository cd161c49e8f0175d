"""The tests that every strategy and every goal passes, for pytest to run on your own."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.goals", f"{__name__}.strategies")
