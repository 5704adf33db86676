"""The interface of the exact solvers."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.storage.cache import cached, is_cached
from tangled_search.games.referee import Referee

# Exact values that are sums of floats may differ by rounding alone.
REGRET_TOLERANCE = 1e-9
TOO_LARGE_ADVICE = (
    "Start nearer the end, with a STATE, `audit --last` or longer openings, or compare other agents in a `duel`."
)
_RECORD_FORMAT = 1


class ScoreLine(NamedTuple):
    score: float  # The first player's score when both sides play for points.
    move_scores: dict[int, float]
    line: list[int]


class Solution(ABC):
    """The first player's result under perfect play, as `referee` judges. Nothing is solved until it is needed."""

    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        self.game = referee.game

    @abstractmethod
    def values(self, states: Array) -> Array:
        """float64 [positions]: the exact values. The games may be finished or not."""

    @property
    def is_available(self) -> bool:
        """Whether values are cached, or so cheap that a command such as `duel` may add them to its result."""
        return False

    @property
    def is_quick(self) -> bool:
        """Whether solving takes at most seconds of CPU time and no costly call, so that a person can wait for it."""
        return self.is_available

    def prepare(self) -> None:
        """Do the one-off work now rather than at the first question."""
        self.values(self.game.starts(0))

    def keep(self) -> None:
        """Called once every first move is solved, to make the solution available to later commands if it can be."""
        return

    def require(self, states: Array) -> None:
        """Refuse a position that has too much left to play."""
        return

    def within_reach(self, states: Array) -> Array:
        """bool [positions]: where every move can be solved within the limits."""
        return np.ones(len(states), np.bool_)

    def most_judged(self, states: Array) -> Array:
        """float64 [positions]: the most finished games that each could send to a referee, apart from a whole table."""
        return np.zeros(len(states))

    def move_values(self, states: Array) -> Array:
        """float64 [positions, actions]: the value after each move, NaN where it is illegal."""
        rows, moves, children = self.game.children(states)
        values = np.full((len(states), self.game.action_count), np.nan)
        values[rows, moves] = self.values(children)
        return values

    def regrets(self, states: Array) -> Array:
        """[positions, actions]: how much of the mover's result each move gives away, NaN where it is illegal."""
        own = self.game.signs(states)[:, None] * self.move_values(states)
        regrets = np.fmax.reduce(own, axis=1, keepdims=True) - own
        regrets[regrets < REGRET_TOLERANCE] = 0
        return regrets

    def regrets_of(self, states: Array, moves: Array) -> Array:
        """[positions]: how much of the mover's result one legal move in each gives away."""
        regrets = self.game.signs(states) * (self.values(states) - self.values(self.game.play(states, moves)))
        return np.where(regrets < REGRET_TOLERANCE, 0.0, regrets)

    def best_moves(self, state: Array) -> list[int]:
        return np.flatnonzero(self.regrets(state[None])[0] == 0).tolist()

    def best_line(self, state: Array) -> list[int]:
        states, line = state[None], []
        while not self.game.is_over(states)[0]:
            line.append(self.best_moves(states[0])[0])
            states = self.game.play(states, np.array(line[-1:]))
        return line

    def uncertain(self, states: Array) -> Array:
        """bool [positions]: where the referee's own error could change the position's value."""
        return np.zeros(len(states), np.bool_)

    def uncertain_moves(self, states: Array) -> Array:
        """bool [positions, actions]: where the referee's own error could change the value after a move."""
        rows, moves, children = self.game.children(states)
        uncertain = np.zeros((len(states), self.game.action_count), np.bool_)
        uncertain[rows, moves] = self.uncertain(children)
        return uncertain

    def offers_scores(self, state: Array) -> bool:
        """Whether `minimax_scores` is cheap enough for `solve` to try it by default."""
        return True

    def minimax_scores(self, state: Array) -> ScoreLine | None:
        """Perfect play for points rather than for the result, or None if there are none or too much is left."""
        return None

    def _record_as_quick(self) -> None:
        """Tell later commands that a search from the first position is short, by an empty entry in the cache.

        Alpha-beta proves only the values that it is asked for, so there is no whole solution to store.
        """
        if (key := self._record_key()) is not None:
            cached("solutions", key, lambda folder: None)

    def _is_recorded_as_quick(self) -> bool:
        return (key := self._record_key()) is not None and is_cached("solutions", key)

    def _record_key(self) -> dict[str, Any] | None:
        """None for a user's game that has no `identity`, which could not be told from another."""
        try:
            game = {**self.game.identity, **self.game.own_code}
        except InputError:
            return None
        return {"format": _RECORD_FORMAT, "quick to search": game, "adjudicator": self.referee.identity}
