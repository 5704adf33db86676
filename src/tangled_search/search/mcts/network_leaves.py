"""Simulations whose leaves a network values, as in AlphaZero."""

import math

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.rules import Rules, mover_sign
from tangled_search.search.leaves import InKernel, Leaves, ask_evaluator, ask_referee
from tangled_search.search.mcts.set_aside import SetAside, may_set_aside, set_aside, take_up
from tangled_search.search.mcts.visit_tree import (
    NOT_WAITING,
    ROOT,
    WAITING_FOR_EVALUATOR,
    WAITING_FOR_REFEREE,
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
from tangled_search.search.rule import NO_CHILD, Children, Rule, likeliest
from tangled_search.search.rule_search import priors_from_network, priors_from_python, set_even_priors, shuffle


@kernel
def advance(
    rules: Rules,
    network: InKernel,
    rule: Rule,
    trees: Trees,
    leaves: Leaves,
    growth: Growth,
    aside: SetAside,
    budget: int,
) -> None:
    """Simulate in each tree until its budget is spent, its root is solved or it must wait for a value."""
    for tree in range(len(trees.headers)):
        header, root = trees.headers[tree], trees.nodes[tree, ROOT]
        has_answers = bool(header.waiting or aside.counts[tree])
        while has_answers or (not header.waiting and header.spent + aside.counts[tree] < budget):
            if has_answers:
                if not header.waiting:
                    take_up(trees, tree, aside)
                    _add_virtual_losses(trees, tree, -1)
                value, is_exact = _take_answer(rules, trees, tree, leaves, growth)
                has_answers = aside.counts[tree] > 0
            elif is_finished(rule, root):
                break
            else:
                leaf = _descend(rules, network, rule, trees, tree, growth)
                if rule.is_solved(leaf):
                    value, is_exact = rule.value_of(leaf), True
                elif rules.is_over(trees.states[tree]):
                    value, is_exact = _value_ending(rules, trees, tree, leaves, growth), True
                elif aside.counts[tree] and leaf.visits:
                    break  # This leaf is waiting already.
                else:
                    leaf.sign = mover_sign(rules, trees.states[tree])  # It may get its children only later.
                    value, is_exact = _estimate(rules, network, trees, tree, leaves), False
            if not header.waiting:
                _back_up(rules, rule, trees, tree, value, is_exact)
            elif may_set_aside(trees, tree, aside):
                _add_virtual_losses(trees, tree, 1)
                set_aside(trees, tree, aside)


@inline
def _descend(rules: Rules, network: InKernel, rule: Rule, trees: Trees, tree: int, growth: Growth) -> Record:
    nodes, state = trees.nodes[tree], trees.states[tree]
    copy_words(trees.roots[tree], state)
    node = nodes[ROOT]
    trees.headers[tree].depth = depth = 0
    while not rule.is_solved(node) and (node.child_count or _goes_on_below(rules, network, trees, tree, node, growth)):
        children = children_of(nodes, node)
        if growth.orders_children and not children[0].visits:
            _put_first(children, likeliest(children), trees.spare)
        index = select(rules, rule, trees, tree, depth, node)
        if growth.orders_children and not children[index].visits:
            index = _join_the_visited(children, index, trees.spare)
        depth += 1
        node = go_down(trees, tree, depth, node.first_child + index)
        rules.play(state, node.move)
    return node


@inline
def _goes_on_below(rules: Rules, network: InKernel, trees: Trees, tree: int, node: Record, growth: Growth) -> bool:
    """Expand the node that the simulation has reached if that is due, and return whether the simulation goes on.

    Most leaves are never visited again, so a leaf that a compiled network has valued is expanded only on its second
    visit. The root is expanded at once, so that noise can be added to its priors, and is valued afterwards.
    """
    state = trees.states[tree]
    is_due = node.visits or not trees.headers[tree].depth
    if not is_due or rules.is_over(state) or math.isnan(network.position_value(rules, state)):
        return False
    expand(rules, trees, tree, node)
    children = children_of(trees.nodes[tree], node)
    if growth.reads_policy:
        priors_from_network(children, network, trees.weights, growth.temperature)
    else:
        _treat_alike(children, trees.streams[tree], growth)
    return bool(node.visits)


@inline
def _treat_alike(children: Children, stream: Array, growth: Growth) -> None:
    set_even_priors(children)
    if growth.orders_children:
        shuffle(children, stream)


@inline
def _value_ending(rules: Rules, trees: Trees, tree: int, leaves: Leaves, growth: Growth) -> float:
    """The worth of the finished game. If only the referee knows it, ask, and wait."""
    header, state = trees.headers[tree], trees.states[tree]
    result, score = rules.outcome(state)
    if math.isnan(result):
        header.waiting, header.ticket = WAITING_FOR_REFEREE, ask_referee(leaves, state)
    return growth.worth.of(rules, state, result, score)


@inline
def _estimate(rules: Rules, network: InKernel, trees: Trees, tree: int, leaves: Leaves) -> float:
    header, state = trees.headers[tree], trees.states[tree]
    value = network.position_value(rules, state)
    if math.isnan(value):
        header.waiting, header.ticket = WAITING_FOR_EVALUATOR, ask_evaluator(leaves, state)
    return value


@inline
def _take_answer(rules: Rules, trees: Trees, tree: int, leaves: Leaves, growth: Growth) -> tuple[float, bool]:
    """The value of the leaf that was waiting, and whether it is exact."""
    header, ticket = trees.headers[tree], trees.headers[tree].ticket
    is_ending, header.waiting = header.waiting == WAITING_FOR_REFEREE, NOT_WAITING
    if is_ending:
        return growth.worth.of(rules, trees.states[tree], leaves.results[ticket], leaves.scores[ticket]), True
    leaf = trees.nodes[tree, trees.paths[tree, header.depth]]
    expand(rules, trees, tree, leaf)
    children = children_of(trees.nodes[tree], leaf)
    if growth.reads_policy:
        priors_from_python(children, leaves.logits[ticket], trees.weights, growth.temperature)
    else:
        _treat_alike(children, trees.streams[tree], growth)
    return float(leaves.values[ticket]), False


@inline
def _back_up(rules: Rules, rule: Rule, trees: Trees, tree: int, value: float, is_exact: bool) -> None:
    """The leaf is shown with no children, since whether it has them yet depends on the kind of network."""
    header, nodes = trees.headers[tree], trees.nodes[tree]
    for depth in range(header.depth, -1, -1):
        node = nodes[trees.paths[tree, depth]]
        count_visit(node, value)
        child = child_on_path(trees, tree, depth, node)
        children = nodes[:0] if child == NO_CHILD else children_of(nodes, node)
        rule.back_up(node, children, step_at(rules, trees, tree, children, depth, child, value, is_exact))
    header.spent += 1


@inline
def _add_virtual_losses(trees: Trees, tree: int, count: int) -> None:
    """Count each move of the simulation as lost for its mover (Chaslot et al., 2008). A `count` of -1 undoes that."""
    nodes, path = trees.nodes[tree], trees.paths[tree]
    for depth in range(trees.headers[tree].depth):
        node = nodes[path[depth + 1]]
        total = node.visits * node.mean - count * nodes[path[depth]].sign
        node.visits += count
        node.mean = total / node.visits if node.visits else 0.0


@inline
def _join_the_visited(children: Children, index: int, spare: Array) -> int:
    """Put the unvisited child `index` just after the visited, and the likeliest after it. Return its new index."""
    place = index
    while place and not children[place - 1].visits:
        place -= 1
    _put_first(children[place:], index - place, spare)
    _put_first(children[place + 1 :], likeliest(children[place + 1 :]), spare)
    return place


@inline
def _put_first(children: Children, index: int, spare: Array) -> None:
    """The others keep their order, which breaks ties."""
    if index:
        spare[1] = children[index]
        for passed in range(index):
            children[np.uint64(index - passed)] = children[np.uint64(index - passed - 1)]
        children[0] = spare[1]
