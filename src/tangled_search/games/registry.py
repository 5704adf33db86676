"""Games by name, and from the definitions that records keep."""

from collections.abc import Mapping
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.registry import Registry
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.games.base import Game
from tangled_search.games.tangled.specs import NetworkxGraph, board_names, make_tangled, rebuild_tangled, tangled_on

# The games other than Tangled, whose specs start with a board instead.
GAMES = Registry[Game](
    "board or game",
    "games",
    {
        "spcg": "games.spcg.game:Spcg",
        "hex": "games.grid.hex:Hex",
        "breakthrough": "games.grid.breakthrough:Breakthrough",
        "othello": "games.grid.othello:Othello",
    },
)


def parse_game(spec: SpecLike) -> Spec:
    return GAMES.parse(spec, board_names(), allow_files=True)


def make_game(spec: SpecLike | Game | NetworkxGraph) -> Game:
    """The game for a spec such as `petersen:epsilon=0.05` or `wheel.txt:red=0`, or Tangled on a graph."""
    if isinstance(spec, Game):
        return spec
    if isinstance(spec, NetworkxGraph):
        return tangled_on(spec)
    parsed = parse_game(spec)
    return GAMES[parsed.name].from_spec(parsed) if parsed.name in GAMES else make_tangled(parsed)


def rebuild_game(definition: Mapping[str, Any] | None, label: str) -> Game:
    """With no definition, the label is taken as a spec."""
    if definition is None:
        try:
            return make_game(label)
        except InputError as error:
            raise InputError(f"The game {label} cannot be made from its records alone. {error}") from None
    name = definition["name"]
    return (GAMES[name].from_definition if name in GAMES else rebuild_tangled)(definition, label)
