"""What lower folders know of a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class FileToSend:
    """In a spec for a worker: a file that the worker must be sent."""

    path: Path


class Remote(Protocol):
    threads: int  # How many calls are worth making at once.

    def call(self, function: Callable[..., Result], subjects: Sequence[Any], *arguments: Any) -> Result:
        """`function(*subjects, *arguments)` on a worker, which has its own copies of these agents or referees."""
