"""How often do the classical adjudicators name the same winner as `schrodinger`, and at what cost?

    python benchmarks/agreement.py [--boards N]

`sa` and `sa-exact` are compared on every finished board. `pimc` is too slow for that, so all three are also compared
on the same N uniformly random boards. Cost is CPU time for one board scored alone.
"""

import argparse
import math
import time

import numpy as np
from rich.console import Console
from rich.table import Table

from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import table_indices, whole_table

TIMED_BOARDS = 10


def milliseconds_per_board(spec, board, colourings):
    make_adjudicator(spec, board).scores(colourings[:1])  # Compiles and imports.
    start = time.process_time()
    for colouring in colourings:
        make_adjudicator(spec, board).scores(colouring[None])
    return 1000 * (time.process_time() - start) / len(colourings)


def rows(name, count):
    game = make_game(name)
    colourings = np.random.default_rng(0).integers(1, 4, (count, len(game.board.edges)), dtype=np.uint8)
    quantum = whole_table(make_adjudicator("schrodinger", game.board)).scores
    truth = quantum[table_indices(colourings)]
    for spec in ("schrodinger", "sa", "sa-exact", "pimc"):
        adjudicator = make_adjudicator(spec, game.board)
        everywhere = "-"
        if spec != "pimc":
            everywhere = f"{np.mean(game.results(whole_table(adjudicator).scores) == game.results(quantum)):.1%}"
        scores = millionths(adjudicator.scores(colourings).scores)
        same = np.mean(game.results(scores) == game.results(truth))
        sample = f"{same:.0%} ± {math.sqrt(same * (1 - same) / count):.0%}"
        distance = math.sqrt(np.mean(((scores - truth) / 1e6) ** 2))
        cost = milliseconds_per_board(spec, game.board, colourings[:TIMED_BOARDS])
        yield name, spec, everywhere, sample, f"{distance:.2f}", f"{cost:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--boards", type=int, default=200, help="random boards of each graph")
    count = parser.parse_args().boards
    headings = ("Same winner, all boards", f"On {count} (± s.e.)", "RMS score difference", "ms per board")
    table = Table("Board", "Adjudicator", *headings, box=None)
    for name in ("moser", "cube", "petersen"):
        for row in rows(name, count):
            table.add_row(*row)
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
