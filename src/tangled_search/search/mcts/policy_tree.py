"""The steps that searches guided by a policy and value network share: valuing a leaf, and taking in the answer."""

import math

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.arithmetic import decay
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.rules import Rules
from tangled_search.search.leaves import InKernel, Leaves, ask_evaluator, ask_referee
from tangled_search.search.mcts.visit_tree import WAITING_FOR_EVALUATOR, WAITING_FOR_REFEREE, Trees, back_up, expand


@inline
def value_leaf(rules: Rules, network: InKernel, trees: Trees, tree: int, leaves: Leaves, expanding: bool) -> None:
    """End the simulation if the rules or the network can value its leaf at once. Otherwise ask, and wait.

    A leaf that waits is always expanded, since its priors could not be had again for nothing.
    """
    header, state = trees.headers[tree], trees.states[tree]
    if not rules.is_over(state):
        value = network.position_value(rules, state)
        if math.isnan(value):
            header.waiting, header.ticket = WAITING_FOR_EVALUATOR, ask_evaluator(leaves, state)
        else:
            if expanding:
                expand_with_priors(rules, network, trees, tree, trees.nodes[tree, trees.paths[tree, header.depth]])
            back_up(trees, tree, value)
        return
    result = rules.outcome(state)[0]
    if math.isnan(result):
        header.waiting, header.ticket = WAITING_FOR_REFEREE, ask_referee(leaves, state)
    else:
        back_up(trees, tree, result)


@inline
def expand_with_priors(rules: Rules, network: InKernel, trees: Trees, tree: int, node: Record) -> None:
    """The network must have just valued the node's position."""
    expand(rules, trees, tree, node)
    priors_from_network(trees, tree, node, network, 1.0)


@inline
def take_answer(rules: Rules, trees: Trees, tree: int, leaves: Leaves) -> None:
    """End the simulation that was waiting."""
    header = trees.headers[tree]
    if header.waiting == WAITING_FOR_REFEREE:
        value = leaves.results[header.ticket]
    else:
        leaf = trees.nodes[tree, trees.paths[tree, header.depth]]
        expand(rules, trees, tree, leaf)
        set_priors(trees.nodes[tree], leaf, leaves.logits[header.ticket], 1.0)
        value = leaves.values[header.ticket]
    back_up(trees, tree, value)


@inline
def set_priors(nodes: Array, node: Record, logits: Array, temperature: float) -> None:
    """The softmax of `logits` over the legal moves alone."""
    children = range(node.first_child, node.first_child + node.child_count)
    largest = -math.inf
    for index in children:
        largest = max(largest, logits[nodes[index].move])
    total = 0.0
    for index in children:
        nodes[index].prior = math.exp((logits[nodes[index].move] - largest) / temperature)
        total += nodes[index].prior
    for index in children:
        nodes[index].prior /= total


@inline
def priors_from_network(trees: Trees, tree: int, node: Record, network: InKernel, temperature: float) -> None:
    """The same in float32, and side by side for vector instructions: it would otherwise cost more than the network."""
    children, weights = trees.nodes[tree, node.first_child :], trees.weights
    largest, total, coolness = np.float32(-np.inf), np.float32(0), np.float32(1 / temperature)
    for index in range(node.child_count):
        weights[index] = network.move_logit(children[index].move)
        largest = max(largest, weights[index])
    for index in range(node.child_count):
        weights[index] = decay((largest - weights[index]) * coolness)
    for index in range(node.child_count):
        total += weights[index]
    for index in range(node.child_count):
        children[index].prior = weights[index] * (np.float32(1) / total)
