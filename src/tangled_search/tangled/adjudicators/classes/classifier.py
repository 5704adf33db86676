"""Sort boards into classes that one simulation serves.

*Couplings* are int8 [edges]: 0 for grey, -1 for green and 1 for purple. Flipping spins by g_v = ±1 turns J_uv into
g_u g_v J_uv and C_uv into g_u g_v C_uv. A *gauge class* is all that such flips reach, and its normal form has a green
spanning forest, grown in edge order. A *class* joins the gauge classes that automorphisms exchange, and its
*representative* is the least of their normal forms.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.rules import MAX_TABLE_EDGES
from tangled_search.tangled.game.symmetry import Adjacency, automorphisms, edge_images

COLOUR_OF_COUPLING = np.array([1, 3, 2], np.uint8)  # The index -1 is the last.


class Classes(NamedTuple):
    """Board b has C[u, v] = g[m[u]] · g[m[v]] · C'[m[u], m[v]], where C' is its representative's, g is `gauges[b]`,
    and m is the classifier's `group[maps[b]]`."""

    representatives: Array  # int8 [classes, edges]
    members: list[Array]  # For each class, the rows of the batch that belong to it.
    maps: Array  # int64 [boards]
    gauges: Array  # int8 [boards, vertices]


class Classifier:
    """With `use_gauge` false, boards are equivalent only under the automorphisms that fix both owners."""

    def __init__(self, board: Board, use_gauge: bool) -> None:
        group = automorphisms(board, fix_owners=not use_gauge)
        kinds = ["gauge"] if use_gauge else []
        if group is not None:
            kinds.append("automorphism")
        self.kind = "+".join(kinds) or "board"  # Recorded with stored results.
        self.use_gauge = use_gauge
        self.group = np.arange(board.vertices)[None] if group is None else group  # int64 [maps, vertices]
        self.sources = np.argsort(edge_images(board, self.group), axis=1)  # The edge that is carried to each edge.
        self.adjacency = Adjacency(board)

    def classify(self, couplings: Array) -> Classes:
        """`couplings` is int8 [boards, edges]."""
        (boards, edges), vertices = couplings.shape, self.group.shape[1]
        least, maps = np.empty((boards, edges), np.int8), np.empty(boards, np.int64)
        gauges = np.empty((boards, vertices), np.int8)
        forest = _Forest(np.empty(vertices, np.int64), np.empty(vertices, np.int8), self.use_gauge)
        couplings = np.ascontiguousarray(couplings)
        _find_least(couplings, self.sources, self.adjacency.ends, forest, np.empty(edges, np.int8), least, maps, gauges)
        if boards <= 1:
            return Classes(least, [np.array([row]) for row in range(boards)], maps, gauges)
        rows = least.view(np.dtype((np.void, edges))).ravel()
        order = np.argsort(rows, kind="stable")
        firsts = np.flatnonzero(rows[order[1:]] != rows[order[:-1]]) + 1
        return Classes(least[order[np.r_[0, firsts]]], np.split(order, firsts), maps, gauges)


@lru_cache(maxsize=16)
def classifier_for(board: Board, use_gauge: bool = True) -> Classifier:
    return Classifier(board, use_gauge)


def gauge_classes(board: Board) -> tuple[Array, Array]:
    """Every normal form, int8 [forms, edges], and the spins that may be flipped in each, bool [forms, vertices].

    Those are all but one vertex of each component. Flipping each subset of them gives each board of the gauge class
    once.
    """
    forms = np.zeros((1, len(board.edges)), np.int8)
    roots = np.arange(board.vertices, dtype=np.int16)[None]
    for edge, (first, second) in enumerate(board.edges):
        closes_cycle = roots[:, first] == roots[:, second]
        green, purple = forms.copy(), forms[closes_cycle]
        green[:, edge], purple[:, edge] = -1, 1
        joined = np.where(roots == roots[:, second, None], roots[:, first, None], roots)
        forms, roots = np.vstack([forms, green, purple]), np.vstack([roots, joined, roots[closes_cycle]])
    return forms, roots != np.arange(board.vertices)


class _Forest(NamedTuple):
    """A union-find structure in which each vertex also holds its gauge relative to its parent's."""

    parents: Array
    signs: Array
    grows: bool


def count_classes(board: Board) -> int:
    """A rough number of classes of boards."""
    if (edges := len(board.edges)) <= MAX_TABLE_EDGES:
        return len(gauge_classes(board)[0]) // len(classifier_for(board).group) + 1
    return max(2**edges, 3**edges >> (board.vertices - 1))  # Finding the group could itself take a while.


@kernel
def _find_least(
    couplings: Array,
    sources: Array,
    ends: Array,
    forest: _Forest,
    form: Array,
    least: Array,
    maps: Array,
    gauges: Array,
) -> None:
    """Find each board's representative, with the automorphism and the gauge that lead to it.

    Forms are ordered by which edges are coupled and then by their signs, so most automorphisms are dismissed early.
    """
    edges = len(form)
    for board in range(len(couplings)):
        for candidate in range(len(sources)):
            order = -1 if candidate == 0 else 0
            edge = 0
            while order == 0 and edge < edges:
                order = (couplings[board, sources[candidate, edge]] & 1) - (least[board, edge] & 1)
                edge += 1
            if order > 0:
                continue
            _normalise(couplings[board], sources[candidate], ends, forest, form)
            edge = 0
            while order == 0 and edge < edges:
                order = form[edge] - least[board, edge]
                edge += 1
            if order < 0:
                maps[board] = candidate
                for edge in range(edges):
                    least[board, edge] = form[edge]
                for vertex in range(gauges.shape[1]):
                    gauges[board, vertex] = _root(forest, vertex)[1]


@inline
def _normalise(couplings: Array, sources: Array, ends: Array, forest: _Forest, form: Array) -> None:
    """Write the normal form of the permuted couplings into `form`, and leave its gauge in `forest`."""
    for vertex in range(len(forest.parents)):
        forest.parents[vertex] = vertex
    for edge in range(len(form)):
        form[edge] = couplings[sources[edge]]
        if form[edge] != 0 and forest.grows:
            first, first_sign = _root(forest, ends[edge, 0])
            second, second_sign = _root(forest, ends[edge, 1])
            form[edge] *= first_sign * second_sign
            if first != second:
                forest.parents[max(first, second)] = min(first, second)
                forest.signs[max(first, second)] = -form[edge]
                form[edge] = -1


@inline
def _root(forest: _Forest, vertex: int) -> tuple[int, int]:
    sign = 1
    while forest.parents[vertex] != vertex:
        sign *= forest.signs[vertex]
        vertex = forest.parents[vertex]
    return vertex, sign
