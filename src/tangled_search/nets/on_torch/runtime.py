"""Where Torch runs, and the conditions under which its results repeat exactly."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tangled_search.core.errors import InputError

_lock = threading.Lock()
_drawing = threading.RLock()
_users = 0
_callers_threads = 1


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU where there is one, and otherwise the CPU."""
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError("device=cuda was asked for, but Torch finds no CUDA GPU. Use device=cpu or device=auto.")
    return torch.device("cpu")


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed Torch's global generators, which layers draw on, for this thread alone, and restore them afterwards."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _drawing, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit Torch to the calling thread, and restore the program's own setting when the last caller leaves.

    A sum that is split among threads rounds differently for each number of them. The other threads' CPU time would also
    not be charged to the agent.
    """
    global _users, _callers_threads
    with _lock:
        if not _users:
            _callers_threads = torch.get_num_threads()
        _users += 1
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                torch.set_num_threads(_callers_threads)
