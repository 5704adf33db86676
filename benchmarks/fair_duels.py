"""Check that a default duel compares methods fairly. Each part starts with no models, and uses every core.

python benchmarks/fair_duels.py [main] [itself] [clocks]

main    The main job from five sets of seeds that do not overlap, and then the specs that the first prints.
itself  Small duels on Hex of a method against itself from other seeds. About 5% should name a winner.
clocks  The default duel on Othello and Clobber, beside duels of the same models at equal `seconds`.

`itself` plays 200 duels of 600 games on Hex 5x5, with a briefly trained `descent`. Descent often proves its move early,
so under a long clock it takes less than its time. At 0.2 ms, a timed search's overhead is a large part of a move.
"""

import sys
import tempfile
from pathlib import Path

from measuring import use_home

import tangled_search as ts

METHODS = "alphazero", "descent"
SMALL_DUELS = 200
MOVE_SECONDS = 0.0002, 0.002  # About what the default takes, and ten times that.


def costs(result):
    training = " and ".join(f"{side.training_cpu_seconds:.1f}" for side in result.agents)
    moves = " and ".join(f"{1000 * side.cpu_seconds / side.moves:.3f}" for side in result.agents)
    return f"training {training} s, {moves} ms a move"


def main(folder):
    for seed in range(0, 15, 3):
        ts.clear_cache(["timings"])
        result = ts.duel(*METHODS, seed=seed, out=folder / f"seed-{seed}")
        print(f"seed {seed}: {result.verdict}\n  {result.accuracy.error_rates}, {costs(result)}, {result.repeat}")
        if seed == 0:
            repeat = result.repeat
    ts.clear_cache(["models", "timings", "tables", "solutions"])
    ts.duel(*repeat, positions=0, out=folder / "again")
    logs = {(folder / name / "games.jsonl").read_bytes() for name in ("seed-0", "again")}
    print("The printed specs gave", "the same games." if len(logs) == 1 else "OTHER games.")


def itself(folder):
    for seeds in (3, 1):
        called = 0
        for number in range(SMALL_DUELS):
            specs = [f"descent:budget=20,train.games=128,train.seed={6 * number + first}" for first in (0, 3)]
            result = ts.duel(*specs, game="hex:size=5", games=600, seed=number, seeds=seeds)
            called += result.better is not None
            ts.clear_cache(["models"])
        print(f"With seeds={seeds}, {called} of {SMALL_DUELS} duels named a winner.")


def clocks(folder):
    for game in ("othello", "clobber"):
        for keys in ("", *(f":seconds={seconds}" for seconds in MOVE_SECONDS)):
            result = ts.duel(*(method + keys for method in METHODS), game=game)
            print(f"{game}{keys}: {result.lead.in_table()}, {costs(result)}, {result.repeat}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (main, itself, clocks)}
    with tempfile.TemporaryDirectory() as scratch:
        use_home(Path(scratch, "home"))
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
