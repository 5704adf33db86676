import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tangled_search.core.files import HOME_VARIABLE

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def home():
    """Tests never touch the user's cache or store. Set TANGLED_SEARCH_TEST_HOME to keep compiled kernels."""
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        folder = os.environ.get("TANGLED_SEARCH_TEST_HOME", scratch)
        patch.setenv(HOME_VARIABLE, folder)
        yield folder


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """An empty cache and store for one test."""
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    return tmp_path / "home"
