import pytest
from toy_data import commuter_city

import umsd


@pytest.fixture(scope="session")
def quick():
    """Options that keep a run short."""
    return {"max_steps": 4096, "periods": ["weekday=weekday"]}


@pytest.fixture(scope="session")
def city(tmp_path_factory):
    return commuter_city(tmp_path_factory.mktemp("city"))


@pytest.fixture(scope="session")
def finished(city, quick, tmp_path_factory):
    """A whole run, which tests must copy before they change it."""
    return umsd.run(city, tmp_path_factory.mktemp("run"), **quick)
