"""Gumbel AlphaZero's search (Danihelka et al., 2022), with the constants and the scaling of DeepMind's mctx."""

import math
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.base import Game
from tangled_search.search import USUAL_CHOICE, Children, Node, Step, Traits, likeliest, random_fraction

MAX_GUMBEL_BUDGET = 100_000
_VISIT_OFFSET = 50.0  # The paper's c_visit.
_SMALLEST_PRIOR = 1e-30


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


@Traits(orders_children=False, node_fields={"gumbel": np.float32(0), "log_prior": 0.0})
class Gumbel(NamedTuple):
    """Sequential halving divides the whole budget in advance, so this search cannot be timed."""

    candidates: int = 16  # The paper's m.
    value_scale: float = 0.1  # The paper's c_scale.
    rescale: bool = True  # Stretch each node's values to fill [0, 1], rather than map [-1, 1] onto it.
    noise: float = 0.0  # The scale of the Gumbel variables: 1 in self-play.
    schedules: Array = halving_schedules(1, 1)

    def for_search(self, game: Game, budget: int) -> Self:
        """The first leaf is the root itself."""
        return self._replace(schedules=halving_schedules(min(self.candidates, game.max_branching), budget - 1))

    def select(self, node: Node, children: Children, step: Step) -> int:
        if step.depth and node.visits == 1:  # No child has a visit, so the improved policy is the prior.
            return likeliest(children)
        self.improved_logits(node, children, step.scratch)
        if step.depth:
            return _most_undervisited(node, children, step.scratch)
        for index in range(len(children) if node.visits == 1 else 0):
            children[index].gumbel = -self.noise * math.log(-math.log(random_fraction(step.rng)))
        considered = min(len(self.schedules) - 1, len(children))
        return _best_candidate(children, step.scratch, self.schedules[considered, node.visits - 1])

    def choose(self, node: Node, children: Children, step: Step) -> int:
        """The best of the most visited."""
        if step.depth:
            return USUAL_CHOICE
        return _best_candidate(children, step.scratch, self.improved_logits(node, children, step.scratch))

    def weigh(self, node: Node, children: Children, weights: Array) -> None:
        """The improved policy, which leaves the noise out."""
        self.improved_logits(node, children, weights)
        _softmax(weights, len(children))

    def improved_logits(self, node: Node, children: Children, logits: Array) -> int:
        """Write log prior + σ(completed Q) for each child, and return the largest visit count."""
        most_visits, value_sum, prior_sum, weighted_sum = 0, 0.0, 0.0, 0.0
        for index in range(len(children)):
            child = children[index]
            if child.visits:
                most_visits = max(most_visits, child.visits)
                value_sum += child.visits * child.mean
                prior_sum += max(child.prior, _SMALLEST_PRIOR)
                weighted_sum += max(child.prior, _SMALLEST_PRIOR) * child.mean
        # What the children did not contribute to the node's mean is the network's own value for it.
        own_value = node.visits * node.mean - value_sum
        mixed = (own_value + (node.visits - 1) * weighted_sum / prior_sum) / node.visits if most_visits else own_value

        low, high = math.inf, -math.inf
        for index in range(len(children)):
            logits[index] = node.sign * (children[index].mean if children[index].visits else mixed)
            low, high = min(low, logits[index]), max(high, logits[index])
        if not self.rescale:
            low, high = -1.0, 1.0
        scale = (_VISIT_OFFSET + most_visits) * self.value_scale / max(high - low, 1e-8)
        for index in range(len(children)):
            child = children[index]
            if node.visits <= 2:  # Every node comes here at its first or second visit, so the logarithm is taken early.
                child.log_prior = math.log(max(child.prior, _SMALLEST_PRIOR))
            logits[index] = child.log_prior + scale * (logits[index] - low)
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
def _best_candidate(children: Children, logits: Array, visits: int) -> int:
    """The child with the largest Gumbel variable plus logit, among those that have exactly `visits`."""
    best, best_score = 0, -math.inf
    for index in range(len(children)):
        child = children[index]
        if child.visits == visits and child.gumbel + logits[index] > best_score:
            best, best_score = index, child.gumbel + logits[index]
    return best


@inline
def _most_undervisited(node: Node, children: Children, logits: Array) -> int:
    """The child whose share of the visits falls furthest short of the improved policy."""
    _softmax(logits, len(children))
    best, best_gap = 0, -math.inf
    for index in range(len(children)):
        gap = logits[index] - children[index].visits / node.visits
        if gap > best_gap:
            best, best_gap = index, gap
    return best
