"""Games whose rules are plain Python. Their compiled rules call back into Python, so every search can play them.

A state starts with four words that kernels can read without calling Python: the number of moves played, the mover, the
result and the score. The moves that have been played follow, as 16-bit numbers.
"""

import ctypes
import inspect
import math
import random
import struct
from abc import abstractmethod
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import random_below
from tangled_search.core.compiled.callbacks import call_python
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.games.base import Game, Setup, SparseInputs
from tangled_search.games.notation import play_words, split_moves

MAX_ACTIONS, MAX_LENGTH = 2**16, 100_000

_HEADER = struct.Struct("qqdd")
_PLAYED, _MOVER, _RESULT, _SCORE = range(4)
_OVER = 2  # This bit is set in the mover's word once the game is over.
_LIST, _PLAY, _PLAY_OUT, _ENCODE, _FILL = range(5)
_POSITIONS_KEPT = 10_000
_START_NAME = "start"
_SAMPLE_GAMES = 32
_MOST_POSITIONS = 10**100


class Facts(NamedTuple):
    """A position with its legal moves, its mover and, if the game is over, its outcome."""

    position: Any
    moves: Sequence[int]
    mover: int
    result: float
    score: float


class BridgeRules(NamedTuple):
    bridge: int  # The address of a `Bridge`.

    def legal_moves(self, state: Array, moves: Array) -> int:
        return _ask(self, _LIST, state, moves.ctypes.data)

    def play(self, state: Array, move: int) -> None:
        _ask(self, _PLAY, state, move)

    def mover(self, state: Array) -> int:
        return int(np.int64(state[_MOVER]) & 1)

    def moves_played(self, state: Array) -> int:
        return int(np.int64(state[_PLAYED]))

    def is_over(self, state: Array) -> bool:
        return bool(np.int64(state[_MOVER]) & _OVER)

    def outcome(self, state: Array) -> tuple[float, float]:
        return np.uint64(state[_RESULT]).view(np.float64), np.uint64(state[_SCORE]).view(np.float64)

    def encode(self, state: Array, features: Array) -> None:
        _ask(self, _ENCODE, state, features.ctypes.data)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        _ask(self, _FILL, state, inputs.ctypes.data)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        _ask(self, _PLAY_OUT, state, random_below(rng, 1 << 32))


@inline
def _ask(rules: BridgeRules, question: int, state: Array, argument: int) -> int:
    if state.strides[0] != state.itemsize:
        raise ValueError("A state's words must lie side by side in memory.")
    return int(call_python(rules.bridge, (np.int64(question), np.int64(state.ctypes.data), np.int64(argument))))


class Bridge:
    """Answers kernels' calls, from any thread. It caches recent positions, and rebuilds others from their moves."""

    def __init__(self, game: "PythonGame") -> None:
        self._game = game
        self._known: dict[bytes, Facts] = {}

    def start(self) -> Array:
        state = np.zeros(_HEADER.size // 8 + -(-self._game.max_length // 4), np.uint64)
        _write_state(state.ctypes.data, b"", self._facts(b""))
        return state

    def line(self, state: Array) -> list[int]:
        return np.ascontiguousarray(state[_SCORE + 1 :]).view(np.uint16)[: state[_PLAYED]].tolist()

    def position(self, state: Array) -> Any:
        return self._facts(array("H", self.line(state)).tobytes()).position

    def __call__(self, question: int, state: int, argument: int) -> int:
        """`state` is an address. `argument` is a move, a seed, or the address of an array to fill."""
        played = ctypes.c_int64.from_address(state).value
        line = ctypes.string_at(state + _HEADER.size, 2 * played)
        if question == _PLAY:
            line += struct.pack("H", argument)
            _write_state(state, line, self._facts(line))
            return 0
        facts = self._facts(line)
        if question == _LIST:
            _write(argument, array("i", facts.moves).tobytes())
        elif question == _PLAY_OUT:
            end, moves = self._game.finish(facts.position, played, random.Random(argument).choice)
            _write_state(state, line + array("H", moves).tobytes(), self._game.facts(end, played + len(moves)))
        elif question == _ENCODE:
            _write(argument, self._features(facts.position).tobytes())
        else:
            bits = np.packbits(self._features(facts.position) != 0, bitorder="little").tobytes()
            _write(argument, bits + bytes(-len(bits) % 8))
        return len(facts.moves)

    def _facts(self, line: bytes) -> Facts:
        if (facts := self._known.get(line)) is None:
            game, moves, parent = self._game, array("H", line), self._known.get(line[:-2])
            position, rest = (game.first_position(), moves) if parent is None else (parent.position, moves[-1:])
            for move in rest:
                position = game.after(position, move)
            if len(self._known) >= _POSITIONS_KEPT:
                self._known.clear()
            facts = self._known[line] = game.facts(position, len(moves))
        return facts

    def _features(self, position: Any) -> Array:
        game = self._game
        if len(features := np.asarray(game.features(position), np.float32).ravel()) != game.feature_count:
            raise InputError(f"A position of {game.label} has {len(features)} features, not {game.feature_count}.")
        return features


def _write_state(state: int, line: bytes, facts: Facts) -> None:
    mover = facts.mover if facts.moves else facts.mover + _OVER
    _write(state, _HEADER.pack(len(line) // 2, mover, facts.result, facts.score) + line)


def _write(address: int, content: bytes) -> None:
    ctypes.memmove(address, content, len(content))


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
