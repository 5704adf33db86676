"""UCT (Kocsis and Szepesvári, 2006) with uniformly random playouts.

Each simulation adds one position to the tree and values it with one playout. Untried moves are taken in random order.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.compiled.kernels import inline
from tangled_search.search import Children, Node, Step, Traits, random_below


@Traits(
    leaves="playout",
    orders_children=False,  # Most children are never tried, so they are drawn one at a time.
    node_fields={
        "tried": np.int32(0),  # The children that have been visited, which are kept at the front.
        "spread": np.float32(0),  # 1 / √visits, stored so that selection computes no square root for each child.
    },
)
class Uct(NamedTuple):
    exploration: float  # The c of mean + c √(ln N / n), with means on [0, 1].

    def select(self, node: Node, children: Children, step: Step) -> int:
        if node.tried < len(children):
            return untried_child(node, children, step)
        # Means are on [-1, 1], twice the range for which the constant is given.
        reach = 2.0 * self.exploration * math.sqrt(math.log(node.visits))
        best, best_bound = 0, -math.inf
        for index in range(len(children)):
            bound = node.sign * children[index].mean + reach * children[index].spread
            if bound > best_bound:
                best, best_bound = index, bound
        return best

    def back_up(self, node: Node, children: Children, step: Step) -> None:
        node.spread = 1.0 / math.sqrt(node.visits)


@inline
def untried_child(node: Node, children: Children, step: Step) -> int:
    """A random untried child, by one step of a shuffle, so that the order of the legal moves carries no bias."""
    index = node.tried
    child, other = children[index], children[index + random_below(step.rng, len(children) - index)]
    child.move, other.move = other.move, child.move
    node.tried += 1
    return int(index)
