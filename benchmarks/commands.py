"""Time whole commands as a user runs them, starting from an empty cache.

python benchmarks/commands.py [HOME]

HOME is a new folder in which to leave the cache afterwards.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import run_command
from rich.console import Console
from rich.table import Table

from tangled_search.core.storage.files import HOME_VARIABLE, cache_folder


def main():
    table = Table("Command", "Starting from", "Exit", "Seconds", "Peak MB", box=None)

    def measure(words, condition):
        status, seconds, _, megabytes = run_command(*words.split())
        table.add_row(words, condition, str(status), f"{seconds:.2f}", f"{megabytes:,.0f}")

    measure("--help", "nothing")
    measure("duel alphazero descent", "nothing")
    measure("duel alphazero descent", "the run above")
    run_command("solve", "--game", "k3")  # Compiles the solver's kernels.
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
