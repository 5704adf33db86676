"""Games by name."""

from tangled_search.core.specs import SpecLike, parse_spec
from tangled_search.games.base import Game
from tangled_search.games.breakthrough import Breakthrough
from tangled_search.games.hex import Hex
from tangled_search.games.othello import Othello
from tangled_search.games.tangled.specs import board_names, make_tangled

# The games other than Tangled, whose specs start with a board instead.
GAMES: dict[str, type[Game]] = {
    "hex": Hex,
    "breakthrough": Breakthrough,
    "othello": Othello,
}


def make_game(spec: SpecLike | Game) -> Game:
    """The game for a spec such as `petersen:epsilon=0.05`."""
    if isinstance(spec, Game):
        return spec
    parsed = parse_spec(spec, "board or game", [*GAMES, *board_names()])
    return GAMES[parsed.name].from_spec(parsed) if parsed.name in GAMES else make_tangled(parsed)
