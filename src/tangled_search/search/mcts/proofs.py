"""MCTS-Solver (Winands, Björnsson and Saito, 2008), for results anywhere in [-1, 1].

A node is proven once one move is a proven full win for its mover, or once all its moves are proven. A proven node's
`mean` is its exact value.
"""

import math

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.openings import NO_MOVE
from tangled_search.search.decisions import Decisions
from tangled_search.search.mcts.visit_tree import ROOT, Trees

NODE_FIELDS = [("proven", np.int32)]


@inline
def prove_path(trees: Trees, tree: int, result: float) -> None:
    """Record that the simulation's last node is worth exactly `result`, and prove its ancestors where possible."""
    nodes = trees.nodes[tree]
    for depth in range(trees.headers[tree].depth, -1, -1):
        node = nodes[trees.paths[tree, depth]]
        if depth < trees.headers[tree].depth:
            best, any_open = _best_proof(nodes, node)
            if any_open and best < 1.0:
                return
            result = node.sign * best
        node.proven, node.mean = 1, result


@inline
def _best_proof(nodes: Array, node: Record) -> tuple[float, bool]:
    """The best value that the mover is proven to get, and whether any move is still unproven."""
    best, any_open = -math.inf, False
    for index in range(node.first_child, node.first_child + node.child_count):
        if nodes[index].proven:
            best = max(best, node.sign * nodes[index].mean)
        else:
            any_open = True
    return best, any_open


@inline
def _is_playable(node: Record, child: Record, best_proof: float) -> bool:
    """Whether the proofs allow `child` to be played.

    A proven node plays only its best proven moves. An unproven node plays any unproven move, or its best proven move
    unless that loses.
    """
    if not child.proven:
        return not node.proven
    return node.sign * child.mean == best_proof and (node.proven != 0 or best_proof > -1.0)


@inline
def _choice(nodes: Array, node: Record) -> int:
    """The most visited playable child. Ties go to the better mean."""
    best_proof = _best_proof(nodes, node)[0]
    best, most_visits, best_mean = 0, -1, 0.0
    for index in range(node.first_child, node.first_child + node.child_count):
        child = nodes[index]
        ahead = child.visits > most_visits or (child.visits == most_visits and node.sign * child.mean > best_mean)
        if ahead and _is_playable(node, child, best_proof):
            best, most_visits, best_mean = index, child.visits, node.sign * child.mean
    return best


@kernel
def _obey_proofs(trees: Trees, decisions: Decisions) -> None:
    for tree in range(len(trees.headers)):
        nodes = trees.nodes[tree]
        node = nodes[ROOT]
        best_proof = _best_proof(nodes, node)[0]
        if node.visits == 1 and best_proof == -math.inf:
            continue  # There is nothing to overrule, and the priors may have decided.
        for index in range(node.first_child, node.first_child + node.child_count):
            if not _is_playable(node, nodes[index], best_proof):
                decisions.policies[tree, nodes[index].move] = 0.0
        going = True
        for depth in range(decisions.lines.shape[1]):
            if going:
                node = nodes[_choice(nodes, node)]
            shown = going and (node.visits > 0 or depth == 0)
            decisions.lines[tree, depth] = node.move if shown else NO_MOVE
            going = shown and node.child_count > 0
        decisions.moves[tree] = decisions.lines[tree, 0]


def obey_proofs(trees: Trees, decisions: Decisions) -> None:
    """Overwrite the moves, lines and policies that visits gave, leaving out whatever the proofs rule out."""
    _obey_proofs(trees, decisions)
    policies = decisions.policies
    unvisited = np.flatnonzero(~policies.any(axis=1))
    policies[unvisited, decisions.moves[unvisited]] = 1.0
    policies /= policies.sum(axis=1, keepdims=True)
