"""What the TOML files of tournaments and experiments share. Every mistake is reported with its key."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field, StrictInt

from tangled_search.agents.choices import Choices
from tangled_search.agents.given_game import given_models, shared_game
from tangled_search.agents.registry import parse_agent
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import Settings, SpecLike
from tangled_search.core.storage.documents import read_toml
from tangled_search.core.workers import worker_count
from tangled_search.games.base import Game
from tangled_search.games.registry import make_game
from tangled_search.matches.context import Context
from tangled_search.nets.model_file import ModelCard


class StudySettings(Settings):
    title: str | None = None
    notes: list[str] = Field(default_factory=list)
    """Lines that are printed under the result, such as published figures."""
    game: Any = DEFAULT_GAME
    judge: Any = None
    seed: StrictInt = Field(0, ge=0, le=MAX_SEED)


class StudyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.table = read_toml(path)

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """Put the file's name and `key` in front of any InputError raised inside the block."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}, {key}: {error}") from None

    def spec(self, value: Any) -> SpecLike:
        """A spec that starts with a file's name is looked for beside this file first."""
        if isinstance(value, Mapping):
            return value
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise InputError(f"A spec is text or a table, not {value!r}.")
        name = Path(str(value).partition(":")[0])
        beside = name.suffix and (self.path.parent / name).is_file()
        return str(self.path.parent / str(value)) if beside else str(value)

    def agent(self, value: Any) -> SpecLike:
        """An agent's spec. An agent in a file beside this one is labelled as typed, whatever the working folder."""
        spec = self.spec(value)
        if not isinstance(value, str) or spec == value:
            return spec
        parsed = parse_agent(spec)
        return {"name": parsed.name, "label": value, **parsed.options}

    def game_of_models(self, agents: Iterable[tuple[str, Any]], choices: Choices) -> Game | None:
        """The game of the models that these agents are given, if any. Each agent comes after its key in the file."""
        cards: dict[Path, ModelCard] = {}
        for key, value in agents:
            with self.at(key):
                cards.update(given_models([self.agent(value)], choices))
        with self.at("game"):
            return shared_game(cards)

    def context(self, game: Any, judge: Any, workers: int | None, keys: tuple[str, str] = ("game", "judge")) -> Context:
        workers = worker_count(workers)
        with self.at(keys[0]):
            game = make_game(game)
        with self.at(keys[1]):
            return Context(game, judge, 0, workers)
