"""One SPCG: its subgames, drawn at random or read from a file."""

import json
import math
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from tangled_search.core.errors import InputError, unknown
from tangled_search.core.seeds import generator
from tangled_search.core.storage.files import read_text

MAX_SUBGAMES = 22
MAX_POINTS = 1000  # In one distribution.
MAX_VALUE = 10**9
MAX_FILE_BYTES = 5_000_000
FORMAT = 1
VALUE_UNIT = 1_000_000  # Values are held in whole millionths, so that 0.1 + 0.2 - 0.3 is a tie.
RANDOM_VALUE_LIMIT = 1000

_SUM_TOLERANCE = 1e-5  # Lets a third be written 0.333333.


class Distribution(NamedTuple):
    values: tuple[int, ...]  # Left's points, in millionths.
    probabilities: tuple[float, ...]


class Subgame(NamedTuple):
    """What the subgame pays, by who takes it."""

    left: Distribution
    right: Distribution


Instance: TypeAlias = tuple[Subgame, ...]


def random_instance(subgames: int, seed: int) -> Instance:
    """Two-point distributions, with a uniform probability and uniform whole values."""
    rng = generator("spcg", seed)

    def draw() -> Distribution:
        values = rng.integers(-RANDOM_VALUE_LIMIT, RANDOM_VALUE_LIMIT + 1, 2) * VALUE_UNIT
        chance = rng.random()
        return Distribution(tuple(values.tolist()), (chance, 1 - chance))

    return tuple(Subgame(draw(), draw()) for _ in range(subgames))


def read_instance(path: Path) -> Instance:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        # Objects are kept as tuples of pairs, so that a repeated key is noticed.
        document = json.loads(
            text, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal, object_pairs_hook=tuple
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    except ArithmeticError:
        raise InputError(f"{path} holds a number whose exponent is out of range.") from None
    fields = _fields(document, str(path), ("subgames",), optional=("format",))
    if fields.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {fields['format']}, and this version reads format {FORMAT}.")
    subgames = []
    for number, entry in enumerate(_items(fields["subgames"], f"{path}: subgames", MAX_SUBGAMES), 1):
        where = f"{path}, subgame {number}"
        options = _fields(entry, where, Subgame._fields)
        subgames.append(Subgame(*(_distribution(options[side], f"{where}, {side}") for side in Subgame._fields)))
    return tuple(subgames)


def _distribution(entry: Any, where: str) -> Distribution:
    fields = _fields(entry, where, Distribution._fields)
    values = _numbers(fields["values"], f"{where}: values", -MAX_VALUE, MAX_VALUE)
    chances = [float(chance) for chance in _numbers(fields["probabilities"], f"{where}: probabilities", 0, 1)]
    if len(values) != len(chances):
        raise InputError(f"{where} has {len(values)} values but {len(chances)} probabilities.")
    total = math.fsum(chances)
    if abs(total - 1) > _SUM_TOLERANCE:
        raise InputError(f"{where}: the probabilities sum to {total:.6g}, not 1.")
    return Distribution(
        tuple(round(value * VALUE_UNIT) for value in values), tuple(chance / total for chance in chances)
    )


def _fields(entry: Any, where: str, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(entry, tuple):
        raise InputError(f"{where} must be a JSON object with {' and '.join(map(repr, required))}.")
    fields: dict[str, Any] = {}
    for written, value in entry:
        key = written.strip().lower()
        if key in fields:
            raise InputError(f"{where} has the key {key!r} twice.")
        if key not in required + optional:
            raise unknown("key", key, required + optional, f"in {where}")
        fields[key] = value
    for key in required:
        if key not in fields:
            raise InputError(f"{where} needs the key {key!r}.")
    return fields


def _items(entry: Any, what: str, most: int) -> list[Any]:
    if not isinstance(entry, list):
        raise InputError(f"{what} must be a list.")
    if not 1 <= len(entry) <= most:
        raise InputError(f"{what} must have from 1 to {most:,} entries, not {len(entry):,}.")
    return entry


def _numbers(entry: Any, what: str, low: int, high: int) -> list[Decimal]:
    numbers = _items(entry, what, MAX_POINTS)
    for number in numbers:
        if not (isinstance(number, Decimal) and number.is_finite() and low <= number <= high):
            shown = str(number) if isinstance(number, Decimal) else repr(number)
            raise InputError(f"{what} must be numbers from {low:,} to {high:,}, not {shown:.40}.")
    return numbers
