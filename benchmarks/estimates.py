"""Compare what a dry run expects with the CPU time that the work then takes, on one worker.

python benchmarks/estimates.py
"""

import tempfile

import networkx as nx

import tangled_search as ts
from tangled_search.cli.terminal import show_table
from tangled_search.core.workers import cpu_seconds

C60 = {"game": "mutant-c60"}
WORK = [
    (ts.duel, ["mcts", "random"], C60 | {"games": 2}),
    (
        ts.duel,
        ["mcts:budget=2", "random"],
        {"game": nx.Graph(nx.grid_2d_graph(4, 4), name="4x4"), "judge": "schrodinger", "games": 2},
    ),
    (ts.duel, ["alphazero:train.games=0", "descent:train.games=0"], C60 | {"games": 4}),
    (ts.duel, ["mcts:budget=50000", "alphabeta:budget=200000"], {"game": "cube", "games": 200, "positions": 0}),
    (ts.duel, ["mcts:budget=5000", "mcts"], {"game": "hex:size=9", "games": 200}),
    (ts.audit, ["mcts:budget=20000"], {"game": "cube", "positions": 2000}),
    (ts.train, ["descent"], C60 | {"games": 20}),
    (ts.train, ["exit"], C60 | {"games": 200}),
    (ts.train, ["alphazero:network=sparse"], {"game": "hex:size=7", "games": 2000, "measures": 0}),
]


def row(command, agents, options):
    with tempfile.TemporaryDirectory() as folder:
        options = options | {"workers": 1} | ({"out": folder} if command is ts.train else {})
        before = cpu_seconds()
        expected, start = ts.estimate(command, *agents, **options).cpu_seconds, cpu_seconds()
        game = command(*agents, **options).game
        taken = cpu_seconds() - start
    figures = f"{expected:.1f}", f"{taken:.1f}", f"{expected / taken:.2f}", f"{start - before:.1f}"
    return [" ".join([command.__name__, *agents]), game, *figures]


if __name__ == "__main__":
    headings = ["work", "game", "expected s", "taken s", "ratio", "dry run s"]
    show_table(headings, [row(*work) for work in WORK], left=(0, 1))
