"""An instance's trees as one numbered list of nodes, and what can be counted from their shape."""

from dataclasses import dataclass, field

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.pcg.instance import Choice, Distribution, Instance


@dataclass
class Node:
    subgame: int
    path: str  # The options that lead to this node from the top of its subgame, as in L2R1.
    parent: int  # A top node is its own parent.
    depth: int
    payoff: Distribution | None = None  # Set only at a node where the subgame has ended.
    options: list[range] = field(default_factory=list)  # The nodes that Left and Right can move to.

    @property
    def name(self) -> str:
        return f"{self.subgame + 1}{self.path}"


def number_nodes(instance: Instance) -> list[Node]:
    """Breadth first, so the top nodes come first and each side's options are neighbours."""
    nodes, contents = [Node(subgame, "", subgame, 0) for subgame in range(len(instance))], list(instance)
    for number, node in enumerate(nodes):  # The list grows on the way.
        content = contents[number]
        if isinstance(content, Choice):
            for side, options in zip("LR", content, strict=True):
                node.options.append(range(len(nodes), len(nodes) + len(options)))
                paths = [f"{node.path}{side}{place + 1}" for place in range(len(options))]
                nodes += [Node(node.subgame, path, number, node.depth + 1) for path in paths]
                contents += options
        else:
            node.payoff, node.options = content, [range(0), range(0)]
    return nodes


def count_endings(nodes: list[Node]) -> Array:
    """float64 [longest game + 1]: by moves played, a bound on how many finished positions a position can lead to.

    Endings are counted by Left's lead, the number of moves that Left makes on the way less Right's. Leads add up over
    subgames, and turns alternate, so only two totals can occur.
    """
    reach = max(node.depth for node in nodes)
    by_lead = np.zeros((len(nodes), 2 * reach + 1))  # The endings under each node. A lead of 0 is in the middle.
    for number, node in reversed(list(enumerate(nodes))):
        left, right = (by_lead[options.start : options.stop].sum(axis=0) for options in node.options)
        by_lead[number] = np.roll(left, 1) + np.roll(right, -1)
        by_lead[number, reach] += node.payoff is not None
    subgames, depths = np.array([(node.subgame, node.depth) for node in nodes]).T
    most = np.ones((1, 1))  # [moves played, lead], in the subgames so far.
    for subgame in np.unique(subgames):
        deepest = depths[subgames == subgame].max()
        joined = np.zeros((len(most) + deepest, most.shape[1] + 2 * reach))
        for depth in range(deepest + 1):
            own = by_lead[(subgames == subgame) & (depths == depth)].max(axis=0)
            for played, row in enumerate(most, depth):
                joined[played] = np.maximum(joined[played], np.convolve(row, own))
        most = joined
    plies, level = np.arange(len(most)), most.shape[1] // 2
    return np.maximum(most[:, level] + most[plies, level + 1 - 2 * (plies % 2)], 1)
