"""Does a timed agent take its time, and do the same work, in a short match and in a long one?

    python benchmarks/clocks.py [--seconds 0.002] [--game hex:size=9] [AGENT ...]

Each agent plays `random` in 4 games and then in 400. The networks are untrained, which costs the same.
"""

import argparse

from rich.console import Console
from rich.table import Table

import tangled_search as ts

UNTRAINED = "train.games=0,device=cpu"
AGENTS = [
    "mcts:",
    "mcts:rave=true",
    "mcts:reuse_tree=true",
    "alphabeta:",
    *(f"{method}:{UNTRAINED}" for method in ("alphazero", "exit", "descent")),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--seconds", type=float, default=0.002)
    parser.add_argument("--game", default="hex:size=9")
    parser.add_argument("--games", type=int, default=400)
    options = parser.parse_args()
    table = Table("agent", "time, 4 games", f"{options.games} games", "leaves a move, 4", str(options.games), "ratio")
    for agent in options.agents:
        spec = f"{agent}{',' if ':' in agent else ':'}seconds={options.seconds}"
        sides = [
            ts.duel(spec, "random", game=options.game, games=games, positions=0).agents[0]
            for games in (4, options.games)
        ]
        shares = [f"{side.cpu_seconds / side.moves / options.seconds:.1%}" for side in sides]
        few, many = (side.evaluations / side.moves for side in sides)
        name = agent.replace(UNTRAINED, "").rstrip(":,")
        table.add_row(name, *shares, f"{few:,.1f}", f"{many:,.1f}", f"{many / few:.2f}")
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
