"""What every result can do: describe itself, and give its figures as JSON or as tables for pandas."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any, cast

from tangled_search.core.errors import unknown
from tangled_search.results.description import Description, Section
from tangled_search.results.notebook import notebook_html
from tangled_search.stats.estimates import Estimate

Row = dict[str, Any]
Tables = dict[str, list[Row]]
SUMMARY = "summary"
_NOTEBOOK_LIST_ITEMS = 12


class Tabular:
    """A dataclass of figures. `describe` puts them in words for people, and `_tables` names those for pandas."""

    _summary_first = False  # Whether the main table is `summary`, the one row of figures that are in no other table.

    def describe(self) -> Description:
        """The sentences and tables that the terminal, a notebook and a report draw."""
        return ()

    def describe_briefly(self) -> Description:
        """What the terminal shows without `--verbose`."""
        return self.describe()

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
        """Jupyter calls this."""
        data = [_as_section(name, table) for name, table in self._all_tables().items() if table]
        return notebook_html(self.describe(), data)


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


def _is_record(value: Any) -> bool:
    return is_dataclass(value) or isinstance(value, Mapping)


def _as_section(name: str, table: list[Row]) -> Section:
    """A single row is turned on its side."""
    if len(table) == 1:
        table = [{"column": column, "value": value} for column, value in table[0].items() if _text(value)]
    return Section([{column: _text(value) or None for column, value in row.items()} for row in table], name)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        more = ", …" if len(value) > _NOTEBOOK_LIST_ITEMS else ""
        return ", ".join(map(_text, value[:_NOTEBOOK_LIST_ITEMS])) + more
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
    return str(value)
