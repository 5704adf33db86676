"""The formats that say how many vertices and edges they have, and number the vertices from 1."""

import io
import re
from collections.abc import Iterable

import numpy as np

from tangled_search.core.errors import InputError
from tangled_search.core.storage.delimited import Row, Sheet, content_lines, is_number
from tangled_search.tangled.game.graphs import NamedEdge, UserGraph, require_size

_COUNT = re.compile(r"[0-9]{1,18}")


def read_matrix_market(text: str, source: str) -> UserGraph:
    """The entries that are not 0 are the edges."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    content = text.strip().encode() + b"\n"
    try:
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
    except InputError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{source} is not valid Matrix Market: {str(error).rstrip('.')}.") from None
    kept = (matrix.data != 0) & ((matrix.row >= matrix.col) | (symmetry == "general"))
    require_size(source, 0, int(kept.sum()) // 2)
    edges = [NamedEdge(str(u), str(v), "") for u, v in 1 + np.column_stack([matrix.row, matrix.col])[kept]]
    return UserGraph(source, edges, _numbered(rows), directed=True)


def read_dimacs(text: str, source: str) -> UserGraph:
    """`p edge VERTICES EDGES`, and then `e U V`, or `a U V` for an arc. A line `n V` gives a vertex's weight."""
    sheet = Sheet(re.sub(r"^[ \t]*[cn](?:[ \t].*)?$", "", text, flags=re.M), source)
    rows = sheet.rows()
    counts = next(rows, Row(1, []))
    if counts.cell(0) != "p":
        raise sheet.error(counts, "a DIMACS file starts with a line such as 'p edge 4 5'.")
    edges = (row._replace(cells=row.cells[1:]) if row.cells[0] in ("e", "a") else row for row in rows)
    return _counted(sheet, counts._replace(cells=counts.cells[2:]), edges)


def read_gset(text: str, source: str) -> UserGraph:
    """`VERTICES EDGES`, and then `U V`, with or without a weight."""
    sheet = Sheet(text, source)
    rows = sheet.rows()
    return _counted(sheet, next(rows, Row(1, [])), rows)


def _counted(sheet: Sheet, counts: Row, rows: Iterable[Row]) -> UserGraph:
    if len(counts.cells) != 2 or not all(map(_COUNT.fullmatch, counts.cells)):
        raise sheet.error(counts, "this line should give the numbers of vertices and edges.")
    vertices, promised = map(int, counts.cells)
    require_size(sheet.source, vertices, promised // 2)
    edges = []
    for row in rows:
        ends = [int(cell) for cell in row.cells[:2] if _COUNT.fullmatch(cell)]
        if len(ends) != 2 or len(row.cells) > 3 or not is_number(row.cells[-1]) or max(ends) > vertices:
            raise sheet.error(row, f"{sheet.quote(row)} should be two vertices up to {vertices}, and at most a weight.")
        edges.append(NamedEdge(str(ends[0]), str(ends[1]), f"line {row.line}"))
        require_size(sheet.source, 0, len(edges) // 2)
    if promised not in (len(edges), len({frozenset(edge[:2]) for edge in edges})):
        raise sheet.error(counts, f"this promises {promised:,} edges, but {len(edges):,} follow. Is the file whole?")
    used = {name for edge in edges for name in edge[:2]}
    if {"0", str(vertices)} <= used:
        raise sheet.error(counts, f"this promises {vertices:,} vertices, but the edges run from 0 to {vertices}.")
    return UserGraph(sheet.source, edges, _numbered(vertices, int("0" not in used)), directed=True)


def _numbered(count: int, first: int = 1) -> list[str]:
    return [str(vertex) for vertex in range(first, first + count)]
