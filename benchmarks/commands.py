"""Time whole commands as a user runs them, starting from an empty cache.

python benchmarks/commands.py [HOME]

HOME is a new folder in which to leave the cache afterwards.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

from tangled_search.core.storage.files import HOME_VARIABLE, cache_folder


def timed(words):
    """The exit status, the seconds by the clock, and the peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "tangled_search", *words.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / 1000


def main():
    table = Table("Command", "Starting from", "Exit", "Seconds", "Peak MB", box=None)

    def measure(words, condition):
        status, seconds, megabytes = timed(words)
        table.add_row(words, condition, str(status), f"{seconds:.2f}", f"{megabytes:,.0f}")

    measure("--help", "nothing")
    measure("duel alphazero descent", "nothing")
    measure("duel alphazero descent", "the run above")
    timed("solve --game k3")
    for kind in ("tables", "solutions"):
        shutil.rmtree(cache_folder() / kind)
    measure("solve --game cube", "compiled kernels")
    measure("solve --game petersen", "compiled kernels")
    measure("solve --game petersen", "the run above")
    measure("solve --game mutant-c60", "compiled kernels")
    measure("table build --game mutant-c60", "compiled kernels")
    measure("duel mcts random --game mutant-c60 --games 2", "the runs above")
    Console(width=120).print(table)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:]:
            Path(sys.argv[1]).mkdir()
        os.environ[HOME_VARIABLE] = sys.argv[1] if sys.argv[1:] else scratch
        main()
