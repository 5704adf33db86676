"""The conformance check, for the author of a game."""

from typing import Annotated

from pydantic import Field

from tangled_search.core.checked import Seed, checked
from tangled_search.games.conformance import check_conformance
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.matches.context import GameLike

MAX_GAMES = 100_000


@checked
def check_game(game: GameLike, *, games: Annotated[int, Field(ge=1, le=MAX_GAMES)] = 100, seed: Seed = 0) -> None:
    """Play `games` random games, and raise an InputError that names the first fault in the game's implementation."""
    check_conformance(make_referee(make_game(game)), games, seed)
