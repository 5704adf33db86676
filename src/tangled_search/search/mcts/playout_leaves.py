"""Simulations whose leaves a random playout values, with or without a network's priors and estimates beside it."""

import math

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.rules import Rules
from tangled_search.search.leaves import NO_TICKET, InKernel, Leaves, ask_evaluator, ask_referee
from tangled_search.search.mcts.histories import Histories, forget_moves, note_moves, play, play_out, start_history
from tangled_search.search.mcts.set_aside import SetAside, may_set_aside, set_aside, take_up
from tangled_search.search.mcts.visit_tree import (
    ROOT,
    Growth,
    Trees,
    child_on_path,
    children_of,
    count_visit,
    expand,
    go_down,
    is_finished,
    select,
    step_at,
)
from tangled_search.search.rule import Rule
from tangled_search.search.rule_search import priors_from_network, priors_from_python, set_even_priors, shuffle

# A leaf may wait for the network and, at the end of its playout, for the referee.
LEAF = np.dtype(
    [
        ("evaluator_ticket", np.int64),
        ("referee_ticket", np.int64),
        ("value", np.float64),
        ("estimate", np.float64),  # NaN if the network is not asked.
        ("is_exact", np.bool_),
    ],
    align=True,
)


@kernel
def advance(
    rules: Rules,
    network: InKernel | None,
    rule: Rule,
    trees: Trees,
    leaves: Leaves,
    growth: Growth,
    aside: SetAside | None,
    pending: Array,
    histories: Histories | None,
    budget: int,
) -> None:
    """Simulate in each tree until its budget is spent, its root is solved or it must wait for a value."""
    for tree in range(len(trees.headers)):
        header, leaf = trees.headers[tree], pending[tree]
        if aside is not None and not header.waiting:
            _take_up_all(rules, rule, trees, tree, leaves, growth, aside)
        while header.waiting or (header.spent < budget and not is_finished(rule, trees.nodes[tree, ROOT])):
            was_waiting = header.waiting
            if was_waiting:
                _take_answers(rules, trees, tree, leaves, growth, leaf)
            elif not _simulate(rules, network, rule, trees, tree, leaves, growth, aside, leaf, histories):
                header.waiting = 1
                break
            _back_up(rules, rule, trees, tree, leaf, histories)
            if aside is not None:
                _back_up_estimate(rules, rule, trees, tree, leaf.estimate)
                if was_waiting:  # Only now, since taking one up overwrites the path.
                    _take_up_all(rules, rule, trees, tree, leaves, growth, aside)


@inline
def _simulate(
    rules: Rules,
    network: InKernel | None,
    rule: Rule,
    trees: Trees,
    tree: int,
    leaves: Leaves,
    growth: Growth,
    aside: SetAside | None,
    leaf: Record,
    histories: Histories | None,
) -> bool:
    """Find a leaf and play it out. Return whether it can be backed up without waiting."""
    header, state = trees.headers[tree], trees.states[tree]
    leaf.is_exact = _descend(rules, rule, trees, tree, growth, histories, network is not None)
    node = trees.nodes[tree, trees.paths[tree, header.depth]]
    leaf.evaluator_ticket = leaf.referee_ticket = NO_TICKET
    leaf.estimate = math.nan
    if network is not None and node.child_count and not leaf.is_exact:
        children = children_of(trees.nodes[tree], node)
        leaf.estimate = network.position_value(rules, state)
        if math.isnan(leaf.estimate):
            leaf.evaluator_ticket = ask_evaluator(leaves, state)
        if growth.reads_policy and leaf.evaluator_ticket == NO_TICKET:
            priors_from_network(children, network, trees.weights, growth.temperature)
        else:
            set_even_priors(children)
    if rule.is_solved(node):
        leaf.value = rule.value_of(node)
        return True
    if not leaf.is_exact:
        play_out(rules, trees, tree, histories)
    result, score = rules.outcome(state)
    leaf.value = growth.worth.of(rules, state, result, score)
    if math.isnan(result):
        leaf.referee_ticket = ask_referee(leaves, state)
        return False
    if aside is not None and leaf.evaluator_ticket != NO_TICKET and may_set_aside(trees, tree, aside):
        # As in AlphaGo, the playout counts at once, and the priors are even until the network has answered.
        header.ticket, leaf.evaluator_ticket = leaf.evaluator_ticket, NO_TICKET
        set_aside(trees, tree, aside)
    return bool(leaf.evaluator_ticket == NO_TICKET)


@inline
def _descend(
    rules: Rules, rule: Rule, trees: Trees, tree: int, growth: Growth, histories: Histories | None, is_guided: bool
) -> bool:
    """Walk from the root to a leaf. Return whether it is finished or solved.

    A leaf that is neither has children only if it has just been expanded, for the network to be asked about it.
    """
    header, nodes, state = trees.headers[tree], trees.nodes[tree], trees.states[tree]
    copy_words(trees.roots[tree], state)
    start_history(histories, tree)
    node = nodes[ROOT]
    header.depth = depth = 0
    while not rule.is_solved(node):
        if not node.child_count:
            is_over = rules.is_over(state)
            if is_over or (depth and node.visits < growth.expansion_threshold):
                return is_over
            expand(rules, trees, tree, node)
            if growth.orders_children:
                shuffle(children_of(nodes, node), trees.streams[tree])
            if is_guided:
                return False
        index = select(rules, rule, trees, tree, depth, node)
        depth += 1
        node = go_down(trees, tree, depth, node.first_child + index)
        play(rules, state, node.move, histories, tree)
    return True


@inline
def _take_answers(rules: Rules, trees: Trees, tree: int, leaves: Leaves, growth: Growth, leaf: Record) -> None:
    trees.headers[tree].waiting = 0
    ticket = leaf.referee_ticket
    if ticket != NO_TICKET:
        leaf.value = growth.worth.of(rules, trees.states[tree], leaves.results[ticket], leaves.scores[ticket])
    if leaf.evaluator_ticket != NO_TICKET:
        leaf.estimate = _take_estimate(trees, tree, leaves, growth, leaf.evaluator_ticket)


@inline
def _take_estimate(trees: Trees, tree: int, leaves: Leaves, growth: Growth, ticket: int) -> float:
    """Give the leaf's children their priors, and return its value."""
    if growth.reads_policy:
        nodes = trees.nodes[tree]
        children = children_of(nodes, nodes[trees.paths[tree, trees.headers[tree].depth]])
        priors_from_python(children, leaves.logits[ticket], trees.weights, growth.temperature)
    return float(leaves.values[ticket])


@inline
def _take_up_all(
    rules: Rules, rule: Rule, trees: Trees, tree: int, leaves: Leaves, growth: Growth, aside: SetAside
) -> None:
    while aside.counts[tree]:
        take_up(trees, tree, aside)
        estimate = _take_estimate(trees, tree, leaves, growth, trees.headers[tree].ticket)
        _back_up_estimate(rules, rule, trees, tree, estimate)


@inline
def _back_up(rules: Rules, rule: Rule, trees: Trees, tree: int, leaf: Record, histories: Histories | None) -> None:
    header, nodes = trees.headers[tree], trees.nodes[tree]
    value, is_exact = leaf.value, leaf.is_exact
    path, depth = trees.paths[tree], header.depth + 1
    while depth:
        depth -= 1
        node = nodes[np.uint32(path[np.uint64(depth)])]
        count_visit(node, value)
        note_moves(trees, tree, depth, histories)
        children, child = children_of(nodes, node), child_on_path(trees, tree, depth, node)
        rule.back_up(node, children, step_at(rules, trees, tree, children, depth, child, value, is_exact))
    forget_moves(trees, tree, histories)
    header.spent += 1


@inline
def _back_up_estimate(rules: Rules, rule: Rule, trees: Trees, tree: int, estimate: float) -> None:
    nodes = trees.nodes[tree]
    for depth in range(-1 if math.isnan(estimate) else trees.headers[tree].depth, -1, -1):
        node = nodes[trees.paths[tree, depth]]
        children, child = children_of(nodes, node), child_on_path(trees, tree, depth, node)
        rule.back_up_estimate(node, children, step_at(rules, trees, tree, children, depth, child, estimate, False))
