"""Place disjoint copies of a board on a solver's working graph, one qubit for each vertex."""

import json
from pathlib import Path

import numpy as np

from tangled_search.adjudication.hardware.solver import Solver
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import cached
from tangled_search.core.storage.files import write_json
from tangled_search.games.tangled.board import Board


def find_copies(board: Board, solver: Solver, most: int | None, seconds: int) -> Array:
    """int64 [copies, vertices]: the qubit of each vertex. Searched for once for each working graph."""
    qubits = sorted(map(int, solver.sampler.nodelist))
    couplers = sorted(sorted(map(int, coupler)) for coupler in solver.sampler.edgelist)

    def search(folder: Path) -> None:
        import networkx as nx
        from minorminer.utils.parallel_embeddings import find_multiple_embeddings

        source, target = nx.empty_graph(board.vertices), nx.empty_graph(qubits)
        source.add_edges_from(board.edges)
        target.add_edges_from(couplers)
        with task(f"Placing {board.name} on {solver.name}"):
            # The outer limit is checked only between searches, so each search needs its own.
            copies = find_multiple_embeddings(
                source, target, max_num_emb=most, timeout=seconds, embedder_kwargs={"timeout": seconds, "seed": 0}
            )
        if not copies:
            raise InputError(
                f"{board.name} does not embed in {solver.name} with one qubit for each vertex, or no way was found in "
                f"embedding_seconds={seconds}. Chains of qubits would change the anneal, so they are not used. Try "
                "another solver, a longer search, or pimc."
            )
        rows = [[int(copy[vertex]) for vertex in range(board.vertices)] for copy in copies]
        write_json(folder / "copies.json", rows)

    key = {
        "solver": solver.name,
        "working_graph": fingerprint([qubits, couplers]),
        "graph": fingerprint([board.vertices, board.edges]),
        "most": most,
        "seconds": seconds,
    }
    return np.array(json.loads((cached("embeddings", key, search) / "copies.json").read_bytes()), np.int64)
