"""The steps that searches guided by a policy and value network share: valuing a leaf, and taking in the answer."""

import math

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.arithmetic import decay
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.rules import Rules
from tangled_search.search.leaves import InKernel, Leaves, ask_evaluator
from tangled_search.search.mcts.visit_tree import (
    WAITING_FOR_EVALUATOR,
    WAITING_FOR_REFEREE,
    Trees,
    back_up,
    expand,
    value_ending,
)


@inline
def value_leaf(rules: Rules, network: InKernel, trees: Trees, tree: int, leaves: Leaves) -> None:
    """End the simulation if the rules or the network can value its leaf at once. Otherwise ask, and wait."""
    header, state = trees.headers[tree], trees.states[tree]
    if rules.is_over(state):
        value_ending(rules, trees, tree, state, leaves)
        return
    value = network.position_value(rules, state)
    if math.isnan(value):
        header.waiting, header.ticket = WAITING_FOR_EVALUATOR, ask_evaluator(leaves, state)
    else:
        back_up(trees, tree, value)


@inline
def has_children(rules: Rules, network: InKernel, trees: Trees, tree: int, node: Record) -> bool:
    """Whether the simulation can go on below `node`, which it has reached.

    Most leaves are never visited again, so a leaf that a compiled network has valued is expanded only on its second
    visit. The root is expanded at once, so that noise can be added to its priors, and is valued afterwards.
    """
    if node.child_count:
        return True
    state = trees.states[tree]
    is_due = node.visits or not trees.headers[tree].depth
    if not is_due or rules.is_over(state) or math.isnan(network.position_value(rules, state)):
        return False
    expand(rules, trees, tree, node)
    priors_from_network(trees, tree, node, network, 1.0)
    return bool(node.visits)


@inline
def likeliest(children: Array) -> int:
    """The index of the first child with the largest prior."""
    best, prior = 0, np.float32(-1)
    for index in range(len(children)):
        if children[index].prior > prior:
            best, prior = index, children[index].prior
    return best


@inline
def take_answer(rules: Rules, trees: Trees, tree: int, leaves: Leaves) -> None:
    """End the simulation that was waiting."""
    header = trees.headers[tree]
    if header.waiting == WAITING_FOR_REFEREE:
        value = leaves.results[header.ticket]
    else:
        leaf = trees.nodes[tree, trees.paths[tree, header.depth]]
        expand(rules, trees, tree, leaf)
        priors_from_python(trees, tree, leaf, leaves.logits[header.ticket], 1.0)
        value = leaves.values[header.ticket]
    back_up(trees, tree, value)


@inline
def priors_from_python(trees: Trees, tree: int, node: Record, logits: Array, temperature: float) -> None:
    """The softmax of `logits`, float32 [actions], over the legal moves alone."""
    children = trees.nodes[tree, node.first_child : node.first_child + node.child_count]
    for index in range(len(children)):
        trees.weights[index] = logits[children[index].move]
    _softmax(children, trees.weights, temperature)


@inline
def priors_from_network(trees: Trees, tree: int, node: Record, network: InKernel, temperature: float) -> None:
    children = trees.nodes[tree, node.first_child : node.first_child + node.child_count]
    for index in range(len(children)):
        trees.weights[index] = network.move_logit(children[index].move)
    _softmax(children, trees.weights, temperature)


@inline
def _softmax(children: Array, logits: Array, temperature: float) -> None:
    """The softmax in float32, in separate loops that compile to vector instructions. It overwrites `logits`."""
    largest, total, scale = np.float32(-np.inf), np.float32(0), np.float32(1 / temperature)
    for index in range(len(children)):
        largest = max(largest, logits[index])
    for index in range(len(children)):
        logits[index] = decay((largest - logits[index]) * scale)
    for index in range(len(children)):
        total += logits[index]
    for index in range(len(children)):
        children[index].prior = logits[index] * (np.float32(1) / total)
