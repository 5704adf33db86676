"""A table of scores that can leave this machine, with the record of where it came from."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.tangled.adjudicators.tables.table import table_colourings, table_indices
from tangled_search.tangled.game.board import MAX_EDGES, MAX_VERTICES, Board
from tangled_search.tangled.game.rules import GREY, SCORE_UNIT

FORMAT = 1
_MAX_BOARDS_COUNTED = 3**20  # More than any table can hold.


class Provenance(BaseModel):
    """What a table's file records about its origin. A user's own file may record nothing."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = FORMAT
    board: str | None = None
    vertices: int | None = Field(None, ge=2, le=MAX_VERTICES)
    edges: tuple[tuple[int, int], ...] | None = Field(None, min_length=1, max_length=MAX_EDGES)
    red: int | None = None
    blue: int | None = None
    epsilon: float | None = Field(None, ge=0, le=2048)
    judge: str | None = None
    judge_settings: JsonValue = None
    judge_usage: JsonValue = None  # For a costly judge: its solver, and how many boards kept cheap scores.
    simulations: int | None = Field(None, ge=0)
    version: str | None = None
    checksum: str | None = None

    @staticmethod
    def read(fields: object, source: object) -> "Provenance":
        if isinstance(fields, dict) and str(fields.get("format", FORMAT)) != str(FORMAT):
            raise InputError(
                f"{source} is a table of format {shorten(str(fields['format']))}, but this version reads format "
                f"{FORMAT}. Upgrade tangled-search."
            )
        try:
            return Provenance.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            key = problem["loc"][0] if problem["loc"] else "record"
            raise InputError(f"{source} has a faulty {key} in its provenance: {problem['msg']}.") from None

    def require_board(self, board: Board, source: object) -> None:
        differing = [
            key for key in ("vertices", "edges", "red", "blue") if getattr(self, key) not in (None, getattr(board, key))
        ]
        if differing:
            what = "graph" if differing[0] in ("vertices", "edges") else "owners"
            owners = f" (red=#{self.red},blue=#{self.blue})" if what == "owners" else ""
            raise InputError(
                f"{source} was made for the board {self.board or 'that it records'}{owners}, which differs from "
                f"{board.name} in its {what}. Choose its board with --game."
            )


@dataclass(frozen=True)
class PortableTable:
    board: Board
    # uint8 [boards, edges], finished, distinct and in lexical order. None if every board is there, in a table's order.
    colourings: Array | None
    scores: Array  # int32 [boards], in millionths.
    errors: Array  # int32 [boards], in millionths: bounds, as in `Table`.
    provenance: Provenance

    @staticmethod
    def of_rows(board: Board, colourings: Array, scores: Array, errors: Array, about: Provenance) -> "PortableTable":
        """From distinct finished boards in any order."""
        whole = len(scores) == min(3 ** len(board.edges), _MAX_BOARDS_COUNTED)
        order = np.argsort(table_indices(colourings) if whole else row_keys(colourings))
        return PortableTable(board, None if whole else colourings[order], scores[order], errors[order], about)

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the board and the numbers, whatever file they are in."""
        digest = hashlib.sha256(json.dumps(self.board.identity, sort_keys=True).encode())
        if self.colourings is not None:
            digest.update(self.colourings.tobytes())
        for numbers in (self.scores, self.errors):
            digest.update(np.ascontiguousarray(numbers, "<i4").data)
        return digest.hexdigest()

    def rows(self) -> Array:
        """uint8 [boards, edges]: the colouring of each score."""
        return table_colourings(self.board, np.arange(len(self.scores))) if self.colourings is None else self.colourings

    def find(self, colourings: Array) -> Array:
        """int64 [boards]: where each colouring's score is, or -1. Uncoloured counts as grey."""
        if self.colourings is None:
            return table_indices(colourings)
        keys, wanted = row_keys(self.colourings), row_keys(np.maximum(colourings, GREY))
        places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, places, -1)


def largest_score(board: Board) -> int:
    """In millionths. No influence exceeds the number of other vertices."""
    return 2 * (board.vertices - 1) * SCORE_UNIT


def row_keys(colourings: Array) -> Array:
    """One sortable value for each finished colouring."""
    return np.ascontiguousarray(colourings, np.uint8).view(f"S{colourings.shape[1]}").ravel()
