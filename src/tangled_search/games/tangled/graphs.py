"""A user's graph, checked and put in order as a board."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import SPREADSHEET_ERROR, is_number, shorten
from tangled_search.games.tangled.board import MAX_EDGES, MAX_VERTICES, Board

DEFAULT_EPSILON = 0.5
DEFAULT_ANNEAL_NS = 40.0
MAX_NAME_LENGTH = 200

_SETTINGS = ("red", "blue", "epsilon", "anneal_ns")
_MISSING_VALUES = ("nan", "NaN", "NAN", "n/a", "N/A", "<NA>", "inf", "-inf", "Infinity")
_LARGEST_EXACT_FLOAT = 2**53


class NamedEdge(NamedTuple):
    first: str
    second: str
    place: str  # For messages, such as "line 3".


@dataclass
class UserGraph:
    source: str
    edges: list[NamedEdge]
    vertices: list[str] = field(default_factory=list)  # Needed only for those that no edge touches.
    settings: dict[str, Any] = field(default_factory=dict)  # Keys of the game's spec, which the graph itself gives.


def require_size(source: object, vertices: int, edges: int) -> None:
    for count, limit, what in ((vertices, MAX_VERTICES, "vertices"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            raise InputError(
                f"{source} has too many {what}. Boards go up to {MAX_VERTICES:,} vertices and {MAX_EDGES:,} edges."
            )


def vertex_name(value: object, where: str) -> str:
    """A vertex's name as text. Whole numbers have one spelling, however they were stored."""
    if isinstance(value, Real) and not isinstance(value, int) and math.isfinite(value) and value == math.floor(value):
        value = math.floor(value)
    name = "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
    if not name:
        raise InputError(f"{where}: a vertex's name is missing.")
    if name in _MISSING_VALUES or SPREADSHEET_ERROR.fullmatch(name):
        raise InputError(f"{where}: {name} stands where a vertex should. NaN and other missing values are not names.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"{where}: the name {shorten(name)!r} is over {MAX_NAME_LENGTH} characters long.")
    return name


def whole_number(name: str) -> int | None:
    """The value of `7`, `07`, `7.0` or `7e+00`."""
    if not is_number(name) or "," in name or len(name) > MAX_NAME_LENGTH:
        return None
    name = name.replace("\u2212", "-")
    if name.lstrip("+-").isdigit():
        return int(name)
    return int(float(name)) if float(name).is_integer() and abs(float(name)) < _LARGEST_EXACT_FLOAT else None


def graph_settings(attributes: Mapping[str, Any], source: str) -> dict[str, Any]:
    settings = {key: attributes[key] for key in _SETTINGS if attributes.get(key) is not None}
    if isinstance(attributes.get("vertices"), str):
        settings["vertices"] = attributes["vertices"]
    return settings | {
        key: vertex_name(settings[key], f"{source}, {key}") for key in ("red", "blue") if key in settings
    }


def from_networkx(graph: Any, source: str) -> UserGraph:
    """Directions and weights are ignored. The graph's own attributes may give keys of the game's spec."""
    require_size(source, graph.number_of_nodes(), graph.number_of_edges())
    names = {node: vertex_name(node, source) for node in graph}
    edges = [NamedEdge(names[first], names[second], "") for first, second in graph.edges()]
    return UserGraph(source, edges, list(names.values()), graph_settings(graph.graph, source))


def make_board(graph: UserGraph) -> Board:
    """Vertices go in numerical order if every name is a whole number, and otherwise in order of code points.

    The owners are placeholders, for `furthest_pair` or the user to settle.
    """
    if not graph.edges:
        raise InputError(f"{graph.source} holds no edges.")
    given = {*graph.vertices, *(name for edge in graph.edges for name in edge[:2])}
    numbers = {name: number for name in given if (number := whole_number(name)) is not None}
    numbered = len(numbers) == len(given)
    spelling = {name: str(numbers[name]) if numbered else name for name in given}
    names = sorted(set(spelling.values()), key=int if numbered else None)
    require_size(graph.source, len(names), len(graph.edges))
    if len(numbers) == len(given) - 1 > 1:
        odd = shorten(min(given - set(numbers)))
        notice(f"In {graph.source} every vertex but {odd!r} is a whole number, so all are ordered as text.")
    _require_distinct((spelling[name] for name in graph.vertices), graph.source)
    index = {name: place for place, name in enumerate(names)}
    edges: dict[tuple[int, int], NamedEdge] = {}
    for edge in graph.edges:
        first, second = sorted(index[spelling[name]] for name in edge[:2])
        where = ", ".join(filter(None, (graph.source, edge.place)))
        if first == second:
            raise InputError(f"{where}: the vertex {shorten(edge.first)!r} has a self-loop, which a board cannot have.")
        if (first, second) in edges:
            earlier = f", after {edges[first, second].place}" if edge.place else ""
            raise InputError(
                f"{where}: the edge between {shorten(edge.first)!r} and {shorten(edge.second)!r} is repeated{earlier}. "
                "Give each edge once, in either direction."
            )
        edges[first, second] = edge
    own_names = None if names == list(map(str, range(len(names)))) else tuple(names)
    return Board(
        graph.source, len(names), tuple(sorted(edges)), 0, 1, DEFAULT_EPSILON, DEFAULT_ANNEAL_NS, names=own_names
    )


def furthest_pair(board: Board, start: int | None = None) -> tuple[int, int]:
    """The first pair of connected vertices that are furthest apart, or the first such pair that begins at `start`."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import shortest_path

    matrix = csr_matrix((np.ones(len(board.edges)), tuple(np.array(board.edges).T)), (board.vertices,) * 2)
    distances = np.nan_to_num(shortest_path(matrix, directed=False, unweighted=True), posinf=0)
    np.fill_diagonal(distances, -1)
    if start is None:
        start = int(distances.max(axis=1).argmax())
    return start, int(distances[start].argmax())


def _require_distinct(names: Iterable[str], source: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{source} has two vertices named {shorten(name)!r}.")
        seen.add(name)
