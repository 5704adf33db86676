"""Where a board's vertices are drawn."""

import math

import numpy as np

from tangled_search.tangled.game.board import Board, named_boards

Points = list[tuple[float, float]]  # By vertex, with y pointing down.

_MAX_STRESS_VERTICES = 150  # Kamada and Kawai's layout is the cleaner, but its time grows quickly.


def _ring(count: int, radius: float, turn: float = 0.0) -> Points:
    """Clockwise, from `turn` of a step past the top."""
    angles = (2 * math.pi * (step + turn) / count for step in range(count))
    return [(radius * math.sin(angle), -radius * math.cos(angle)) for angle in angles]


def _placed(order: list[int], points: Points) -> Points:
    return [point for _, point in sorted(zip(order, points, strict=True))]


# Ten rings of six vertices. The middle eight pair up into rings of twelve, so no edges cross.
_C60_RINGS = zip((0.14, 0.3, 0.3, 0.46, 0.46, 0.61, 0.61, 0.76, 0.76, 1), (0, 0, 1, 1, 2, 2, 3, 3, 4, 4), strict=True)
_NAMED: dict[str, Points] = {
    "p3": [(-1, 0), (0, 0), (1, 0)],
    "k3": _placed([2, 1, 0], _ring(3, 1)),
    "diamond": [(-1, 0), (0, -0.65), (1, 0), (0, 0.65)],
    "k4": _placed([1, 2, 0, 3], [*_ring(3, 1), (0, 0)]),
    "barbell": [(-1, -0.45), (-1, 0.45), (-0.32, 0), (1, -0.45), (1, 0.45), (0.32, 0)],
    "prism": _ring(3, 1) + _ring(3, 0.36),
    "moser": [(0.6, 0.9), (-0.6, 0.9), (-1, -0.2), (0, -0.95), (1, -0.2), (-0.3, 0.05), (0.3, 0.05)],
    "cube": [(x * size, y * size) for size in (1, 0.44) for y in (-1, 1) for x in (-1, 1)],
    "petersen": _placed([6, 7, 8, 9, 5, 0, 1, 2, 3, 4], _ring(5, 1) + _ring(5, 0.55)),
    "mobius-kantor": _ring(16, 1),
    "mutant-c60": [point for radius, back in _C60_RINGS for point in _ring(6, radius, 0.5 - back / 2)],
}


def layout(board: Board) -> Points:
    """Centred on the origin, and reaching from -1 to 1 in its longer direction."""
    shape = board.vertices, board.edges
    named = [name for name, known in named_boards().items() if (known.vertices, known.edges) == shape]
    points = np.array(_NAMED[named[0]] if named else _computed(board), float)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return [(x, y) for x, y in np.round(points / np.abs(points).max(), 4).tolist()]


def _computed(board: Board) -> Points:
    import networkx as nx

    graph = board.as_networkx()
    if board.vertices <= _MAX_STRESS_VERTICES and nx.is_connected(graph):
        places = nx.kamada_kawai_layout(graph)
    else:
        places = nx.spring_layout(graph, seed=0)
    return [tuple(places[vertex]) for vertex in range(board.vertices)]
