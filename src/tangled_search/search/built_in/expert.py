"""UCT with its extensions: RAVE (Gelly and Silver, 2007), MCTS-Solver (Winands, Björnsson and Saito, 2008), and the
guidance of Expert Iteration (Anthony, Tian and Barber, 2017).

With no weight on the network, this is the search of `mcts` with options. Plain UCT has a faster rule of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.compiled.kernels import inline
from tangled_search.search import NO_CHILD, Children, Node, Step, Traits
from tangled_search.search.built_in.uct import untried_child

_BEFORE_ALL_OTHERS = 1e9
_NODE_FIELDS = {
    "exact": 0.0,  # The value of a proven node.
    "proven": np.int32(0),
    "network_mean": np.float32(0),
    "network_visits": np.int32(0),
    "rave_mean": np.float32(0),
    "rave_visits": np.int32(0),
    "tried": np.int32(0),  # As in plain UCT. Used only where untried moves are alike.
}


class Expert(NamedTuple):
    """The constants are for results on [0, 1]."""

    exploration: float  # c_b
    rave_equivalence: float = 0.0  # c_RAVE, the visits at which RAVE and UCT count equally. 0 turns RAVE off.
    unvisited_first: bool = True  # Otherwise an unvisited move counts as one visit at its parent's means.
    solver: bool = False
    policy_weight: float = 0.0  # w_a
    temperature: float = 1.0  # τ
    value_weight: float = 0.0  # w_v
    expansion_threshold: int = 0

    @property
    def traits(self) -> Traits:
        return Traits(
            leaves="both" if self.policy_weight or self.value_weight else "playout",
            node_fields=_NODE_FIELDS,
            orders_children=not self.are_untried_alike(),
            reads_policy=self.policy_weight > 0,
            temperature=self.temperature,
            records_moves=self.rave_equivalence > 0,
            expansion_threshold=self.expansion_threshold,
        )

    def unguided(self) -> "Expert":
        return self._replace(policy_weight=0.0, value_weight=0.0)

    def are_untried_alike(self) -> bool:
        return self.unvisited_first and not self.rave_equivalence and not self.policy_weight

    def select(self, node: Node, children: Children, step: Step) -> int:
        """The child with the largest β U_RAVE + (1 - β) UCT + w_a π / (n + 1) + w_v Q, for the mover.

        A proven child is worth its exact value, with no bonus.
        """
        if self.are_untried_alike() and node.tried < len(children):
            return untried_child(node, children, step)
        beta = rave_reach = 0.0
        # Means are on [-1, 1], twice the range for which the constants are given.
        reach = 2.0 * self.exploration * math.sqrt(math.log(max(node.visits, 1)))
        if self.rave_equivalence:
            beta = math.sqrt(self.rave_equivalence / (3 * node.visits + self.rave_equivalence))
            rave_visits = 0
            for index in range(len(children)):
                rave_visits += children[index].rave_visits
            rave_reach = 2.0 * self.exploration * math.sqrt(math.log(max(rave_visits, 1)))
        unvisited = node.sign * node.mean + reach
        unraved = node.sign * node.mean + rave_reach
        best, best_bound = 0, -math.inf
        for index in range(len(children)):
            child = children[index]
            if child.proven:
                exact = node.sign * child.exact
                bound = (1.0 + self.value_weight) * exact if exact > -1.0 else -math.inf
            else:
                bound = node.sign * child.mean + reach / math.sqrt(child.visits) if child.visits else unvisited
                if beta:
                    as_first = unraved
                    if child.rave_visits:
                        as_first = node.sign * child.rave_mean + rave_reach / math.sqrt(child.rave_visits)
                    bound += beta * (as_first - bound)
                if self.policy_weight:
                    bound += 2.0 * policy_bonus(self.policy_weight, child.prior, child.visits)
                estimate = child.network_mean if child.network_visits else node.network_mean
                bound += self.value_weight * node.sign * estimate
                if self.unvisited_first and not child.visits:
                    bound += _BEFORE_ALL_OTHERS
            if bound > best_bound:
                best, best_bound = index, bound
        return best

    def back_up(self, node: Node, children: Children, step: Step) -> None:
        for index in range(len(children) if self.rave_equivalence else 0):
            child = children[index]
            if step.later_movers[child.move] == node.sign:
                child.rave_visits += 1
                child.rave_mean += (step.value - child.rave_mean) / child.rave_visits
        if step.is_exact:
            self.back_up_estimate(node, children, step)
            if self.solver and step.child == NO_CHILD:
                node.proven, node.exact = 1, step.value
            elif self.solver and children[step.child].proven:
                _try_to_prove(node, children)

    def back_up_estimate(self, node: Node, children: Children, step: Step) -> None:
        node.network_visits += 1
        node.network_mean += (step.value - node.network_mean) / node.network_visits

    def value_of(self, node: Node) -> float:
        """The playouts' mean and the network's, in the ratio 1 : w_v."""
        weight = self.value_weight if node.network_visits else 0.0
        return node.exact if node.proven else (node.mean + weight * node.network_mean) / (1.0 + weight)

    def is_solved(self, node: Node) -> bool:
        return bool(node.proven)


@inline
def policy_bonus(weight: float, prior: float, visits: int) -> float:
    """The term that is added to UCT's bound, on [0, 1]. Unlike PUCT's, it does not grow with the parent's visits."""
    return weight * prior / (visits + 1)


@inline
def _try_to_prove(node: Node, children: Children) -> None:
    """A node is proven once one move is a proven full win for its mover, or once all its moves are proven."""
    best, any_open = -math.inf, False
    for index in range(len(children)):
        if children[index].proven:
            best = max(best, node.sign * children[index].exact)
        else:
            any_open = True
    if best >= 1.0 or not any_open:
        node.proven, node.exact = 1, node.sign * best
