"""The conformance check, for the author of a game."""

from tangled_search.core.seeds import MAX_SEED
from tangled_search.games.conformance import check_conformance
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.matches.context import GameLike, whole_number

MAX_GAMES = 100_000


def check_game(game: GameLike, *, games: int = 100, seed: int = 0) -> None:
    """Play `games` random games, and raise an InputError that names the first fault in the game's implementation."""
    games = whole_number("games", games, 1, MAX_GAMES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    check_conformance(make_referee(make_game(game)), games, seed)
