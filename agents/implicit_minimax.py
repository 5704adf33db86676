"""PUCT with implicit minimax back-ups (Lanctot, Winands, Pepels and Sturtevant, 2014).

    tangled-search duel python:class=agents.implicit_minimax.ImplicitMinimax,alpha=0.3 alphazero --game hex:size=7

Beside the mean of the values below it, each node keeps their minimax value, and selection mixes the two. The paper
mixes playouts with a heuristic that values every child of a node. Here the network gives both, one leaf at a time, so
the minimax is over the children that have been visited. With alpha=0 this is alphazero's search.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.search import NO_CHILD, Children, Node, Step, Traits

EXPLORATION_BASE = 19652.0  # The number of visits over which AlphaZero's exploration rate grows.


@Traits(
    node_fields={"minimax": np.float32(0), "best": np.int32(NO_CHILD)},  # Small nodes are faster.
    inherits=("exploration",),  # By default it explores as much as its agent's own search would.
)
class ImplicitMinimax(NamedTuple):
    alpha: float = 0.3  # The minimax value's share.
    exploration: float = 0.7

    def worth(self, node: Node) -> float:
        """For the first player, as every value is."""
        return node.mean + self.alpha * (node.minimax - node.mean)

    def select(self, node: Node, children: Children, step: Step) -> int:
        rate = self.exploration + math.log((node.visits + EXPLORATION_BASE + 1) / EXPLORATION_BASE)
        reach = 2.0 * rate * math.sqrt(node.visits)  # The rate is for values on [0, 1], and these are on [-1, 1].
        best, best_bound = 0, -math.inf
        for index in range(len(children)):
            child = children[index]
            if not child.visits:
                # The visited come first, and this is the likeliest of the rest. It is worth what its parent is.
                child.minimax = node.minimax
                return index if node.sign * self.worth(node) + reach * child.prior > best_bound else best
            bound = node.sign * self.worth(child) + reach * child.prior / (1 + child.visits)
            if bound > best_bound:
                best, best_bound = index, bound
        return best

    def back_up(self, node: Node, children: Children, step: Step) -> None:
        if step.child == NO_CHILD:
            node.minimax = step.value
            return
        # Only one child has changed, so the others need a look only if it was the best and has got worse.
        gain = node.sign * (children[step.child].minimax - node.minimax)
        if node.best == NO_CHILD or gain > 0:
            node.best = step.child
        elif node.best == step.child and gain < 0:
            for index in range(len(children)):
                if not children[index].visits:
                    break
                if node.sign * (children[index].minimax - children[node.best].minimax) > 0:
                    node.best = index
        node.minimax = children[node.best].minimax
