"""Kernels of unbounded best-first minimax and of Descent, with completion (Cohen-Solal, arXiv:2008.01188)."""

import math
from typing import NamedTuple

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words, random_below
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.rules import Rules
from tangled_search.search.decisions import Decisions
from tangled_search.search.leaves import InKernel, Leaves, ask_evaluator, ask_referee
from tangled_search.search.minimax.tree import (
    BEST,
    NO_NODE,
    Trees,
    back_up,
    copy_status,
    find_node,
    find_or_add_node,
    top_edge,
)

_NOTHING, _EVALUATOR, _REFEREE = range(3)
_BETWEEN_ITERATIONS = -1


class MinimaxParameters(NamedTuple):
    descend: bool  # Descent carries each iteration on to a resolved position; unbounded minimax expands one.
    completion: bool
    # A finished game is worth result · (result_weight - depth_weight · moves played) + score · score_weight.
    result_weight: float
    depth_weight: float
    score_weight: float


@kernel
def set_roots(trees: Trees, states: Array, active: Array) -> None:
    """Start a new move in each active tree, keeping what its table already knows."""
    for tree in range(len(trees.headers)):
        header = trees.headers[tree]
        header.root = find_or_add_node(trees, tree, states[tree]) if active[tree] else NO_NODE
        header.spent = 0
        header.depth = _BETWEEN_ITERATIONS


@kernel
def advance(
    rules: Rules, network: InKernel, trees: Trees, leaves: Leaves, parameters: MinimaxParameters, budget: int
) -> None:
    """Iterate in each tree until its budget is spent, its root is resolved, or it must wait for values."""
    for tree in range(len(trees.headers)):
        header, nodes, edges = trees.headers[tree], trees.nodes[tree], trees.edges[tree]
        while header.root != NO_NODE:
            if header.depth == _BETWEEN_ITERATIONS:
                if header.spent >= budget or nodes[header.root].resolved:
                    break
                header.depth = 0
                trees.path_nodes[tree, 0] = header.root
            index = trees.path_nodes[tree, header.depth]
            node, state = nodes[index], trees.node_states[tree, index]

            finished = rules.is_over(state)
            if finished and not parameters.completion:
                header.spent += 1  # Without completion it is valued again. Charging for that ends the loop.
            expanding = header.waiting or not (node.edge_count or finished)
            if header.waiting:
                _take_answers(rules, trees, tree, node, leaves, parameters)
            elif expanding:
                _expand(rules, network, trees, tree, index, leaves, parameters)
                if header.waiting:
                    break
            if expanding:
                back_up(edges, node)

            if finished or node.resolved or (expanding and not parameters.descend):
                _end_iteration(trees, tree)
            else:
                _step_down(rules, trees, tree, index)


@inline
def _expand(
    rules: Rules, network: InKernel, trees: Trees, tree: int, index: int, leaves: Leaves, parameters: MinimaxParameters
) -> None:
    """Value every child of a node, from the table or the rules where they know it, and otherwise by asking."""
    header, node, state = trees.headers[tree], trees.nodes[tree, index], trees.node_states[tree, index]
    count = rules.legal_moves(state, trees.moves)
    node.sign, node.first_edge, node.edge_count = 1 - 2 * rules.mover(state), header.edge_count, count
    header.edge_count += count
    header.spent += count
    network.set_parent(rules, state)
    for remaining in range(count, 0, -1):
        edge = trees.edges[tree, node.first_edge + count - remaining]
        drawn = random_below(trees.streams[tree], remaining)
        edge.move, trees.moves[drawn] = trees.moves[drawn], trees.moves[remaining - 1]
        edge.completion, edge.resolved, edge.selections, edge.awaits = 0, False, 0, _NOTHING
        copy_words(state, trees.state)
        rules.play(trees.state, edge.move)
        edge.child = find_node(trees, tree, trees.state)
        if edge.child != NO_NODE:
            copy_status(trees.nodes[tree, edge.child], edge)
        elif not rules.is_over(trees.state):
            edge.value = network.child_value(rules, trees.state, edge.move)
            if math.isnan(edge.value):
                edge.awaits, edge.child = _EVALUATOR, ask_evaluator(leaves, trees.state)
        else:
            result, score = rules.outcome(trees.state)
            if math.isnan(result):
                edge.awaits, edge.child = _REFEREE, ask_referee(leaves, trees.state)
            else:
                _record_finished(rules, trees, tree, edge, result, score, parameters)
        if edge.awaits:
            header.waiting = True


@inline
def _take_answers(
    rules: Rules, trees: Trees, tree: int, node: Record, leaves: Leaves, parameters: MinimaxParameters
) -> None:
    header = trees.headers[tree]
    for index in range(node.first_edge, node.first_edge + node.edge_count):
        edge = trees.edges[tree, index]
        if edge.awaits == _EVALUATOR:
            edge.value, edge.child = leaves.values[edge.child], NO_NODE
        elif edge.awaits == _REFEREE:
            copy_words(trees.node_states[tree, trees.path_nodes[tree, header.depth]], trees.state)
            rules.play(trees.state, edge.move)
            _record_finished(
                rules, trees, tree, edge, leaves.results[edge.child], leaves.scores[edge.child], parameters
            )
    header.waiting = False


@inline
def _record_finished(
    rules: Rules, trees: Trees, tree: int, edge: Record, result: float, score: float, parameters: MinimaxParameters
) -> None:
    """Give `edge` the worth of the finished game in the scratch state, and keep that game in the table."""
    weight = parameters.result_weight - parameters.depth_weight * rules.moves_played(trees.state)
    edge.value = result * weight + score * parameters.score_weight
    if parameters.completion:
        edge.completion, edge.resolved = int(result >= 1) - int(result <= -1), True
    edge.child = find_or_add_node(trees, tree, trees.state)
    copy_status(edge, trees.nodes[tree, edge.child])


@inline
def _step_down(rules: Rules, trees: Trees, tree: int, index: int) -> None:
    header = trees.headers[tree]
    chosen = trees.nodes[tree, index].next_edge
    edge = trees.edges[tree, chosen]
    edge.selections += 1
    if edge.child == NO_NODE:
        copy_words(trees.node_states[tree, index], trees.state)
        rules.play(trees.state, edge.move)
        edge.child = find_or_add_node(trees, tree, trees.state)
    trees.path_edges[tree, header.depth] = chosen
    header.depth += 1
    trees.path_nodes[tree, header.depth] = edge.child


@inline
def _end_iteration(trees: Trees, tree: int) -> None:
    """Back up all the way to the root, even past a value that has not changed."""
    header, nodes, edges = trees.headers[tree], trees.nodes[tree], trees.edges[tree]
    for depth in range(header.depth - 1, -1, -1):
        copy_status(nodes[trees.path_nodes[tree, depth + 1]], edges[trees.path_edges[tree, depth]])
        back_up(edges, nodes[trees.path_nodes[tree, depth]])
    header.depth = _BETWEEN_ITERATIONS


@kernel
def read_trees(trees: Trees, order: int, decisions: Decisions, completions: Array) -> None:
    """Choose each root's move by `order`. `completions` is int8 [trees, actions]."""
    for tree in range(len(trees.headers)):
        header, nodes, edges = trees.headers[tree], trees.nodes[tree], trees.edges[tree]
        if header.root == NO_NODE:
            continue
        root = nodes[header.root]
        decisions.values[tree], decisions.evaluations[tree] = root.value, header.spent
        for index in range(root.first_edge, root.first_edge + root.edge_count):
            edge = edges[index]
            decisions.visits[tree, edge.move] = edge.selections
            decisions.move_values[tree, edge.move] = edge.value
            completions[tree, edge.move] = edge.completion
        index, depth = header.root, 0
        while index != NO_NODE and nodes[index].edge_count:
            edge = edges[top_edge(edges, nodes[index], BEST if depth else order)]
            decisions.lines[tree, depth] = edge.move
            index, depth = edge.child, depth + 1
        decisions.moves[tree] = decisions.lines[tree, 0]
