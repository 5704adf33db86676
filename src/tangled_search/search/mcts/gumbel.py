"""Gumbel AlphaZero's search (Danihelka et al., 2022), with the constants and the scaling of DeepMind's mctx."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words, random_word
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.rules import Rules
from tangled_search.search.decisions import Decisions
from tangled_search.search.leaves import InKernel, Leaves
from tangled_search.search.mcts import visit_tree
from tangled_search.search.mcts.policy_tree import has_children, likeliest, take_answer, value_leaf
from tangled_search.search.mcts.visit_tree import ROOT, Trees, VisitForest, VisitSearch, write_line

MAX_GUMBEL_BUDGET = 100_000
_VISIT_OFFSET = 50.0  # The paper's c_visit.
_SMALLEST_PRIOR = 1e-30


class GumbelParameters(NamedTuple):
    candidates: int = 16  # The paper's m.
    value_scale: float = 0.1  # The paper's c_scale.
    rescale: bool = True  # Stretch each node's values to fill [0, 1], rather than map [-1, 1] onto it.
    noise: float = 0.0  # The scale of the Gumbel variables: 1 in self-play.


@lru_cache(maxsize=8)
def halving_schedules(candidates: int, simulations: int) -> Array:
    """int32 [candidates + 1, simulations]: with m candidates, simulation i takes a move with [m, i] visits so far."""
    schedules = np.zeros((candidates + 1, simulations), np.int32)
    schedules[1] = np.arange(simulations)
    for considered in range(2, candidates + 1):
        rounds = math.ceil(math.log2(considered))
        schedule: list[int] = []
        left, visits = considered, 0
        while len(schedule) < simulations:
            for _ in range(max(1, simulations // (rounds * left))):
                schedule += [visits] * left
                visits += 1
            left = max(2, left // 2)
        schedules[considered] = schedule[:simulations]
    return schedules


class Gumbel(VisitSearch[GumbelParameters]):
    """Sequential halving divides the whole budget in advance, so this search cannot be timed."""

    node = np.dtype([*visit_tree.NODE_FIELDS, ("gumbel", np.float32), ("log_prior", np.float64)], align=True)

    def plant(self, states: Array, streams: Array, budget: int) -> VisitForest:
        forest = VisitForest(self, _advance, states, streams, budget)
        # The first leaf is the root itself.
        schedules = halving_schedules(min(self.parameters.candidates, self.game.max_branching), budget - 1)
        forest.extras = schedules, np.empty(self.game.max_branching)
        return forest

    def amend(self, trees: Trees, decisions: Decisions) -> None:
        _read_choices(trees, self.parameters, np.empty(self.game.max_branching), decisions)


@kernel
def _advance(
    rules: Rules,
    network: InKernel,
    trees: Trees,
    leaves: Leaves,
    parameters: GumbelParameters,
    schedules: Array,
    logits: Array,
    budget: int,
) -> None:
    for tree in range(len(trees.headers)):
        header, nodes, state = trees.headers[tree], trees.nodes[tree], trees.states[tree]
        if header.waiting:
            take_answer(rules, trees, tree, leaves)
            if header.spent == 1:
                _draw_gumbels(nodes, trees.streams[tree], parameters.noise)
        while header.spent < budget and not header.waiting:
            copy_words(trees.roots[tree], state)
            node = nodes[ROOT]
            header.depth = 0
            while has_children(rules, network, trees, tree, node):
                if not header.depth:
                    _improved_logits(nodes, node, parameters, logits)
                    considered = min(len(schedules) - 1, node.child_count)
                    index = _best_candidate(nodes, logits, schedules[considered, header.spent - 1])
                elif node.visits == 1:  # No child has a visit, so the improved policy is the prior.
                    index = node.first_child + likeliest(nodes[node.first_child : node.first_child + node.child_count])
                else:
                    _improved_logits(nodes, node, parameters, logits)
                    index = _most_undervisited(nodes, node, logits)
                node = nodes[index]
                rules.play(state, node.move)
                header.depth += 1
                trees.paths[tree, header.depth] = index
            value_leaf(rules, network, trees, tree, leaves)
            if header.spent == 1 and not header.depth:
                _draw_gumbels(nodes, trees.streams[tree], parameters.noise)


@kernel
def _read_choices(trees: Trees, parameters: GumbelParameters, logits: Array, decisions: Decisions) -> None:
    """The move is the best of the most visited, and the policy is the improved one, which leaves the noise out."""
    for tree in range(len(trees.headers)):
        nodes = trees.nodes[tree]
        root = nodes[ROOT]
        most_visits = _improved_logits(nodes, root, parameters, logits)
        write_line(nodes, _best_candidate(nodes, logits, most_visits), decisions, tree)
        _softmax(logits, root.child_count)
        for offset in range(root.child_count):
            decisions.policies[tree, nodes[root.first_child + offset].move] = logits[offset]


@inline
def _draw_gumbels(nodes: Array, stream: Array, scale: float) -> None:
    root = nodes[ROOT]
    for index in range(root.first_child, root.first_child + root.child_count):
        uniform = (float(random_word(stream) >> np.uint64(12)) + 0.5) / 2**52
        nodes[index].gumbel = -scale * math.log(-math.log(uniform))


@inline
def _improved_logits(nodes: Array, node: Record, parameters: GumbelParameters, logits: Array) -> int:
    """Write log prior + σ(completed Q) for each child, and return the largest visit count."""
    most_visits, value_sum, prior_sum, weighted_sum = 0, 0.0, 0.0, 0.0
    for index in range(node.first_child, node.first_child + node.child_count):
        child = nodes[index]
        if child.visits:
            most_visits = max(most_visits, child.visits)
            value_sum += child.visits * child.mean
            prior_sum += max(child.prior, _SMALLEST_PRIOR)
            weighted_sum += max(child.prior, _SMALLEST_PRIOR) * child.mean
    # What the children did not contribute to the node's mean is the network's own value for it.
    own_value = node.visits * node.mean - value_sum
    mixed = (own_value + (node.visits - 1) * weighted_sum / prior_sum) / node.visits if most_visits else own_value

    low, high = math.inf, -math.inf
    for offset in range(node.child_count):
        child = nodes[node.first_child + offset]
        logits[offset] = node.sign * (child.mean if child.visits else mixed)
        low, high = min(low, logits[offset]), max(high, logits[offset])
    if not parameters.rescale:
        low, high = -1.0, 1.0
    scale = (_VISIT_OFFSET + most_visits) * parameters.value_scale / max(high - low, 1e-8)
    for offset in range(node.child_count):
        child = nodes[node.first_child + offset]
        if node.visits <= 2:  # Every node comes here at its first or second visit, so the logarithm is taken early.
            child.log_prior = math.log(max(child.prior, _SMALLEST_PRIOR))
        logits[offset] = child.log_prior + scale * (logits[offset] - low)
    return most_visits


@inline
def _softmax(logits: Array, count: int) -> None:
    largest, total = -math.inf, 0.0
    for offset in range(count):
        largest = max(largest, logits[offset])
    for offset in range(count):
        logits[offset] = math.exp(logits[offset] - largest)
        total += logits[offset]
    for offset in range(count):
        logits[offset] /= total


@inline
def _best_candidate(nodes: Array, logits: Array, visits: int) -> int:
    """The root's child with the largest Gumbel variable plus logit, among those that have exactly `visits`."""
    root = nodes[ROOT]
    best, best_score = root.first_child, -math.inf
    for offset in range(root.child_count):
        child = nodes[root.first_child + offset]
        if child.visits == visits and child.gumbel + logits[offset] > best_score:
            best, best_score = root.first_child + offset, child.gumbel + logits[offset]
    return best


@inline
def _most_undervisited(nodes: Array, node: Record, logits: Array) -> int:
    """The child whose share of the visits falls furthest short of the improved policy."""
    _softmax(logits, node.child_count)
    best, best_gap = node.first_child, -math.inf
    for offset in range(node.child_count):
        gap = logits[offset] - nodes[node.first_child + offset].visits / node.visits
        if gap > best_gap:
            best, best_gap = node.first_child + offset, gap
    return best
