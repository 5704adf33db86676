"""Automorphisms of a board's graph. One that fixes both owners keeps the score; one that swaps them negates it."""

from functools import lru_cache
from itertools import islice

import networkx as nx
import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.tangled.board import Board

MAX_AUTOMORPHISMS = 5040


@lru_cache(maxsize=16)
def automorphisms(board: Board, *, fix_owners: bool) -> Array | None:
    """int64 [maps, vertices], each row giving every vertex's image, the identity first.

    None if there are more than `MAX_AUTOMORPHISMS`.
    """
    graph = nx.Graph()
    owners = {board.red: 1, board.blue: 2} if fix_owners else {}
    graph.add_nodes_from((vertex, {"owner": owners.get(vertex, 0)}) for vertex in range(board.vertices))
    graph.add_edges_from(board.edges)
    found = list(islice(nx.vf2pp_all_isomorphisms(graph, graph, node_label="owner"), MAX_AUTOMORPHISMS + 1))
    if len(found) > MAX_AUTOMORPHISMS:
        return None
    return np.array(sorted([image[vertex] for vertex in range(board.vertices)] for image in found), np.int64)


def edge_images(board: Board, vertex_images: Array) -> Array:
    """int64 [maps, edges]: the edge that each edge is carried to."""
    first, second = np.array(board.edges).T
    index = np.empty((board.vertices, board.vertices), np.int64)
    index[first, second] = index[second, first] = np.arange(len(board.edges))
    return index[vertex_images[:, first], vertex_images[:, second]]
