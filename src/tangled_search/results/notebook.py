"""Draw a description as HTML for a notebook."""

from collections.abc import Iterable
from html import escape
from itertools import islice

from tangled_search.results.description import Alert, Description, Finding, Heading, Note, Part, Section

_MAX_ROWS = 30
_STYLES = {Finding: "font-weight: bold", Note: "opacity: 0.7; font-size: smaller", Alert: "color: #b36b00"}


def notebook_html(description: Description, data: Iterable[Section]) -> str:
    """`data` is folded away beneath the description. The classes keep MathJax from reading dollar signs as formulas."""
    folded = f"<details><summary>The tables of to_pandas</summary>{''.join(map(_table, data))}</details>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, description))}{folded}</div>'


def _html(part: Part) -> str:
    if isinstance(part, Heading):
        return f"<h4>{escape(part.title)}</h4>{_html(Note(part.context))}"
    if isinstance(part, Section):
        return _table(part) if part.rows else _html(Finding(part.title))
    return f'<p style="{_STYLES.get(type(part), "")}">{escape(part)}</p>'


def _table(section: Section) -> str:
    caption, columns = section.title, section.columns
    if len(section.rows) > _MAX_ROWS:
        caption += f"{': the' if caption else 'The'} first {_MAX_ROWS} of {len(section.rows):,} rows"
    body = "".join(_row("td", cells) for cells in islice(zip(*columns.values(), strict=True), _MAX_ROWS))
    caption = f'<caption style="text-align: left"><b>{escape(caption)}</b></caption>'
    return f"<table>{caption}{_row('th', columns)}{body}</table>"


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in cells)}</tr>"
