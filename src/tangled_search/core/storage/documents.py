"""Read TOML and JSON, and refuse files that are too large, too deeply nested, or hold unusable numbers."""

import json
import math
import re
import tomllib
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import read_text

MAX_TOML_BYTES = 1_000_000
MAX_DEPTH = 32  # Of tables and lists within each other, and so of the parts of a dotted key.

_MAX_JSON_BYTES = 50_000_000
_MAX_INTEGER = 10**40
# tomllib takes time and memory that grow with the square of a key's parts.
_LONG_KEY = re.compile(rf"""(?:^|[\[{{,])(?:[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.){{{MAX_DEPTH}}}""", re.M)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    if _LONG_KEY.search(text):
        raise _too_deep(path)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error!s:.300}.") from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:  # Python's own limit on digits.
        raise _too_long(path) from None
    require_modest(table, path)
    return table


def require_modest(value: Any, source: object, depth: int = 0) -> None:
    """Refuse a value that is nested too deeply or holds a huge integer. `source` names the value in the message."""
    if depth > MAX_DEPTH:
        raise _too_deep(source)
    if isinstance(value, int) and abs(value) >= _MAX_INTEGER:
        raise _too_long(source)
    for inner in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        require_modest(inner, source, depth + 1)


def parse_record(text: str | bytes) -> dict[str, Any]:
    """One of the JSON objects that the product writes, none of which holds NaN or infinity. Raises ValueError."""
    try:
        record = json.loads(text, parse_float=_finite, parse_int=_whole, parse_constant=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    return record


def read_record(path: Path) -> dict[str, Any]:
    with blaming_damage(path):
        return parse_record(read_text(path, _MAX_JSON_BYTES))


def logged_lines(path: Path) -> Generator[tuple[int, bytes, int], None, None]:
    """The number, text and end offset of each line of a log. A last line that a crash cut short is left out.

    A last line that lacks only its line break counts as whole, because editors drop final line breaks.
    """
    if path.exists():
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip() and (line.endswith(b"\n") or line.rstrip().endswith(b"}")):
                    yield number, line, file.tell()


@contextmanager
def blaming_damage(place: object) -> Iterator[None]:
    """Wrap code that reads stored JSON without checking it, so that its errors say that `place` is damaged."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{place} is damaged, or is not tangled-search's: {cause:.200}.") from error


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"it holds {text:.20}")
    return number


def _whole(text: str) -> int:
    _finite(text)
    return int(text)


def _too_deep(source: object) -> InputError:
    return InputError(f"{source} is nested too deeply. Keys, tables and lists go up to {MAX_DEPTH} levels.")


def _too_long(source: object) -> InputError:
    return InputError(f"{source} holds a whole number of more than 40 digits.")
