"""The board that one of snowdrop's `GameState`s is played on."""

from collections.abc import Mapping
from typing import Any

from tangled_search.games.registry import make_game
from tangled_search.matches.context import GameLike
from tangled_search.tangled.game.board import named_boards
from tangled_search.tangled.game.game import Tangled
from tangled_search.tangled.snowdrop.player import require_fixed_owners

BoardKey = tuple[int, tuple[tuple[int, int], ...], int, int]


def board_key(state: Mapping[str, Any]) -> BoardKey:
    edges = tuple(sorted((int(min(edge[:2])), int(max(edge[:2]))) for edge in state["edges"]))
    return int(state["num_nodes"]), edges, int(state["player1_node"]), int(state["player2_node"])


def game_for(key: BoardKey, given: GameLike | None) -> Tangled:
    """The game `given`, or else the built-in board with this graph, or else the graph with default settings."""
    if given is not None:
        return require_fixed_owners(make_game(given))
    vertices, edges, red, blue = key
    for board in named_boards().values():
        if (board.vertices, board.edges) == (vertices, edges):
            same_owners = (board.red, board.blue) == (red, blue)
            return game_for(key, board.name if same_owners else f"{board.name}:red={red},blue={blue}")
    import networkx as nx

    graph = nx.Graph(name="snowdrop's board", red=red, blue=blue)
    graph.add_nodes_from(range(vertices))
    graph.add_edges_from(edges)
    return game_for(key, graph)
