"""Read a graph file in the format that the user names, or else the one that its extension or first lines indicate."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import read_text
from tangled_search.tangled.game.files import edge_lists, json_graphs, library_formats
from tangled_search.tangled.game.graphs import UserGraph

MAX_GRAPH_FILE_BYTES = 8_000_000
_MAX_LINES = 500_000

FormatName: TypeAlias = Literal[
    "edgelist", "adjlist", "json", "graphml", "gexf", "gml", "pajek", "mtx", "dimacs", "gset", "graph6"
]


class _Format(NamedTuple):
    title: str
    read: Callable[[str, str], UserGraph]  # Takes the text, and the file's name for messages.
    signature: str  # A pattern for the start of a file, without its comment lines, that no other format matches.
    extensions: tuple[str, ...] = ()


_FORMATS: dict[FormatName, _Format] = {
    "graph6": _Format("graph6", library_formats.read_graph6, r"(>>\w+6<<)?:?[?-~]+$", (".g6", ".s6", ".graph6")),
    "gexf": _Format("GEXF", library_formats.read_gexf, r"(<[?!][^>]*+>\s*+)*+<gexf", (".gexf",)),
    "graphml": _Format("GraphML", library_formats.read_graphml, r"<(\?xml|!|(\w+:)?graphml)", (".graphml",)),
    "json": _Format("JSON", json_graphs.read_json, r'\{\s*"|\[\s*[\[{]', (".json",)),
    "gml": _Format("GML", library_formats.read_gml, r"((Creator|Version) .*\n\s*+)*+graph\s*\[", (".gml",)),
    "pajek": _Format("Pajek", library_formats.read_pajek, r"(?i)\*(network|vertices)"),
    "mtx": _Format("Matrix Market", library_formats.read_matrix_market, r"%%MatrixMarket", (".mtx",)),
    "dimacs": _Format(
        "DIMACS", edge_lists.read_dimacs, r"(c(\s.*)?\n\s*+)*+(p\s+[a-z]+ +\d+ +\d+|(e +\d+ +\d+\s*+){2})"
    ),
    "gset": _Format("Gset", edge_lists.read_gset, r"\d+\s+\d+(\s*\n\s*\d+[ \t]+\d+[ \t]+[-+.\de]++)++$", (".gset",)),
    "adjlist": _Format(
        "an adjacency list",
        library_formats.read_adjacency_list,
        r"(\d+:[\d ,\t\[\]{}]*+(\n\s*+|$))++$",
        (".adjlist", ".multi_adjlist", ".multiline_adjlist"),
    ),
}
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|%(?!%MatrixMarket)).*", re.M)


def read_graph(path: Path, name: FormatName | None = None) -> tuple[UserGraph, str]:
    """The graph, and the title of the format that it was read in."""
    text, extension = read_text(path, MAX_GRAPH_FILE_BYTES), path.suffix.lower()
    if text.count("\n") > _MAX_LINES:
        raise InputError(f"{path} has more than {_MAX_LINES:,} lines, which no board needs.")
    if name is None:
        start = _COMMENT_LINE.sub("", text).strip()
        by_extension = (key for key, each in _FORMATS.items() if extension in each.extensions)
        name = next(by_extension, None) or next((k for k, f in _FORMATS.items() if re.match(f.signature, start)), None)
    if name in _FORMATS:
        return _FORMATS[name].read(text, str(path)), _FORMATS[name].title
    sheet, has_attributes = library_formats.plain_edges(text, str(path))
    declared = (bool(name) or "edgelist" in extension) and not has_attributes
    graph = edge_lists.read_edge_list(sheet, declared=declared, only_edges=bool(name) or has_attributes)
    return graph, "an edge list"
