"""Exact values: the yardstick for every agent."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Referee

# Exact values that are sums of floats may differ by rounding alone.
REGRET_TOLERANCE = 1e-9
# Ends the refusal of what is too large.
INSTEAD = "Start nearer the end, with a STATE, `audit --last` or longer openings, or compare other agents in a `duel`."


class ScoreLine(NamedTuple):
    score: float  # The first player's, when both sides play for points.
    move_scores: dict[int, float]
    line: list[int]


class Solution(ABC):
    """The first player's result under perfect play, as `referee` judges. Making one is cheap; the work is lazy."""

    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        self.game = referee.game

    @abstractmethod
    def values(self, states: Array) -> Array:
        """float64 [positions], finished or not."""

    @property
    def at_hand(self) -> bool:
        """Whether values come so cheaply that a command may add them without being asked."""
        return False

    @property
    def is_quick(self) -> bool:
        """Whether it takes no more than seconds of CPU time, and nothing else."""
        return self.at_hand

    def prepare(self) -> None:
        """Do the one-off work now rather than at the first question."""
        self.values(self.game.starts(0))

    def require(self, states: Array) -> None:
        """Refuse a position that has too much left to play."""
        return

    def within_reach(self, states: Array) -> Array:
        """bool [positions]: where the values of all the moves can be had."""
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
        """Whether a command may try for `minimax_scores` without being asked."""
        return True

    def minimax_scores(self, state: Array) -> ScoreLine | None:
        """Perfect play for points rather than for the result, or None where it is not to be had."""
        return None
