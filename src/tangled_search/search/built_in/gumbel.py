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


@Traits(orders_children=False, node_fields={"drawn": 0.0})  # Below the root: a Gumbel variable plus the log prior.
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
        if step.depth:
            if node.visits == 1:  # No child has a visit, so the improved policy is the prior.
                return likeliest(children)
            self.weigh(node, children, step.scratch)
            return _most_undervisited(node, children, step.scratch)
        for index in range(len(children) if node.visits == 1 else 0):
            gumbel = -self.noise * math.log(-math.log(random_fraction(step.rng)))
            children[index].drawn = gumbel + math.log(max(children[index].prior, _SMALLEST_PRIOR))
        visits = self.schedules[min(len(self.schedules) - 1, len(children)), node.visits - 1]
        # Moves with no visit all have one value, so it cannot matter among them.
        return _best_candidate(node, children, visits, self.completed(node, children)[2] if visits else 0.0)

    def choose(self, node: Node, children: Children, step: Step) -> int:
        """The best of the most visited."""
        if step.depth:
            return USUAL_CHOICE
        if node.visits == 1:  # With a budget of 1 nothing was selected, and so nothing was drawn.
            return likeliest(children)
        most_visits = 0
        for index in range(len(children)):
            most_visits = max(most_visits, children[index].visits)
        return _best_candidate(node, children, most_visits, self.completed(node, children)[2])

    def weigh(self, node: Node, children: Children, weights: Array) -> None:
        """The improved policy, which leaves the noise out: the priors times e to the σ(completed Q)."""
        mixed, high, scale = self.completed(node, children)
        unvisited, total = math.exp(min(scale * (mixed - high), 0.0)), 0.0
        for index in range(len(children)):
            child = children[index]
            factor = math.exp(scale * (node.sign * child.mean - high)) if child.visits else unvisited
            weights[index] = max(child.prior, _SMALLEST_PRIOR) * factor
            total += weights[index]
        for index in range(len(children)):
            weights[index] *= 1 / total

    def completed(self, node: Node, children: Children) -> tuple[float, float, float]:
        """For the mover: the value of a move with no visit, the best value of any move, and the factor that is σ."""
        most_visits, least_visits, value_sum, prior_sum, weighted_sum = 0, node.visits, 0.0, 0.0, 0.0
        low, high = math.inf, -math.inf
        for index in range(len(children)):
            child = children[index]
            most_visits, least_visits = max(most_visits, child.visits), min(least_visits, child.visits)
            if child.visits:
                value, prior = node.sign * child.mean, max(child.prior, _SMALLEST_PRIOR)
                value_sum, prior_sum = value_sum + child.visits * value, prior_sum + prior
                weighted_sum, low, high = weighted_sum + prior * value, min(low, value), max(high, value)
        # What the children did not contribute to the node's mean is the network's own value for it.
        own_value = node.visits * node.sign * node.mean - value_sum
        mixed = (own_value + (node.visits - 1) * weighted_sum / prior_sum) / node.visits if most_visits else own_value
        if not least_visits:
            low, high = min(low, mixed), max(high, mixed)
        spread = max(high - low, 1e-8) if self.rescale else 2.0
        return mixed, high, (_VISIT_OFFSET + most_visits) * self.value_scale / spread


@inline
def _best_candidate(node: Node, children: Children, visits: int, scale: float) -> int:
    """The child with the largest Gumbel variable plus logit plus σ(Q), among those that have exactly `visits`."""
    best, best_score = 0, -math.inf
    for index in range(len(children)):
        child = children[index]
        score = child.drawn + scale * node.sign * child.mean if child.visits == visits else -math.inf
        best, best_score = index if score > best_score else best, max(score, best_score)
    return best


@inline
def _most_undervisited(node: Node, children: Children, policy: Array) -> int:
    """The child whose share of the visits falls furthest short of the improved policy."""
    best, best_gap, share = 0, -math.inf, 1 / node.visits
    for index in range(len(children)):
        gap = policy[index] - children[index].visits * share
        best, best_gap = index if gap > best_gap else best, max(gap, best_gap)
    return best
