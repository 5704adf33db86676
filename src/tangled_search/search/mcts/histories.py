"""Who made each move of a simulation, for statistics such as RAVE's. With no histories, nothing is recorded."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.base import Game
from tangled_search.games.rules import Rules, mover_sign, playout, random_move
from tangled_search.search.mcts.visit_tree import Trees


class Histories(NamedTuple):
    """The moves of each tree's simulation, from the root on. They are kept while the tree waits for the referee."""

    lengths: Array  # int64 [trees]
    moves: Array  # int32 [trees, max_length]
    signs: Array  # float32 [trees, max_length]: who made each move.

    @staticmethod
    def allocate(game: Game, count: int) -> "Histories":
        shape = (count, game.max_length)
        return Histories(np.zeros(count, np.int64), np.empty(shape, np.int32), np.empty(shape, np.float32))


@inline
def start_history(histories: Histories | None, tree: int) -> None:
    if histories is not None:
        histories.lengths[tree] = 0


@inline
def play(rules: Rules, state: Array, move: int, histories: Histories | None, tree: int) -> None:
    if histories is not None:
        ply = histories.lengths[tree]
        histories.moves[tree, ply], histories.signs[tree, ply] = move, mover_sign(rules, state)
        histories.lengths[tree] = ply + 1
    rules.play(state, move)


@inline
def play_out(rules: Rules, trees: Trees, tree: int, histories: Histories | None) -> None:
    """A game's own fast playout does not say who made each move, so a recorded one goes move by move."""
    state, stream = trees.states[tree], trees.streams[tree]
    if histories is None:
        playout(rules, state, stream, trees.moves)
    else:
        while not rules.is_over(state):
            play(rules, state, random_move(rules, state, stream, trees.moves), histories, tree)


@inline
def note_moves(trees: Trees, tree: int, depth: int, histories: Histories | None) -> None:
    """As a back-up reaches `depth`, bring `later_movers` up to date. At the leaf, that takes in the whole playout."""
    if histories is not None:
        last = histories.lengths[tree] - 1 if depth == trees.headers[tree].depth else depth
        for ply in range(last, depth - 1, -1):
            trees.later_movers[histories.moves[tree, ply]] = histories.signs[tree, ply]


@inline
def forget_moves(trees: Trees, tree: int, histories: Histories | None) -> None:
    if histories is not None:
        for ply in range(histories.lengths[tree]):
            trees.later_movers[histories.moves[tree, ply]] = 0.0
