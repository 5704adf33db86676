"""Edge lists. Names may be any text, so a title or header is told from an edge by what the other rows hold."""

import re
from collections import Counter
from itertools import islice

from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import Row, Sheet, find_column, is_number, shorten
from tangled_search.games.tangled.board import MAX_EDGES
from tangled_search.games.tangled.graphs import NamedEdge, UserGraph, require_size, vertex_name, whole_number

_MAX_TITLE_ROWS = 50
_HEADERS = [
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("start", "end")),
    *(("tail", "head"), ("first", "second"), ("u", "v"), ("i", "j")),
    *((noun + one, noun + other) for noun in ("node", "vertex", "v", "n") for one, other in ("12", "ab")),
]
_DASHED_PAIR = re.compile(r"([0-9]+) ?(?:--?|->) ?([0-9]+)")


def read_edge_list(sheet: Sheet) -> UserGraph:
    rows = [_tidy(row, sheet.separator) for row in islice(sheet.rows(), MAX_EDGES + _MAX_TITLE_ROWS + 1)]
    columns, rows = _drop_preamble(sheet, rows)
    require_size(sheet.source, 0, len(rows))
    if columns is None:
        _require_pairs(sheet, rows)
    edges = []
    for row in rows:
        place = f"line {row.line}"
        first, second = (vertex_name(row.cell(column), f"{sheet.source}, {place}") for column in columns or (0, 1))
        edges.append(NamedEdge(first, second, place))
    return UserGraph(str(sheet.source), edges)


def _tidy(row: Row, separator: str) -> Row:
    """Split `0-1`, and drop the dictionary of attributes that networkx writes after an edge."""
    if dashed := _DASHED_PAIR.fullmatch(separator.join(row.cells)):
        return Row(row.line, list(dashed.groups()))
    return Row(row.line, row.cells[:2]) if row.cell(2).startswith("{") else row


def _drop_preamble(sheet: Sheet, rows: list[Row]) -> tuple[tuple[int, int] | None, list[Row]]:
    """The columns that a header names, if there is one, and the rows of edges."""
    uses = Counter(cell for row in rows for cell in set(row.cells))
    for place, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        below = rows[place + 1 :]
        for pair in _HEADERS:
            first, second = (find_column(row, [name]) for name in pair)
            if first is None or second is None or uses[row.cell(first)] + uses[row.cell(second)] > 2:
                continue
            # A title such as "Edges from 1 to 6" is wider than the rows under it.
            if not below or any(len(other.cells) > max(first, second) for other in below):
                return (first, second), below
        if len(row.cells) == 2 and max(uses[cell] for cell in row.cells[:2]) > 1:
            break  # This is an edge, and no header comes after one.
    start = 0
    while start < min(len(rows) - 1, _MAX_TITLE_ROWS) and _is_title(sheet, rows[start], rows[start + 1 :]):
        start += 1
    return None, rows[start:]


def _is_title(sheet: Sheet, row: Row, below: list[Row]) -> bool:
    """Refuses a row that could as well be an edge."""
    width = Counter(len(other.cells) for other in reversed(below)).most_common(1)[0][0]
    body = [other for other in below if len(other.cells) == width]
    uses = Counter(cell for other in body for cell in other.cells[:2])
    strangers = [cell for cell in row.cells[:2] if cell not in uses]
    words = [cell for cell in strangers if not is_number(cell)]
    if len(row.cells) != width:
        return row.cells[0] in words and all(is_number(cell) or cell not in uses for cell in row.cells)
    # Apart from the next row, which may be the header under this title.
    numbered = all(whole_number(cell) is not None for other in body[1:] or body for cell in other.cells[:2])
    if numbered and len(words) == 2 and len(body) > 1:
        return True
    others_touch = all(uses[other.cells[0]] + uses[other.cell(1)] > 2 for other in body)
    counts = row.cells == [str(len(uses)), str(len(body))] and row.cells[1] in strangers
    if (others_touch and len(words) == 2) or (numbered and words and len(body) > 1) or counts:
        raise sheet.error(
            row,
            f"{shorten(sheet.separator.join(row.cells))!r} could be a heading or an edge. If it is a heading, start "
            "the line with #. If it is an edge, put the header source,target above it.",
        )
    return False


def _require_pairs(sheet: Sheet, rows: list[Row]) -> None:
    """With no header, a third column is accepted only as weights: anything else may be an adjacency list."""
    weighted = all(len(row.cells) == 3 and is_number(row.cells[2]) for row in rows)
    for row in rows:
        if weighted:
            sheet.number(row, 2)
        elif len(row.cells) != 2:
            raise sheet.error(
                row,
                f"an edge is two vertices, but {shorten(sheet.separator.join(row.cells))!r} has {len(row.cells)}. Put "
                "quotes around a name that holds a separator, or head the two columns source and target.",
            )
    if weighted and rows:
        firsts = [whole_number(row.cells[0]) for row in rows]
        if len(rows) > 1 and firsts in (list(range(len(rows))), list(range(1, len(rows) + 1))):
            raise sheet.error(
                rows[0],
                "the first column could be row numbers, or the third could be weights. Head the two columns of "
                "vertices source and target.",
            )
        notice(f"The third column of {sheet.source} is ignored: a board's edges have no weights.")
