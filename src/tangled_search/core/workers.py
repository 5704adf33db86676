"""Run fixed blocks of work on threads. Kernels and Torch release the GIL, so threads use every core."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tangled_search.core.errors import require_range

Block = TypeVar("Block")
Result = TypeVar("Result")

MAX_WORKERS = 1024
_MAX_DEFAULT_WORKERS = 8  # Each worker holds its own search trees, and the Python between kernels shares one GIL.


class _ThreadState(threading.local):
    cancellations: tuple[threading.Event, ...] = ()  # One for each pool that this thread works for.
    uncharged_cpu = 0.0
    uncharged_elapsed = 0.0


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
def thread_pool(count: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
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
    """A clock of this thread's CPU time, which stands still inside `uncharged`."""
    return time.thread_time() - _thread.uncharged_cpu


def charge(seconds: float) -> None:
    """Add to this thread's clock the CPU time that another thread or process has spent for it."""
    _thread.uncharged_cpu -= seconds


def elapsed_seconds() -> float:
    """A clock of real time, which stands still while this thread is inside `uncharged`."""
    return time.monotonic() - _thread.uncharged_elapsed


def uncharged_seconds() -> float:
    """The real time that this thread has spent inside `uncharged`."""
    return _thread.uncharged_elapsed


@contextmanager
def uncharged() -> Iterator[None]:
    """Keep one-off set-up, such as compiling, out of the cost of whichever agent happens to need it first."""
    start_cpu, start = cpu_seconds(), elapsed_seconds()
    try:
        yield
    finally:
        _thread.uncharged_cpu += cpu_seconds() - start_cpu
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
