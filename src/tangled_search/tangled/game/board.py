"""A Tangled board, and the built-in boards.

The named graphs, owners, draw margins and anneal times are Geordie Rose's, from his MIT-licensed snowdrop packages.
He publishes no anneal time for `cube` or `k4`, and no labelling of the cube; those are this project's,
as are `moser-fast` and `mobius-kantor`, on which good players seldom draw.
"""

import json
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from tangled_search.core.errors import InputError, shorten, unknown

MAX_VERTICES = 1024
MAX_EDGES = 4096

_SYNTAX = re.compile(r'[-:,=/#"]')  # Characters that have a meaning in specs, moves and states.
_MAX_NAMES_LISTED = 30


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
    names: tuple[str, ...] | None = None  # Each vertex's name, or None if the names are the indices.

    @property
    def graph(self) -> dict[str, Any]:
        """The graph as JSON values. It is part of the key under which the store keeps results."""
        return {"vertices": self.vertices, "edges": [list(edge) for edge in self.edges]}

    @property
    def identity(self) -> dict[str, Any]:
        """The graph and its owners, as JSON values. A score depends only on these and the adjudicator's settings."""
        return {**self.graph, "red": self.red, "blue": self.blue}

    @cached_property
    def max_degree(self) -> int:
        return max(Counter(vertex for edge in self.edges for vertex in edge).values())

    def as_networkx(self) -> Any:
        import networkx as nx

        graph = nx.empty_graph(self.vertices)
        graph.add_edges_from(self.edges)
        return graph

    @cached_property
    def vertex_names(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(self.vertices)))

    @cached_property
    def vertex_labels(self) -> tuple[str, ...]:
        """How moves and states write each vertex: its name, or `#index` where that would clash with their syntax."""
        return tuple(
            name if name.isprintable() and not _SYNTAX.search(name) else f"#{index}"
            for index, name in enumerate(self.vertex_names)
        )

    @cached_property
    def edge_labels(self) -> tuple[str, ...]:
        return tuple(f"{self.vertex_labels[first]}-{self.vertex_labels[second]}" for first, second in self.edges)

    def find_vertex(self, text: str) -> int:
        """The vertex with this name, or with the index after `#`."""
        name = unicodedata.normalize("NFC", text)
        if re.fullmatch(r"#[0-9]{1,9}", name) and int(name[1:]) < self.vertices:
            return int(name[1:])
        if name in self.vertex_names:
            return self.vertex_names.index(name)
        indices = f"You can also give an index, from #0 to #{self.vertices - 1}."
        if self.vertices > _MAX_NAMES_LISTED:
            raise InputError(f"{self.name} has no vertex {shorten(text)!r}. {indices}")
        raise InputError(
            f"{unknown('vertex', shorten(text), map(shorten, self.vertex_names), f'of {self.name}')} {indices}"
        )


@cache
def named_boards() -> dict[str, Board]:
    table = json.loads(files(__package__).joinpath("boards.json").read_bytes())
    return {
        name: Board(name, **{**row, "edges": tuple(map(tuple, row["edges"])), "anneal_ns": float(row["anneal_ns"])})
        for name, row in table.items()
    }
