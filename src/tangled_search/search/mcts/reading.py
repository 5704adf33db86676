"""Read a visit tree: the move, the expected line, the policy, and the values to learn from."""

import math

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.rules import Rules
from tangled_search.search.decisions import Decisions
from tangled_search.search.mcts.visit_tree import ROOT, Trees, children_of, step_at
from tangled_search.search.rule import NO_CHILD, USUAL_CHOICE, Children, Rule
from tangled_search.search.rule_search import chosen, weigh, write_policy


@kernel
def read_trees(rule: Rule, trees: Trees, decisions: Decisions, loss: float) -> None:
    """A proven value of `loss` or less, for the mover, is a lost game."""
    for tree in range(len(trees.headers)):
        nodes = trees.nodes[tree]
        root = nodes[ROOT]
        decisions.values[tree] = rule.value_of(root)
        decisions.evaluations[tree] = trees.headers[tree].spent
        _write_line(rule, trees, tree, decisions, loss)
        children = children_of(nodes, root)
        weigh(rule, root, children, trees.scratch)
        best_proof = _best_proof(rule, root, children)
        for index in range(len(children)):
            child = children[index]
            decisions.visits[tree, child.move] = child.visits
            decisions.priors[tree, child.move] = child.prior
            if child.visits:
                decisions.move_values[tree, child.move] = rule.value_of(child)
            if not _is_playable(rule, root, child, best_proof, loss):
                trees.scratch[index] = 0.0
        write_policy(children, trees.scratch, decisions, tree)


@inline
def _write_line(rule: Rule, trees: Trees, tree: int, decisions: Decisions, loss: float) -> None:
    """The chosen move, and the expected replies for as far as they have been visited."""
    nodes = trees.nodes[tree]
    node, depth = nodes[ROOT], 0
    while node.child_count and (node.visits > 1 or not depth):
        children = children_of(nodes, node)
        step = step_at(None, trees, tree, children, depth, NO_CHILD, math.nan, False)  # type: ignore[arg-type]
        index = chosen(rule, node, children, step)
        node = children[_usual_choice(rule, node, children, loss) if index == USUAL_CHOICE else index]
        if node.visits or not depth:
            decisions.lines[tree, depth] = node.move
        depth += 1
    decisions.moves[tree] = decisions.lines[tree, 0]


@inline
def _usual_choice(rule: Rule, node: Record, children: Children, loss: float) -> int:
    """The most visited playable child. Ties go to the better value, and then, with no proofs, to the larger prior."""
    best, best_proof = NO_CHILD, _best_proof(rule, node, children)
    for index in range(len(children)):
        child, leader = children[index], children[best]
        if not _is_playable(rule, node, child, best_proof, loss):
            continue
        if best == NO_CHILD or child.visits != leader.visits:
            ahead = best == NO_CHILD or child.visits > leader.visits
        elif rule.value_of(child) != rule.value_of(leader):
            ahead = node.sign * (rule.value_of(child) - rule.value_of(leader)) > 0
        else:
            ahead = best_proof == -math.inf and child.prior > leader.prior
        if ahead:
            best = index
    return max(best, 0)


@inline
def _best_proof(rule: Rule, node: Record, children: Children) -> float:
    """The best value that the mover is proven to get."""
    best = -math.inf
    for index in range(len(children)):
        if rule.is_solved(children[index]):
            best = max(best, node.sign * rule.value_of(children[index]))
    return best


@inline
def _is_playable(rule: Rule, node: Record, child: Record, best_proof: float, loss: float) -> bool:
    """A solved node plays only its best proven moves. Another plays any open move, or those unless they lose."""
    if not rule.is_solved(child):
        return not rule.is_solved(node)
    return node.sign * rule.value_of(child) == best_proof and (rule.is_solved(node) or best_proof > loss)


@kernel
def read_table(rules: Rules, rule: Rule, trees: Trees, queue: Array, states: Array, values: Array) -> int:
    """Write the state and value of each root and of each node with several visits, and return their number."""
    done = count = 0
    for tree in range(len(trees.headers)):
        nodes = trees.nodes[tree]
        queue[count] = ROOT
        copy_words(trees.roots[tree], states[count])
        count += 1
        while done < count:
            node = nodes[queue[done]]
            values[done] = rule.value_of(node)
            for index in range(node.first_child, node.first_child + node.child_count):
                if nodes[index].visits > 1:
                    queue[count] = index
                    copy_words(states[done], states[count])
                    rules.play(states[count], nodes[index].move)
                    count += 1
            done += 1
    return count
