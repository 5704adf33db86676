"""Edge lists. Names may be any text, so a row that could as well be something else is refused."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import MAX_TITLE_ROWS, Row, Sheet, heading, is_number
from tangled_search.games.tangled.board import MAX_EDGES
from tangled_search.games.tangled.graphs import NamedEdge, UserGraph, require_size, whole_number

_HEADERS = [
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("start", "end")),
    *(("tail", "head"), ("first", "second"), ("u", "v"), ("i", "j")),
    *((noun + one, noun + other) for noun in ("node", "vertex", "v", "n") for one, other in ("12", "ab")),
]
_PAIR = re.compile(r"(\d+) ?(?:--?|->) ?(\d+)|[(\[{] *'?([^,']+)'? *, *'?([^,']+?)'? *[)\]}]")  # 0-1 or (0, 1)
_NO_NAME = re.compile(r".*[:,;]|[^(\[{]*[)\]}].*|.*[(\[{][^)\]}]*")
_SETTINGS = ("red", "blue", "epsilon", "eps", "annealns", "total")


def read_edge_list(sheet: Sheet, *, declared: bool, only_edges: bool) -> UserGraph:
    """In a `declared` edge list a doubtful row is an edge, with a notice. With `only_edges`, none is in doubt."""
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
    for row, other in () if only_edges else _doubts(rows, has_header=bool(columns)):
        doubt = f"{sheet.quote(row)} could be {other} or an edge."
        if not declared:
            raise sheet.error(row, f"{doubt} If it is no edge, start it with #. If all are, add format=edgelist.")
        notice(f"{sheet.error(row, doubt)} It is read as an edge.")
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
        """A title such as "Edges from 1 to 6" is wider than the rows under it."""
        return bool(at := _columns(sheet, row)) and max(at) < len(last) and all(uses[row.cells[i]] == 1 for i in at)

    def is_title(row: Row) -> bool:
        cells = _ends(sheet, row)
        words = {word for word in cells + re.split(r"[\s,;|]+", " ".join(cells)) if not is_number(word)}
        apart = not re.match(r"\W*\d+(\W|$)", cells[0]) and all(uses[word] == (word in cells) for word in words)
        return apart and (len(cells) != len(last) or (numbered and not any(map(is_number, cells))))

    return sheet.split(is_header, lambda row: uses[row.cells[0] or row.cells[-1]] > 1, is_title)


def _doubts(rows: list[Row], *, has_header: bool) -> Iterator[tuple[Row, str]]:
    """The rows that may not be edges, and what else each could be."""
    uses = Counter(name for row in rows for name in row.cells[:2])
    notes = {row.cells[0] for row in rows if uses[row.cells[0]] == 1 and whole_number(row.cells[0]) is None}
    numbered = len(notes) < len(rows) and all(whole_number(name) is not None for name in uses.keys() - notes)
    if len(rows) > 1 and not has_header:
        first, ends = rows[0], [(whole_number(row.cells[0]) or 0, whole_number(row.cells[1]) or 0) for row in rows]
        vertices, edges = {end for pair in ends[1:] for end in pair}, set(map(frozenset, ends[1:]))
        if numbered and whole_number(first.cells[-1]) == len(edges) and ends[0][0] >= max(len(vertices), *vertices):
            yield first, "a heading, or counts for format=gset,"
        if uses[first.cells[0]] + uses[first.cells[1]] == 2 and not numbered:
            yield first, "a heading"
        if all(row.cell(2).isdigit() and ends[at][0] - at == min(ends[0][0], 1) for at, row in enumerate(rows)):
            yield first, "led by row numbers"
    settings = {name for name in notes if heading(name) in _SETTINGS}
    for row in rows:
        name, other = row.cells[:2]
        if name in notes and (numbered or name.startswith("(")) and is_number(other) and not has_header:
            yield row, "a note"
        if name in settings and (len(settings) > 1 or is_number(other)):
            yield row, "a total, or a setting for the game's spec,"
        if not has_header and any(_NO_NAME.fullmatch(end[:200]) for end in (name, other)):
            yield row, "in another notation"
        if (commented := re.match(r"(.+?) #\D", other)) and commented[1] in uses:
            yield row, "partly a comment"
