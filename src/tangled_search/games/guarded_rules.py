"""Call a game's rules on one position at a time, in such a way that a fault in them is reported and does no harm.

Each method is compiled with bounds checks. The checks do not cover the helpers that a method calls, so every array
that it writes also lies between two margins of filler bytes, which are inspected after the call.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import JIT_OPTIONS
from tangled_search.games import rules as interface
from tangled_search.games.base import Game
from tangled_search.games.rules import Rules

_MARGIN_BYTES = 1 << 14
_FILLER = 0xA5


class RuleError(Exception):
    """A way in which a game departs from the interface."""


class _GuardedArray:
    def __init__(self, length: int, dtype: type, description: str) -> None:
        self.description = description
        size = length * np.dtype(dtype).itemsize
        margin = _MARGIN_BYTES + 8 * size
        memory = np.full(2 * margin + size, _FILLER, np.uint8)
        self.array: Array = memory[margin:-margin].view(dtype)
        self._margins = memory[:margin], memory[-margin:]
        self._clean = bytes([_FILLER]) * margin

    def overrun(self) -> bool:
        return any(margin.tobytes() != self._clean for margin in self._margins)


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    return numba.njit(boundscheck=True, **JIT_OPTIONS)(function)


class GuardedRules:
    """The checked rules. Each method works on a copy, and never changes the state that it is given."""

    def __init__(self, game: Game, rules: Rules) -> None:
        self._game, self._rules = game, rules
        self._state = _GuardedArray(len(game.start()), np.uint64, f"a state of {len(game.start())} words")
        self._moves = _GuardedArray(game.max_branching, np.int32, f"max_branching = {game.max_branching} moves")
        self._features = _GuardedArray(game.feature_count, np.float32, f"feature_count = {game.feature_count} features")

    def ask(self, name: str, state: Array, *buffers: _GuardedArray) -> Any:
        """Call a method of the rules that should only read the state, and check that it does."""
        answer = self._call(name, state, [buffer.array for buffer in buffers], buffers)
        if self._state.array.tobytes() != state.tobytes():
            raise RuleError(f"{name} changes the state")
        return answer

    def legal_moves(self, state: Array) -> list[int]:
        self._moves.array[:] = -1
        count = self.ask("legal_moves", state, self._moves)
        if not isinstance(count, int) or not 0 <= count <= self._game.max_branching:
            raise RuleError(f"legal_moves returns {count}, but max_branching is {self._game.max_branching}")
        return self._moves.array[:count].tolist()

    def encode(self, state: Array) -> Array:
        self._features.array[:] = 0
        self.ask("encode", state, self._features)
        return self._features.array.copy()

    def inputs(self, state: Array, words: int, earlier: tuple[int, Array] | None = None) -> Array:
        """A sparse network's inputs. Given `earlier`, a move and the inputs before it, `update_inputs` makes them."""
        inputs = _GuardedArray(words, np.uint64, f"filled_words = {words} words")
        if earlier is None:
            self._call("fill_inputs", state, [inputs.array], (inputs,))
            filled, inputs.array[:] = inputs.array.copy(), 0
            self._call("fill_inputs", state, [inputs.array], (inputs,))
            if not np.array_equal(filled, inputs.array):
                raise RuleError("fill_inputs does not write every word")
        else:
            inputs.array[:] = earlier[1]
            self._call("update_inputs", state, [earlier[0], inputs.array], (inputs,))
        return inputs.array.copy()

    def random_move(self, state: Array, rng: Array) -> int:
        return int(self._call("random_move", state, [rng, self._moves.array], (self._moves,)))

    def play(self, state: Array, move: int) -> Array:
        self._call("play", state, [move], ())
        return self._state.array.copy()

    def playout(self, state: Array, rng: Array, *, fast: bool) -> Array:
        """The final state of a random game: by the rules' own `playout` if `fast`, and otherwise move by move."""
        self._call("playout", state, [rng, self._moves.array], (self._moves,), None if fast else interface.playout)
        return self._state.array.copy()

    def _call(
        self,
        name: str,
        state: Array,
        arguments: list[Any],
        buffers: tuple[_GuardedArray, ...],
        function: Callable[..., Any] | None = None,
    ) -> Any:
        self._state.array[:] = state
        buffers = (self._state, *buffers)
        try:
            answer = _compiled(function or getattr(type(self._rules), name))(self._rules, self._state.array, *arguments)
        except IndexError:
            sizes = " and ".join(buffer.description for buffer in buffers)
            raise RuleError(f"{name} indexes an array out of bounds, given room for {sizes}") from None
        except (NumbaError, TypeError) as error:
            raise RuleError(f"{name} does not compile as a kernel, which may not allocate:\n{error}\n") from None
        except Exception as error:
            raise RuleError(f"{name} raises {error!r}") from None
        for buffer in buffers:
            if buffer.overrun():
                raise RuleError(f"{name} writes out of bounds, given room for {buffer.description}")
        return answer
