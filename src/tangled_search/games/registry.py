"""Games by name."""

from tangled_search.core.specs import SpecLike, parse_spec
from tangled_search.games.base import Game
from tangled_search.games.grid.breakthrough import Breakthrough
from tangled_search.games.grid.hex import Hex
from tangled_search.games.grid.othello import Othello
from tangled_search.games.spcg.game import Spcg
from tangled_search.games.tangled.specs import NetworkxGraph, board_names, make_tangled, tangled_on

# The games other than Tangled, whose specs start with a board instead.
GAMES: dict[str, type[Game]] = {
    "spcg": Spcg,
    "hex": Hex,
    "breakthrough": Breakthrough,
    "othello": Othello,
}


def make_game(spec: SpecLike | Game | NetworkxGraph) -> Game:
    """The game for a spec such as `petersen:epsilon=0.05` or `wheel.txt:red=0`, or Tangled on a graph."""
    if isinstance(spec, Game):
        return spec
    if isinstance(spec, NetworkxGraph):
        return tangled_on(spec)
    parsed = parse_spec(spec, "board or game", [*GAMES, *board_names()], allow_files=True)
    return GAMES[parsed.name].from_spec(parsed) if parsed.name in GAMES else make_tangled(parsed)
