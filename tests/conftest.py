import os
import tempfile
from pathlib import Path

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


@pytest.fixture(scope="session", autouse=True)
def no_ocean_account():
    """With no token, neither a test nor a process that it starts can reach D-Wave."""
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DWAVE_")]:
            patch.delenv(name)
        config = Path(scratch, "dwave.conf")
        config.write_text("[defaults]\n[tests]\n")
        patch.setenv("DWAVE_CONFIG_FILE", str(config))
        yield


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """An empty cache and store for one test."""
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    return tmp_path / "home"
