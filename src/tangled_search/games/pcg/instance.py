"""One probabilistic combinatorial game: its subgames, drawn at random or read from a user's JSON file."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from tangled_search.core.errors import InputError, unknown
from tangled_search.core.seeds import generator
from tangled_search.core.storage.files import read_text

MAX_SUBGAMES = 22
MAX_DEPTH = 10  # Moves in one subgame.
MAX_NODES = 2048  # Subgames and their options at every depth. Each takes a bit of the state.
VALUE_UNIT = 1_000_000  # Values are held in whole millionths, so that 0.1 + 0.2 - 0.3 is a tie.
RANDOM_VALUE_LIMIT = 1000
MAX_POINTS = 1000  # In one distribution.
MAX_VALUE = 10**9
MAX_FILE_BYTES = 5_000_000
FORMAT = 1

_POINTS_SHOWN = 4
_SUM_TOLERANCE = 1e-5  # Lets a third be written 0.333333.
_DEPTH_RULE = f"A subgame may last at most {MAX_DEPTH} moves."


class Distribution(NamedTuple):
    values: tuple[int, ...]  # Left's points, in millionths.
    probabilities: tuple[float, ...]

    def describe(self) -> str:
        points = [(value / VALUE_UNIT, chance) for value, chance in zip(*self, strict=True)]
        if len(points) <= _POINTS_SHOWN:
            return ", ".join(f"{value:+.10g} at {chance:.0%}" for value, chance in points)
        mean = sum(value * chance for value, chance in points)
        return f"{len(points)} points from {min(points)[0]:+.10g} to {max(points)[0]:+.10g}, mean {mean:+.4g}"


class Choice(NamedTuple):
    """A subgame that is still in play: each side's options. Each side has at least one."""

    left: tuple["Subgame", ...]
    right: tuple["Subgame", ...]


Subgame: TypeAlias = Distribution | Choice
Instance: TypeAlias = tuple[Subgame, ...]


def random_instance(n: int, seed: int, depth: int = 1, options: int = 1) -> Instance:
    """`n` full trees that end in two-point distributions, with a uniform probability and uniform whole values."""
    rng = generator("spcg", seed)

    def draw(moves_left: int) -> Subgame:
        if moves_left:
            return Choice(*(tuple(draw(moves_left - 1) for _ in range(options)) for _ in Choice._fields))
        values = rng.integers(-RANDOM_VALUE_LIMIT, RANDOM_VALUE_LIMIT + 1, 2) * VALUE_UNIT
        chance = rng.random()
        return Distribution(tuple(values.tolist()), (chance, 1 - chance))

    return tuple(draw(depth) for _ in range(n))


def read_instance(path: Path) -> Instance:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        # Objects are kept as tuples of pairs, so that a repeated key is noticed.
        document = json.loads(
            text, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal, object_pairs_hook=tuple
        )
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to read. {_DEPTH_RULE}") from None
    except ArithmeticError:
        raise InputError(f"{path} holds a number whose exponent is out of range.") from None
    fields = _fields(document, str(path), ("subgames",), optional=("format",))
    if fields.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {fields['format']}, and this version reads format {FORMAT}.")
    entries, nodes = _items(fields["subgames"], f"{path}: subgames", MAX_SUBGAMES), count(1)
    instance = tuple(_subgame(entry, f"{path}, subgame {number}", 0, nodes) for number, entry in enumerate(entries, 1))
    if not any(isinstance(subgame, Choice) for subgame in instance):
        raise InputError(f"{path} has no move to make: every subgame is a distribution.")
    return instance


def _subgame(entry: Any, where: str, depth: int, nodes: Iterator[int]) -> Subgame:
    """`depth` is the number of moves that lead to this subgame, and `nodes` counts the subgames in the whole file."""
    if next(nodes) > MAX_NODES:
        raise InputError(f"{where} is one too many: a game may have {MAX_NODES:,} subgames and options in all.")
    keys = {key.strip().lower() for key, _ in entry} if isinstance(entry, tuple) else set()
    if keys.isdisjoint(Choice._fields):
        if keys.isdisjoint(Distribution._fields):
            raise InputError(
                f"{where} must be a JSON object with 'left' and 'right', or with 'values' and 'probabilities'."
            )
        return _distribution(entry, where)
    if depth == MAX_DEPTH:
        raise InputError(f"{where} is nested too deeply. {_DEPTH_RULE}")
    fields = _fields(entry, where, (), optional=Choice._fields)

    def options(side: str) -> tuple[Subgame, ...]:
        given = fields.get(side, [])
        if not isinstance(given, list):
            return (_subgame(given, f"{where}, {side}", depth + 1, nodes),)
        if not given:
            raise InputError(f"{where} has no option for {side!r}. Each side needs one, unless it is a distribution.")
        return tuple(
            _subgame(option, f"{where}, {side} {number}", depth + 1, nodes) for number, option in enumerate(given, 1)
        )

    return Choice(*map(options, Choice._fields))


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
