"""The arrays of an alpha-beta search that can stop at any leaf and go on later, and its transposition table.

Values and bounds are the first player's throughout, so turns need not alternate.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words, hash_words, same_words
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE

TO_THE_END = 30_000  # A depth that no game outlasts.
PLAYOUTS_AT_ONCE = 32  # How many of one tree's playouts may wait for the referee together.
NO_SLOT = -1
PROVEN = -1  # In place of an iteration: bounds that rest on no estimate, and so hold at any depth.

_HEADER = np.dtype(
    [
        ("spent", np.int64),
        ("step", np.int32),
        ("ply", np.int32),
        ("iteration", np.int32),
        ("playouts", np.int32),  # The most playouts that one position gets in this iteration.
        ("ticket", np.int32),
        ("pending", np.int32),  # Playouts that have been played but not yet added up.
        ("sampled", np.int32),  # Playouts that have been added up, for the position being estimated.
        ("total", np.float64),
        ("value", np.float64),  # The value that the position at `ply` returns to its parent.
        ("proven", np.bool_),
        ("move_start", np.int64),  # `spent` when the root's current move began.
    ],
    align=True,
)
_FRAME = np.dtype(
    [
        ("first_low", np.float64),  # The window on entry.
        ("first_high", np.float64),
        ("low", np.float64),
        ("high", np.float64),
        ("best", np.float64),
        ("spent_before", np.int64),
        ("best_move", np.int32),
        ("hint", np.int32),  # The table's move.
        ("count", np.int32),
        ("index", np.int32),
        ("depth", np.int16),
        ("sign", np.int8),
        ("proven", np.bool_),
        ("ordering", np.bool_),  # Its moves are being estimated, before any is searched.
    ],
    align=True,
)
_ENTRY = np.dtype(
    [
        ("lower", np.float64),
        ("upper", np.float64),
        ("total", np.float64),  # The sum of the playouts so far, which later iterations add to.
        ("playouts", np.int32),
        ("work", np.int32),  # The leaves that this entry saves; 0 in a free slot.
        ("move", np.int32),
        ("iteration", np.int16),
        ("depth", np.int16),
    ],
    align=True,
)
_PLAYOUT = np.dtype([("result", np.float64), ("score", np.float64), ("ticket", np.int64)], align=True)
_ROOT_MOVE = np.dtype([("value", np.float64), ("leaves", np.int64), ("proven", np.bool_)], align=True)


class Memory(NamedTuple):
    """The transposition table and the history heuristic. Each tree has a row, or exact searches share one row."""

    entries: Array  # _ENTRY [rows, slots]
    keys: Array  # uint64 [rows, slots, words]: whole positions, so that no two are ever confused.
    history: Array  # float64 [rows, mover, actions]

    @staticmethod
    def allocate(game: Game, rows: int, slots: int) -> "Memory":
        keys = np.zeros((rows, slots, len(game.start())), np.uint64)
        return Memory(np.zeros((rows, slots), _ENTRY), keys, np.zeros((rows, 2, game.action_count)))


class Stacks(NamedTuple):
    """The line that each tree is searching. The root is at ply 0."""

    headers: Array  # _HEADER [trees]
    frames: Array  # _FRAME [trees, plies]
    states: Array  # uint64 [trees, plies, words]
    moves: Array  # int32 [trees, plies, branching]
    ranks: Array  # float64 [trees, plies, branching]: the highest is searched first.
    root_moves: Array  # _ROOT_MOVE [trees, actions]: the latest result for each move of the root.
    playouts: Array  # _PLAYOUT [trees, PLAYOUTS_AT_ONCE]
    streams: Array  # uint64 [trees, 1]: seeds, which never advance. Each use derives its own stream from one.
    state: Array  # Scratch, as are the next two.
    stream: Array
    playout_moves: Array

    @staticmethod
    def allocate(game: Game, roots: Array, streams: Array) -> "Stacks":
        (trees, words), plies = roots.shape, game.max_length + 1
        states = np.empty((trees, plies, words), np.uint64)
        states[:, 0] = roots
        root_moves = np.zeros((trees, game.action_count), _ROOT_MOVE)
        root_moves["value"] = np.nan
        return Stacks(
            np.zeros(trees, _HEADER),
            np.zeros((trees, plies), _FRAME),
            states,
            np.empty((trees, plies, game.max_branching), np.int32),
            np.empty((trees, plies, game.max_branching)),
            root_moves,
            np.empty((trees, PLAYOUTS_AT_ONCE), _PLAYOUT),
            streams,
            np.empty(words, np.uint64),
            np.empty(1, np.uint64),
            game.move_buffer(),
        )


def tree_bytes(game: Game, slots: int) -> int:
    state = game.start().nbytes
    per_ply = _FRAME.itemsize + state + 12 * game.max_branching
    per_action = _ROOT_MOVE.itemsize + 16
    waiting = PLAYOUTS_AT_ONCE * (_PLAYOUT.itemsize + 2 * state + 20)
    return (
        slots * (_ENTRY.itemsize + state) + (game.max_length + 1) * per_ply + game.action_count * per_action + waiting
    )


@inline
def _bucket(state: Array, slots: int) -> tuple[int, int]:
    """The two neighbouring slots in which a position may lie."""
    first = int(np.int64(((hash_words(state, np.uint64(0)) >> np.uint64(32)) * np.uint64(slots)) >> np.uint64(32)))
    return first, min(first ^ 1, slots - 1)


@inline
def _holds(memory: Memory, row: int, slot: int, state: Array) -> bool:
    return (memory.entries[row, slot].work > 0) & same_words(state, memory.keys[row, slot])


@inline
def find_slot(memory: Memory, row: int, state: Array) -> int:
    first, second = _bucket(state, memory.entries.shape[1])
    if _holds(memory, row, first, state):
        return first
    return second if _holds(memory, row, second, state) else NO_SLOT


@inline
def claim_entry(memory: Memory, row: int, state: Array, work: int) -> Record:
    """The position's entry. A new entry replaces whichever of the bucket's two entries saves less work."""
    slot = find_slot(memory, row, state)
    if slot == NO_SLOT:
        first, second = _bucket(state, memory.entries.shape[1])
        slot = first if memory.entries[row, first].work <= memory.entries[row, second].work else second
        copy_words(state, memory.keys[row, slot])
        entry = memory.entries[row, slot]
        entry.lower, entry.upper, entry.total, entry.playouts = -math.inf, math.inf, 0.0, 0
        entry.work, entry.move, entry.iteration, entry.depth = 0, NO_MOVE, 0, 0
    entry = memory.entries[row, slot]
    entry.work = min(entry.work + work, 2**31 - 1)
    return entry
