import math
import os
import sys
import tempfile
from pathlib import Path

import chromium
import pytest
from hypothesis import HealthCheck, settings
from patience import PATIENCE_SECONDS

from tangled_search.core.storage.files import HOME_VARIABLE, cache_folder

KEPT_HOME_VARIABLE = "TANGLED_SEARCH_TEST_HOME"
# Snowdrop's packages stop at Python 3.13.
collect_ignore = ["agents/test_snowdrop.py"] * (sys.version_info >= (3, 14))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Tests never touch the user's cache or store. Set TANGLED_SEARCH_TEST_HOME to keep compiled kernels.

    Parallel workers start after this and inherit the folder, so that each can use what another has compiled.
    """
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    if KEPT_HOME_VARIABLE not in os.environ:
        scratch = tempfile.TemporaryDirectory()
        config.add_cleanup(scratch.cleanup)
        patch.setenv(KEPT_HOME_VARIABLE, scratch.name)
    patch.setenv(HOME_VARIABLE, str(Path(os.environ[KEPT_HOME_VARIABLE]).resolve()))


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


@pytest.fixture(scope="session", autouse=True)
def any_speed():
    """On a slow machine, no line of progress appears and no wait runs out. A test of either brings its own clock."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tangled_search.cli.progress._SECONDS_BETWEEN_LINES", math.inf)
        patch.setattr("tangled_search.core.progress._SECONDS_FOR_A_PACE", math.inf)
        patch.setattr("tangled_search.agents.outside.engine._TIMEOUT_SECONDS", PATIENCE_SECONDS)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_compiling_ahead():
    """The suite has no idle core, and most of its commands lack only one or two kernels."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tangled_search.studies.ahead._LEAST_WORKERS", math.inf)
        yield


@pytest.fixture(scope="session")
def make_home():
    """A function that makes a folder into a home, with the suite's compiled kernels and nothing else."""
    kernels = cache_folder() / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)

    def make(folder):
        (folder / "cache").mkdir(parents=True)
        (folder / "cache" / "kernels").symlink_to(kernels)
        return folder

    return make


@pytest.fixture
def empty_home(make_home, tmp_path, monkeypatch):
    """Gives one test an empty store, and a cache with no tables or models."""
    home = make_home(tmp_path / "home")
    monkeypatch.setenv(HOME_VARIABLE, str(home))
    return home


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    """Gives one test an empty store of costly results. The suite's cached tables are kept."""
    monkeypatch.setattr("tangled_search.tangled.adjudicators.costly.paid.store_path", lambda: tmp_path / "store.sqlite")


@pytest.fixture
def quick_fits(monkeypatch):
    monkeypatch.setattr("tangled_search.tangled.adjudicators.fitted.fitted._MOST_STEPS", 60)
    monkeypatch.setattr("tangled_search.tangled.adjudicators.fitted.fitting._BOARDS_FOR_A_ROUND", 1)


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """A temporary current folder for a test that writes its own modules, which are unloaded afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.fixture(scope="module")
def browser():
    with chromium.launch() as launched:
        yield launched
