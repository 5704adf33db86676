"""A whole run: one folder that holds a command's settings, its own copy of each model, and what it has spent."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.own.python import PythonAgent
from tangled_search.agents.registry import Resolver, as_given
from tangled_search.agents.with_model import ModelAgent
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.storage.cache import entry_folder, locked
from tangled_search.core.storage.eviction import lock_beside
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RUN_FILE, SPENDING_FOLDER, RunFolder, open_run_folder
from tangled_search.core.version import VERSION
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import PathLike
from tangled_search.matches.run_models import RunModels


class Run:
    """The folder is `out`. With none, it is in the cache under `key`, and lasts only until the command succeeds.

    Making a Run writes nothing. From then on, its agents play with the models that the folder holds.
    """

    def __init__(self, out: PathLike | None, agents: Sequence[Agent[Any]], spenders: Spenders, key: Any = None) -> None:
        self._is_temporary = out is None
        self.path = _unfinished_folder(key, agents) if out is None else user_path(out)
        self.models, self._spenders = RunModels(self.path), spenders
        belong_to(self.models, agents)

    @contextmanager
    def open(self, kind: str, version: int) -> Iterator[RunFolder]:
        """Lock the folder, and count costly calls from what it has spent."""
        with (
            _kept_until_done(self.path) if self._is_temporary else nullcontext(),
            open_run_folder(self.path, kind, version) as folder,
            self._spenders.recorded_in(self.path / SPENDING_FOLDER),
        ):
            yield folder


def models_in(out: PathLike | None) -> Resolver:
    """Finds a model that was given by `model=` in the folder `out`, if the original is gone."""
    return as_given if out is None else RunModels(user_path(out)).resolve


def belong_to(models: RunModels, agents: Sequence[Agent[Any]]) -> None:
    for agent in agents:
        if isinstance(agent, ModelAgent):
            agent.belong_to(models)


def keep_models(agents: Sequence[Agent[Any]]) -> None:
    """Copy the models of these prepared agents into the runs that they belong to."""
    for agent in agents:
        if isinstance(agent, ModelAgent):
            agent.keep_model()


def _unfinished_folder(key: Any, agents: Sequence[Agent[Any]]) -> Path:
    """A user's player is made first, so that one which now loads other weights starts afresh."""
    players = [agent for agent in agents if isinstance(agent, PythonAgent)]
    for player in players:
        player.prepare()
    return entry_folder("unfinished", {"version": VERSION, "run": key, "players": [each.identity for each in players]})


@contextmanager
def _kept_until_done(path: Path) -> Iterator[None]:
    afresh = "`tangled-search cache clear unfinished` discards it."
    with locked(path):
        if (path / RUN_FILE).exists():
            notice(f"Going on from the unfinished run of this command in {path}. {afresh}")
        try:
            yield
        except InputError as error:
            if str(path) in str(error):
                raise InputError(f"{error} It is an unfinished run of this command, and {afresh}") from None
            raise
        # Renamed first, so that neither a crash nor another process meets half a folder.
        shutil.rmtree(path.rename(path.with_name(uuid.uuid4().hex)), ignore_errors=True)
        with suppress(OSError):
            Path(lock_beside(path).lock_file).unlink()
