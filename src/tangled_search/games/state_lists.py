"""Files that list one state per line. Each text is paired with its place, such as "line 3", for error messages."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from tangled_search.core.errors import InputError

Entry = TypeVar("Entry")
# The # in a link to trmph or HexWorld starts no comment.
_COMMENT = re.compile(r"(?<!/board)(?<!/board/)#(?![0-9][0-9xrcnm]*,(?:[a-z][0-9]|$)).*|^% .*", re.I)


def without_comment(line: str) -> str:
    return _COMMENT.sub("", line).strip()


def placed_lines(text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is not blank once its comment is removed."""
    for number, line in enumerate(text.split("\n")[start:stop], start + 1):
        if kept := without_comment(line):
            yield f"line {number}", kept


@contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Put `place` before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def parse_each(path: Path, texts: Iterable[tuple[str, Any]], parse: Callable[[Any], Entry], limit: int) -> list[Entry]:
    if len(listed := list(islice(texts, limit + 1))) > limit:
        raise InputError(f"{path} holds more than the limit of {limit:,} states.")
    entries = []
    for place, text in listed:
        with naming(f"{path}, {place}"):
            entries.append(parse(text))
    return entries
