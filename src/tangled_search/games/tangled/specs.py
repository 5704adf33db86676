"""Tangled games from specs."""

from dataclasses import replace

from pydantic import Field

from tangled_search.core.errors import InputError, require_range
from tangled_search.core.specs import Settings, Spec
from tangled_search.games.tangled.board import Board, named_boards
from tangled_search.games.tangled.game import MAX_ANNEAL_NS, Tangled


class TangledSettings(Settings):
    epsilon: float | None = Field(None, ge=0, le=2048)
    """A score no further than this from 0 is a draw. Default: the board's."""
    anneal_ns: float | None = Field(None, gt=0, le=MAX_ANNEAL_NS)
    """Length of a quantum anneal, in nanoseconds. Default: the board's."""
    red: int | None = None
    """Red's vertex. Default: the board's."""
    blue: int | None = None
    """Blue's vertex. Default: the board's."""


def board_names() -> dict[str, Board]:
    """The built-in boards, by name and by snowdrop number."""
    boards = named_boards()
    return boards | {str(board.snowdrop_id): board for board in boards.values() if board.snowdrop_id is not None}


def make_tangled(spec: Spec) -> Tangled:
    board = replace(board_names()[spec.name], **spec.settings(TangledSettings).model_dump(exclude_none=True))
    require_range("red", board.red, 0, board.vertices - 1)
    require_range("blue", board.blue, 0, board.vertices - 1)
    if board.red == board.blue:
        raise InputError(f"In {spec.text!r}, red and blue both own vertex {board.red}. They need different ones.")
    return Tangled(board, spec.text)
