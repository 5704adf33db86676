"""Two workers against one, and a million logged games. Run on a quiet machine: python benchmarks/scaling.py

Each duel is a whole command in a new process, so start-up and writing the log are included in its time.
"""

import argparse
import hashlib
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measuring import run_command

DUEL = ["duel", "mcts:budget=100", "random", "--game", "cube", "--json", "--positions", "0"]
TARGET_SPEED_UP, TARGET_SECONDS, TARGET_MEGABYTES = 1.7, 300, 1000


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # Peak memory.
    checksum: str  # The hash of the log of games.


def run(games: int, workers: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        cost = run_command(*DUEL, "--games", str(games), "--workers", str(workers), "--out", folder)
        if cost.status:
            sys.exit("The duel failed.")
        with Path(folder, "games.jsonl").open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return Run(cost.seconds, cost.cpu_seconds, cost.megabytes, checksum)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=1_000_000, help="in the long runs; the short one has a tenth")
    games = parser.parse_args().games
    run(2, 1)  # Compiles the kernels, and builds the table and the solution.
    print(f"{'games':>10} {'workers':>8} {'seconds':>8} {'CPU s':>8} {'peak MB':>8}")
    runs = []
    for count, workers in ((games // 10, 2), (games, 2), (games, 1)):
        runs.append(each := run(count, workers))
        print(
            f"{count:>10,} {workers:>8} {each.seconds:>8.1f} {each.cpu_seconds:>8.1f} {each.megabytes:>8.0f}",
            flush=True,
        )
    short, two, one = runs
    print(f"Two workers are {one.seconds / two.seconds:.2f} times as fast as one (target {TARGET_SPEED_UP}).")
    print(f"Their games are {'the same' if one.checksum == two.checksum else 'DIFFERENT'}.")
    print(f"Ten times the games take {two.seconds / short.seconds:.1f} times as long.")
    print(f"The target for a million games is {TARGET_SECONDS} s and {TARGET_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
