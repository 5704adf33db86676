"""PUCT, AlphaZero's search (Silver et al., 2018)."""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules
from tangled_search.search.leaves import Evaluator, InKernel, Leaves
from tangled_search.search.mcts import visit_tree
from tangled_search.search.mcts.policy_tree import has_children, likeliest, take_answer, value_leaf
from tangled_search.search.mcts.set_aside import SetAside, may_set_aside, set_aside, take_up
from tangled_search.search.mcts.visit_tree import ROOT, Trees, VisitForest, VisitSearch

_EXPLORATION_BASE = 19652.0  # The number of visits over which AlphaZero's exploration rate grows.


class PuctParameters(NamedTuple):
    exploration: float = 1.25  # For values on [0, 1].
    unvisited_as_parent: bool = False  # An unvisited move is worth its parent's mean, not a loss.


class RootNoise(NamedTuple):
    """Dirichlet noise for the root's priors, in self-play."""

    rng: np.random.Generator
    concentration: float  # Dirichlet's α is this over the number of legal moves.
    weight: float


class Puct(VisitSearch[PuctParameters]):
    node = np.dtype(visit_tree.NODE_FIELDS, align=True)

    def __init__(
        self,
        referee: Referee,
        evaluator: Evaluator,
        parameters: PuctParameters,
        noise: RootNoise | None = None,
        leaves_at_once: int = 1,
    ) -> None:
        super().__init__(referee, evaluator, parameters, leaves_at_once)
        self.noise = noise

    def plant(self, states: Array, streams: Array, budget: int) -> VisitForest:
        forest = _PuctForest(self, _advance, states, streams, budget)
        forest.extras = (SetAside.allocate(forest.trees, self.leaves_at_once),)
        if self.noise is not None:
            forest.grow(1)
            self._add_noise(forest.trees.nodes, *self.noise)
        return forest

    def _add_noise(self, nodes: Array, rng: np.random.Generator, concentration: float, weight: float) -> None:
        counts = nodes[:, ROOT]["child_count"][:, None]
        # The root is the first node to be expanded, so its children follow it.
        priors = nodes[:, ROOT + 1 : ROOT + 1 + self.game.max_branching]["prior"]
        legal = np.arange(priors.shape[1]) < counts
        noise = (rng.standard_gamma(concentration / counts, priors.shape) + np.finfo(float).tiny) * legal
        noise /= noise.sum(axis=1, keepdims=True)
        priors[legal] = (1 - weight) * priors[legal] + weight * noise[legal]


class _PuctForest(VisitForest):
    @property
    def has_won(self) -> bool:
        """A winning move would otherwise get thousands of visits in the time of one call of a network."""
        nodes = self.trees.nodes[0]
        root = nodes[ROOT]
        children = nodes[root["first_child"] : root["first_child"] + root["child_count"]]
        choice = children[children["visits"].argmax()]
        return bool(choice["visits"] and not choice["child_count"] and root["sign"] * choice["mean"] == 1)


@kernel
def _advance(
    rules: Rules,
    network: InKernel,
    trees: Trees,
    leaves: Leaves,
    parameters: PuctParameters,
    aside: SetAside,
    budget: int,
) -> None:
    """Simulate in each tree until its budget is spent or it must wait for a value."""
    for tree in range(len(trees.headers)):
        header, nodes, state = trees.headers[tree], trees.nodes[tree], trees.states[tree]
        while header.waiting or aside.counts[tree]:
            if not header.waiting:
                take_up(trees, tree, aside)
                _add_virtual_losses(trees, tree, -1)
            take_answer(rules, trees, tree, leaves)
        while header.spent + aside.counts[tree] < budget and not header.waiting:
            copy_words(trees.roots[tree], state)
            node = nodes[ROOT]
            header.depth = 0
            while has_children(rules, network, trees, tree, node):
                index = _select(nodes, node, parameters)
                node = nodes[index]
                rules.play(state, node.move)
                header.depth += 1
                trees.paths[tree, header.depth] = index
            if aside.counts[tree] and node.visits and not rules.is_over(state):
                break  # This leaf is waiting already.
            value_leaf(rules, network, trees, tree, leaves)
            if header.waiting and may_set_aside(trees, tree, aside):
                _add_virtual_losses(trees, tree, 1)
                set_aside(trees, tree, aside)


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
def _select(nodes: Array, node: Record, parameters: PuctParameters) -> int:
    """The child with the largest Q + C · P · √N / (1 + n).

    Visited children are kept at the front, followed by the unvisited child with the largest prior. No other unvisited
    child could be chosen, so the scan stops there.
    """
    rate = parameters.exploration + math.log((node.visits + _EXPLORATION_BASE + 1) / _EXPLORATION_BASE)
    # N includes the node's own first visit. Means are on [-1, 1], twice the range that the rate is given for.
    reach = 2.0 * rate * math.sqrt(node.visits)
    unvisited = node.sign * node.mean if parameters.unvisited_as_parent else -1.0
    children = nodes[node.first_child : node.first_child + node.child_count]
    if not children[0].visits:
        _put_likeliest_first(children)
    best, best_bound = 0, -math.inf
    for index in range(len(children)):
        child = children[index]
        if not child.visits:
            if unvisited + reach * child.prior > best_bound:
                best = index
                _put_likeliest_first(children[index + 1 :])
            break
        bound = node.sign * child.mean + reach * child.prior / (1 + child.visits)
        if bound > best_bound:
            best, best_bound = index, bound
    return int(node.first_child + best)


@inline
def _put_likeliest_first(unvisited: Array) -> None:
    """Move the child with the largest prior to the front. The others keep their order, which breaks ties."""
    best = likeliest(unvisited)
    if best:
        move, prior = unvisited[best].move, unvisited[best].prior
        for index in range(best):
            later, earlier = unvisited[np.uint64(best - index)], unvisited[np.uint64(best - index - 1)]
            later.move, later.prior = earlier.move, earlier.prior
        unvisited[0].move, unvisited[0].prior = move, prior
