"""PUCT, AlphaZero's search (Silver et al., 2018)."""

import math
from typing import NamedTuple

from tangled_search.search import Children, Node, Step

_EXPLORATION_BASE = 19652.0  # The number of visits over which AlphaZero's exploration rate grows.


class Puct(NamedTuple):
    exploration: float = 1.25  # For values on [0, 1].
    unvisited_as_parent: bool = False  # An unvisited move is worth its parent's mean, not a loss.

    def select(self, node: Node, children: Children, step: Step) -> int:
        """The child with the largest Q + C · P · √N / (1 + n)."""
        rate = self.exploration + math.log((node.visits + _EXPLORATION_BASE + 1) / _EXPLORATION_BASE)
        # N includes the node's own first visit. Means are on [-1, 1], twice the range that the rate is given for.
        reach = 2.0 * rate * math.sqrt(node.visits)
        unvisited = node.sign * node.mean if self.unvisited_as_parent else -1.0
        best, best_bound = 0, -math.inf
        for index in range(len(children)):
            child = children[index]
            if not child.visits:  # It is the likeliest of the rest, so no other of them could be chosen.
                return index if unvisited + reach * child.prior > best_bound else best
            bound = node.sign * child.mean + reach * child.prior / (1 + child.visits)
            if bound > best_bound:
                best, best_bound = index, bound
        return best
