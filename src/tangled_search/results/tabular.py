"""Results as tables, for pandas and for notebooks."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from html import escape
from typing import Any, cast

from tangled_search.core.errors import unknown
from tangled_search.stats.estimates import Estimate

Row = dict[str, Any]
Tables = dict[str, list[Row]]
SUMMARY = "summary"
_NOTEBOOK_ROWS = 30
_NOTEBOOK_LIST_ITEMS = 12


class Tabular:
    """A dataclass whose figures can be read as tables. A subclass names its tables in `_tables`."""

    _summary_first = False  # Whether the main table is `summary`, the one row of figures that are in no other table.

    def as_dict(self) -> dict[str, Any]:
        """The command's JSON object, with no NaN or infinity."""
        return asdict(cast(Any, self))

    def to_pandas(self, table: str | None = None) -> Any:
        """One of the tables as a pandas DataFrame, by default the first. The table `summary` has a single row."""
        import pandas as pd

        tables = self._all_tables()
        if table is not None and table not in tables:
            raise unknown("table", table, tables)
        return pd.DataFrame(tables[table or next(iter(tables))])

    def _tables(self) -> Tables:
        """The tables by name, the main one first."""
        return {}

    def _all_tables(self) -> Tables:
        tables = self._tables()
        untabled = {name: value for name, value in vars(self).items() if name not in tables}
        summary = {SUMMARY: [flat_row(untabled)]}
        return summary | tables if self._summary_first else tables | summary

    def _repr_html_(self) -> str:
        """Jupyter calls this. The two classes keep MathJax from reading a label's dollar signs as a formula."""
        parts = [_html_table(name, table) for name, table in self._all_tables().items() if table]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def rows(records: Iterable[Any]) -> list[Row]:
    return [flat_row(record) for record in records]


def keyed_rows(column: str, records: Mapping[Any, Any]) -> list[Row]:
    """A row for each record, with its key in the first column."""
    return [{column: key} | flat_row(record) for key, record in records.items()]


def flat_row(record: Any, prefix: str = "") -> Row:
    """A dataclass or a mapping as one row. An interval becomes two columns, and a nested record gets a prefix.

    A limit that does not exist is infinite here, though the JSON has null. Settings and lists of records
    are left out, since they would bury the figures.
    """
    fields = dict(vars(record) if is_dataclass(record) else record)
    estimates = {"elo": Estimate.elo_in(fields)} if "elo_interval" in fields else {}
    for name in [name.removesuffix("_limits") for name in fields if name.endswith("_limits")]:
        estimates.setdefault(name, Estimate.within(fields[name], fields.pop(f"{name}_limits")))
    for name, (value, low, high) in estimates.items():
        fields |= {name: value, f"{name}_interval": (low, high)}
    row: Row = {}
    for name, value in fields.items():
        column = f"{prefix}{name}"
        if column.endswith("interval"):
            stem = column.removesuffix("interval")
            row[f"{stem}low"], row[f"{stem}high"] = value or (None, None)
        elif column.endswith("settings") or (isinstance(value, list) and any(map(_is_record, value))):
            continue
        elif _is_record(value):
            row |= flat_row(value, f"{column}_")
        else:
            row[column] = value
    return row


def dotted_items(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested tables, with keys such as `train.games`."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from dotted_items(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def columns_of(table: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in table for column in row))


def _is_record(value: Any) -> bool:
    return is_dataclass(value) or isinstance(value, Mapping)


def _html_table(name: str, table: list[Row]) -> str:
    """Empty columns are left out, and a single row is turned on its side."""
    shown = table[:_NOTEBOOK_ROWS]
    columns = [column for column in columns_of(shown) if any(_text(row.get(column)) for row in shown)]
    if len(table) == 1:
        lines = [_cells("th", [column]) + _cells("td", [table[0][column]]) for column in columns]
    else:
        lines = [_cells("th", columns), *(_cells("td", map(row.get, columns)) for row in shown)]
    caption = name if shown == table else f"{name}: the first {len(shown)} of {len(table):,} rows"
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table><caption style="text-align: left"><b>{caption}</b></caption>{body}</table>'


def _cells(tag: str, values: Iterable[Any]) -> str:
    return "".join(f"<{tag}>{escape(_text(value))}</{tag}>" for value in values)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join([*map(_text, value[:_NOTEBOOK_LIST_ITEMS]), *["…"] * (len(value) > _NOTEBOOK_LIST_ITEMS)])
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
    return "" if value is None else str(value)
