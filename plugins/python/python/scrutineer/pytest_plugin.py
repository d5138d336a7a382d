"""The plugin for pytest, which is on wherever the package is installed."""

import pytest

from ._kit import Kit
from ._options import Options


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the flags that the fixture obeys."""
    group = parser.getgroup("scrutineer")
    group.addoption("--scrutineer-quick", action="store_true", help="make only short runs")
    group.addoption("--scrutineer-seed", type=int, metavar="N", help="the first seed of each run")


@pytest.fixture(scope="session")
def scrutineer_kit(pytestconfig: pytest.Config) -> Kit:
    """A `Kit` with the options of pytest's command line."""
    options = Options(quick=pytestconfig.getoption("--scrutineer-quick"))
    seed = pytestconfig.getoption("--scrutineer-seed")
    if seed is not None:
        options["seed"] = seed
    return Kit(**options)
