"""The example of a user's search beside the built-in PUCT, with one model: their moves, and their leaves a second.

python benchmarks/own_search.py [--game hex:size=7] [--turns 40]

Run it from the project's folder. The searches take short turns on one thread, since a core's speed drifts, and each
ratio is the median over the turns. The positions come from the first half of random games.
"""

import argparse
import statistics
import time

import numpy as np

from tangled_search.agents.registry import make_agent
from tangled_search.games.openings import random_cuts
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game

EXAMPLE = "python:class=agents.implicit_minimax.ImplicitMinimax"
# Keys for both searches, and the positions in a turn.
CASES = {
    "budget=200,network=sparse": 200,
    "budget=3000,network=sparse": 12,
    "seconds=0.005,network=sparse": 12,
    "seconds=0.02,network=mlp,train.games=2000": 4,
}


def prepared(spec, judge):
    agent = make_agent(spec, judge)
    agent.prepare()
    return agent


def positions(game, count, turn):
    numbers = np.arange(turn * count, (turn + 1) * count, dtype=np.uint64)
    return random_cuts(game, np.arange(count) / count / 2, numbers), numbers


def leaves_per_second(agent, states, seeds):
    start = time.thread_time()
    leaves = agent.decide(states, seeds).evaluations.sum()
    return leaves / (time.thread_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="hex:size=7")
    parser.add_argument("--turns", type=int, default=40)
    options = parser.parse_args()
    judge = make_referee(make_game(options.game))
    sample = positions(judge.game, 2000, 0)
    specs = "alphazero:network=sparse", f"{EXAMPLE},alpha=0,network=sparse"
    ours, theirs = (prepared(spec, judge).decide(*sample) for spec in specs)
    same = (ours.moves == theirs.moves) & (ours.visits == theirs.visits).all(axis=1)
    print(f"With alpha=0, the move and all the visits are alphazero's in {same.sum():,} of {len(same):,} positions.")
    print("| Keys | `alphazero`, leaves a second | Ratio at `alpha=0` | At 0.3 |\n" + "|---" * 4 + "|")
    for keys, count in CASES.items():
        specs = f"alphazero:{keys}", f"{EXAMPLE},alpha=0,{keys}", f"{EXAMPLE},alpha=0.3,{keys}"
        agents = [prepared(spec, judge) for spec in specs]
        turns = (positions(judge.game, count, turn) for turn in range(options.turns + 1))
        speeds = np.array([[leaves_per_second(agent, *turn) for agent in agents] for turn in turns])[1:]
        ratios = " | ".join(f"{ratio:.2f}" for ratio in np.median(speeds[:, 1:] / speeds[:, :1], axis=0))
        print(f"| `{keys}` | {statistics.median(speeds[:, 0]):,.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
