"""Tangled as the registry of games sees it."""

from collections.abc import Collection, Mapping
from typing import Any

from tangled_search.core.registry import Registry
from tangled_search.core.specs import Spec
from tangled_search.games.base import Game
from tangled_search.games.family import GameFamily, NetworkxGraph
from tangled_search.tangled.adjudicators.registry import ADJUDICATORS, default_judge
from tangled_search.tangled.game.board import Board, named_boards
from tangled_search.tangled.game.specs import TangledSettings, board_names, make_tangled, rebuild_tangled, tangled_on


class TangledFamily(GameFamily):
    def names(self) -> Collection[str]:
        return board_names()

    def make(self, source: Spec | NetworkxGraph) -> Game:
        return make_tangled(source) if isinstance(source, Spec) else tangled_on(source)

    def from_definition(self, definition: Mapping[str, Any], label: str) -> Game:
        return rebuild_tangled(definition, label)

    def listing(self) -> dict[str, dict[str, Any]]:
        return {name: _entry(board) for name, board in named_boards().items()}

    def registries(self) -> dict[str, Registry[Any]]:
        return {"adjudicators": ADJUDICATORS}


def _entry(board: Board) -> dict[str, Any]:
    described = {"epsilon": board.epsilon, "anneal_ns": board.anneal_ns, "snowdrop_id": board.snowdrop_id}
    return {
        "summary": f"Tangled on {board.vertices} vertices and {len(board.edges)} edges.",
        "board": {**board.identity, **described, "judge": default_judge(board)},
        "keys": TangledSettings,
    }
