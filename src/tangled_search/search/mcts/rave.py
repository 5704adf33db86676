"""All-moves-as-first statistics (Gelly and Silver, 2007): a move is credited whenever its player makes it later on."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.base import Game
from tangled_search.games.rules import Rules, mover_sign, random_move
from tangled_search.search.mcts.visit_tree import Trees

NODE_FIELDS = [("rave_mean", np.float32), ("rave_visits", np.int32)]


class Histories(NamedTuple):
    """The moves of each tree's simulation, from the root on. They are kept while the tree waits for the referee."""

    lengths: Array  # int64 [trees]
    moves: Array  # int32 [trees, max_length]
    signs: Array  # float32 [trees, max_length]: who made each move.
    first_signs: Array  # float32 [actions], scratch space that is all zeros between uses.

    @staticmethod
    def allocate(game: Game, count: int) -> "Histories":
        shape = (count, game.max_length)
        return Histories(
            np.zeros(count, np.int64),
            np.empty(shape, np.int32),
            np.empty(shape, np.float32),
            np.zeros(game.action_count, np.float32),
        )


@inline
def play_and_record(rules: Rules, state: Array, move: int, histories: Histories, tree: int) -> None:
    ply = histories.lengths[tree]
    histories.moves[tree, ply], histories.signs[tree, ply] = move, mover_sign(rules, state)
    histories.lengths[tree] = ply + 1
    rules.play(state, move)


@inline
def recorded_playout(rules: Rules, trees: Trees, tree: int, histories: Histories) -> None:
    """Play out move by move. A game's own fast playout does not record who made each move, which RAVE needs."""
    state = trees.states[tree]
    while not rules.is_over(state):
        move = random_move(rules, state, trees.streams[tree], trees.moves)
        play_and_record(rules, state, move, histories, tree)


@inline
def credit_moves(trees: Trees, tree: int, histories: Histories, result: float) -> None:
    """At each node of the simulation, credit `result` to each later move that the node's mover made first."""
    nodes, first_signs = trees.nodes[tree], histories.first_signs
    for ply in range(histories.lengths[tree] - 1, -1, -1):
        first_signs[histories.moves[tree, ply]] = histories.signs[tree, ply]
        if ply <= trees.headers[tree].depth:
            node = nodes[trees.paths[tree, ply]]
            for index in range(node.first_child, node.first_child + node.child_count):
                child = nodes[index]
                if first_signs[child.move] == node.sign:
                    child.rave_visits += 1
                    child.rave_mean += (result - child.rave_mean) / child.rave_visits
    for ply in range(histories.lengths[tree]):
        first_signs[histories.moves[tree, ply]] = 0.0
