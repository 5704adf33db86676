"""Time real work on this machine, in ever larger pieces, until one piece is long enough to scale up from."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from tangled_search.core.workers import FineClock, cpu_seconds

Size = TypeVar("Size")
Result = TypeVar("Result")

CAREFUL_SECONDS = 0.3  # A timing that is asked for. With all its pieces, it can take five times as long.
_GROWTH = 4


class Timing(NamedTuple, Generic[Size, Result]):
    size: Size
    seconds: float  # CPU time, without compiling.
    result: Result


def growing(first: int, last: int) -> list[int]:
    """Sizes from `first`, or from `last` if that is smaller, up to `last`."""
    return [last] if first >= last else [first, *growing(_GROWTH * first, last)]


def time_pieces(work: Callable[[Size], Result], sizes: Sequence[Size], seconds: float) -> list[Timing[Size, Result]]:
    """Time `work` at each of `sizes`, and stop after the first that takes over `seconds`."""
    timings, clock = [], FineClock()
    work(sizes[0])  # A first call pays for set-up, in Numba and in Torch.
    for size in sizes:
        with clock.running():
            start, result = cpu_seconds(), work(size)
            timings.append(Timing(size, cpu_seconds() - start, result))
        if timings[-1].seconds > seconds:
            break
    return timings
