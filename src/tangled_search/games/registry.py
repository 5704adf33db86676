"""Games by name."""

from tangled_search.core.specs import SpecLike, parse_spec
from tangled_search.games.base import Game
from tangled_search.games.tangled.board import named_boards
from tangled_search.games.tangled.game import Tangled

DEFAULT_GAME = "cube"


def make_game(spec: SpecLike | Game = DEFAULT_GAME) -> Game:
    """The game for a spec such as `petersen:epsilon=0.05`. A board may be given by its snowdrop number."""
    if isinstance(spec, Game):
        return spec
    boards = named_boards()
    boards = boards | {str(board.snowdrop_id): board for board in boards.values() if board.snowdrop_id is not None}
    parsed = parse_spec(spec, "board", boards)
    return Tangled.from_spec(boards[parsed.name], parsed)
