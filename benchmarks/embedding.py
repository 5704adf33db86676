"""What `choose` adds to the bare search of the same position, in CPU time. The two take turns to go first.

python benchmarks/embedding.py [--games 20]
"""

import argparse
import statistics
import time

import numpy as np

import tangled_search as ts
from tangled_search.agents.own.player import Unpacked

GAMES = ("cube", "hex:size=7")
# The strength of a network does not matter here, so the trainings are short.
AGENTS = (
    "alphazero:network=sparse,train.games=64,budget=200",
    "alphazero:network=mlp,train.games=64,budget=50",
)


def milliseconds(function, *arguments):
    start = time.thread_time()
    function(*arguments)
    return 1000 * (time.thread_time() - start)


def measure(agent, games):
    """Rows of the times of the bare search and of `choose`, one for each position of `games` games."""
    inner, rows = agent._agent, []
    for _ in range(games):
        agent.new_game()
        position = agent.start()
        while not position.is_over:
            move = agent.choose(position)  # Untimed, so that neither of the two pays for cold memory.
            fresh = agent.start(" ".join(position.history) or None)
            calls = [(inner.decide, Unpacked.of(position).states, agent._seeds), (agent.choose, fresh)]
            order = 1 if len(rows) % 2 else -1
            rows.append([milliseconds(*call) for call in calls[::order]][::order])
            position = position.play(move)
    return np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=20)
    games = parser.parse_args().games
    print("| Game | Agent | Positions | Search, ms | `choose`, ms | Added, ms: mean | Median |\n" + "|---" * 7 + "|")
    for game in GAMES:
        for spec in AGENTS:
            with ts.load_agent(spec, game=game) as agent:
                bare, whole = measure(agent, games).T
            figures = bare.mean(), whole.mean(), (whole - bare).mean(), statistics.median(whole - bare)
            print(f"| {game} | {spec} | {len(bare)} | " + " | ".join(f"{each:.3f}" for each in figures) + " |")


if __name__ == "__main__":
    main()
