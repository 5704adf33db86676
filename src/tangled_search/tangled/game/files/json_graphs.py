"""Graphs in JSON: a list of pairs, or an object in this package's form, snowdrop's, or one of networkx's."""

import json
from collections import Counter
from difflib import get_close_matches
from typing import Any

from tangled_search.core.errors import InputError, shorten
from tangled_search.tangled.game.graphs import (
    SETTINGS,
    NamedEdge,
    UserGraph,
    graph_settings,
    require_size,
    vertex_name,
    whole_number,
)

_SNOWDROP_OWNERS = {"player1_node": "red", "player2_node": "blue"}
# Keys of a GameState and of networkx's forms that are ignored without a notice.
_OTHER_KEYS = ("multigraph", "graph_id", "player1_id", "player2_id", "turn_count", "current_player_index")


def read_json(text: str, source: str) -> UserGraph:
    try:
        parsed = json.loads(text, object_pairs_hook=_object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    content = {key.strip().lower(): value for key, value in parsed.items()} if isinstance(parsed, dict) else {}
    directed = content.pop("directed", False) is True
    try:
        attributes = dict(_take(content, "graph", "data") or {})
        nodes, pairs = _nodes_and_edges(content) if content else (None, parsed)
    except (AttributeError, KeyError, TypeError, ValueError):
        pairs = None
    if not isinstance(pairs, list):
        raise InputError(f'{source} has no list of edges, such as {{"edges": [[0, 1], [1, 2]]}}.')
    require_size(source, 0, len(pairs) // 2)
    vertices = _vertices(nodes, source)
    edges = [_edge(pair, source, f"edge {number}") for number, pair in enumerate(pairs, 1)]
    if vertices and (unlisted := {name for edge in edges for name in edge[:2]} - set(vertices)):
        by_index = dict(zip(map(str, range(len(vertices))), vertices, strict=True))  # As D3 and old networkx write.
        if unlisted - by_index.keys() or by_index.keys() & vertices:
            name = shorten(min(unlisted))
            raise InputError(f"{source} has an edge at {name!r}, which is not among its {len(vertices)} vertices.")
        edges = [NamedEdge(by_index.get(u, u), by_index.get(v, v), place) for u, v, place in edges]
    return UserGraph(source, edges, vertices, _settings(attributes, content, source), directed)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {shorten(Counter(key for key, _ in pairs).most_common(1)[0][0])!r} is given twice")
    return content


def _take(content: dict[str, Any], *keys: str) -> Any:
    return next((content.pop(key) for key in keys if key in content), None)


def _nodes_and_edges(content: dict[str, Any]) -> tuple[Any, Any]:
    """Remove the nodes and the edges from `content`, and return them."""
    if (elements := _take(content, "elements")) is not None:  # Cytoscape's form, whose edges may name nodes by value.
        nodes, edges = ([element["data"] for element in elements[key]] for key in ("nodes", "edges"))
        return [node.get("value", node) for node in nodes], edges
    is_setting = content.get("vertices") in ("fixed", "free")
    nodes = _take(content, "nodes", "num_nodes") if is_setting else _take(content, "nodes", "num_nodes", "vertices")
    if (adjacency := _take(content, "adjacency")) is not None:
        return nodes, [[node["id"], end["id"]] for node, ends in zip(nodes, adjacency, strict=True) for end in ends]
    return nodes, _take(content, "edges", "links", "edge_list")


def _edge(pair: Any, source: str, place: str) -> NamedEdge:
    """A third entry, which is a weight, a colour or attributes, is ignored."""
    ends = [pair.get("source"), pair.get("target")] if isinstance(pair, dict) else pair
    if not isinstance(ends, list) or len(ends) not in (2, 3) or any(isinstance(end, bool | dict) for end in ends[:2]):
        raise InputError(f"{source}, {place}: {shorten(json.dumps(pair))} is not a pair of vertices.")
    return NamedEdge.of(ends[0], ends[1], source, place)


def _vertices(nodes: Any, source: str) -> list[str]:
    """The vertices' names, from a count, a list of names, or a list of objects with ids."""
    if isinstance(nodes, dict) or nodes is None:
        nodes = list(nodes or ())
    if not isinstance(nodes, list):
        if (count := whole_number(str(nodes))) is None:
            raise InputError(f"{source} gives its vertices as {shorten(json.dumps(nodes))}, not a count or a list.")
        require_size(source, count, 0)
        nodes = range(count)
    require_size(source, len(nodes), 0)
    return [vertex_name(node.get("id", node.get("name")) if isinstance(node, dict) else node, source) for node in nodes]


def _settings(attributes: dict[str, Any], content: dict[str, Any], source: str) -> dict[str, Any]:
    """A key that looks like a misspelt setting is refused, since the board would otherwise keep its default."""
    owners = {seat: vertex for key, seat in _SNOWDROP_OWNERS.items() if (vertex := content.pop(key, -1)) != -1}
    given = attributes | owners | {key: value for key, value in content.items() if key not in _OTHER_KEYS}
    typos = []
    for key in sorted(content.keys() - SETTINGS):
        word = key.replace("-", "_").partition("_")[0]
        meant = [name for name in SETTINGS if len(word) > 2 and name.startswith(word)]
        meant = meant or get_close_matches(key[:50], SETTINGS, cutoff=0.8)
        typos += [f"{shorten(key)!r} (did you mean {name!r}?)" for name in meant if name not in given]
    if typos:
        raise InputError(f"{source} has unknown keys: {', '.join(typos[:10])}.")
    return graph_settings(given, source)
