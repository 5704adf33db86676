"""What GTP and UCI engines share: a pool of processes, of which each game borrows one, and messages for failures."""

import re
import shlex
import shutil
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

from pydantic import AfterValidator, Field, field_validator, model_validator

from tangled_search.agents.base import AgentError, AgentSettings
from tangled_search.agents.seat import SessionAgent
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.processes import Program, ProgramError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.files import user_path
from tangled_search.core.workers import charge, uncharged
from tangled_search.games.referee import Referee

_TIMEOUT_SECONDS = 60.0


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a line break or another control character, which an engine would misread")
    return text


Line = Annotated[str, AfterValidator(_one_line)]


class EngineSettings(AgentSettings):
    why_no_budget: ClassVar[str]

    command: list[Line] = Field(min_length=1)
    """The program and its arguments, as a list or as one text, with quotes as in a shell. No shell runs it. If a
    backslash comes before a letter or a digit, as in a Windows path, all are kept. In a spec, put all of it in quotes
    if it holds a comma."""
    timeout: float | None = Field(None, gt=0, le=1e6)
    """Wall-clock seconds to wait for an answer. Default: 60, plus ten times `seconds`. An engine that is starting gets
    up to ten times as long while it writes to standard error."""

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: Any) -> Any:
        if not isinstance(command, str):
            return command
        lexer = shlex.shlex(command, posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        lexer.escape = "" if re.search(r"\\\w", command) else "\\"
        return list(lexer)

    @model_validator(mode="after")
    def _no_keys_of_a_search(self) -> Self:
        if self.adjudicator is not None:
            raise ValueError("an engine cannot be given an adjudicator")
        if "budget" in self.model_fields_set:
            raise ValueError(self.why_no_budget)
        return self


SettingsT = TypeVar("SettingsT", bound=EngineSettings)


@dataclass
class _Pool:
    """Equal agents share their processes, since an experiment makes one agent for each cell and seed."""

    idle: list[Program] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)
    identity: dict[str, Any] = field(default_factory=dict)  # What `greet` found.


class _Borrowed(NamedTuple):
    program: Program
    told: list[str]  # The moves on the engine's board so far.


_pools: WeakValueDictionary[str, _Pool] = WeakValueDictionary()


class EngineAgent(SessionAgent[SettingsT]):
    is_outside = may_resign = True
    repeatable = False
    why_local = "its engine is a program of this machine"
    openings_at_once = 1

    def __init__(self, settings: SettingsT, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        given = settings.command[0]
        if (program := shutil.which(user_path(given) if given.startswith("~") else given)) is None:
            raise InputError(
                f"In {spec!r}, there is no program {given!r} that can be run. Give its whole path. Debian keeps its "
                "engines in /usr/games."
            )
        self._words = [str(program), *settings.command[1:]]
        key = fingerprint([self._words, settings.model_dump(mode="json", exclude={"label"}), self.game.identity])
        self._is_prepared = False
        self._pool = _pools.setdefault(key, _Pool())

    @abstractmethod
    def greet(self, program: Program) -> dict[str, Any]:
        """Set a new process up. Returns what it adds to the agent's identity, with its own name as `engine`."""

    @abstractmethod
    def begin_game(self, program: Program) -> None: ...

    @abstractmethod
    def think(self, program: Program, state: Array, history: Sequence[int] | None, told: list[str]) -> tuple[int, int]:
        """A legal move or RESIGN, and the leaves searched. `told` lists the moves on the engine's board so far."""

    @property
    def identity(self) -> dict[str, Any]:
        """The timeout is left out, so that a run which it stopped can go on with a longer one."""
        identity = {key: value for key, value in super().identity.items() if key not in ("timeout", "budget")}
        return identity | (self._pool.identity if self._is_prepared else {})

    def prepare(self) -> None:
        self.close_game(self.open_game())
        self._is_prepared = True

    def open_game(self) -> _Borrowed:
        """Starting a process and clearing its board are set-up, which is charged to nobody."""
        with self._pool.lock:
            program = self._pool.idle.pop() if self._pool.idle else None
        with uncharged():
            if program is None:
                timeout = self.settings.timeout or _TIMEOUT_SECONDS + 10 * (self.settings.seconds or 0)
                with self._answering(None, "as it started"):
                    program = Program(self._words, timeout)
                with self._answering(program, "as it started"):
                    self._pool.identity = self.greet(program)
            with self._answering(program, "as a game began"):
                self.begin_game(program)
            program.is_starting, program.awaited_seconds = False, 0.0
            program.take_seconds()
        return _Borrowed(program, [])

    def choose(self, opened: _Borrowed, states: Array, seeds: Array, history: Sequence[int] | None) -> tuple[int, int]:
        """The engine is charged the CPU time of its process, including any pondering on the opponent's time."""
        with uncharged(), self._answering(opened.program, f"in {self.game.format_state(states[0])}"):
            chosen = self.think(opened.program, states[0], history, opened.told)
        charge(opened.program.take_seconds())
        return chosen

    def close_game(self, opened: _Borrowed) -> float:
        with self._pool.lock:
            if opened.program.kill.alive:
                self._pool.idle.append(opened.program)
            return opened.program.awaited_seconds

    def close(self) -> None:
        with self._pool.lock:
            idle, self._pool.idle = self._pool.idle, []
        for program in idle:
            program.close("quit")

    @contextmanager
    def _answering(self, program: Program | None, when: str) -> Iterator[None]:
        """Kill a process that fails or is interrupted in the middle of an answer, and name the engine in the error."""
        try:
            yield
        except BaseException as error:
            if program is not None:
                program.kill()
            if isinstance(error, ProgramError):
                raise AgentError(f"{self.label} failed {when}: it {error}.") from None
            raise

    def legal_move(self, state: Array, answer: str, move: int | None) -> int:
        if move is None or not self.game.legal(state[None])[0, move]:
            raise ProgramError(f"played the illegal move {answer[:40]!r}")
        return move
