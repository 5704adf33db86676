"""Train agents/large-boards.toml on mutant-c60 with one core, and play it against `mcts` at the same budget.

python benchmarks/large_boards.py [--minutes 30] [--games 100] [--ablation] [--out FOLDER]
python benchmarks/large_boards.py --reads

The judge is `sa` with all its 10,000 reads, and `mcts` searches with the judge's scores. That makes a game take about
five seconds. With --ablation, the opponent is the same learner with a perceptron, trained as long.
With --reads it trains nothing, and shows what `least_reads` saves on random boards.
"""

import argparse
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
from measuring import peak_megabytes

import tangled_search as ts
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.registry import make_adjudicator

GAME = "mutant-c60"
AGENT = tomllib.loads((Path(__file__).parents[1] / "agents/large-boards.toml").read_text())


def trained(network, minutes, folder):
    """Train an agent with this network, and return its spec."""
    # The training shares this referee's adjudicator, which counts its reads.
    rewards = make_referee(make_game(GAME), AGENT["adjudicator"])
    before = rewards.adjudicator.spent
    agent = AGENT | {"train": AGENT["train"] | {"network": network, "lag": 0}}  # One core gains nothing by a lag.
    run = ts.train(agent, game=GAME, seconds=60 * minutes, measures=0, workers=1, out=folder / network)
    print(f"{network}: {run.games:,} games in {run.seconds:,.0f} s, with {run.cpu_seconds:,.0f} s of CPU time")
    boards, reads = (now - then for now, then in zip(rewards.adjudicator.spent, before, strict=True))
    if boards:  # There are none if the folder held a finished run.
        print(f"{network}: {boards:,} boards adjudicated, with a mean of {reads / boards:,.0f} reads", flush=True)
    return {key: value for key, value in AGENT.items() if key != "train"} | {"model": run.model, "label": network}


def show_reads():
    game = make_game(GAME)
    batches = np.random.default_rng(0).integers(1, 4, (20, 100, len(game.board.edges)), dtype=np.uint8)
    judged = None
    for spec in ("sa", "sa:seed=1", "sa:least_reads=64", "sa:reads=2048,least_reads=64"):
        make_adjudicator(spec, game.board).scores(batches[0])  # Compiles.
        adjudicator, start = make_adjudicator(spec, game.board), time.process_time()
        scores = np.concatenate([adjudicator.scores(batch).scores for batch in batches])
        seconds, results = time.process_time() - start, game.results(millionths(scores))
        judged = results if judged is None else judged
        reads = adjudicator.spent.reads / len(scores) if "least_reads" in spec else adjudicator.settings.reads
        print(
            f"{spec}: {reads:,.0f} reads and {1e6 * seconds / len(scores):,.0f} µs a board, "
            f"and {np.count_nonzero(results != judged)} of {len(scores):,} results differ from sa's"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30, help="wall-clock minutes of training")
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--reads", action="store_true")
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    options = parser.parse_args()
    if options.reads:
        show_reads()
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        learner = trained("graph", options.minutes, folder)
        opponent = trained("mlp", options.minutes, folder) if options.ablation else f"mcts:budget={AGENT['budget']}"
        result = ts.duel(learner, opponent, game=GAME, judge="sa", games=options.games, workers=1, out=folder / "duel")

    low, high = result.score_interval
    print(f"Won {result.wins}, drew {result.draws} and lost {result.losses} against {result.agents[1].label}")
    print(f"Score: {result.mean_score:.1%} (95% interval {low:.1%} to {high:.1%})")
    for side in result.agents:
        leaves, milliseconds = side.evaluations / side.moves, 1000 * side.cpu_seconds / side.moves
        print(f"{side.label}: {leaves:.0f} leaves and {milliseconds:.0f} ms of CPU time a move")
    print(f"Peak memory: {peak_megabytes():,.0f} MB")


if __name__ == "__main__":
    with ts.show_progress():
        main()
