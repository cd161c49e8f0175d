from tests.calculators.conftest import chgnet, espresso_env  # noqa: F401
