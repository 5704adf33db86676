"""The simple way to write an agent: one position in, one move out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.registry import Registry
from tangled_search.games.base import Game
from tangled_search.games.notation import legal_turn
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
    def game(self) -> Game:
        """Its `label` and its `seats` name the game and the players. It also serves as `game=` in any function."""
        return self._game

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
        first, later = self._since_given()
        return [self._game.move_names[move] for move in (*first._line, *later)]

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
        """The position after `move`: one of `moves`, or another spelling of it, or a whole turn of Amazons."""
        if not isinstance(move, str):
            raise self._refusal(move)
        number = self._game.move_numbers.get(move)
        if number is not None and self._legal[number]:
            return self._after(number)
        if not (numbers := legal_turn(self._game, move, self._states[0])):
            raise self._refusal(move)
        return reduce(Position._after, numbers, self)

    def result(self, player: int) -> float:
        """From 1 (a win for `player`) to -1, as the agent's own adjudicator sees it, or the judge of `start`.

        The game must be over, except in Tangled with fixed owners, where uncoloured edges count as grey.
        """
        return self._outcome(player)[0]

    def score(self, player: int) -> float:
        """`player`'s lead in the game's own points. It is defined wherever `result` is."""
        return self._outcome(player)[1]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Position) or self._key != other._key:
            return False
        return self._game is other._game or self._game.identity == other._game.identity

    def __deepcopy__(self, memo: object) -> "Position":
        return self  # It never changes, and its referee holds locks and caps, which must not be copied.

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

    def _after(self, move: int) -> "Position":
        after = Position(self._turn, self._game.play(self._states, np.array([move]))[0])
        after._reached_by = self, move
        return after

    def _since_given(self) -> tuple["Position", list[int]]:
        """The position that `play` did not make, and the moves from there to here."""
        first, later = self, []
        while first._reached_by is not None:
            first, move = first._reached_by
            later.append(move)
        return first, later[::-1]

    def _refusal(self, move: object) -> InputError:
        advice = "The game is over." if self.is_over else f"A legal one would be {self.moves[0]!r}."
        return InputError(f"{shorten(repr(move))} is not a legal move in {self.state}. {advice}")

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


class Unpacked(NamedTuple):
    """A `Position` as the rest of this package takes it."""

    referee: Referee
    states: Array  # uint64 [1, words]
    legal: Array  # bool [actions]
    origin: bytes | None  # None if `moves` begin at the start. Otherwise, the words of the state where they begin.
    moves: list[int]

    @staticmethod
    def of(position: Position) -> "Unpacked":
        first, later = position._since_given()
        origin, moves = (first._key, later) if first._history is None else (None, [*first._history, *later])
        return Unpacked(position._turn.referee, position._states, position._legal, origin, moves)

    def continues(self, earlier: "Unpacked") -> bool:
        """Whether one move or more were played after `earlier` to get here."""
        played = len(earlier.moves)
        return self.origin == earlier.origin and len(self.moves) > played and self.moves[:played] == earlier.moves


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
