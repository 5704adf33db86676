"""A game as JSON values from which it can be made again, with no need for the file that it came from."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.games.registry import GAMES, make_game
from tangled_search.games.spcg.game import Spcg, SpcgSettings
from tangled_search.games.spcg.instance import Distribution, Subgame
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.free_game import FreeTangled
from tangled_search.games.tangled.game import Tangled


def describe_game(game: Game) -> dict[str, Any] | None:
    """None for a game that a user's own class defines."""
    if isinstance(game, Tangled | FreeTangled) and type(game) in (Tangled, FreeTangled):
        return {"name": "tangled", "free": isinstance(game, FreeTangled), "board": asdict(game.board)}
    if type(game) is Spcg:
        return {"name": "spcg", "subgames": game.instance}
    return game.identity if type(game) in GAMES.values() else None


def rebuild_game(definition: Mapping[str, Any] | None, label: str) -> Game:
    """With no definition, the label is taken as a spec."""
    if definition is None:
        try:
            return make_game(label)
        except InputError as error:
            raise InputError(f"The game {label} cannot be made from its records alone. {error}") from None
    if definition["name"] == "tangled":
        fields = dict(definition["board"])
        fields["edges"] = tuple(map(tuple, fields["edges"]))
        fields["names"] = None if fields["names"] is None else tuple(fields["names"])
        return (FreeTangled if definition["free"] else Tangled)(Board(**fields), label)
    if definition["name"] == "spcg":
        instance = tuple(
            Subgame(*(Distribution(*map(tuple, option)) for option in subgame)) for subgame in definition["subgames"]
        )
        return Spcg(SpcgSettings(), label, instance)
    game = make_game(definition)
    game.label = label
    return game
