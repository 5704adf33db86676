"""How other programs name a game, its positions and its moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from tangled_search.core.arrays import Array


@dataclass(frozen=True, kw_only=True)
class UciVariant:
    family: str  # A variant that the engine must support.
    name: str
    definition: str | None  # The entry for Fairy-Stockfish's file of variants, if `name` is not built in.
    fen: Callable[[Array], str]
    own_move: Callable[[str], str]  # Translates a move from the engine's notation into this package's.


class Stones(Protocol):
    """A game of stones that never move, which GTP may place in any order."""

    def stones(self, state: Array) -> list[tuple[int, int]]:
        """The seat and the move of each stone. The seats take turns as far as they can, the first one first."""

    def with_stones(self, stones: list[tuple[int, int]], mover: int) -> Array | None:
        """The state that has these stones, or None unless each has a cell of its own."""


@dataclass(frozen=True, kw_only=True)
class Dialects:
    """A field is None if that protocol, program or format does not support the game."""

    gtp_size: str | None = None  # The arguments of `boardsize`.
    gtp_colours: tuple[str, str] = ("black", "white")  # GTP's names for the first and the second player.
    gtp_set_up: Callable[[Array], str | None] = lambda state: None  # A command that sets up a state, in some engines.
    gtp_move: Callable[[str], str] = str  # Translates a move from this package's notation into GTP's.
    gtp_stones: Stones | None = None
    gtp_board: Callable[[Array], list[str]] | None = None  # GoGui's rows of X, O, . and ?, the highest number first.
    size_from_gogui: Callable[[str], str] = str  # The game's size, for the width of that board.
    uci: UciVariant | None = None
    openspiel: str | None = None  # The game as `pyspiel.load_game` takes it.
    # Translates an action in an OpenSpiel state into a move. It is needed only if the two have different names.
    openspiel_move: Callable[[Any, int], int] | None = None
    sgf: int | None = None  # The game's number in SGF's property GM.
