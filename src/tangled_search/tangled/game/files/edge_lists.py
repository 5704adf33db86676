"""Edge lists: plain ones, and those of DIMACS and Gset, which count their vertices and edges and number from 1.

In a plain list a name may be any text, so a row that might not be meant as an edge is refused. These are ambiguous:
- a first row of names that occur nowhere else, unless all are numbers (a header?);
- a first row that matches the numbers of vertices and edges below it (counts?);
- three whole numbers in every row, the first counting up (row numbers?);
- `a,b #note` (a comment, or a name?);
- `red 0`, `epsilon 0.1`, `Total 7`, or words that occur once among numbered vertices (a setting or a note?);
- a name such as `(0`, `1:`, `-` or `red=0` (another notation?).
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import MAX_TITLE_ROWS, Row, Sheet, heading, is_number
from tangled_search.tangled.game.board import MAX_EDGES
from tangled_search.tangled.game.graphs import NamedEdge, UserGraph, require_size, whole_number

_HEADERS = [
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("start", "end")),
    *(("tail", "head"), ("first", "second"), ("u", "v"), ("i", "j")),
    *((noun + one, noun + other) for noun in ("node", "vertex", "v", "n") for one, other in ("12", "ab")),
]
_PAIR = re.compile(r"(\d+) ?(?:--?|->) ?(\d+)|[(\[{] *'?([^,']+)'? *, *'?([^,']+?)'? *[)\]}]")  # 0-1 or (0, 1)
_NO_NAME = re.compile(r"[-*+]|.*[:,;]|\w+=.*|[^(\[{]*[)\]}].*|.*[(\[{][^)\]}]*")  # Such as `1:` or `(0`.
_SETTINGS = ("red", "blue", "epsilon", "eps", "annealns", "total")
_WEIGHTS = ("weight", "weights", "w", "j", "coupling", "value", "cost", "length", "distance")

_COUNT = re.compile(r"[0-9]{1,18}")


def read_edge_list(sheet: Sheet, *, declared: bool, only_edges: bool) -> UserGraph:
    """`declared` means that the file is known to be an edge list, so an ambiguous row is an edge, with a notice.

    `only_edges` means that every row is an edge, so there is no header and no notice.
    """
    rows = list(islice(sheet.rows(), 2 * (MAX_EDGES + MAX_TITLE_ROWS)))  # An edge may be given in both directions.
    require_size(sheet.source, 0, len(rows) // 2 - MAX_TITLE_ROWS + 1)
    header, data = (None, rows) if only_edges or not rows else _split(sheet, rows)
    columns = _columns(sheet, header)
    rows = [Row(row.line, [*map(row.cell, columns)] or _ends(sheet, row)) for row in data]
    if wide := [row for row in rows if len(row.cells) != 2]:
        for row in wide:  # Anything but weights could be an adjacency list, or names with spaces in them.
            if not (is_number(row.cell(2)) and (declared or (len(wide), len(row.cells)) == (len(rows), 3))):
                remedy = "Quote a name that holds a separator, head two columns source and target, or give a format"
                raise sheet.error(row, f"an edge is two vertices, but {sheet.quote(row)} is not. {remedy}.")
        notice(f"Only the first two columns of {sheet.source} are read: a board's edges have no weights.")
    edges = [NamedEdge.of(row.cell(0), row.cell(1), sheet.source, f"line {row.line}") for row in rows]
    top = _ambiguous_first_row(rows) if rows[1:] and not columns else ()
    for row, other in () if only_edges else chain(top, _ambiguous_rows(sheet, rows, columns)):
        ambiguity = f"{sheet.quote(row)} could be {other} or an edge."
        if not declared:
            remedy = "If it is not an edge, start it with #. If every row is an edge, add format=edgelist."
            raise sheet.error(row, f"{ambiguity} {remedy}")
        notice(f"{sheet.error(row, ambiguity)} It is read as an edge.")
    return UserGraph(sheet.source, edges)


def _columns(sheet: Sheet, header: Row | None) -> list[int]:
    found = ([sheet.column(header, name) for name in pair] for pair in _HEADERS)
    return next(([first, second] for first, second in found if first is not None and second is not None), [])


def _ends(sheet: Sheet, row: Row) -> list[str]:
    pair = _PAIR.fullmatch(sheet.separator.join(row.cells)[:200])
    return [*filter(None, pair.groups())] if pair else row.cells


def _split(sheet: Sheet, rows: list[Row]) -> tuple[Row | None, Iterator[Row]]:
    uses, last = Counter(cell for row in rows for cell in set(_ends(sheet, row))), _ends(sheet, rows[-1])
    numbered = len(rows) > 2 and all(is_number(end) for row in rows[-2:] for end in _ends(sheet, row)[:2])

    def is_header(row: Row) -> bool:
        """A title that is wider than the rows under it is no header, and nor is `v1 v2` among names like `v3`."""
        columns = _columns(sheet, row)
        stems = [re.sub(r"\d+", "0", name) for name in uses] if columns else []
        unique = all(uses[name] == stems.count(re.sub(r"\d+", "0", name)) == 1 for name in map(row.cell, columns))
        return bool(columns) and max(columns) < len(last) and unique and (len(rows) > 1 or row.cell(0).isalpha())

    def is_title(row: Row) -> bool:
        cells = _ends(sheet, row)
        words = {word for word in cells + re.split(r"[\s,;|]+", " ".join(cells)) if not is_number(word)}
        if re.match(r"\W*\d+(\W|$)", cells[0]) or any(uses[word] > (word in cells) for word in words):
            return False
        if len(last) > 2 and len(cells) in (len(last), len(last) - 1):  # The first column could be row names.
            return heading(row.cell(2)) in _WEIGHTS and numbered
        return len(cells) != len(last) or (numbered and not any(map(is_number, cells)))

    return sheet.split(is_header, lambda row: uses[row.cells[0] or row.cells[-1]] > 1, is_title)


def _ambiguous_first_row(rows: list[Row]) -> Iterator[tuple[Row, str]]:
    """Yield the first row with each thing that it could be other than an edge."""
    names = {name for row in rows[1:] for name in row.cells[:2]}
    first, (counts, *ends) = rows[0], ([whole_number(name) or 0 for name in row.cells[:2]] for row in rows)
    numbered = all(whole_number(name) is not None for name in [*names, *first.cells[:2]])
    if not numbered and names.isdisjoint(first.cells[:2]):
        yield first, "a heading"
    has_counts = whole_number(first.cells[-1]) == len(set(map(frozenset, ends)))
    if numbered and has_counts and counts[0] >= max(len(names), *chain(*ends)):
        yield first, "a heading, or counts for format=gset,"
    if all(row.cell(2).isdigit() and row.cells[0] == str(at + min(counts[0], 1)) for at, row in enumerate(rows)):
        yield first, "led by row numbers"


def _ambiguous_rows(sheet: Sheet, rows: list[Row], columns: list[int]) -> Iterator[tuple[Row, str]]:
    """Yield each ambiguous row with what else it could be. Some checks are skipped if a header names the columns."""
    uses = Counter(name for row in rows for name in row.cells[:2])
    words = {name for name in uses if not is_number(name)}
    numbered = any(words.isdisjoint(row.cells[:2]) or row.cells[0].startswith("(") for row in rows)
    stray_words = numbered and len(words) < len(uses) and all(uses[word] == 1 for word in words) and not columns
    colours = {"red", "blue"} <= words and any(row.cells[1] in ("red", "blue") for row in rows)
    for row in rows:
        name, other = row.cells[:2]
        if uses[name] == 1 and heading(name) in _SETTINGS and not colours:
            yield row, "a total, or a setting for the game's spec,"
        if stray_words and (name in words or (other in words and len(words) > 1)):
            yield row, "a note"
        if not columns and (_NO_NAME.fullmatch(name[:200]) or _NO_NAME.fullmatch(other[:200])):
            yield row, "in another notation"
        if re.search(r" #[^\d ]", other) or (other.startswith("#") and sheet.comments):
            yield row, "partly a comment (# starts one)"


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
    first = int("0" not in used)
    return UserGraph(sheet.source, edges, [str(first + vertex) for vertex in range(vertices)], directed=True)
