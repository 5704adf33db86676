"""The exact value of any small game, by depth-first minimax that remembers every position that it has valued.

Only what is asked about is searched, and a position's other moves are skipped once one of them wins outright.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words, hash_words, same_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.units import format_bytes
from tangled_search.core.workers import uncharged
from tangled_search.games.base import Game, Referee
from tangled_search.games.rules import Rules, mover_sign
from tangled_search.solving.solution import Solution

MAX_SOLUTION_BYTES = 2_000_000_000
MAX_COUNTED_MOVES = 200_000  # A game that gives no bound on its positions is walked this far to find one.

_AT_HAND_POSITIONS = 200_000
_FIRST_CAPACITY = 1 << 12
_FREE = -1
_INSTEAD = "Compare agents with `duel` instead, or ask one about a position with `analyze`."


class _Table(NamedTuple):
    size: Array  # int64 [1]
    slots: Array  # int32 [2 · capacity]: an open-addressed index of the rows below. Its length is a power of two.
    states: Array  # uint64 [capacity, words]
    values: Array  # float64 [capacity]: NaN where a value waits on the referee.


class _Stack(NamedTuple):
    """The line that is being searched, by depth."""

    states: Array  # uint64 [max_length + 1, words]
    moves: Array  # int32 [max_length + 1, max_branching]
    untried: Array  # int64 [max_length + 1]
    best: Array  # float64 [max_length + 1], for the mover.
    waits: Array  # bool [max_length + 1]: whether some move's value waits on the referee.


class ExhaustiveSolution(Solution):
    def __init__(self, referee: Referee) -> None:
        super().__init__(referee)
        game = self.game
        self._words = len(game.start())
        self._position_bytes = 8 * self._words + 8 + 2 * 4
        self._positions = game.positions_to_solve() or _count_positions(game)
        if (needed := self._positions * self._position_bytes) > MAX_SOLUTION_BYTES:
            raise InputError(
                f"Solving {game.label} could need {format_bytes(needed)} of memory, for up to about "
                f"10^{math.log10(self._positions):.0f} positions, and the limit is "
                f"{format_bytes(MAX_SOLUTION_BYTES)}. {_INSTEAD}"
            )
        self._table = self._new_table(_FIRST_CAPACITY)
        self._refereed = 0  # The finished games in the rows before this one all have their results.
        self._lock = threading.Lock()

    @property
    def at_hand(self) -> bool:
        """A referee of any other class may have costly work to do."""
        return type(self.referee) is Referee and self._positions <= _AT_HAND_POSITIONS

    def prepare(self) -> None:
        with task(f"Solving {self.game.label}"):
            self.values(self.game.starts(1))

    def values(self, states: Array) -> Array:
        with self._lock, uncharged():
            values = self._search(states, retry=False)
            if np.isnan(values).any():
                self._ask_referee()
                values = self._search(states, retry=True)
            return values

    def _search(self, states: Array, *, retry: bool) -> Array:
        states, values, depths = np.array(states, order="C"), np.empty(len(states)), self.game.max_length + 1
        stack = _Stack(
            np.empty((depths, self._words), np.uint64),
            np.empty((depths, self.game.max_branching), np.int32),
            np.empty(depths, np.int64),
            np.empty(depths),
            np.empty(depths, np.bool_),
        )
        done = 0
        while True:
            done += _solve_each(self.referee.rules, self._table, stack, states[done:], values[done:], retry)
            if done == len(states):
                return values
            self._grow()

    def _ask_referee(self) -> None:
        table, size = self._table, int(self._table.size[0])
        rows = self._refereed + np.flatnonzero(np.isnan(table.values[self._refereed : size]))
        rows = rows[self.game.is_over(table.states[rows])]
        table.values[rows] = self.referee.outcomes(table.states[rows]).results
        self._refereed = size

    def _new_table(self, capacity: int) -> _Table:
        slots = np.full(2 * capacity, _FREE, np.int32)
        return _Table(np.zeros(1, np.int64), slots, np.empty((capacity, self._words), np.uint64), np.empty(capacity))

    def _grow(self) -> None:
        old, size = self._table, int(self._table.size[0])
        if size * self._position_bytes > MAX_SOLUTION_BYTES:
            raise InputError(
                f"Solving {self.game.label} has passed the limit of {format_bytes(MAX_SOLUTION_BYTES)} of memory, "
                f"with {size:,} positions. {_INSTEAD}"
            )
        with task(f"Solving {self.game.label}: {size:,} positions so far") as advance:
            advance(0)
            new = self._new_table(2 * size)
            _copy_rows(old, new)
        self._table = new


def _count_positions(game: Game) -> int:
    """A position that can be reached in different numbers of moves counts once for each."""
    states, positions, moves = game.starts(1), 0, 0
    while len(states):
        positions += len(states)
        for start in range(0, len(states), _FIRST_CAPACITY):
            moves += int(game.legal(states[start : start + _FIRST_CAPACITY]).sum())
            if moves > MAX_COUNTED_MOVES:
                raise InputError(
                    f"{game.label} has more than {MAX_COUNTED_MOVES:,} moves between its positions, and does not "
                    f"set `max_positions`, so the memory that solving it would need is unknown. {_INSTEAD}"
                )
        states = np.unique(game.children(states)[2], axis=0)
    return positions


@kernel
def _solve_each(rules: Rules, table: _Table, stack: _Stack, roots: Array, values: Array, retry: bool) -> int:
    """Value the roots in turn until the table is full, and return how many are done.

    With `retry`, a position whose value waited on the referee is searched again.
    """
    for root in range(len(roots)):
        copy_words(roots[root], stack.states[0])
        depth, value, entering = 0, math.nan, True
        while depth >= 0:
            state = stack.states[depth]
            if entering:
                row = table.slots[_slot(table, state)]
                if row != _FREE and not (retry and math.isnan(table.values[row])):
                    depth, value, entering = depth - 1, table.values[row], False
                    continue
                stack.untried[depth] = rules.legal_moves(state, stack.moves[depth])
                stack.best[depth], stack.waits[depth] = -math.inf, False
            elif math.isnan(value):
                stack.waits[depth] = True
            else:
                stack.best[depth] = max(stack.best[depth], mover_sign(rules, state) * value)

            won = stack.best[depth] >= 1
            entering = stack.untried[depth] > 0 and not won
            if entering:
                stack.untried[depth] -= 1
                copy_words(state, stack.states[depth + 1])
                rules.play(stack.states[depth + 1], stack.moves[depth, stack.untried[depth]])
                depth += 1
                continue
            if rules.is_over(state):
                value = rules.outcome(state)[0]
            else:
                value = math.nan if stack.waits[depth] and not won else mover_sign(rules, state) * stack.best[depth]
            if not _record(table, state, value):
                return root
            depth -= 1
        values[root] = value
    return len(roots)


@kernel
def _copy_rows(source: _Table, target: _Table) -> None:
    for row in range(source.size[0]):
        _record(target, source.states[row], source.values[row])


@inline
def _slot(table: _Table, state: Array) -> int:
    """The slot that holds `state`, or the free one in which it belongs."""
    last = len(table.slots) - 1
    slot = int(np.int64(hash_words(state, np.uint64(0))) & last)
    while table.slots[slot] != _FREE:
        if same_words(state, table.states[table.slots[slot]]):
            break
        slot = (slot + 1) & last
    return slot


@inline
def _record(table: _Table, state: Array, value: float) -> bool:
    """Returns whether there was room."""
    slot = _slot(table, state)
    if table.slots[slot] == _FREE:
        if table.size[0] == len(table.values):
            return False
        table.slots[slot] = table.size[0]
        copy_words(state, table.states[table.size[0]])
        table.size[0] += 1
    table.values[table.slots[slot]] = value
    return True
