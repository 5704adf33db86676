"""Compiled rules that call back into Python, so that every search can play a game that is not compiled.

A state starts with four words that kernels can read without calling Python: the number of moves played, the mover, the
result and the score. The moves that have been played follow, as 16-bit numbers.
"""

import ctypes
import random
import struct
from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import random_below
from tangled_search.core.compiled.callbacks import call_python
from tangled_search.core.compiled.kernels import inline

MAX_ACTIONS, MAX_LENGTH = 2**16, 100_000

_HEADER = struct.Struct("qqdd")
_PLAYED, _MOVER, _RESULT, _SCORE = range(4)
_OVER = 2  # This bit is set in the mover's word once the game is over.
_LIST, _PLAY, _PLAY_OUT, _ENCODE, _FILL = range(5)
_POSITIONS_KEPT = 10_000


class Facts(NamedTuple):
    """A position with its legal moves, its mover and, if the game is over, its outcome."""

    position: Any
    moves: Sequence[int]
    mover: int
    result: float
    score: float


class Positions(Protocol):
    """What a `Bridge` needs from a `PythonGame`."""

    max_length: int

    def follow(self, position: Any, moves: Sequence[int]) -> Any: ...

    def facts(self, position: Any, played: int) -> Facts: ...

    def first_position(self) -> Any: ...

    def finish(self, position: Any, played: int, choose: Callable[[Sequence[int]], int]) -> tuple[Any, list[int]]: ...

    def checked_features(self, position: Any) -> Array: ...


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

    def __init__(self, game: Positions) -> None:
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
            _write(argument, self._game.checked_features(facts.position).tobytes())
        else:
            bits = np.packbits(self._game.checked_features(facts.position) != 0, bitorder="little").tobytes()
            _write(argument, bits + bytes(-len(bits) % 8))
        return len(facts.moves)

    def _facts(self, line: bytes) -> Facts:
        if (facts := self._known.get(line)) is None:
            game, moves, parent = self._game, array("H", line), self._known.get(line[:-2])
            position, rest = (game.first_position(), moves) if parent is None else (parent.position, moves[-1:])
            if len(self._known) >= _POSITIONS_KEPT:
                self._known.clear()
            facts = self._known[line] = game.facts(game.follow(position, rest), len(moves))
        return facts


def _write_state(state: int, line: bytes, facts: Facts) -> None:
    _write(
        state, _HEADER.pack(len(line) // 2, facts.mover + _OVER * (not facts.moves), facts.result, facts.score) + line
    )


def _write(address: int, content: bytes) -> None:
    ctypes.memmove(address, content, len(content))
