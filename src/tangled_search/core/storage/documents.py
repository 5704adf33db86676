"""Read TOML and JSON, and refuse files that are too large, too deeply nested, or hold unusable numbers."""

import codecs
import json
import math
import re
import tomllib
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.storage.files import read_text

# For the schemas of stored JSON. Unless it is strict, pydantic takes true and "1" for numbers.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Int32 = Annotated[int, Field(strict=True, ge=-(2**31), lt=2**31)]
Int64 = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]

MAX_TOML_BYTES = 1_000_000
MAX_DEPTH = 32  # Of tables and lists within each other, and so of the parts of a dotted key.

# What reading a damaged record can raise.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)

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
    """One of the JSON objects that the product writes, none of which holds NaN or infinity. Raises `DAMAGE`."""
    record = json.loads(text, parse_float=_finite, parse_int=_whole, parse_constant=_finite)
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
                    yield number, line.removeprefix(codecs.BOM_UTF8), file.tell()


@contextmanager
def blaming_damage(place: object) -> Iterator[None]:
    """Wrap code that reads stored JSON, so that its errors say that `place` is damaged."""
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise damaged(place, error) from error


def damaged(place: object, error: Exception) -> InputError:
    return InputError(f"{place} is damaged, or is not tangled-search's: {_cause(error):.200}.")


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if not isinstance(error, ValidationError):
        return str(error).rstrip(".")
    problem = error.errors()[0]
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "json_invalid":
        return "it is nested too deeply" if "recursion" in problem["msg"] else "it is not valid JSON"
    if not key:
        return "it is not a JSON object"
    if problem["type"] == "missing" and isinstance(problem["input"], dict):
        return f"it lacks {key!r}"
    if problem["type"].endswith("_type"):
        return f"its {key} has the wrong type"
    return f"its {key} cannot be {shorten(json.dumps(problem['input'], default=str))}"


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
