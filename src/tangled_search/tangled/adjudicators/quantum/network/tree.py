"""Choose the tree: which spins share a leg, and how the legs are joined so that bonds cut few edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_below
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.tangled.adjudicators.quantum.network.sweeps import CROSS, CROSS_AND_REWIND, EVOLVE

GROUP_SPINS = 4  # Up to this many spins are kept exactly, on one leg.
NO_PARTNER = -1
_MOVES_PER_SPIN_SQUARED = 300
_HOTTEST, _COLDEST = 16.0, 1.0


@dataclass(frozen=True)
class Tree:
    """Node n has the legs 3n, 3n + 1 and 3n + 2. A leg is either one end of a bond or a group of spins."""

    couplings: Array  # int8 [spins, spins]
    partners: Array  # int64 [legs]: the bond's other end, or NO_PARTNER.
    beyond: Array  # bool [legs, spins]: the spins that lie beyond each leg.

    @cached_property
    def bonds(self) -> list[int]:
        """The legs that are ends of bonds."""
        return np.flatnonzero(self.partners != NO_PARTNER).tolist()

    @cached_property
    def groups(self) -> list[int]:
        """The legs that are groups of spins."""
        return np.flatnonzero(self.partners == NO_PARTNER).tolist()

    @cached_property
    def edges(self) -> Array:
        """int64 [edges, 2]."""
        return np.argwhere(np.triu(self.couplings))

    @cached_property
    def cuts(self) -> Array:
        """bool [legs, edges]: the edges with just one end beyond each leg."""
        return self.beyond[:, self.edges[:, 0]] != self.beyond[:, self.edges[:, 1]]

    @cached_property
    def exact_sizes(self) -> Array:
        """int64 [legs]: the size of a sector at which each leg would lose nothing, up to a large number."""
        spins = self.beyond.sum(axis=1)
        fewer = np.where(self.partners < 0, spins, np.minimum(spins, len(self.couplings) - spins))
        return 1 << (fewer.clip(max=30) - 1)

    @cached_property
    def tour(self) -> Array:
        """int64 [actions, 2], for `sweep`. Each node is evolved after those below it, and node 0 is the root."""

        def climb(legs: list[int]) -> Iterator[tuple[int, int]]:
            for leg in sorted(legs, key=lambda leg: -self.beyond[leg].sum()):
                if (partner := int(self.partners[leg])) != NO_PARTNER:
                    yield from ((CROSS, leg), *climb(other_legs(partner)), (CROSS_AND_REWIND, partner))
            yield EVOLVE, legs[0]

        actions = np.array(list(climb([0, 1, 2])))
        return actions[np.argmax(actions[:, 0] == EVOLVE) :]


def other_legs(leg: int) -> list[int]:
    """The two legs that follow `leg` around its node."""
    return [leg - leg % 3 + (leg + turn) % 3 for turn in (1, 2)]


def plan_tree(couplings: Array) -> Tree:
    """For a connected model of more than 3 · GROUP_SPINS spins, which needs at least two nodes."""
    spins = len(couplings)
    children = _annealed_hierarchy(couplings)
    members = np.eye(len(children), spins, dtype=np.bool_)
    neighbours: dict[int, list[tuple[int, Array]]] = {cluster: [] for cluster in range(len(children))}

    def gather(cluster: int) -> Array:
        if cluster >= spins:
            members[cluster] = gather(children[cluster, 0]) | gather(children[cluster, 1])
        return members[cluster]

    gather(len(children) - 1)
    # The root only joins its two children, so they become each other's neighbours.
    links = [(cluster, child) for cluster in range(spins, len(children) - 1) for child in children[cluster]]
    for upper, lower in (*links, children[-1]):
        neighbours[upper].append((lower, members[lower]))
        neighbours[lower].append((upper, ~members[lower]))
    nodes = [
        cluster
        for cluster, legs in neighbours.items()
        if len(legs) == 3 and all(spins - far.sum() > GROUP_SPINS for _, far in legs)
    ]
    nodes.sort(key=lambda cluster: -max(far.sum() for _, far in neighbours[cluster]))  # The root is at a tip.
    ends = [(cluster, other) for cluster in nodes for other, _ in neighbours[cluster]]
    partners = [ends.index((other, cluster)) if other in nodes else NO_PARTNER for cluster, other in ends]
    return Tree(couplings, np.array(partners), np.array([far for node in nodes for _, far in neighbours[node]]))


def _annealed_hierarchy(couplings: Array) -> Array:
    """int64 [clusters, 2]: each cluster's two halves. The single spins come first, and the whole last."""
    spins, edges = len(couplings), np.argwhere(np.triu(couplings))
    cuts = np.zeros((2 * spins - 1, -(-len(edges) // 64) * 64), np.bool_)
    cuts[edges.T, np.arange(len(edges))] = True
    words = np.packbits(cuts, axis=1).view(np.uint64)
    children = np.zeros((len(cuts), 2), np.int64)
    parents, counts = np.zeros(len(cuts), np.int64), np.ones(len(cuts), np.int64)
    for cluster in range(spins, len(cuts)):
        first, second = children[cluster] = 2 * (cluster - spins), 2 * (cluster - spins) + 1
        parents[[first, second]], counts[cluster] = cluster, counts[first] + counts[second]
        words[cluster] = words[first] ^ words[second]
    _anneal(children, parents, counts, words, np.ones(1, np.uint64), _MOVES_PER_SPIN_SQUARED * spins**2)
    return children


@inline
def _node_cost(children: Array, counts: Array, cuts: Array, cluster: int) -> float:
    """The fourth root of the node's likely work. The root lets small nodes count in the search too."""
    volume, products = 1.0, 0.0
    for leg in (children[cluster, 0], children[cluster, 1], cluster):
        cut = 0
        for word in cuts[leg]:
            cut += count_bits(word)
        size = float(1 << min(counts[leg], counts[-1] - counts[leg], 1 + cut, 30))
        volume, products = volume * size, products + size * (1 + cut) ** 2
    return float(np.sqrt(np.sqrt(volume * products)))


@kernel
def _anneal(children: Array, parents: Array, counts: Array, cuts: Array, random: Array, moves: int) -> None:
    """Simulated annealing on the work of a sweep. A move exchanges one half of a cluster with the cluster's sibling."""
    spins = counts[-1]
    for move in range(moves):
        cluster, half = spins + random_below(random, spins - 2), random_below(random, 2)
        parent = parents[cluster]
        side = int(children[parent, 0] == cluster)
        before = _node_cost(children, counts, cuts, cluster) + _node_cost(children, counts, cuts, parent)
        for is_undoing in (False, True):
            lowered, raised = children[parent, side], children[cluster, half]
            children[cluster, half], children[parent, side] = lowered, raised
            parents[lowered], parents[raised] = cluster, parent
            counts[cluster] += counts[lowered] - counts[raised]
            for word in range(cuts.shape[1]):
                cuts[cluster, word] ^= cuts[lowered, word] ^ cuts[raised, word]
            if is_undoing:
                break
            after = _node_cost(children, counts, cuts, cluster) + _node_cost(children, counts, cuts, parent)
            temperature = _HOTTEST * (_COLDEST / _HOTTEST) ** (move / moves)
            if np.exp((before - after) / temperature) * 2**30 > random_below(random, 2**30):
                break
