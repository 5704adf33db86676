"""Graph files: edge lists, GraphML, graph6 and JSON, told apart by their content."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.storage.delimited import Sheet, shorten
from tangled_search.core.storage.files import read_text
from tangled_search.games.tangled.edge_lists import read_edge_list
from tangled_search.games.tangled.graphs import (
    NamedEdge,
    UserGraph,
    from_networkx,
    graph_settings,
    require_size,
    vertex_name,
)

MAX_GRAPH_FILE_BYTES = 8_000_000

_GRAPH6 = re.compile(r"(?:>>(?:graph|sparse)6<<)?(:?)([?-~]+)")
_GRAPH6_SUFFIXES = (".g6", ".s6", ".graph6")
_GRAPH6_ZERO = ord("?")
_SNOWDROP_OWNERS = {"player1_node": "red", "player2_node": "blue"}


def read_graph(path: Path) -> UserGraph:
    whole = read_text(path, MAX_GRAPH_FILE_BYTES)
    text, suffix, source = whole.strip(), path.suffix.lower(), str(path)
    if suffix in _GRAPH6_SUFFIXES or (suffix != ".json" and _GRAPH6.fullmatch(text)):
        return _read_graph6(text, source)
    if suffix == ".graphml" or re.match(r"<(\?xml|!|(\w+:)?graphml)", text):
        return _read_graphml(text, source)
    if suffix == ".json" or re.match(r'\{\s*"|\[\s*[\[{]', text):
        return _read_json(whole, source)
    return read_edge_list(Sheet(whole, source))


def _read_graph6(text: str, source: str) -> UserGraph:
    import networkx as nx

    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    if len(lines) != 1:
        raise InputError(f"{source} holds {len(lines):,} lines, but a board is one graph on one line.")
    match = _GRAPH6.fullmatch(lines[0])
    if match is None:
        raise InputError(f"{source} is not in graph6 format: {shorten(lines[0])!r}.")
    sparse, body = match.groups()
    # The number of vertices comes first: one six-bit digit, or a tilde and three.
    size = body[1:4] if body[0] == "~" else body[0]
    vertices = sum((ord(digit) - _GRAPH6_ZERO) << 6 * place for place, digit in enumerate(reversed(size)))
    ones = sum((ord(digit) - _GRAPH6_ZERO).bit_count() for digit in body[4:])
    require_size(source, vertices, len(body) // 8 if sparse else ones)
    try:
        graph = (nx.from_sparse6_bytes if sparse else nx.from_graph6_bytes)((sparse + body).encode())
    except (nx.NetworkXError, ValueError, IndexError) as error:
        raise InputError(f"{source} is not in graph6 format: {error}.") from None
    return from_networkx(graph, source)


def _read_graphml(text: str, source: str) -> UserGraph:
    import networkx as nx

    if "<!ENTITY" in text:
        raise InputError(f"{source} defines XML entities, which are not read.")
    text = re.sub(r"^<\?xml.*?\?>", "", text, flags=re.S)  # It names an encoding, and the text is decoded already.
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = nx.parse_graphml(text, force_multigraph=True)
    except (nx.NetworkXError, SyntaxError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source} is not valid GraphML: {error}.") from None
    if "None" in graph and not re.search(r"""["']None["']""", text):
        raise InputError(f"{source} is not valid GraphML: a node has no id, or an edge has no source or target.")
    return from_networkx(graph, source)


def _read_json(text: str, source: str) -> UserGraph:
    """A list of pairs, or an object with `edges`: ours, networkx's node-link form, or snowdrop's."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    content = (
        {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else {"edges": content}
    )
    pairs = _first_of(content, "edges", "links", "edge_list")
    if not isinstance(pairs, list):
        raise InputError(f'{source} has no list of edges, such as {{"edges": [[0, 1], [1, 2]]}}.')
    require_size(source, 0, len(pairs))
    edges = [_json_edge(pair, source, f"edge {number}") for number, pair in enumerate(pairs, 1)]
    vertices = _json_vertices(_first_of(content, "nodes", "num_nodes", "vertices"), source)
    if vertices and (missing := {name for edge in edges for name in edge[:2]} - set(vertices)):
        raise InputError(
            f"{source} has an edge at {shorten(min(missing))!r}, which is not among its {len(vertices)} vertices."
        )
    attributes = content["graph"] if isinstance(content.get("graph"), dict) else {}
    owners = {seat: content[key] for key, seat in _SNOWDROP_OWNERS.items() if content.get(key, -1) != -1}
    return UserGraph(source, edges, vertices, graph_settings(attributes | owners | content, source))


def _first_of(content: dict[str, Any], *keys: str) -> Any:
    return next((content[key] for key in keys if key in content), None)


def _json_edge(pair: Any, source: str, place: str) -> NamedEdge:
    ends = [pair.get("source"), pair.get("target")] if isinstance(pair, dict) else pair
    if not isinstance(ends, list) or len(ends) not in (2, 3):
        raise InputError(f"{source}, {place}: {shorten(json.dumps(pair))} is not a pair of vertices.")
    return NamedEdge(vertex_name(ends[0], f"{source}, {place}"), vertex_name(ends[1], f"{source}, {place}"), place)


def _json_vertices(vertices: Any, source: str) -> list[str]:
    """From a count, a list of names, or a list of objects with ids."""
    if isinstance(vertices, int):
        require_size(source, vertices, 0)
        return [str(vertex) for vertex in range(vertices)]
    if not isinstance(vertices, list):
        return []
    require_size(source, len(vertices), 0)
    return [vertex_name(node.get("id") if isinstance(node, dict) else node, source) for node in vertices]
