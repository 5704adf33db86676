"""The formats that networkx and SciPy write. Their readers skip or merge what is unexpected, so counts are checked."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import numpy as np

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import Sheet, content_lines
from tangled_search.tangled.game.graphs import NamedEdge, UserGraph, from_networkx, require_size

_GRAPH6 = re.compile(r"(?:>>(?:graph|sparse)6<<)?(:?)([?-~]+)")
_LONGEST_PAJEK_LINE = 10_000  # networkx takes time that grows with the square of a word's length.
_GRAPH6_ZERO = ord("?")
_ATTRIBUTES = re.compile(r'[ \t,;|]"?\{(?:\}|[^:{}\n]*+:).*')  # The dictionary after an edge.
_HEAD_AND_LIST = re.compile(r"([^:{]+):\s*(?:[\[{](.*)[\]}]|([^:]*))")
_TUPLE = r'[(\[{](?=[^)\]}"\n]{0,200},)(?:[^(\[{)\]}"\n]|\([^()"\n]*+\))*+[)\]}]'  # Such as a grid's vertex.


def plain_edges(text: str, source: str) -> tuple[Sheet, bool]:
    """An edge list with its tuples quoted and its attributes dropped, and whether every line had attributes.

    networkx's own reader is not used: it skips short lines, cuts a name at a #, and cannot read the tuples it writes.
    """
    quoted = re.sub(rf'("[^"\n]*")|(?<![^\s,;|])({_TUPLE})(?![^\s,;|])', lambda at: at[1] or f'"{at[2]}"', text)
    return Sheet(_ATTRIBUTES.sub("", quoted), source), all(map(_ATTRIBUTES.search, _content(text)))


def read_adjacency_list(text: str, source: str) -> UserGraph:
    """`a b c` or `a: b, c`, or the form with a line for each neighbour. An edge may be given from either end."""
    lines = [re.sub(r"\s#\s.*", "", line) for line in _content(text)]
    has_colons = all(parts := [_HEAD_AND_LIST.fullmatch(line) for line in lines])
    lists = [at[2] or at[3] or "" for at in parts if at] if has_colons else [_ATTRIBUTES.sub("", at) for at in lines]
    bare = re.sub(rf'"[^"]*"|{_TUPLE}', "", "\n".join(lists))
    separator = next((sign for sign in "\t;," if sign in bare), r"\s")
    found = (re.findall(rf'\s*("[^"]+"|{_TUPLE}|[^{separator}]+)', line) for line in lists)
    rows = [[name.strip(" \"'") for name in names if name.strip()] for names in found]
    if has_colons:
        rows = [[line.partition(":")[0].strip(" \"'"), *row] for line, row in zip(lines, rows, strict=True)]
    require_size(source, len(rows) // 10, sum(map(len, rows)) // 4)  # A rough check, before the graph is built.
    with _parsing(source, "as an adjacency list") as nx:
        parse = nx.parse_multiline_adjlist if not has_colons and _ATTRIBUTES.search(text) else nx.parse_adjlist
        graph = parse(map("\t".join, rows), comments="\0", delimiter="\t")
    return from_networkx(graph, source)


def read_graphml(text: str, source: str) -> UserGraph:
    with _parsing(source, "GraphML") as nx:
        text, root = _xml(text, source)
        graph, (element, *others) = nx.parse_graphml(text, force_multigraph=True), root.findall("{*}graph")
        for key in root.iterfind("{*}key[{*}default]"):
            if key.get("for", "all") in ("graph", "all"):
                graph.graph.setdefault(key.get("attr.name"), key.findtext("{*}default"))
    if others:
        notice(f"{source} holds {1 + len(others):,} graphs. The first is read.")
    return _checked_counts(graph, source, *(len(element.findall(f".//{{*}}{tag}")) for tag in ("node", "edge")))


def read_gexf(text: str, source: str) -> UserGraph:
    with _parsing(source, "GEXF") as nx:
        text, root = _xml(text, source)
        graph = nx.read_gexf(io.BytesIO(text.encode()))
    return _checked_counts(graph, source, *(len(root.findall(f".//{{*}}{tag}")) for tag in ("node", "edge")))


def read_gml(text: str, source: str) -> UserGraph:
    """Vertices go by their labels if each has one of its own, and otherwise by their ids."""
    require_size(source, *(len(re.findall(rf"\b{word}\s*\[", text)) // 2 for word in ("node", "edge")))
    with _parsing(source, "GML") as nx:
        graph = nx.parse_gml(text, label=None)
        labels = nx.get_node_attributes(graph, "label")
        if len(set(labels.values()) - {""}) == len(graph):
            graph = nx.relabel_nodes(graph, labels)
    return from_networkx(graph, source)


def read_pajek(text: str, source: str) -> UserGraph:
    sections = re.split(r"^(\*.*)\n?", "\n".join(line for line in _content(text) if line[0] != "%"), flags=re.M)
    lines, vertices, edges = [], 0, 0
    with _parsing(source, "Pajek") as nx:
        for title, body in zip(sections[1::2], map(str.splitlines, sections[2::2]), strict=True):
            if max(map(len, body), default=0) > _LONGEST_PAJEK_LINE:
                raise InputError(f"{source} has a line of over {_LONGEST_PAJEK_LINE:,} characters.")
            word, *rest = title.lower().split()
            if word == "*vertices" and not vertices:
                require_size(source, vertices := int(rest[0]), 0)
                # Pajek lets a vertex go without a line of its own, and networkx does not.
                listed = {line.split()[0] for line in body}
                body += [f"{vertex} {vertex}" for vertex in range(1, vertices + 1) if str(vertex) not in listed]
                lines += [f"{word} {len(body)}", *body]
            elif word in ("*edges", "*arcs", "*matrix"):
                edges += sum(float(x) != 0 for line in body for x in line.split()) if word == "*matrix" else len(body)
                require_size(source, 0, edges // 2)
                lines += [word, *body]
            elif word != "*network" or body:
                raise InputError(
                    f"{source} has the section {shorten(title)!r}. Only *Edges, *Arcs and *Matrix are read."
                )
        graph = nx.parse_pajek(lines)
    return _checked_counts(graph, source, vertices, edges)


def read_graph6(text: str, source: str) -> UserGraph:
    lines = _content(text)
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
    with _parsing(source, "graph6") as nx:
        graph = (nx.from_sparse6_bytes if sparse else nx.from_graph6_bytes)((sparse + body).encode())
    return from_networkx(graph, source)


def read_matrix_market(text: str, source: str) -> UserGraph:
    """The entries that are not 0 are the edges."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    content = text.strip().encode() + b"\n"
    with _parsing(source, "Matrix Market"):
        rows, columns, entries, layout, _, symmetry = mminfo(io.BytesIO(content))
        require_size(source, max(rows, columns), entries // 2 if layout == "coordinate" else 0)
        if not 0 < rows == columns:
            raise InputError(
                f"{source} has {rows:,} rows and {columns:,} columns, but a graph's matrix is square and not empty."
            )
        if layout == "array" and symmetry != "general":
            entries = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
        # SciPy reads a short array, and a number up to a comma, without complaint.
        body = [line for _, line in content_lines(text, r"^\s*+%.*")][1:]
        if len(body) != entries or re.search(r"[^-+.\deE\s]", "".join(body)):
            raise ValueError(f"it should have {entries:,} lines of plain numbers under its sizes")
        matrix = coo_array(mmread(io.BytesIO(content)))
    kept = (matrix.data != 0) & ((matrix.row >= matrix.col) | (symmetry == "general"))
    require_size(source, 0, int(kept.sum()) // 2)
    edges = [NamedEdge(str(u), str(v), "") for u, v in 1 + np.column_stack([matrix.row, matrix.col])[kept]]
    return UserGraph(source, edges, [str(1 + vertex) for vertex in range(rows)], directed=True)


def _content(text: str) -> list[str]:
    return [line for _, line in content_lines(text, r"^\s*+(?:#|```).*")]


def _xml(text: str, source: str) -> tuple[str, ElementTree.Element]:
    if "<!ENTITY" in text:
        raise InputError(f"{source} defines XML entities, which are not read.")
    text = re.sub(r"^<\?xml.*?\?>", "", text.strip(), flags=re.S)  # It names an encoding that no longer applies.
    root = ElementTree.fromstring(text)
    for tag, keys in (("node", {"id"}), ("edge", {"source", "target"})):
        if any(keys - element.attrib.keys() for element in root.iterfind(f".//{{*}}{tag}")):
            raise ValueError("a node has no id, or an edge has no source or target")
    return text, root


def _checked_counts(graph: Any, source: str, vertices: int, edges: int) -> UserGraph:
    """The graph, if it has as many vertices and edges as its file lists. A file need not list any vertex."""
    if (vertices or len(graph), edges) != (len(graph), graph.number_of_edges()):
        raise InputError(
            f"{source} lists {vertices:,} vertices and {edges:,} edges, but reads as {len(graph):,} and "
            f"{graph.number_of_edges():,}. Look for a graph nested in a node, a repeated name or edge, or an edge at a "
            "vertex that is not listed."
        )
    return from_networkx(graph, source)


@contextmanager
def _parsing(source: str, title: str) -> Iterator[Any]:
    """Yields networkx, which takes a while to import. On a faulty file, parsers raise errors of every kind."""
    import networkx as nx

    try:
        with warnings.catch_warnings(action="ignore"):
            yield nx
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{source} is not valid {title}: {str(error).rstrip('.') or 'it ends early':.200}.") from None
