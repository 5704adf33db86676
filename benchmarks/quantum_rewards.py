"""Do quantum rewards make a stronger agent on a board too large for a table, and where should the calls go?

python benchmarks/quantum_rewards.py [--scale 1] [--out DIR]

AlphaZero is pre-trained on `sa` from each of three seeds, and then trained further in four ways. The control uses `sa`
again. The other three get the same number of quantum answers, on boards that are chosen at random, by Rose's band, or
by `plan=priority`, and each of them then plays the control. All agents search with `sa`, so they differ only in what
they have learned. `schrodinger`, a simulation, gives the answers and judges every game. Finally, `sa` and `pimc` are
compared with `mps` on mutant-c60.

The run has its own store and cache. With `--out` it is kept, and can be resumed.
"""

import argparse
import json
import math
import tempfile
import time
from pathlib import Path

import networkx as nx
from measuring import use_home

import tangled_search as ts
from tangled_search.cli.terminal import say, show, show_table
from tangled_search.stats.estimates import percent_interval
from tangled_search.stats.intervals import across_seeds, wilson_interval

# The Möbius-Kantor graph has three edges at each of its 16 vertices, as mutant-c60 has at its 60. The short anneal is
# what leaves few draws: 8% of a briefly trained agent's games at 10 ns, against 40% at 20 ns.
BOARD = {"edges": list(nx.moebius_kantor_graph().edges), "red": 0, "blue": 8, "epsilon": 0.01, "anneal_ns": 10}
FIRST_GAMES, SECOND_GAMES, CALLS, MATCH_GAMES = 15_360, 1_280, 300, 360
LARGE_BOARDS = 50
BAND = 0.1  # This band uses up the allowance about two thirds of the way through the games. 0.05 leaves some unused.
ARMS = {"at random": 'plan = "random"', "Rose's band": f"band = {BAND}", "priority": 'plan = "priority"'}

CHEAP = '{ name = "sa", reads = 2048, least_reads = 64 }'
QUANTUM = '{ name = "schrodinger", tolerance = 0.005 }'
LEARNER = f"""
[[grid.agent]]
name = "alphazero"
label = "@label"
budget = 32
search = "gumbel"
adjudicator = {CHEAP}

[grid.agent.train]
games = @games
adjudicator = {{ name = "hybrid", cheap = {CHEAP}, costly = {QUANTUM}, allowance = @calls, @placement }}
network = "graph"
search = "gumbel"
budget = 16
candidates = 16
value_scale = 0.3
search_value_weight = 0.3
parallel_games = 128
replay = 60000
reuse = 2
batch_size = 128
learning_rate = 0.002
lag = 0
"""


def write_experiment(folder: Path, scale: float) -> Path:
    first, second, calls, games = (math.ceil(scale * each) for each in (FIRST_GAMES, SECOND_GAMES, CALLS, MATCH_GAMES))
    text = f"""
title = "Quantum rewards on the Möbius-Kantor graph, by simulation"
game = {json.dumps(str(folder / "mobius-kantor.json"))}
judge = {QUANTUM}
seeds = 3
max_calls = {3 * len(ARMS) * calls}
pretrain = {{ games = {first}, adjudicator = {CHEAP}, learning_rate = 0.006 }}
match = {{ games = {games} }}
"""
    for label, placement in ARMS.items():
        learner = LEARNER.replace("@label", label).replace("@placement", placement)
        text += learner.replace("@games", str(second)).replace("@calls", str(calls))
    (folder / "mobius-kantor.json").write_text(json.dumps(BOARD))
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"


def show_placements(result: ts.ExperimentResult) -> None:
    rows = []
    for cell in result.cells:
        if cell.label in ARMS:
            answers, overturned = cell.training.answers_by_seed, cell.training.overturned_by_seed
            shares = [changed / max(taken, 1) for changed, taken in zip(overturned, answers, strict=True)]
            mean = sum(shares) / len(shares)
            interval = across_seeds(shares, wilson_interval(mean, max(sum(answers), 1)))
            rows.append([cell.label, f"{sum(answers):,}", percent_interval(mean, interval)])
    show_table(["placement", "answers", "changed the result that sa gave (95%)"], rows)
    if len({row[1] for row in rows}) > 1:
        say("Warning: the placements did not all use their allowances, so their numbers of answers differ.", "yellow")


def fine_tuning(folder: Path, scale: float) -> None:
    result = ts.experiment(write_experiment(folder, scale), out=folder / "run")
    show(result.describe())
    show_placements(result)


def large_board(scale: float) -> None:
    """The comparisons draw the same boards, so the second finds the simulations in the store."""
    rows = []
    for cheap in ("sa", "pimc"):
        found = ts.compare_tables(cheap, "mps", game="mutant-c60", sample=math.ceil(scale * LARGE_BOARDS))
        low, high = found.disagree_interval
        same = percent_interval(1 - found.disagree_rate, (1 - high, 1 - low))
        counts = (found.compared, found.second_judge_usage["unconverged"], found.fragile)
        rows.append([cheap, *map(str, counts), same, f"{found.mean_difference:.2f}", f"{found.max_difference:.2f}"])
    say("Random boards of mutant-c60, against mps", "bold")
    headings = ["judge", "boards", "unconverged", "fragile", "same winner (95%)", "mean difference", "largest"]
    show_table(headings, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the games and the calls.")
    parser.add_argument("--out", type=Path, help="A folder to keep the run in, and to resume it from.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ts.show_progress():
        folder = (arguments.out or Path(scratch)).resolve()
        use_home(folder / "home")
        fine_tuning(folder, arguments.scale)
        large_board(arguments.scale)
    say(f"This took {time.process_time() / 60:.1f} minutes of CPU time.")


if __name__ == "__main__":
    main()
