"""Snowdrop's agents as players here. Its packages are optional, and are imported only when one is used."""

from typing import Any

from tangled_search.agents.own.player import PlayerAdapter, Position
from tangled_search.games.base import Game
from tangled_search.tangled.game.board import Board, named_boards
from tangled_search.tangled.game.game import Tangled


class SnowdropPlayer(PlayerAdapter):
    """Shows each position to a `GameAgentBase` as a new `Game`, which the agent may therefore change freely."""

    def __init__(self, agent: Any, game: Game) -> None:
        self._agent = agent
        self._game = require_fixed_owners(game)
        self._graph_id = _graph_id(self._game.board)

    @classmethod
    def adapts(cls, kind: type, game: Game) -> bool:
        if is_agent := callable(getattr(kind, "make_move", None)):
            require_fixed_owners(game)
        return is_agent

    def choose(self, position: Position) -> str:
        from snowdrop_tangled_game_engine import Game as SnowdropGame

        board, mover, edges = self._game.board, position.mover, position.edges
        ids = [f"opponent of {self._agent.id}"] * 2
        ids[mover] = self._agent.id
        shown = SnowdropGame()
        state = {
            "num_nodes": board.vertices,
            "edges": [(*edge, colour) for edge, colour in edges.items()],
            "graph_id": self._graph_id,
            "player1_id": ids[0],
            "player2_id": ids[1],
            "turn_count": sum(map(bool, edges.values())),
            "current_player_index": mover + 1,
            "player1_node": board.red,
            "player2_node": board.blue,
        }
        shown.set_game_state(state, validate=False)
        answer = self._agent.make_move(shown)
        try:
            kind, edge, colour = answer
        except (TypeError, ValueError):
            return repr(answer)
        if kind != SnowdropGame.MoveType.EDGE or edge not in range(len(edges)) or colour not in (1, 2, 3):
            return "QUIT" if kind == SnowdropGame.MoveType.QUIT else repr(answer)
        return self._game.move_names[3 * int(edge) + int(colour) - 1]


def require_fixed_owners(game: Game) -> Tangled:
    return Tangled.of(game, f"Snowdrop knows only Tangled with fixed owners, which {game.label} is not.")


def _graph_id(board: Board) -> int:
    """Snowdrop's number for the board. Its agents look the owners up by that number, so a changed board gets 0."""
    same = (named.snowdrop_id for named in named_boards().values() if named.identity == board.identity)
    return next(same, None) or 0
