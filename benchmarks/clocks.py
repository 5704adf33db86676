"""Does a timed agent use its allotted time, and do the same work per move, in short matches and in long ones?

    python benchmarks/clocks.py [--seconds 0.002] [--game hex:size=9] [AGENT ...]

Each agent plays `random` in a match of 400 games, with five matches of 4 games before it and five after.
The networks are untrained, since an untrained network takes as long to evaluate as a trained one.
"""

import argparse

from rich.console import Console
from rich.table import Table

import tangled_search as ts
from tangled_search.agents.registry import given_training

UNTRAINED = "train.games=0,network=sparse"
AGENTS = [
    "mcts:",
    "mcts:rave=true",
    "mcts:reuse_tree=true",
    "alphabeta:",
    *(f"{method}:{UNTRAINED}" for method in ("alphazero", "exit", "descent")),
]


def per_move(sides, what):
    return sum(getattr(side, what) for side in sides) / sum(side.moves for side in sides)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--seconds", type=float, default=0.002)
    parser.add_argument("--game", default="hex:size=9")
    parser.add_argument("--games", type=int, default=400)
    options = parser.parse_args()
    table = Table("agent", "time, short", "long", "leaves a move, short", "long", "ratio", "short ones within 25%")
    for agent in options.agents:
        spec = f"{agent}{',' if ':' in agent else ':'}seconds={options.seconds}"
        if given_training(agent) is not None:
            spec += ",train.seed=0"
        short = [
            ts.duel(spec, "random", game=options.game, games=games, positions=0, seed=seed, seeds=1).agents[0]
            for seed, games in enumerate([4] * 5 + [options.games] + [4] * 5)
        ]
        long = [short.pop(5)]
        shares = [f"{per_move(sides, 'cpu_seconds') / options.seconds:.0%}" for sides in (short, long)]
        few, many = (per_move(sides, "evaluations") for sides in (short, long))
        near = sum(abs(per_move([side], "evaluations") / many - 1) < 0.25 for side in short)
        name = agent.replace(UNTRAINED, "").rstrip(":,")
        table.add_row(name, *shares, f"{few:,.0f}", f"{many:,.0f}", f"{few / many:.2f}", f"{near} of {len(short)}")
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
