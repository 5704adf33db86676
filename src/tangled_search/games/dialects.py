"""How other programs name a game, its positions and its moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tangled_search.core.arrays import Array


@dataclass(frozen=True, kw_only=True)
class UciVariant:
    family: str  # A variant that the engine must have.
    name: str
    definition: str | None  # For Fairy-Stockfish's file of variants, where `name` is not built in.
    fen: Callable[[Array], str]
    own_move: Callable[[str], str]  # From the engine's spelling.


@dataclass(frozen=True, kw_only=True)
class Dialects:
    """None marks what a program or a format has no name for."""

    gtp_size: str | None = None  # The arguments of `boardsize`.
    gtp_colours: tuple[str, str] = ("black", "white")  # Of the first seat and the second.
    gtp_set_up: Callable[[Array], str | None] = lambda state: None  # A command by which some engines take any state.
    gtp_move: Callable[[str], str] = str  # From our spelling.
    uci: UciVariant | None = None
    openspiel: str | None = None
    openspiel_move: Callable[[Any, int], int] | None = None  # Ours for a state's action, where the names differ.
    sgf: int | None = None  # Its number in the property GM.
