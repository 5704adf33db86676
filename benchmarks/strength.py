"""How well the learners play after their default training, at 100 leaves a move.

python benchmarks/strength.py [GAME...]

Each model that is not in the cache takes about a minute of one core.

Each learner plays `mcts` for 1,000 games, or 400 on Hex.
"""

import sys

from rich.console import Console
from rich.table import Table

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.matches.context import Context
from tangled_search.matches.executor import open_executor

LEARNERS = ["alphazero", "descent", "exit", "reinforce"]
GAMES = {"cube": 1000, "moser": 1000, "hex:size=5": 400}


def rating(result):
    return result.lead.in_table()


def main():
    table = Table("Game", "Agent", "Games", "CPU s", "Elo against mcts", "Against itself untrained", box=None)
    for game in sys.argv[1:] or GAMES:
        context = Context(game, None, 0, None)
        with open_executor(None, context.workers) as executor:
            executor.make_ready([make_agent(name, context.judge) for name in LEARNERS])
        for name in LEARNERS:
            agent = f"{name}:budget=100"
            matches = [
                ts.duel(agent, opponent, game=game, games=GAMES.get(game, 400), positions=0, seeds=1)
                for opponent in ("mcts:budget=100", f"{agent},train.games=0")
            ]
            model = matches[0].agents[0].model
            table.add_row(game, name, f"{model.games:,}", f"{model.cpu_seconds:.0f}", *map(rating, matches))
    Console(width=140).print(table)


if __name__ == "__main__":
    with ts.show_progress():
        main()
