"""Two workers against one, and a million logged games. Run on a quiet machine: python benchmarks/scaling.py

Each duel is a whole command in a new process, so start-up, the log and the exact error rates all count.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DUEL = [sys.executable, "-m", "tangled_search", "duel", "mcts:budget=100", "random", "--game", "cube", "--json"]
DUEL += ["--positions", "0"]
TARGET_SPEED_UP, TARGET_SECONDS, TARGET_MEGABYTES = 1.7, 300, 1000


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # At the peak.
    checksum: str  # Of the games.


def run(games: int, workers: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        options = ["--games", str(games), "--workers", str(workers), "--out", folder]
        process = subprocess.Popen([*DUEL, *options], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("The duel failed.")
        with Path(folder, "games.jsonl").open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, checksum)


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
