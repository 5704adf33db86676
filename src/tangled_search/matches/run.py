"""A whole run: one folder that holds a command's settings, its own copy of each model, and what it has spent."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.choices import NO_CHOICES, Choices
from tangled_search.agents.own.python import PythonAgent
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.storage.cache import entry_folder, locked
from tangled_search.core.storage.eviction import lock_beside
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import (
    RUN_FILE,
    SPENDING_FOLDER,
    RunFolder,
    is_of_another_version,
    open_run_folder,
    recorded_agents,
)
from tangled_search.core.version import VERSION
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import Context, PathLike
from tangled_search.matches.match import Match
from tangled_search.matches.playing import require_same_match
from tangled_search.matches.run_log import POOLED
from tangled_search.matches.run_models import RunModels


class Run:
    """The folder is `out`. With none, it is in the cache under `key`, and lasts only until the command succeeds.

    Making a Run writes nothing.
    """

    def __init__(
        self, kind: str, out: PathLike | None, agents: Sequence[Agent[Any]], spenders: Spenders, key: Any = None
    ) -> None:
        self.kind, self._is_temporary = kind, out is None
        self.path = _unfinished_folder([kind, key], agents) if out is None else user_path(out)
        self.models, self._spenders = RunModels(self.path), spenders

    def read(self) -> RunFolder:
        """The folder as it is now, with no lock on it."""
        return RunFolder(self.path, self.kind)

    @contextmanager
    def open(self) -> Iterator[RunFolder]:
        """Lock the folder, and count costly calls from what it has spent."""
        with (
            _kept_until_done(self.path) if self._is_temporary else nullcontext(),
            open_run_folder(self.path, self.kind) as folder,
            self._spenders.recorded_in(self.path / SPENDING_FOLDER),
        ):
            yield folder


def run_of_match(
    command: str, context: Context, match: Match, out: PathLike | None, instances: int | None, timed: object
) -> Run:
    """The run of a duel or a tournament. A folder that holds another is refused.

    `timed` says, in JSON values, which of the match's limits are still to be set by timing.
    """
    spenders = Spenders(match.all_agents, match.referees)
    context.warnings += spenders.check()
    key = [match.identity, match.pairings, match.size, instances, timed]
    run = Run(command if instances is None else POOLED.format(command), out, match.agents, spenders, key)
    folder = run.read()
    if instances is None and out is not None:  # With no `out`, the folder's name already stands for the match.
        require_same_match(folder, match, prepared=False)
    return run


def choices_of_run(out: PathLike | None) -> Choices:
    """What the folder `out` already settles for the agents that are about to be made."""
    if out is None:
        return NO_CHOICES
    path, recorded = user_path(out), dict[tuple[str, str], Any]()
    if is_of_another_version(path):
        for game, agent in recorded_agents(path):
            if isinstance(agent.get("settings"), dict):
                recorded.setdefault((str(agent.get("spec")), game), agent["settings"])
    return Choices(
        find_model=RunModels(path).find,
        recorded=lambda spec, game: recorded.get((spec, game.label)),
        tell=cache(notice),
    )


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
