"""The simple way to write an agent: one position in, one move out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.registry import Registry
from tangled_search.games.base import Game
from tangled_search.games.openings import line_to
from tangled_search.games.referee import Referee


class Turn:
    """What is shared by all the positions that a player looks at while it chooses one move."""

    def __init__(self, referee: Referee, stream: int, budget: int, seconds: float | None) -> None:
        self.referee, self.budget, self.seconds = referee, budget, seconds
        self.evaluations = 0
        self._stream = stream

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._stream)


class Position:
    """A position of any game. It never changes, and serves as a dictionary key. Players are 0 (first, red) and 1."""

    def __init__(self, turn: Turn, state: Array, history: Sequence[int] | None = None) -> None:
        """`history` is the moves that led here, if they are known."""
        self._turn = turn
        self._history = history
        self._reached_by: tuple[Position, int] | None = None  # The position and the move, if `play` made this one.
        self._game = turn.referee.game
        self._states = state[None]

    @property
    def state(self) -> str:
        """In the notation that `solve` and `analyze` read."""
        return self._game.format_state(self._states[0])

    @property
    def moves(self) -> list[str]:
        """The legal moves, such as `0-1:green`. There are none once the game is over."""
        return [self._game.move_names[move] for move in np.flatnonzero(self._legal).tolist()]

    @property
    def history(self) -> list[str]:
        """The moves from the start.

        For a position that was given without them, as in `audit`, it is one line that reaches the position. It raises
        an error if no line is found.
        """
        first, later = self, []
        while first._reached_by is not None:
            first, move = first._reached_by
            later.append(move)
        return [self._game.move_names[move] for move in (*first._line, *reversed(later))]

    @property
    def mover(self) -> int:
        """The player to move. Turns need not alternate in every game."""
        return int(self._game.movers(self._states)[0])

    @cached_property
    def is_over(self) -> bool:
        return bool(self._game.is_over(self._states)[0])

    @property
    def features(self) -> Array:
        """float32 [features]: what the built-in networks see."""
        return self._game.encode(self._states)[0]

    @property
    def edges(self) -> dict[tuple[int, int], int]:
        """Tangled only: each edge's colour, 0 (uncoloured), 1 (grey), 2 (green) or 3 (purple), by vertex indices."""
        return self._detail("edges")

    @property
    def owners(self) -> tuple[int | None, int | None]:
        """Tangled only: the indices of red's and blue's vertices, or None for one that is not claimed yet."""
        return self._detail("owners")

    @property
    def rng(self) -> np.random.Generator:
        """A random generator, seeded from the run and from the position in which the player was asked to move."""
        return self._turn.rng

    @property
    def budget(self) -> int:
        """The spec's `budget`: how many calls of `result` and `score` a player should make for one move, at most."""
        return self._turn.budget

    @property
    def seconds(self) -> float | None:
        """The spec's `seconds`, if each move is limited by CPU time instead. Neither limit is enforced."""
        return self._turn.seconds

    def play(self, move: str) -> "Position":
        """The position after `move`."""
        number = self._game.move_numbers.get(move)
        if number is None or not self._legal[number]:
            raise InputError(f"{move!r} is not a legal move in {self.state}.")
        after = Position(self._turn, self._game.play(self._states, np.array([number]))[0])
        after._reached_by = self, number
        return after

    def result(self, player: int) -> float:
        """From 1 (a win for `player`) to -1, as the agent's own adjudicator sees it.

        The game must be over, except in Tangled with fixed owners, where uncoloured edges count as grey.
        """
        return self._outcome(player)[0]

    def score(self, player: int) -> float:
        """`player`'s lead in the game's own points. It is defined wherever `result` is."""
        return self._outcome(player)[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Position) and self._game is other._game and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<Position {self.state}>"

    def __str__(self) -> str:
        return self._game.picture(self._states[0])

    @property
    def _key(self) -> bytes:
        return self._states.tobytes()

    @cached_property
    def _line(self) -> Sequence[int]:
        return line_to(self._game, self._states[0]) if self._history is None else self._history

    @cached_property
    def _legal(self) -> Array:
        return self._game.legal(self._states)[0]

    def _outcome(self, player: int) -> tuple[float, float]:
        if player not in (0, 1):
            raise InputError(f"A player is 0 or 1, not {player!r}.")
        if not self._game.scored_early and not self.is_over:
            raise InputError(f"In {self._game.label}, only a finished game has a result and a score.")
        self._turn.evaluations += 1
        results, scores = self._turn.referee.outcomes(self._states)
        sign = 1 - 2 * player
        return sign * float(results[0]) + 0.0, sign * float(scores[0]) + 0.0  # Adding 0 turns -0.0 into 0.0.

    def _detail(self, name: str) -> Any:
        if name not in (details := self._game.details(self._states[0])):
            raise InputError(f"Only Tangled's positions have {name}, and this game is {self._game.label}.")
        return details[name]


class Player(ABC):
    """Subclass this to write an agent. One instance plays its games, one after another."""

    repeatable: bool = False
    """Set it if the move depends on the position and its `rng` alone. One instance then plays many games at once, and
    `exploit` can prove it unbeatable."""
    thread_safe: bool = False
    """Set it if one instance may play many games at once, with `choose` running on several threads."""
    per_game: bool = False
    """With True, each game gets a new instance, or a copy of your object, whose `close()`, if it has one, is called at
    the end. Games may then run side by side."""

    @abstractmethod
    def choose(self, position: Position) -> str:
        """One of `position.moves`."""


class PlayerAdapter(Player):
    """Makes a player of an agent that was written for another library."""

    @abstractmethod
    def __init__(self, agent: Any, game: Game) -> None: ...

    @classmethod
    @abstractmethod
    def adapts(cls, kind: type, game: Game) -> bool:
        """Whether `kind` is a class of that library. If it is, a game that the library does not know is refused."""


PLAYER_ADAPTERS = Registry[PlayerAdapter]("adapter", "player_adapters", {})
