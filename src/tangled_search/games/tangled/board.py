"""A Tangled board, and the ten that have names.

The named graphs, owners, draw margins and anneal times are Geordie Rose's, from his MIT-licensed snowdrop packages.
He publishes no anneal time for `cube` or `k4`, and no labelling of the cube; those are this project's.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Board:
    name: str
    vertices: int
    edges: tuple[tuple[int, int], ...]  # Each (u, v) has u < v, and they are in lexical order.
    red: int
    blue: int
    epsilon: float  # A score no further than this from 0 is a draw.
    anneal_ns: float
    snowdrop_id: int | None = None

    @property
    def identity(self) -> dict[str, Any]:
        """The graph and its owners, as JSON values: with an adjudicator's settings, all that a score depends on."""
        return {
            "vertices": self.vertices,
            "edges": [list(edge) for edge in self.edges],
            "red": self.red,
            "blue": self.blue,
        }


@cache
def named_boards() -> dict[str, Board]:
    table = json.loads(files(__package__).joinpath("boards.json").read_bytes())
    return {
        name: Board(name, **{**row, "edges": tuple(map(tuple, row["edges"])), "anneal_ns": float(row["anneal_ns"])})
        for name, row in table.items()
    }
