"""Symmetries of a board's graph, and of the signed graph that a colouring makes of it.

An automorphism that fixes both owners keeps the score; one that swaps them negates it. The search is a kernel rather
than networkx's, because it runs for every board that is adjudicated, must follow signs, and must be able to give up.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.tangled.game.board import Board

MAX_AUTOMORPHISMS = 5040
_MAX_EDGE_IMAGES = 2_000_000  # Automorphisms times edges, which bounds the memory and time of using a group.
_MAX_SEARCH_STEPS = 1_000_000  # The search stops here, with a subgroup that is the same on every run.
_REFINEMENT_ROUNDS = 6


class SignedGraph(NamedTuple):
    """The coupled edges of a board. Vertex v's neighbours are at places `starts[v]` to `starts[v + 1]` - 1."""

    starts: Array  # int64 [vertices + 1]
    neighbours: Array  # int64 [2 · coupled edges]
    couplings: Array  # int8 [2 · coupled edges], each ±1


class Generators(NamedTuple):
    """Maps that generate a signed graph's symmetries: J[image u, image v] = sign u · sign v · J[u, v]."""

    images: Array  # int32 [maps, vertices]
    signs: Array  # int8 [maps, vertices]
    components: Array  # int64 [vertices]: the lowest vertex that each is connected to.


class Adjacency:
    """A board's graph, arranged so that signed graphs are quick to make."""

    def __init__(self, board: Board) -> None:
        self.ends = np.array(board.edges, np.int64).reshape(-1, 2)
        order = np.argsort(self.ends.ravel(), kind="stable")
        self._edges = order // 2
        self._neighbours = self.ends[:, ::-1].ravel()[order]
        self._starts = np.searchsorted(self.ends.ravel()[order], np.arange(board.vertices + 1))

    def signed(self, couplings: Array) -> SignedGraph:
        """`couplings` is int8 [edges], with 0 for an edge that is left out."""
        directed = couplings[self._edges]
        kept = directed.nonzero()[0]
        return SignedGraph(kept.searchsorted(self._starts), self._neighbours[kept], directed[kept])


@lru_cache(maxsize=16)
def automorphisms(board: Board, *, fix_owners: bool) -> Array | None:
    """int64 [maps, vertices], each row giving every vertex's image, the identity first.

    None if there are too many to use: over `MAX_AUTOMORPHISMS`, or fewer on a board with hundreds of edges.
    """
    graph = Adjacency(board).signed(np.ones(len(board.edges), np.int8))
    generators = find_generators(graph, (board.red, board.blue) if fix_owners else ()).images.astype(np.int64)
    limit = min(MAX_AUTOMORPHISMS, _MAX_EDGE_IMAGES // len(board.edges))
    group = [np.arange(board.vertices)]
    seen = {group[0].tobytes()}
    for element in group:
        for product in generators[:, element]:
            if product.tobytes() not in seen:
                seen.add(product.tobytes())
                group.append(product.copy())
        if len(group) > limit:
            return None
    images = np.array(group)
    return images[np.lexsort(images.T[::-1])]


def edge_images(board: Board, vertex_images: Array) -> Array:
    """int64 [maps, edges]: the edge that each edge is carried to."""
    first, second = np.array(board.edges).T
    index = np.empty((board.vertices, board.vertices), np.int64)
    index[first, second] = index[second, first] = np.arange(len(board.edges))
    return index[vertex_images[:, first], vertex_images[:, second]]


def find_generators(graph: SignedGraph, fixed: tuple[int, ...] = ()) -> Generators:
    """The symmetries of `graph`, up to spin flips, that leave the vertices `fixed` where they are."""
    vertices = len(graph.starts) - 1
    colours = np.zeros((2, vertices), np.uint64)
    for rank, vertex in enumerate(fixed):
        colours[0, vertex] = rank + 1
    order, parents, components, *scratch = np.full((8, vertices), -1)
    images, signs = np.empty((vertices, vertices), np.int32), np.empty((vertices, vertices), np.int8)
    dense = np.zeros((vertices, vertices), np.int8)
    _survey(graph, dense, colours, order, parents, components)
    count = _search(graph, dense, colours[0], order, parents, _Scratch(*scratch), images, signs)
    return Generators(images[:count], signs[:count], components)


class _Scratch(NamedTuple):
    """int64 [vertices] each."""

    image: Array  # -1 until the vertex is mapped.
    sign: Array
    source: Array  # The inverse of `image`.
    tried: Array  # By depth: how many candidates have been tried there.
    orbit: Array  # A label shared by vertices that the generators so far can exchange.


@kernel
def _survey(graph: SignedGraph, dense: Array, colours: Array, order: Array, parents: Array, components: Array) -> None:
    """Fill the matrix of couplings, a breadth-first forest, and colours that every symmetry keeps."""
    queued = 0
    for head in range(len(order)):
        if head == queued:
            root = components[order[head - 1]] if head else 0
            while components[root] >= 0:
                root += 1
            order[head] = components[root] = root
            queued += 1
        vertex = order[head]
        for place in range(graph.starts[vertex], graph.starts[vertex + 1]):
            other = graph.neighbours[place]
            dense[vertex, other] = graph.couplings[place]
            if components[other] < 0:
                components[other], parents[other], order[queued] = components[vertex], vertex, other
                queued += 1
    for turn in range(_REFINEMENT_ROUNDS):
        for vertex in range(len(order)):
            total = colours[turn & 1, vertex]
            for place in range(graph.starts[vertex], graph.starts[vertex + 1]):
                total += mix(~colours[turn & 1, graph.neighbours[place]])
            colours[1 - (turn & 1), vertex] = mix(total)


@kernel
def _search(
    graph: SignedGraph,
    dense: Array,
    colours: Array,
    order: Array,
    parents: Array,
    scratch: _Scratch,
    images: Array,
    signs: Array,
) -> int:
    """Climb the chain of stabilisers: at each level, fix the earlier vertices and try to move that level's vertex."""
    image, sign, source, tried, orbit = scratch
    vertices = len(order)
    for vertex in range(vertices):
        image[vertex] = source[vertex] = orbit[vertex] = vertex
        sign[vertex] = 1
    found = steps = 0
    for level in range(vertices - 1, -1, -1):
        depth = level
        tried[depth] = 0
        while depth >= level and steps < _MAX_SEARCH_STEPS:
            vertex, parent = order[depth], parents[order[depth]]
            if image[vertex] >= 0:
                source[image[vertex]] = image[vertex] = -1
            first = graph.starts[image[parent]] if parent >= 0 else 0
            if first + tried[depth] == (graph.starts[image[parent] + 1] if parent >= 0 else vertices):
                depth -= 1
                continue
            target = graph.neighbours[first + tried[depth]] if parent >= 0 else tried[depth]
            tried[depth] += 1
            if source[target] >= 0 or colours[target] != colours[vertex]:
                continue
            if depth == level and orbit[target] == orbit[vertex]:
                continue
            steps += 1
            sign[vertex] = sign[parent] * dense[parent, vertex] * dense[image[parent], target] if parent >= 0 else 1
            if not _keeps_edges(graph, dense, scratch, vertex, target):
                continue
            image[vertex], source[target] = target, vertex
            if depth + 1 < vertices:
                depth += 1
                tried[depth] = 0
                continue
            _record(scratch, images[found], signs[found])
            found += 1
            for later in range(level + 1, vertices):
                source[image[order[later]]] = image[order[later]] = -1
            depth = level
    return found


@inline
def _keeps_edges(graph: SignedGraph, dense: Array, scratch: _Scratch, vertex: int, target: int) -> bool:
    """Whether `target` is joined to the images of the vertices mapped so far as `vertex` is to those vertices."""
    for place in range(graph.starts[vertex], graph.starts[vertex + 1]):
        other = graph.neighbours[place]
        expected = graph.couplings[place] * scratch.sign[vertex] * scratch.sign[other]
        if scratch.image[other] >= 0 and dense[target, scratch.image[other]] != expected:
            return False
    for place in range(graph.starts[target], graph.starts[target + 1]):
        other = scratch.source[graph.neighbours[place]]
        if other >= 0 and dense[vertex, other] == 0:
            return False
    return True


@inline
def _record(scratch: _Scratch, images: Array, signs: Array) -> None:
    """Copy out the finished map, and join the orbits that it links."""
    for vertex in range(len(images)):
        images[vertex], signs[vertex] = scratch.image[vertex], scratch.sign[vertex]
        kept, dropped = scratch.orbit[vertex], scratch.orbit[scratch.image[vertex]]
        if kept != dropped:
            for other in range(len(images)):
                if scratch.orbit[other] == dropped:
                    scratch.orbit[other] = kept
