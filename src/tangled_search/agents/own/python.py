"""The `python` agent, which asks a user's `Player`, or one of snowdrop's agents, about one position at a time."""

import inspect
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from tangled_search.agents.base import AgentError, AgentSettings
from tangled_search.agents.own.player import PLAYER_ADAPTERS, Player, Position, Turn
from tangled_search.agents.seat import SessionAgent
from tangled_search.core.arguments import arguments_for
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.registry import class_keys
from tangled_search.core.storage.run_format import contents_digest, player_digest
from tangled_search.core.user_code import describe, full_name, import_class, require_concrete
from tangled_search.core.workers import stop_if_cancelled, uncharged
from tangled_search.games.base import position_streams
from tangled_search.games.referee import Referee

PythonSettings = class_keys(AgentSettings, "a Player, a rule, an Agent, a Learner or a GameAgentBase")

_OPENINGS_AT_ONCE = 10  # A user's own agent is slow and may fail, and an unfinished block is lost.
# One lock for each class, since two of its instances may share state, and one object may sit in both seats.
_locks: WeakKeyDictionary[type, threading.RLock] = WeakKeyDictionary()


def class_of(given: Any) -> type:
    return given if inspect.isclass(given) else type(given)


class PythonAgent(SessionAgent[Any]):
    """Your own class: a Player, an Agent or a Learner of tangled_search, or a GameAgentBase of snowdrop."""

    settings_class = PythonSettings

    def __init__(self, settings: Any, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        given = getattr(settings, "class")
        self._given = import_class(given) if isinstance(given, str) else given
        self._class = class_of(self._given)
        adapters = () if issubclass(self._class, Player) else PLAYER_ADAPTERS.values()
        self._adapter = next((each for each in adapters if each.adapts(self._class, self.game)), None)
        if not (self._adapter or issubclass(self._class, Player)):
            raise InputError(
                f"{shorten(given if isinstance(given, str) else repr(given))} is not an agent. An agent is a spec, or "
                "a subclass of tangled_search.Player, Agent or Learner, or of snowdrop's GameAgentBase."
            )
        require_concrete(self._class)
        if self._given is not self._class and settings.options:
            raise InputError(f"This {self._class.__name__} is already made, so it takes no options. Give its class.")
        self._arguments = arguments_for(self._class, settings.options) if self._given is self._class else {}
        objects = chain(*sorted(self._arguments.items())) if self._given is self._class else [self._given]
        self._source = player_digest(self._class, objects)
        self._options = json.loads(json.dumps(self._arguments, default=_in_words), parse_constant=str)
        self._lock = _locks.setdefault(self._class, threading.RLock())
        self._per_game = getattr(self._given, "per_game", None)
        self._maker: Callable[[], Any] | None = None
        self._contents: str | None = None
        self._repeats = self._interleaves = False  # Known once the player is made, since `__init__` may set them.

    @property
    def repeatable(self) -> bool:
        self.prepare()
        return super().repeatable and self._repeats

    @property
    def plays_alone(self) -> bool:
        self.prepare()
        return self._per_game is not True and not self._interleaves

    @property
    def own_class(self) -> Any:
        return self._given

    @property
    def why_local(self) -> str | None:
        with suppress(TypeError, ValueError):
            if self._given is self._class and json.loads(json.dumps(self.settings.options)) == self.settings.options:
                return None
        return "workers cannot make an object that you made yourself"

    @property
    def openings_at_once(self) -> int:
        self.prepare()
        return min(super().openings_at_once or _OPENINGS_AT_ONCE, _OPENINGS_AT_ONCE) if self._interleaves else 1

    @property
    def identity(self) -> dict[str, Any]:
        limit = {"budget": self.settings.budget, "seconds": self.settings.seconds}
        made = {"class": full_name(self._class), "options": self._options, "source": self._source}
        if self._contents is not None:
            made["contents"] = self._contents
        return {"name": self.name, **made, **limit, "adjudicator": self.referee.identity}

    def prepare(self) -> None:
        if self._maker is None:
            with uncharged(), self.children.charging(alone=True), self._lock, self._reporting_failure(None):
                self._maker = self._maker or self._choose_maker()

    def open_game(self) -> Player:
        self.prepare()
        assert self._maker is not None
        with nullcontext() if self._interleaves else self._lock, uncharged(), self._reporting_failure(None):
            made = self._maker()
        return made if self._adapter is None else self._adapter(made, self.game)

    def close_game(self, opened: Player) -> float:
        if self._per_game is True and (close := getattr(opened, "close", None)) is not None:
            close()
        return 0.0

    def choose(self, player: Player, states: Array, seeds: Array, history: Sequence[int] | None) -> tuple[int, int]:
        stop_if_cancelled()
        stream = int(position_streams(states, seeds)[0, 0])
        turn = Turn(self.referee, stream, self.settings.budget, self.move_seconds)
        position = Position(turn, states[0].copy(), history)
        with nullcontext() if player.thread_safe is True else self._lock, self._reporting_failure(position):
            move = player.choose(position)
        if not isinstance(move, str) or move not in position.moves:
            shown = shorten(move if isinstance(move, str) else repr(move))
            raise AgentError(
                f"{self.label} played the illegal move {shown} in {position.state}. "
                f"A legal one would be {position.moves[0]!r}."
            )
        return self.game.move_numbers[move], turn.evaluations

    def _choose_maker(self) -> Callable[[], Any]:
        """The function that gives the player for one game."""
        is_class = self._given is self._class
        make = partial(self._class, **self._arguments) if is_class else partial(deepcopy, self._given)
        if self._per_game is True:
            return make
        made = make() if is_class else self._given
        if is_class:  # What it has loaded, such as a file of weights. An object's contents are in its source's hash.
            self._contents = contents_digest(given=chain(*sorted(getattr(made, "__dict__", {}).items())))
        self._repeats = getattr(made, "repeatable", False) is True
        self._interleaves = self._repeats or getattr(made, "thread_safe", False) is True
        # Snowdrop's agents know only games from the empty board, so they cannot tell when one of ours has begun.
        if is_class and not (isinstance(made, Player) or self._interleaves or self._per_game is False):
            return make
        return lambda: made

    @contextmanager
    def _reporting_failure(self, position: Position | None) -> Iterator[None]:
        try:
            yield
        except CancelledError:
            raise
        except (Exception, SystemExit) as error:
            when = "as it was being made" if position is None else f"in {position.state}"
            raise AgentError(f"{self.label} failed {when}, with {describe(error)}.") from error


def _in_words(option: Any) -> str:
    """An option that is not JSON, for a reader. Its contents are in the player's hash."""
    return re.sub(r" at 0x\w+", "", str(option))
