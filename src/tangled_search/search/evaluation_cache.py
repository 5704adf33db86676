"""Remember an evaluator's latest answers. Self-play meets most of each tree again at its next move."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words, hash_words, same_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.base import Game
from tangled_search.search.leaves import CompiledEvaluator, Evaluation, Evaluator

_MAX_BYTES = 32_000_000
_MAX_SLOTS = 1 << 17


def with_cache(game: Game, evaluator: Evaluator) -> Evaluator:
    """Remember values and logits from search to search, for one thread and one set of weights.

    A compiled evaluator that is worth caching does that itself, for as long as its scratch space lasts.
    """
    if not isinstance(evaluator, CompiledEvaluator):
        return CachedEvaluator(game, evaluator)
    lasting = evaluator.in_kernel()
    return CompiledEvaluator(game, lambda: lasting, with_policy=True)


class _Slots(NamedTuple):
    """A direct-mapped table: each position has one slot, and replaces whatever is there."""

    filled: Array  # bool [slots], a power of two of them.
    states: Array  # uint64 [slots, words]
    logits: Array  # float32 [slots, actions]
    values: Array  # float32 [slots]


class CachedEvaluator:
    """A cache for an evaluator with a policy. It is not thread-safe, and must be replaced when the weights change."""

    def __init__(self, game: Game, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        start, actions = game.start(), game.action_count
        count = min(_MAX_SLOTS, 1 << (_MAX_BYTES // (start.nbytes + 4 * actions)).bit_length() - 1)
        self._slots = _Slots(
            np.zeros(count, np.bool_),
            np.empty((count, len(start)), np.uint64),
            np.empty((count, actions), np.float32),
            np.empty(count, np.float32),
        )

    def __call__(self, states: Array) -> Evaluation:
        count = len(states)
        answers = Evaluation(np.empty((count, self._slots.logits.shape[1]), np.float32), np.empty(count, np.float32))
        rows = np.empty(count, np.int64)
        if misses := _look_up(self._slots, states, answers, rows):
            missing = states[rows[:misses]]
            logits, values = self._evaluator(missing)
            _store(self._slots, missing, Evaluation(np.ascontiguousarray(logits), values), answers, rows)
        return answers


@inline
def _slot_of(slots: _Slots, state: Array) -> np.uint64:
    return hash_words(state, np.uint64(0)) & np.uint64(len(slots.filled) - 1)


@kernel
def _look_up(slots: _Slots, states: Array, answers: Evaluation, missing_rows: Array) -> int:
    misses = 0
    for row in range(len(states)):
        slot = _slot_of(slots, states[row])
        if slots.filled[slot] and same_words(slots.states[slot], states[row]):
            copy_words(slots.logits[slot], answers.logits[row])
            answers.values[row] = slots.values[slot]
        else:
            missing_rows[misses] = row
            misses += 1
    return misses


@kernel
def _store(slots: _Slots, states: Array, fresh: Evaluation, answers: Evaluation, rows: Array) -> None:
    for index in range(len(states)):
        slot = _slot_of(slots, states[index])
        slots.filled[slot] = True
        copy_words(states[index], slots.states[slot])
        copy_words(fresh.logits[index], slots.logits[slot])
        copy_words(fresh.logits[index], answers.logits[rows[index]])
        slots.values[slot] = answers.values[rows[index]] = fresh.values[index]
