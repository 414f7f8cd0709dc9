import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from umsd.garbage import collect_seldom

collect_seldom()
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["UMSD_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets, which is not part of the repository."""
    if not os.environ.get("UMSD_DATA"):
        pytest.skip("UMSD_DATA is not set")
    return Path(os.environ["UMSD_DATA"])
