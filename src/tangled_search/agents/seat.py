"""Ask an agent for moves, through its sessions if it has any. Count its CPU time and check its answers."""

import threading
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent, AgentError, GameSession, SettingsT
from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.user_code import require_shape
from tangled_search.core.workers import cpu_seconds
from tangled_search.games.notation import first_illegal
from tangled_search.games.openings import RESIGN, moves_of
from tangled_search.search.decisions import Decisions

Histories = Sequence[Sequence[int] | None] | Array  # An array is int [games, plies], padded with NO_MOVE.

_lone_game = threading.RLock()  # One for all agents, since two classes may keep their memories in the same module.
_thread = threading.local()
_SHORT_SECONDS = 0.2


class Seat:
    """One agent's side of some numbered games. It is not thread-safe."""

    def __init__(self, agent: Agent[Any]) -> None:
        self._agent = agent
        self._sessions: dict[int, GameSession] = {}
        self.cpu_seconds = 0.0
        self.awaited_seconds = 0.0  # Of the sessions that have ended.

    def decide(self, games: Iterable[int], states: Array, seeds: Array, histories: Histories) -> Decisions:
        """The agent's checked decisions in `games`."""
        try:
            return self._checked_decisions(games, states, seeds, histories)
        except TangledSearchError:
            self.close()  # An engine that fails is killed, so asking again has to start another.
            raise

    def _checked_decisions(self, games: Iterable[int], states: Array, seeds: Array, histories: Histories) -> Decisions:
        agent, is_own = self._agent, self._agent.own_class is not None
        shown = states.copy() if is_own else states
        with agent.running(), agent.blamed("decide"):
            start = cpu_seconds()
            with agent.children.charging() if is_own else nullcontext():
                parts = self._from_sessions(games, shown, seeds, histories) or [agent.decide(shown, seeds)]
            if _is_first_on_thread(agent) and cpu_seconds() - start < _SHORT_SECONDS:
                # It paid for fresh memory, which would be a large part of a short match's time. So it is timed again.
                start, parts = cpu_seconds(), [agent.decide(shown, seeds)]
            self.cpu_seconds += cpu_seconds() - start
        if is_own:
            for part in parts:
                _require_decisions(agent, part, len(states) // len(parts))
        decisions = Decisions.join(parts)
        moved = decisions.moves != RESIGN if agent.may_resign else slice(None)
        if (fault := first_illegal(agent.game, states[moved], decisions.moves[moved])) is not None:
            raise AgentError(f"{agent.label} played the illegal move {fault}.")
        return decisions

    def close(self, games: Iterable[int] | None = None) -> None:
        """End the sessions of `games`, or of all games."""
        if not self._sessions:  # Most agents have none, and a block may end thousands of games at once.
            return
        for game in self._sessions.keys() & (self._sessions if games is None else games):
            with self._agent.blamed("close"):
                (session := self._sessions.pop(game)).close()
                self.awaited_seconds += session.awaited_seconds

    def _from_sessions(
        self, games: Iterable[int], states: Array, seeds: Array, histories: Histories
    ) -> list[Decisions]:
        parts = []
        for row, game in enumerate(games):
            if (session := self._sessions.get(game) or self._agent.session()) is None:
                break
            self._sessions[game] = session
            history = None if (line := histories[row]) is None else moves_of(line)
            parts.append(session.decide(states[row : row + 1], seeds[row : row + 1], history))
        return parts


def consult(agent: Agent[Any], states: Array, seeds: Array, histories: Histories | None = None) -> Decisions:
    """The agent's decisions in unrelated positions, each with a session of its own."""
    seat = Seat(agent)

    def games() -> Iterable[int]:
        for row in range(len(states)):
            yield row
            seat.close()

    with undisturbed(agent), closing(seat):
        return seat.decide(games(), states, seeds, [None] * len(states) if histories is None else histories)


class SessionAgent(Agent[SettingsT]):
    """An agent that chooses one move at a time, with whatever `open_game` has set up for that game."""

    def open_game(self) -> Any:
        return None

    @abstractmethod
    def choose(self, opened: Any, /, states: Array, seeds: Array, history: Sequence[int] | None) -> tuple[int, int]:
        """The move in one position, and the leaves searched."""

    def close_game(self, opened: Any) -> float:
        """Returns the real time for which another program's answers were awaited in the game."""
        return 0.0

    def session(self) -> GameSession:
        return _MoveSession(self)

    def decide(self, states: Array, seeds: Array) -> Decisions:
        return consult(self, states, seeds) if len(states) else Decisions.blank(self.game, 0)


class _MoveSession(GameSession):
    def __init__(self, agent: SessionAgent[Any]) -> None:
        self._agent, self._opened = agent, agent.open_game()

    def decide(self, states: Array, seeds: Array, history: Sequence[int] | None) -> Decisions:
        move, leaves = self._agent.choose(self._opened, states, seeds, history)
        decisions = Decisions.of_moves(self._agent.game, np.array([move]))
        decisions.evaluations[:] = leaves
        return decisions

    def close(self) -> None:
        self.awaited_seconds = self._agent.close_game(self._opened)


def undisturbed(*agents: Agent[Any]) -> AbstractContextManager[Any]:
    """The context in which to play whole games of these agents."""
    return _lone_game if any(each.plays_alone for each in agents) else nullcontext()


def _is_first_on_thread(agent: Agent[Any]) -> bool:
    """Whether this thread has just run the agent's kind of search for the first time, and could do so again freely."""
    seen = vars(_thread).setdefault("seen", set())
    if not agent.is_pure or (kind := (type(agent), agent.settings.budget)) in seen:
        return False
    seen.add(kind)
    return True


def _require_decisions(agent: Agent[Any], decisions: Any, count: int) -> None:
    who = f"{agent.label}, in decide,"
    if not isinstance(decisions, Decisions):
        raise AgentError(f"{who} returned a {type(decisions).__name__}, not tangled_search.Decisions.")
    for (name, array), blank in zip(decisions._asdict().items(), Decisions.blank(agent.game, count), strict=True):
        require_shape(who, name, array, blank.shape, "iu" if blank.dtype.kind == "i" else "iuf", AgentError)
