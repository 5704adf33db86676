"""Referees and agents as JSON text and files, from which a worker on another machine makes the same ones."""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import make_agent
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.own_identity import code_digest, hold_digests
from tangled_search.core.registry import OWN, own_class
from tangled_search.core.specs import Spec
from tangled_search.core.storage.cache import cached, entry_folder, is_cached
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import first_difference
from tangled_search.core.user_code import import_class, name_of
from tangled_search.games.base import Game
from tangled_search.games.referee import Referee, make_referee
from tangled_search.games.registry import rebuild_game
from tangled_search.learning.blocks import BlockPlayer
from tangled_search.matches.cluster.connection import shipped_file
from tangled_search.nets.model_file import model_path
from tangled_search.tangled.adjudicators.tables.table_files import TABLE_NAME, imported_path

_FILE_KEYS = ("path", "schedule")  # The keys that name a file in the built-in adjudicators' specs.
_FILE = "shipped file"
_TABLE_FILES = ("scores.npy", "errors.npy", "table.json")
_MEMO_SIZE = 32


class Recipe(NamedTuple):
    """All that a worker needs to make a copy of one referee or agent."""

    text: str  # JSON.
    files: tuple[str, ...]  # The names under which the files that it refers to were offered.
    classes: dict[str, str]  # The user's classes that it names, with the hashes of their code.


class RecipeWriter:
    """Writes one recipe. `offer` gives a file the name under which workers can get it."""

    def __init__(self, offer: Callable[[Path], str]) -> None:
        self._offer = offer
        self._files: list[str] = []
        self._tables: list[dict[str, Any]] = []

    def referee(self, referee: Referee) -> Recipe:
        return self._finish(referee, {})

    def player(self, agent: Agent[Any]) -> Recipe:
        """The recipe of a prepared agent, which includes its model's file."""
        spec = _own_keys(agent)
        if agent.model_source is not None:
            spec["model"] = self._file(model_path(user_path(agent.model_source.path)))
        # A worker checks the agent before it makes a user's player, whose contents are known only then.
        identity = {key: value for key, value in agent.identity.items() if key != "contents"}
        return self._finish(agent.referee, {"agent": spec, "label": agent.label, "identity": identity})

    def trainee(self, agent: LearnedAgent[Any]) -> Recipe:
        spec = _own_keys(agent)
        spec["train"]["adjudicator"] = self._adjudicator(agent.rewards.early)
        spec["train"]["late_adjudicator"] = self._adjudicator(agent.rewards.late)
        content = {"agent": spec, "label": agent.label, "identity": agent.training_identity}
        return self._finish(agent.rewards.early, content)

    def _finish(self, referee: Referee, content: dict[str, Any]) -> Recipe:
        game = referee.game
        content |= {"game": [game.definition, game.label], "adjudicator": self._adjudicator(referee)}
        classes: dict[str, str] = {}

        def note_class(table: dict[str, Any]) -> dict[str, Any]:
            if table.get("name") == OWN and "class" in table:
                classes[table["class"]] = code_digest(import_class(table["class"]))
            return table

        specs = {key: value for key, value in content.items() if key != "identity"}
        json.loads(json.dumps(specs, default=_as_text), object_hook=note_class)
        text = json.dumps(content | {"tables": self._tables, "classes": classes}, default=_as_text)
        return Recipe(text, tuple(dict.fromkeys(self._files)), classes)

    def _adjudicator(self, referee: Referee | None) -> dict[str, Any] | None:
        if referee is None or referee.spec is None:
            return None
        # Another processor could round a score differently, so workers use the client's table rather than their own.
        key = referee.table_key
        if key is not None and is_cached("tables", key) and all(table["key"] != key for table in self._tables):
            folder = entry_folder("tables", key)
            self._tables.append({"key": key, "files": {name: self._file(folder / name) for name in _TABLE_FILES}})
        return self._with_files(referee.spec)

    def _with_files(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        shipped = dict(spec)
        for key, value in spec.items():
            if isinstance(value, Mapping):
                shipped[key] = self._with_files(value)
            elif key in _FILE_KEYS and value is not None and spec.get("name") != OWN:
                path = user_path(value)
                imported = not path.is_file() and TABLE_NAME.fullmatch(str(value))
                shipped[key] = self._file(imported_path(str(value)) if imported else path)
        return shipped

    def _file(self, path: Path) -> dict[str, str]:
        self._files.append(self._offer(path))
        return {_FILE: self._files[-1]}


def _own_keys(agent: Agent[Any]) -> dict[str, Any]:
    left_out: dict[str, Any] = {"adjudicator": True, "label": True, "class": True}
    if isinstance(agent, LearnedAgent):
        left_out |= {"model": True, "train": {"adjudicator", "late_adjudicator"}}
    named = {"name": agent.name} if agent.own_class is None else {"name": OWN, "class": name_of(agent.own_class)}
    return named | agent.settings.model_dump(mode="json", exclude_unset=True, exclude=left_out)


def _as_text(value: Any) -> str:
    return name_of(value) if isinstance(value, type) else str(value)


def missing_class(classes: Mapping[str, str]) -> str | None:
    """On a worker: why it cannot run the client's own code, if it cannot."""
    hold_digests()
    for name, digest in classes.items():
        try:
            if code_digest(own_class(Spec(OWN, {"class": name}))[0]) != digest:
                return f"a worker has other code for {name}, perhaps from before an edit"
        except InputError:
            return f"a worker cannot import {name}"
    return None


@lru_cache(_MEMO_SIZE)
def referee_from(text: str) -> Referee:
    recipe = _read(text)
    if reason := missing_class(recipe["classes"]):
        raise TangledSearchError(f"The work cannot go on, because {reason}.")
    for table in recipe["tables"]:
        cached("tables", table["key"], partial(_copy_files, table["files"]))
    return make_referee(_game_from(json.dumps(recipe["game"])), recipe["adjudicator"], workers=1)


@lru_cache(_MEMO_SIZE)
def player_from(text: str) -> Agent[Any]:
    agent = _agent_from(text)
    _require_same(text, agent.identity)
    prepare(agent)
    return agent


def trainee_from(text: str) -> LearnedAgent[Any]:
    agent = _agent_from(text)
    assert isinstance(agent, LearnedAgent)
    # A training that is limited by time has games=None. A spec cannot express that, so it is copied from the identity.
    agent.set_training(agent.settings.train.model_copy(update={"games": _read(text)["identity"]["train"]["games"]}))
    _require_same(text, agent.training_identity)
    return agent


@lru_cache(_MEMO_SIZE)
def block_player_from(text: str) -> BlockPlayer:
    agent = trainee_from(text)
    return BlockPlayer(agent.learner(), agent.rewards, agent.settings.device)


@lru_cache(_MEMO_SIZE)
def _game_from(text: str) -> Game:
    return rebuild_game(*json.loads(text))


def _agent_from(text: str) -> Agent[Any]:
    recipe = _read(text)
    agent = make_agent(recipe["agent"], referee_from(text))
    agent.label = recipe["label"]
    return agent


def _read(text: str) -> Any:
    return json.loads(text, object_hook=lambda table: str(shipped_file(table[_FILE])) if _FILE in table else table)


def _copy_files(files: dict[str, str], folder: Path) -> None:
    for name, source in files.items():
        shutil.copyfile(source, folder / name)


def _require_same(text: str, identity: dict[str, Any]) -> None:
    recipe = json.loads(text)
    if difference := first_difference(json.loads(json.dumps(identity)), recipe["identity"]):
        raise TangledSearchError(f"A worker's {recipe['label']} is not the client's: {difference}.")
