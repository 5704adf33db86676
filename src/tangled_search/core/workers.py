"""Run fixed blocks of work on threads, each with its own clock. Kernels and Torch release the GIL."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import groupby, islice, pairwise
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

from tangled_search.core.errors import require_range

Block = TypeVar("Block")
Result = TypeVar("Result")
Submit: TypeAlias = Callable[[Callable[[], Any]], Future[Any]]

MAX_WORKERS = 1024
_MAX_DEFAULT_WORKERS = 8  # Each worker holds its own search trees, and the Python between kernels shares one GIL.
_LEAST_TICK = 0.0005  # Seconds. A clock with shorter steps is read as it is.
_MOST_READINGS = 1_000_000  # Of a clock whose tick is being observed. They take several of the longest ticks.
_SHARE_SECONDS = 1.0  # The real time over which a `FineClock` learns its thread's share of a core.


class _ThreadState(threading.local):
    cancellations: tuple[threading.Event, ...] = ()  # One for each pool that this thread works for.
    helpers: Callable[[], list[Submit]] = list  # One for each thread that `share_out` may use now, besides this one.
    uncharged_cpu = 0.0
    uncharged_elapsed = 0.0
    fine_reading: Callable[[], float] | None = None  # Set while a `FineClock` runs.


_thread = _ThreadState()


def worker_count(workers: int | None) -> int:
    """`workers`, or by default the cores that this process may use."""
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _MAX_DEFAULT_WORKERS)
    require_range("workers", workers, 1, MAX_WORKERS)
    return workers


def run_blocks(
    work: Callable[[Block], Result], blocks: Iterable[Block], workers: int | None, *, ahead: int = 0
) -> Iterator[Result]:
    """Yield `work(block)` in the order of `blocks`. An error or Ctrl-C cancels the blocks that are under way.

    Up to `ahead` blocks, or two for each worker if that is more, are submitted while an earlier one is awaited. Raise
    `ahead` where blocks differ widely in length.
    """
    count = worker_count(workers)
    if count == 1:
        yield from map(work, blocks)
        return
    pending: deque[Future[Result]] = deque()
    with thread_pool(count) as submit:
        for block in blocks:
            pending.append(submit(partial(work, block)))
            if len(pending) > max(2 * count, ahead):
                yield _next_result(pending)
        while pending:
            yield _next_result(pending)


@contextmanager
def thread_pool(count: int) -> Iterator[Submit]:
    """Yield the function that starts a piece of work. Leaving cancels whatever is unfinished, and waits for it."""
    cancelled = threading.Event()
    cancellations = (*_thread.cancellations, cancelled)

    def run(work: Callable[[], Any]) -> Any:
        _thread.cancellations = cancellations
        stop_if_cancelled()
        return work()

    with ThreadPoolExecutor(count) as executor:
        try:
            yield lambda work: executor.submit(run, work)
        finally:
            cancelled.set()


@contextmanager
def helped_by(threads: int, when: Callable[[], bool]) -> Iterator[None]:
    """In this context, and while `when()` is true, `share_out` runs on `threads` threads. The caller's is one."""
    outer = _thread.helpers
    with thread_pool(max(threads - 1, 1)) as submit:
        _thread.helpers = lambda: [submit] * (threads - 1) if when() else []
        try:
            yield
        finally:
            _thread.helpers = outer


def share_out(work: Callable[[Block], Result], parts: Sequence[Block]) -> list[Result]:
    """`work` on some short parts. Each thread takes the next that is left, and the caller is charged for all."""
    waiting, results = iter(enumerate(parts)), dict[int, Result]()

    def take_parts() -> float:
        start = cpu_seconds()
        for number, part in waiting:
            results[number] = work(part)
        return cpu_seconds() - start

    helpers = [submit(take_parts) for submit in _thread.helpers()[: len(parts) - 1]]
    take_parts()
    charge(sum(helper.result() for helper in helpers if not helper.cancel()))
    return [results[number] for number in range(len(parts))]


def _next_result(pending: deque[Future[Result]]) -> Result:
    """Wait for the first block's result. An error in a later block is raised at once."""
    while not pending[0].done():
        for future in pending:
            if future.done():
                future.result()
        wait([future for future in pending if not future.done()], return_when=FIRST_COMPLETED)
    return pending.popleft().result()


def stop_if_cancelled() -> None:
    """Long loops call this, since a thread cannot be interrupted from outside."""
    if any(event.is_set() for event in _thread.cancellations):
        raise CancelledError


def cpu_seconds() -> float:
    """A clock of this thread's CPU time, which stands still inside `uncharged`.

    It may move in ticks. Sums of many intervals are then right on average, but one short interval needs a `FineClock`.
    """
    return (_thread.fine_reading or _ticked_seconds)()


def _ticked_seconds() -> float:
    return time.thread_time() - _thread.uncharged_cpu


def tick_seconds() -> float:
    """The step of the system's clock of CPU time: 15.6 ms on Windows, and 0 where it is too short to matter."""
    return _observed_tick(time.thread_time)


@lru_cache(1)
def _observed_tick(clock: Callable[[], float]) -> float:
    """`time.get_clock_info` cannot tell, since on Windows it gives the unit of a reading and not its step."""
    with uncharged():
        readings = [reading for reading, _ in islice(groupby(clock() for _ in range(_MOST_READINGS)), 3)]
    tick = min((later - earlier for earlier, later in pairwise(readings)), default=0.0)
    return tick if tick >= _LEAST_TICK else 0.0


class FineClock:
    """Makes `cpu_seconds` move between ticks, for one kind of work. It does nothing where the system's clock is fine.

    CPU time is taken to be a share of real time, and never further than a tick from what the ticks say. The share is
    learned from the ticks, so that time is kept on average when the thread has to wait for a core or for the GIL.
    """

    def __init__(self) -> None:
        self._share = 1.0
        self._lead = 0.0  # The seconds that it has charged beyond what the ticks say.

    def running(self) -> AbstractContextManager[None]:
        return self._between_ticks(tick) if (tick := tick_seconds()) else nullcontext()

    @contextmanager
    def _between_ticks(self, tick: float) -> Iterator[None]:
        outer, share = _thread.fine_reading, min(self._share, 1.0)
        start, start_elapsed = _ticked_seconds(), elapsed_seconds()

        def reading() -> float:
            ticked = _ticked_seconds()
            return min(max(start + share * (elapsed_seconds() - start_elapsed), ticked - tick), ticked + tick)

        _thread.fine_reading = reading
        try:
            yield
        finally:
            _thread.fine_reading = outer
        ticked, elapsed = _ticked_seconds() - start, elapsed_seconds() - start_elapsed
        self._share += (ticked - self._share * elapsed) / (elapsed + _SHARE_SECONDS)
        # Whoever times whole blocks sees the same seconds, unless their sum would then stray from that of the ticks.
        lead = self._lead
        self._lead = new_lead = min(max(lead + reading() - start - ticked, -2 * tick), 2 * tick)
        charge(new_lead - lead)


def charge(seconds: float) -> None:
    """Add to this thread's clock the CPU time that another thread or process has spent for it."""
    _thread.uncharged_cpu -= seconds


def elapsed_seconds() -> float:
    """A clock of real time, which stands still while this thread is inside `uncharged`."""
    return perf_counter() - _thread.uncharged_elapsed  # On Windows, `time.monotonic` may move in ticks too.


def uncharged_seconds() -> float:
    """The real time that this thread has spent inside `uncharged`."""
    return _thread.uncharged_elapsed


@contextmanager
def uncharged() -> Iterator[None]:
    """Keep one-off set-up, such as compiling, out of the cost of whichever agent happens to need it first."""
    start_cpu, start = _ticked_seconds(), elapsed_seconds()
    try:
        yield
    finally:
        _thread.uncharged_cpu += _ticked_seconds() - start_cpu
        _thread.uncharged_elapsed += elapsed_seconds() - start


def interruptibly(work: Callable[..., Result], keyword: str) -> Result:
    """Run compiled code that Ctrl-C cannot reach. `work` must poll the function that it is given as `keyword`."""
    if threading.current_thread() is threading.main_thread():  # Only it gets Ctrl-C, so it must stay in Python.
        with thread_pool(1) as submit:
            result, seconds = submit(lambda: (interruptibly(work, keyword), time.thread_time())).result()
        charge(seconds)
        return result
    cancellations = _thread.cancellations
    result = work(**{keyword: lambda: any(event.is_set() for event in cancellations)})
    stop_if_cancelled()
    return result
