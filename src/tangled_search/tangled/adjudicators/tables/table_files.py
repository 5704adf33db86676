"""Read and write tables as npz or CSV. An npz holds `provenance` (JSON text), `scores`, `errors` and, if the table is
partial, `states`."""

import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.storage.delimited import Sheet
from tangled_search.core.storage.files import data_folder, read_text, require_new, write_atomically
from tangled_search.tangled.adjudicators.tables import table_csv
from tangled_search.tangled.adjudicators.tables.portable_table import PortableTable, Provenance, largest_score, row_keys
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.rules import GREY, MAX_TABLE_EDGES, PURPLE

TABLE_NAME = re.compile(r"\w[\w.-]{0,99}")

_MAX_ARRAY_BYTES = 4 * 3**MAX_TABLE_EDGES
_MAX_PROVENANCE_BYTES = 4_000_000
_ZIP_MAGIC = b"PK\x03\x04"


class TableFile(NamedTuple):
    """A file whose provenance has been read, so that a board can be chosen for its scores."""

    path: Path
    provenance: Provenance
    parse: Callable[[Board, Provenance], PortableTable]

    def read(self, board: Board) -> PortableTable:
        self.provenance.require_board(board, self.path)
        table = self.parse(board, self.provenance)
        if self.provenance.checksum not in (None, table.checksum):
            raise InputError(
                f"{self.path} does not match its checksum: it was cut short or changed after it was written. "
                "If you edited a CSV on purpose, delete its checksum line."
            )
        return table


def open_table(path: Path) -> TableFile:
    try:
        with path.open("rb") as file:
            zipped = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if zipped or path.suffix.lower() == ".npz":
        text = str(_read_array(path, "provenance", _MAX_PROVENANCE_BYTES))
        try:
            fields = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            raise InputError(f"{path} is damaged: its provenance is not JSON.") from None
        return TableFile(path, Provenance.read(fields, path), partial(_parse_npz, path))
    sheet = Sheet(read_text(path, table_csv.MAX_CSV_BYTES), str(path))
    return TableFile(path, table_csv.read_provenance(sheet), partial(table_csv.parse_table, sheet))


def imported_path(name: str) -> Path:
    """Imported tables are in the data folder and not the cache, since they cannot be rebuilt."""
    return data_folder() / "tables" / f"{name}.npz"


def require_exportable(path: Path, boards: int) -> None:
    """Refuse, before the table is built, what `write_table` could not write."""
    if path.suffix.lower() not in (".npz", ".csv"):
        raise InputError(f"The name of a table's file ends in .npz or .csv, which {path} does not.")
    if path.suffix.lower() == ".csv" and boards > table_csv.MAX_CSV_ROWS:
        raise InputError(f"A CSV table has at most {table_csv.MAX_CSV_ROWS:,} rows, not {boards:,}. Use .npz.")
    require_new(path)


def write_table(table: PortableTable, path: Path) -> None:
    write_atomically(path, table_csv.format_table(table) if path.suffix.lower() == ".csv" else _format_npz(table))


def _format_npz(table: PortableTable) -> bytes:
    provenance = table.provenance.model_copy(update={"checksum": table.checksum}).model_dump_json(exclude_none=True)
    arrays: dict[str, Any] = {"provenance": np.array(provenance), "scores": table.scores, "errors": table.errors}
    if table.colourings is not None:
        arrays["states"] = table.colourings
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _parse_npz(path: Path, board: Board, provenance: Provenance) -> PortableTable:
    scores, errors = (_read_array(path, name, _MAX_ARRAY_BYTES) for name in ("scores", "errors"))
    limit, edges = largest_score(board), len(board.edges)
    if scores.ndim != 1 or not scores.size or errors.shape != scores.shape:
        raise InputError(f"{path} needs one score and one error for each board.")
    if not (_within(scores, -limit, limit) and _within(errors, 0, np.iinfo(np.int32).max)):
        raise InputError(f"{path} needs scores and errors in whole millionths, the scores within ±{limit:,}.")
    scores, errors = scores.astype(np.int32, copy=False), errors.astype(np.int32, copy=False)
    with zipfile.ZipFile(path) as archive:
        is_partial = "states.npy" in archive.namelist()
    if not is_partial:
        if len(scores) != 3**edges:
            raise InputError(f"{path} holds {len(scores):,} scores, but {board.name} has 3^{edges} finished boards.")
        return PortableTable(board, None, scores, errors, provenance)
    states = _read_array(path, "states", _MAX_ARRAY_BYTES)
    valid = states.shape == (len(scores), edges) and _within(states, GREY, PURPLE)
    if not valid or len(np.unique(row_keys(states))) < len(states):
        raise InputError(f"{path} needs a different state for each score, of {edges} colours from 1 to 3.")
    return PortableTable.of_rows(board, states.astype(np.uint8), scores, errors, provenance)


def _within(numbers: Array, low: int, high: int) -> bool:
    return numbers.dtype.kind in "iu" and bool(low <= int(numbers.min()) and int(numbers.max()) <= high)


def _read_array(path: Path, name: str, max_bytes: int) -> Array:
    """Checks the size that the file declares before allocating, and never unpickles."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
            major, _ = np.lib.format.read_magic(file)
            read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            shape, _, dtype = read_header(file)
            if math.prod(shape) * dtype.itemsize <= max_bytes:
                file.seek(0)
                return np.lib.format.read_array(file, allow_pickle=False)
    except KeyError:
        raise InputError(
            f"{path} has no array {name!r}, so `table export` did not write it. Save your own table as CSV, with the "
            "columns state and score."
        ) from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not an npz table: {error}.") from None
    raise InputError(f"{path} is too large. Tables go up to {MAX_TABLE_EDGES} edges.")
