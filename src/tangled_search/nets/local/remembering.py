"""Keep a local network's latest answers, which cost far more than a look-up."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words, same_words, table_hash
from tangled_search.games.base import Game
from tangled_search.games.rules import Rules
from tangled_search.nets.local.evaluator import Boards

_MAX_BYTES, _SLOTS = 4_000_000, 1 << 15  # Each search makes its own, so they must be quick to make.
_LATEST, _ADDED = range(2)


class Remembering(NamedTuple):
    """An `InKernel` with a policy. A search asks again when it expands a leaf."""

    network: Boards
    slots: Array  # int32, by hash: a row plus 1, or 0.
    states: Array  # uint64 [rows, words]. Rows are filled in turn, so a short search touches little memory.
    logits: Array  # float32 [rows, actions]
    values: Array  # float64 [rows]
    moves: Array  # int32 [max_branching]
    counts: Array  # int64: the row of the latest position, and the positions that have been added.

    @staticmethod
    def allocate(game: Game, network: Boards) -> "Remembering":
        start, actions = game.start(), game.action_count
        rows = min(_MAX_BYTES // (start.nbytes + 4 * actions) + 1, _SLOTS)
        answers = np.empty((rows, len(start)), np.uint64), np.empty((rows, actions), np.float32), np.empty(rows)
        return Remembering(network, np.zeros(_SLOTS, np.int32), *answers, game.move_buffer(), np.zeros(2, np.int64))

    def position_value(self, rules: Rules, state: Array) -> float:
        slot = table_hash(state) & np.uint64(len(self.slots) - 1)
        row = self.slots[slot] - 1
        if row < 0 or not same_words(self.states[row], state):
            row = self.counts[_ADDED] % len(self.states)
            self.slots[slot], self.counts[_ADDED] = row + 1, self.counts[_ADDED] + 1
            copy_words(state, self.states[row])
            self.values[row] = self.network.position_value(rules, state)
            for move in self.moves[: rules.legal_moves(state, self.moves)]:
                self.logits[row, move] = self.network.move_logit(move)
        self.counts[_LATEST] = row
        return float(self.values[row])

    def move_logit(self, move: int) -> float:
        return float(self.logits[self.counts[_LATEST], move])

    def set_parent(self, rules: Rules, state: Array) -> None:
        self.network.set_parent(rules, state)

    def child_value(self, rules: Rules, state: Array, move: int) -> float:
        return self.network.child_value(rules, state, move)
