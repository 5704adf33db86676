"""Helpers that the benchmarks share. The imports are light, since a child's peak memory starts from its parent's."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tangled_search.core.storage.files import HOME_VARIABLE, cache_folder

COMMAND = (sys.executable, "-m", "tangled_search")


class CommandCost(NamedTuple):
    status: int
    seconds: float  # Wall-clock time.
    cpu_seconds: float
    megabytes: float  # Peak memory.


def run_command(*words: str) -> CommandCost:
    """Run tangled-search in a new process, and discard its standard output."""
    start = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    return CommandCost(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, _megabytes(usage))


def peak_megabytes() -> float:
    """The peak memory of this process so far."""
    return _megabytes(resource.getrusage(resource.RUSAGE_SELF))


def use_home(home: Path) -> None:
    """Switch to a home folder that shares the user's compiled kernels, but none of their results or models."""
    kernels = cache_folder() / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    if not home.exists():
        (home / "cache").mkdir(parents=True)
        (home / "cache" / "kernels").symlink_to(kernels)
    os.environ[HOME_VARIABLE] = str(home)


def _megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6  # macOS counts bytes, and Linux KiB.
