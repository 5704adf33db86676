"""Games whose rules are plain Python."""

import inspect
import math
import random
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.games.base import Game, Setup, SparseInputs
from tangled_search.games.bridge import MAX_ACTIONS, MAX_LENGTH, Bridge, BridgeRules, Facts
from tangled_search.games.notation import play_words, split_moves

_START_NAME = "start"
_SAMPLE_GAMES = 32
_MOST_POSITIONS = 10**100


class PythonGame(Game):
    """A game in plain Python. A subclass sets `action_count` and `max_length`, and writes the abstract methods.

    A position is any object, and must never be changed in place. Searches see a state instead, which holds the moves
    that lead to the position. Results, scores and features mean the same as in compiled rules.
    """

    leaf_seconds = 60e-6
    opening_plies = 2

    @abstractmethod
    def first_position(self) -> Any: ...

    @abstractmethod
    def legal_moves(self, position: Any) -> Sequence[int]:
        """The legal moves, as numbers below `action_count`. There are none once the game is over."""

    @abstractmethod
    def after(self, position: Any, move: int) -> Any:
        """The position after a legal move, as a new object."""

    @abstractmethod
    def mover(self, position: Any) -> int:
        """0 for the first player, 1 for the second."""

    @abstractmethod
    def outcome(self, position: Any) -> tuple[float, float]:
        """A finished game's result, from -1 to 1, and its score. Both are the first player's."""

    @abstractmethod
    def features(self, position: Any) -> Sequence[float]:
        """A network's input, which has the same length in every position."""

    def describe(self, position: Any) -> str:
        """The position drawn in text."""
        return str(position)

    def format_move(self, move: int) -> str:
        return str(move)

    @cached_property
    def label(self) -> str:  # type: ignore[override]
        return type(self).__name__

    @property
    def identity(self) -> dict[str, Any]:
        if self.definition is None and inspect.signature(type(self)).parameters:
            raise InputError(
                f"{self.label} takes arguments, so it needs a property `identity`: a dict that holds them. "
                "Without it, a model that was trained with other arguments would be taken for this game's."
            )
        return self.definition or {"name": type(self).__name__}

    @cached_property
    def max_branching(self) -> int:  # type: ignore[override]
        return self.action_count

    @cached_property
    def feature_count(self) -> int:  # type: ignore[override]
        return int(np.size(self.features(self.first_position())))

    @property
    def rules(self) -> BridgeRules:  # type: ignore[override]
        return BridgeRules(id(self._bridge))

    def start(self) -> Array:
        return self._bridge.start()

    def format_state(self, state: Array) -> str:
        return ",".join(self.move_names[move] for move in self._bridge.line(state)) or _START_NAME

    def parse_state(self, text: str) -> Array:
        return self.start() if text.strip().lower() == _START_NAME else play_words(self, split_moves(text), text)[0]

    def read_setup(self, text: str) -> Setup:
        state = self.parse_state(text)
        return Setup(state, self._bridge.line(state))

    def first_moves_to(self, state: Array) -> list[int]:
        return self._bridge.line(state)

    def picture(self, state: Array) -> str:
        return self.describe(self._bridge.position(state))

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        """One input bit for each feature, which is set where the feature is not 0."""
        words = -(-self.feature_count // 64)
        return {"features": SparseInputs.unshared(words, self.action_count, filled_words=words)}

    def positions_to_solve(self) -> int:
        """Estimate the size of the game tree from random games (Knuth, 1975), since transpositions are not merged."""
        rng, total = random.Random(0), 0
        for _ in range(_SAMPLE_GAMES):
            facts, lines, played = self.facts(self.first_position(), 0), 1, 0
            while facts.moves and total < _MOST_POSITIONS:
                lines, played = lines * len(facts.moves), played + 1
                facts, total = self.facts(self.after(facts.position, rng.choice(facts.moves)), played), total + lines
        return total // _SAMPLE_GAMES + 1

    def follow(self, position: Any, moves: Sequence[int]) -> Any:
        for move in moves:
            position = self.after(position, move)
        return position

    def finish(self, position: Any, played: int, choose: Callable[[Sequence[int]], int]) -> tuple[Any, list[int]]:
        """Play to the end, with `choose` picking each move. Return the final position and the moves."""
        line: list[int] = []
        while played + len(line) < self.max_length and len(moves := self.legal_moves(position)):
            line.append(choose(moves))
            position = self.after(position, line[-1])
        return position, line

    def facts(self, position: Any, played: int) -> Facts:
        """A position's moves, mover and outcome. Kernels do not validate them, so that is done here."""
        if not (moves := list(self.legal_moves(position))):
            result, score = self.outcome(position)
            if not (-1 <= result <= 1 and math.isfinite(score)):
                raise InputError(
                    f"{self.label} ends with the result {result} and the score {score}. A result lies from -1 to 1, "
                    "and a score is finite."
                )
            return Facts(position, moves, played % 2, result, score)
        if played >= self.max_length:
            raise InputError(f"A game of {self.label} goes on past max_length = {self.max_length} moves.")
        if len(moves) > self.max_branching or min(moves) < 0 or max(moves) >= self.action_count:
            raise InputError(
                f"{self.label} may have {self.max_branching} legal moves, from 0 to {self.action_count - 1}, "
                f"but has {len(moves)}, from {min(moves)} to {max(moves)}, in:\n{self.describe(position)}"
            )
        if (mover := self.mover(position)) not in (0, 1):
            raise InputError(f"The mover in {self.label} is {mover!r}, not 0 or 1.")
        return Facts(position, moves, mover, 0.0, 0.0)

    def checked_features(self, position: Any) -> Array:
        if len(features := np.asarray(self.features(position), np.float32).ravel()) != self.feature_count:
            raise InputError(f"A position of {self.label} has {len(features)} features, not {self.feature_count}.")
        return features

    @cached_property
    def _bridge(self) -> Bridge:
        if self.action_count > MAX_ACTIONS or self.max_length > MAX_LENGTH:
            raise InputError(
                f"{self.label} has {self.action_count:,} actions and up to {self.max_length:,} moves in a game. "
                f"A game in Python may have {MAX_ACTIONS:,} and {MAX_LENGTH:,}."
            )
        notice(
            f"The rules of {self.label} are called through Python, which is about 100 times as slow as a compiled game."
        )
        return Bridge(self)
