"""How time and memory grow with ten times the budget, the batch and the board: python benchmarks/growth.py

The usual board is the cube, and the large one is a ring ladder with ten times its vertices and edges. A search decides
200 positions from the first half of random games, at a budget of 200. The networks are the defaults, untrained:
`patterns` on the usual board, and `graph` on the large one.

Searches score a finished board by a sum over its edges, so that their rows include no adjudicator's cost. `sa` scores
200 random finished boards one at a time, so that none shares a simulation, and its budget is 10,000 reads.

Each cell of the table is measured in its own process, on one core. Memory is what the work adds to the process's peak.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import networkx as nx
import numpy as np
from measuring import peak_megabytes

from tangled_search.agents.registry import make_agent
from tangled_search.core.seeds import draw_seeds
from tangled_search.games.base import Outcomes
from tangled_search.games.openings import random_cuts
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.game.rules import GREY, PURPLE

UNTRAINED = "train.games=0,device=cpu"
READS_PER_LEAF = 50  # At the usual budget of 200, this gives `sa` its default of 10,000 reads.


class Size(NamedTuple):
    budget: int = 200
    batch: int = 200
    rungs: int = 4  # A ring ladder with four rungs is the cube.


USUAL, SMALLEST = Size(), Size(budget=10, batch=2)
LARGER = {"Budget": Size(budget=2000), "Batch": Size(batch=2000), "Board": Size(rungs=40)}


class SumReferee(Referee):
    """Green edges add to red's score, each with a random weight, and purple ones take away from it."""

    adjudicator = SimpleNamespace(sampled=False)  # `alphabeta` asks whether a Tangled referee's scores are sampled.

    def __init__(self, game):
        super().__init__(game)
        self._weights = np.random.default_rng(0).normal(size=len(game.board.edges))

    @property
    def identity(self):
        return {"name": "sum"}

    def outcomes(self, states):
        scores = np.array([0, 0, 1, -1])[self.game.colourings(states)] @ self._weights
        return Outcomes(np.sign(scores), scores)


def searching(spec, game, size, rng):
    agent = make_agent(f"{spec},budget={size.budget}", SumReferee(game))
    agent.prepare()
    seeds = draw_seeds(rng, size.batch)
    return partial(agent.decide, random_cuts(game, rng.random(size.batch) / 2, seeds), seeds)


def annealing(game, size, rng):
    adjudicator = make_adjudicator(f"sa:reads={READS_PER_LEAF * size.budget}", game.board)
    colourings = rng.integers(GREY, PURPLE, (size.batch, 1, len(game.board.edges)), np.uint8, endpoint=True)
    return lambda: [adjudicator.scores(colouring) for colouring in colourings]


# Each makes its inputs, and returns a function that does the work once.
WORKS = {
    "mcts": partial(searching, "mcts:"),
    "alphabeta": partial(searching, "alphabeta:"),
    "alphazero": partial(searching, f"alphazero:{UNTRAINED}"),
    "alphazero:search=gumbel": partial(searching, f"alphazero:search=gumbel,{UNTRAINED}"),
    "exit": partial(searching, f"exit:{UNTRAINED}"),
    "descent": partial(searching, f"descent:{UNTRAINED}"),
    "sa": annealing,
}


def measure(name, size, least_seconds):
    """The mean CPU seconds of the work, which is repeated on new inputs for `least_seconds`, and its megabytes."""
    game, rng = make_game(nx.circular_ladder_graph(size.rungs)), np.random.default_rng(0)
    WORKS[name](game, SMALLEST, rng)()  # Compiles or loads the kernels, and makes the network.
    seconds, megabytes = [], None
    while not seconds or sum(seconds) < least_seconds:
        work = WORKS[name](game, size, rng)
        before, start = peak_megabytes(), time.process_time()
        work()
        seconds.append(time.process_time() - start)
        if megabytes is None:
            megabytes = peak_megabytes() - before
    return sum(seconds) / len(seconds), megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=WORKS, nargs="+", default=list(WORKS), metavar="WORK")
    parser.add_argument("--seconds", type=float, default=2.0, help="the least CPU time for a cell")
    options = parser.parse_args()
    print(f"| Work | Usual | {' | '.join(f'{what} × 10' for what in LARGER)} |\n{'|---' * (2 + len(LARGER))}|")
    for name in options.only:
        measure(name, SMALLEST, 0)  # Here, so that the forked processes have nothing to import or compile.
        costs = []
        for size in (USUAL, *LARGER.values()):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                costs.append(process.submit(measure, name, size, options.seconds).result())
        (usual, megabytes), *larger = costs
        cells = [f"{usual:.3g} s, {megabytes:.0f} MB", *(f"× {each / usual:.1f}, {mb:.0f} MB" for each, mb in larger)]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
