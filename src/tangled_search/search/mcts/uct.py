"""UCT (Kocsis and Szepesvári, 2006) with uniformly random playouts.

Each simulation adds one position to the tree and values it with one playout. Untried moves are taken in random order.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words, random_below
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules, playout
from tangled_search.search.leaves import InKernel, Leaves
from tangled_search.search.mcts import visit_tree
from tangled_search.search.mcts.visit_tree import ROOT, Trees, VisitForest, VisitSearch, back_up, expand, value_ending

_NODE = np.dtype(
    [
        *visit_tree.NODE_FIELDS,
        ("tried", np.int32),  # The children that have been visited, which are kept at the front.
        ("spread", np.float32),  # 1 / √visits, stored so that selection computes no square root for each child.
    ],
    align=True,
)


class UctParameters(NamedTuple):
    exploration: float  # The c of mean + c √(ln N / n), with means on [0, 1].


class Uct(VisitSearch[UctParameters]):
    node, reads_policy = _NODE, False

    def __init__(self, referee: Referee, parameters: UctParameters) -> None:
        super().__init__(referee, None, parameters)

    def plant(self, states: Array, streams: Array, budget: int) -> VisitForest:
        return VisitForest(self, _advance, states, streams, budget)


@kernel
def _advance(
    rules: Rules, network: InKernel, trees: Trees, leaves: Leaves, parameters: UctParameters, budget: int
) -> None:
    """Simulate in each tree until its budget is spent, or a playout ends where only the referee knows the result."""
    for tree in range(len(trees.headers)):
        header, state = trees.headers[tree], trees.states[tree]
        if header.waiting:
            back_up(trees, tree, leaves.results[header.ticket])
        while header.spent < budget and not header.waiting:
            _descend(rules, trees, tree, parameters)
            playout(rules, state, trees.streams[tree], trees.moves)
            value_ending(rules, trees, tree, state, leaves)


@inline
def _descend(rules: Rules, trees: Trees, tree: int, parameters: UctParameters) -> None:
    """Walk from the root to a node that has never been visited, or to the end of the game."""
    nodes, state = trees.nodes[tree], trees.states[tree]
    copy_words(trees.roots[tree], state)
    node, depth = nodes[ROOT], 0
    while not rules.is_over(state):
        # Most leaves are never seen again, so a node gets its children only when a simulation passes through it.
        if not node.child_count:
            expand(rules, trees, tree, node)
            node.tried = 0
        if node.tried < node.child_count:
            index = untried_child(nodes, node, trees.streams[tree])
        else:
            index = _upper_bound_child(nodes, node, parameters.exploration)
        node = nodes[index]
        node.spread = 1.0 / math.sqrt(node.visits + 1)
        rules.play(state, node.move)
        depth += 1
        trees.paths[tree, depth] = index
        if not node.visits:
            break
    trees.headers[tree].depth = depth


@inline
def untried_child(nodes: Array, node: Record, stream: Array) -> int:
    """A random untried child, by one step of a shuffle, so that the order of the legal moves carries no bias."""
    index = node.first_child + node.tried
    child, other = nodes[index], nodes[index + random_below(stream, node.child_count - node.tried)]
    child.move, other.move = other.move, child.move
    node.tried += 1
    return index


@inline
def _upper_bound_child(nodes: Array, node: Record, exploration: float) -> int:
    # Means are on [-1, 1], twice the range for which the constant is given.
    reach = 2.0 * exploration * math.sqrt(math.log(node.visits))
    best, best_bound = 0, -math.inf
    for index in range(node.first_child, node.first_child + node.child_count):
        child = nodes[index]
        bound = node.sign * child.mean + reach * child.spread
        if bound > best_bound:
            best, best_bound = index, bound
    return best
