"""A user's graph, checked and put in order as a board."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import SPREADSHEET_ERROR, is_number
from tangled_search.core.units import counted
from tangled_search.tangled.game.board import MAX_EDGES, MAX_VERTICES, Board

DEFAULT_EPSILON = 0.5
DEFAULT_ANNEAL_NS = 40.0
MAX_NAME_LENGTH = 200

SETTINGS = ("red", "blue", "epsilon", "anneal_ns")
_NETWORKX_KEYS = ("name", "node_default", "edge_default", "mode")
_MISSING_VALUES = ("nan", "NaN", "NAN", "n/a", "N/A", "<NA>", "inf", "-inf", "Infinity")
_LARGEST_EXACT_FLOAT = 2**53


class NamedEdge(NamedTuple):
    first: str
    second: str
    place: str  # For messages, such as "line 3".

    @staticmethod
    def of(first: object, second: object, source: str, place: str) -> "NamedEdge":
        return NamedEdge(vertex_name(first, f"{source}, {place}"), vertex_name(second, f"{source}, {place}"), place)


@dataclass
class UserGraph:
    source: str
    edges: list[NamedEdge]
    vertices: list[str] = field(default_factory=list)  # Only isolated vertices need to be listed.
    settings: dict[str, Any] = field(default_factory=dict)  # Keys of the game's spec, which the graph itself gives.
    directed: bool = False  # Whether the format lets an edge be given in both directions.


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
    """The value of a name such as `7`, `07`, `7.0` or `7e+00`, or None if it is not a whole number."""
    if not is_number(name) or "," in name or len(name) > MAX_NAME_LENGTH:
        return None
    name = name.replace("\u2212", "-")
    if name.lstrip("+-").isdigit():
        return int(name)
    return int(float(name)) if float(name).is_integer() and abs(float(name)) < _LARGEST_EXACT_FLOAT else None


def graph_settings(attributes: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The keys of the game's spec among a graph's attributes. A notice names the others, since one may be a typo."""
    attributes = {str(key).strip().lower(): value for key, value in attributes.items()}
    if others := [repr(shorten(key)) for key in attributes if key not in (*SETTINGS, *_NETWORKX_KEYS, "vertices")]:
        notice(f"In {source}, these are ignored: {', '.join(others[:20])}. A board's keys are {', '.join(SETTINGS)}.")
    settings = {key: attributes[key] for key in SETTINGS if attributes.get(key) is not None}
    if isinstance(attributes.get("vertices"), str):
        settings["vertices"] = attributes["vertices"]
    return settings | {
        key: vertex_name(settings[key], f"{source}, {key}") for key in ("red", "blue") if key in settings
    }


def from_networkx(graph: Any, source: str) -> UserGraph:
    """Directions and weights are ignored. The graph's own attributes may give keys of the game's spec."""
    require_size(source, graph.number_of_nodes(), graph.number_of_edges() // 2)
    names = {node: vertex_name(node, source) for node in graph}
    edges = [NamedEdge(names[first], names[second], "") for first, second in graph.edges()]
    return UserGraph(source, edges, list(names.values()), graph_settings(graph.graph, source), graph.is_directed())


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
    require_size(graph.source, len(names), len(graph.edges) // 2)
    if len(numbers) == len(given) - 1 > 1:
        odd = shorten(min(given - set(numbers)))
        notice(f"In {graph.source} every vertex but {odd!r} is a whole number, so all are ordered as text.")
    _warn_of_similar_names(names, graph.source)
    if "NA" in names:
        notice(f"In {graph.source}, NA is read as a vertex's name, though R writes it for a missing value.")
    for name, count in Counter(spelling[name] for name in graph.vertices).items():
        if count > 1:
            raise InputError(f"{graph.source} has two vertices named {shorten(name)!r}.")
    edges = _distinct_edges(graph, {name: names.index(spelling[name]) for name in given})
    require_size(graph.source, len(names), len(edges))
    own_names = None if names == list(map(str, range(len(names)))) else tuple(names)
    return Board(graph.source, len(names), edges, 0, 1, DEFAULT_EPSILON, DEFAULT_ANNEAL_NS, names=own_names)


def _distinct_edges(graph: UserGraph, index: Mapping[str, int]) -> tuple[tuple[int, int], ...]:
    """Merge an edge with its reverse if the graph is directed or gives every edge both ways. Refuse other repeats."""
    arcs = [(index[edge.first], index[edge.second]) for edge in graph.edges]
    has_directions = graph.directed or set(arcs) == {(second, first) for first, second in arcs}
    seen: dict[tuple[int, int], NamedEdge] = {}
    for arc, edge in zip(arcs, graph.edges, strict=True):
        where = ", ".join(filter(None, (graph.source, edge.place)))
        if arc[0] == arc[1]:
            raise InputError(f"{where}: the vertex {shorten(edge.first)!r} has a self-loop, which a board cannot have.")
        if (key := arc if has_directions else (min(arc), max(arc))) in seen:
            earlier = f", after {seen[key].place}" if edge.place else ""
            raise InputError(
                f"{where}: the edge between {shorten(edge.first)!r} and {shorten(edge.second)!r} is repeated{earlier}. "
                "Give each edge once, or every edge in both directions."
            )
        seen[key] = edge
    edges = tuple(sorted({(min(arc), max(arc)) for arc in arcs}))
    if twice := len(arcs) - len(edges):
        notice(f"{graph.source} gives {twice:,} of its edges in both directions. Each counts once.")
    return edges


def describe(board: Board, *, with_owners: bool) -> str:
    """A summary from which a user can tell whether a file was read as intended."""
    from scipy.sparse.csgraph import connected_components

    parts = connected_components(_matrix(board), directed=False)[0]
    counts = f"{board.vertices:,} vertices, {counted(len(board.edges), 'edge')}"
    red, blue = (shorten(board.vertex_names[vertex]) for vertex in (board.red, board.blue))
    owners = f"red owns {red}, blue owns {blue}" if with_owners else "the players claim their vertices"
    return f"{counts}, {counted(parts, 'component')}; {owners}; ε = {board.epsilon:g}"


def _matrix(board: Board) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix((np.ones(len(board.edges)), tuple(np.array(board.edges).T)), (board.vertices,) * 2)


def furthest_pair(board: Board, start: int | None = None) -> tuple[int, int]:
    """The first pair of connected vertices that are furthest apart, or the first such pair that begins at `start`."""
    from scipy.sparse.csgraph import shortest_path

    distances = np.nan_to_num(shortest_path(_matrix(board), directed=False, unweighted=True), posinf=0)
    np.fill_diagonal(distances, -1)
    if start is None:
        start = int(distances.max(axis=1).argmax())
    return start, int(distances[start].argmax())


def _warn_of_similar_names(names: list[str], source: str) -> None:
    """Names that differ only in case, width or final punctuation may be one vertex, typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(".,;:"), name)) != name:
            notice(f"In {source}, {shorten(other)!r} and {shorten(name)!r} are read as two vertices.")
            return
