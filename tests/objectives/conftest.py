from tests.calculators.conftest import espresso_env  # noqa: F401
