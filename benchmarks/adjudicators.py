"""Time `sa` and `schrodinger` against snowdrop's adjudicators on one core, and time building whole quantum tables.

    python benchmarks/adjudicators.py [--skip-slow-peer]

Snowdrop's solver takes about a minute for its one board. Kernels are compiled before anything is timed.

For `sa`, both sides take 10,000 reads, and the ratio is adjusted to equal standard error.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Before NumPy loads.

import argparse
import tempfile
import time

import numpy as np
from measuring import peak_megabytes
from rich.console import Console
from rich.table import Table
from snowdrop_adjudicators import SchrodingerEquationAdjudicator, SimulatedAnnealingAdjudicator

from tangled_search.core.storage.files import HOME_VARIABLE
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import whole_table
from tangled_search.tangled.game.board import named_boards

BOARDS = named_boards()
READS = 10_000
MOSER_STATE = np.array([[3, 3, 2, 2, 1, 2, 2, 3, 3, 2, 2]], np.uint8)


def cpu_time(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def game_state(board, colouring):
    edges = [(u, v, int(colour)) for (u, v), colour in zip(board.edges, colouring, strict=True)]
    return {
        "num_nodes": board.vertices,
        "edges": edges,
        "graph_id": board.snowdrop_id,
        "player1_id": "red",
        "player2_id": "blue",
        "turn_count": len(edges),
        "current_player_index": 1,
        "player1_node": board.red,
        "player2_node": board.blue,
    }


def random_colourings(board, count):
    return np.random.default_rng(0).integers(1, 4, (count, len(board.edges)), dtype=np.uint8)


def sa_row(name, count):
    """Boards are scored one at a time, so that none shares its class's work with another.

    Snowdrop's reads are independent, so its variance is one read's variance divided by the number of reads. Our
    variance is measured from the scatter of our scores over seeds.
    """
    board = BOARDS[name]
    colourings = random_colourings(board, count)
    peer = SimulatedAnnealingAdjudicator()
    peer.setup(epsilon=board.epsilon, num_reads=READS)
    theirs, _ = cpu_time(lambda: [peer.adjudicate(game_state(board, colouring)) for colouring in colourings])
    ours = [make_adjudicator(f"sa:reads={READS},seed={seed}", board) for seed in range(40)]
    ours[0].scores(colourings)
    seconds, scores = cpu_time(lambda: [[sa.scores(row[None]).scores[0] for row in colourings] for sa in ours])
    reads = (ours[0].reads(colouring).astype(float) for colouring in colourings)
    their_variance = np.mean([((s[:, board.red] - s[:, board.blue]) * s.sum(axis=1)).var() for s in reads]) / READS
    variance_ratio = np.var(scores, axis=0, ddof=1).mean() / their_variance
    return f"sa, {name}", theirs / count, seconds / len(ours) / count, variance_ratio


def schrodinger_rows(skip_peer):
    board = BOARDS["moser"]
    make_adjudicator("schrodinger:anneal_ns=1", board).scores(MOSER_STATE)
    alone, result = cpu_time(make_adjudicator("schrodinger", board).scores, MOSER_STATE)
    whole, table = cpu_time(whole_table, make_adjudicator("schrodinger", board), 1)
    theirs = np.nan
    if not skip_peer:
        peer = SchrodingerEquationAdjudicator()
        peer.setup(epsilon=board.epsilon, anneal_time=board.anneal_ns)
        theirs, answer = cpu_time(peer.adjudicate, game_state(board, MOSER_STATE[0]))
        print(f"Moser board's score: snowdrop {answer['score']:.5f}, ours {result.scores[0]:.5f}")
    return [
        ("schrodinger, one moser board", theirs, alone, 1.0),
        ("schrodinger, per class in its table", theirs, whole / table.simulations, 1.0),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--skip-slow-peer", action="store_true", help="leave out snowdrop's Schrödinger solver")
    skip_peer = parser.parse_args().skip_slow_peer
    compiling, _ = cpu_time(whole_table, make_adjudicator("schrodinger:anneal_ns=1", BOARDS["k3"]), 1)

    tables = Table("Quantum table, 2 workers", "Classes", "Wall s", "CPU s", "Largest error", "Peak MB", box=None)
    for name in ("cube", "petersen"):
        start = time.perf_counter()
        seconds, table = cpu_time(whole_table, make_adjudicator("schrodinger", BOARDS[name]), 2)
        wall, peak_mb = time.perf_counter() - start, peak_megabytes()
        error = table.errors.max() / 1e6
        tables.add_row(name, str(table.simulations), f"{wall:.2f}", f"{seconds:.2f}", f"{error:.6f}", f"{peak_mb:.0f}")

    speeds = Table("CPU time per board", "snowdrop ms", "Ours ms", "Variance ratio", "Ratio at equal error", box=None)
    for work, theirs, ours, variance in [
        sa_row("petersen", 40),
        sa_row("mutant-c60", 20),
        *schrodinger_rows(skip_peer),
    ]:
        ratio = theirs / (ours * variance)
        speeds.add_row(work, f"{1000 * theirs:,.1f}", f"{1000 * ours:.2f}", f"{variance:.2f}", f"{ratio:,.0f}x")
    console = Console(width=120)
    console.print(speeds, "", tables, f"\nCompiling the default judge's kernels took {compiling:.1f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ[HOME_VARIABLE] = home
        main()
