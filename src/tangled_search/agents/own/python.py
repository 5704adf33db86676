"""Users' own agents, behind the batch interface."""

import inspect
import json
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from weakref import WeakKeyDictionary

from tangled_search.agents.base import Agent, AgentError, AgentSettings
from tangled_search.agents.own.player import Player, Position, Turn
from tangled_search.agents.own.snowdrop import SnowdropAgentLike, SnowdropPlayer, require_fixed_owners
from tangled_search.core.arguments import arguments_for
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.registry import class_keys
from tangled_search.core.seeds import fingerprint
from tangled_search.core.user_code import describe, full_name, import_class
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.games.base import Referee, position_streams
from tangled_search.search.decisions import Decisions

PythonSettings = class_keys(AgentSettings, "a Player, an Agent, a Learner or a GameAgentBase")

# One for each class, since two of its instances may share state, and one object may sit in both seats.
_locks: WeakKeyDictionary[type, threading.RLock] = WeakKeyDictionary()


def class_of(given: Any) -> type:
    return given if inspect.isclass(given) else type(given)


class PythonAgent(Agent[Any]):
    """Your own class: a Player, an Agent or a Learner of tangled_search, or a GameAgentBase of snowdrop."""

    settings_class = PythonSettings

    def __init__(self, settings: Any, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        given = getattr(settings, "class")
        self._given = import_class(given) if isinstance(given, str) else given
        self._class = class_of(self._given)
        if not issubclass(self._class, Player | SnowdropAgentLike):
            raise InputError(
                f"{shorten(given if isinstance(given, str) else repr(given))} is not an agent. An agent is a spec, or "
                "a subclass of tangled_search.Player, Agent or Learner, or of snowdrop's GameAgentBase."
            )
        if not issubclass(self._class, Player):
            require_fixed_owners(self.game)
        if inspect.isabstract(self._class):
            missing = ", ".join(sorted(self._class.__abstractmethods__))
            raise InputError(f"{self._class.__name__} does not define {missing}.")
        if self._given is not self._class and settings.options:
            raise InputError(f"This {self._class.__name__} is already made, so it takes no options. Give its class.")
        self._arguments = arguments_for(self._class, settings.options) if self._given is self._class else {}
        self._source = _source_fingerprint(self._class)
        self._lock = _locks.setdefault(self._class, threading.RLock())
        self._player: Player | None = None

    @property
    def repeatable(self) -> bool:
        return super().repeatable and self._prepared().repeatable is True

    @property
    def own_class(self) -> Any:
        return self._given

    @property
    def has_spec(self) -> bool:
        with suppress(TypeError, ValueError):
            return self._given is self._class and json.loads(json.dumps(self.settings.options)) == self.settings.options
        return False

    @property
    def identity(self) -> dict[str, Any]:
        # As one text, because a run folder compares only the keys that are asked for, and an option may be left out.
        options = json.dumps(self._arguments, sort_keys=True, default=str)
        limit = {"budget": self.settings.budget, "seconds": self.settings.seconds}
        made = {"class": full_name(self._class), "options": options, "source": self._source}
        return {"name": self.name, **made, **limit, "adjudicator": self.referee.identity}

    def prepare(self) -> None:
        self._prepared()

    def decide(self, states: Array, seeds: Array) -> Decisions:
        player, game = self._prepared(), self.game
        decisions = Decisions.blank(game, len(states))
        with nullcontext() if player.thread_safe is True else self._lock:
            for row, stream in enumerate(position_streams(states, seeds)[:, 0].tolist()):
                stop_if_cancelled()
                turn = Turn(self.referee, stream, self.settings.budget, self.settings.seconds)
                position = Position(turn, states[row].copy())
                with self._blamed(position):
                    move = player.choose(position)
                if not isinstance(move, str) or move not in position.moves:
                    shown = shorten(move if isinstance(move, str) else repr(move))
                    raise AgentError(
                        f"{self.label} played the illegal move {shown} in {position.state}. "
                        f"A legal one would be {position.moves[0]!r}."
                    )
                decisions.moves[row] = decisions.lines[row, 0] = game.move_numbers[move]
                decisions.evaluations[row] = turn.evaluations
        return decisions

    def _prepared(self) -> Player:
        with self._lock if self._player is None else nullcontext():
            if self._player is None:
                with self._blamed(None):
                    made = self._class(**self._arguments) if self._given is self._class else self._given
                self._player = made if isinstance(made, Player) else SnowdropPlayer(made, self.game)
            return self._player

    @contextmanager
    def _blamed(self, position: Position | None) -> Iterator[None]:
        try:
            yield
        except CancelledError:
            raise
        except (Exception, SystemExit) as error:
            when = "as it was being made" if position is None else f"in {position.state}"
            raise AgentError(f"{self.label} failed {when}, with {describe(error)}.") from error


def _source_fingerprint(kind: type) -> str | None:
    """So that a run folder does not mix the games of a class with those of its edited self.

    It covers the class alone, unlike `code_digest`, because stored folders hold this value.
    """
    try:
        return fingerprint(inspect.getsource(kind))
    except (OSError, TypeError, SyntaxError):
        return None
