"""How close is `mps` to the exact simulation, how much faster is it, and does it converge on a large board?

    python benchmarks/mps.py [exact] [large] [--boards N]

Both simulations use their defaults and score the same uniformly random boards, one at a time on one thread, with an
empty store. `exact` also has boards with no grey edge, which are the hardest for both. `large` is mutant-c60.
"""

import argparse
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
from measuring import peak_megabytes, use_home

from tangled_search.cli.terminal import say, show_table
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.registry import make_adjudicator

GRAPHS = {
    "Möbius-Kantor, 16": nx.moebius_kantor_graph(),
    "4x4 grid, 16": nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4)),
    "Pappus, 18": nx.pappus_graph(),
    "dodecahedron, 20": nx.dodecahedral_graph(),
}


def measure(spec, board, colourings):
    """float64 [3, boards]: the scores, their errors and the CPU seconds of each."""
    rows = []
    for colouring in colourings:
        adjudicator, start = make_adjudicator(spec, board), time.process_time()
        scores, errors = adjudicator.scores(colouring[None])
        rows.append((scores[0], errors[0], time.process_time() - start))
    return np.transpose(rows)


def board_of(graph):
    """A board on which red owns vertex 0, and blue owns the vertex furthest from it."""
    distances = nx.shortest_path_length(graph, 0)
    graph = nx.Graph(graph, red=0, blue=max(distances, key=distances.get), anneal_ns=40)
    return make_game(graph).board


def against_exact(count):
    cases = [(name, graph, 1, count) for name, graph in GRAPHS.items()]
    cases.append(("dodecahedron, no grey", nx.dodecahedral_graph(), 2, count // 5))
    for name, graph, lowest, boards in cases:
        board = board_of(graph)
        colourings = np.random.default_rng(17).integers(lowest, 4, (boards, len(board.edges)), dtype=np.uint8)
        (ours, errors, seconds), (exact, exact_errors, exact_seconds) = (
            measure(spec, board, colourings) for spec in ("mps", "schrodinger")
        )
        wrong = np.abs(ours - exact)
        counts = (boards, np.sum(wrong <= 0.05), np.sum(wrong <= errors + exact_errors))
        figures = (f"{wrong.max():.4f}", f"{errors.max():.3f}", f"{seconds.mean():.2f}", f"{exact_seconds.mean():.2f}")
        yield name, *map(str, counts), *figures, f"{exact_seconds.sum() / seconds.sum():.1f}"


def show_large(count):
    board = make_game("mutant-c60").board
    colourings = np.random.default_rng(17).integers(1, 4, (count, len(board.edges)), dtype=np.uint8)
    scores, errors, seconds = measure("mps", board, colourings)
    rows = zip(scores, errors, seconds, strict=True)
    show_table(["score", "error", "CPU s"], ([f"{a:+.3f}", f"{b:.3f}", f"{c:.1f}"] for a, b, c in rows))
    peak = peak_megabytes()
    say(f"{np.sum(errors <= 0.1)} converged, in a median of {np.median(seconds):.1f} s. Peak memory: {peak:.0f} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["exact", "large"])
    parser.add_argument("--boards", type=int, default=25, help="random boards of each graph")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        use_home(Path(scratch, "home"))
        ring = board_of(nx.cycle_graph(15))
        for spec in ("mps", "schrodinger"):  # Compiles.
            make_adjudicator(spec, ring).adjudicate(np.full((1, 15), 3))
        if "large" in arguments.parts:
            show_large(arguments.boards)
        if "exact" in arguments.parts:
            headings = ["graph", "boards", "within 0.05", "covered", "worst", "largest stated", "mps s", "exact s"]
            show_table([*headings, "ratio"], against_exact(arguments.boards))


if __name__ == "__main__":
    main()
