"""Place disjoint copies of a board on a solver's working graph, one qubit for each vertex."""

import json
import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import cached
from tangled_search.core.storage.files import write_json
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.hardware.solver import Solver
from tangled_search.tangled.game.board import Board

_PATCH_QUBITS_PER_VERTEX = 6
_PATCH_SECONDS = 1
_FURTHER_COPY_SECONDS = 5


def find_copies(board: Board, solver: Solver, most: int | None, seconds: int) -> Array:
    """int64 [copies, vertices]: the qubit of each vertex. Searched for once for each working graph."""
    qubits = sorted(map(int, solver.sampler.nodelist))
    couplers = sorted(sorted(map(int, coupler)) for coupler in solver.sampler.edgelist)

    def search(folder: Path) -> None:
        import networkx as nx

        source, free = board.as_networkx(), nx.empty_graph(qubits)
        free.add_edges_from(couplers)
        with task(f"Placing {board.name} on {solver.name}"):
            copies = list(islice(_copies(source, free, seconds), most))
        if not copies:
            raise InputError(
                f"{board.name} does not embed in {solver.name} with one qubit for each vertex, or no way was found in "
                f"embedding_seconds={seconds}. Chains of qubits would change the anneal, so they are not used. Try "
                "another solver, a longer search, or pimc."
            )
        write_json(folder / "copies.json", copies)

    key = {
        "solver": solver.name,
        "working_graph": fingerprint([qubits, couplers]),
        "graph": fingerprint([board.vertices, board.edges]),
        "most": most,
        "seconds": seconds,
        "search": "patches",
    }
    return np.array(json.loads((cached("embeddings", key, search) / "copies.json").read_bytes()), np.int64)


def _copies(source: Any, free: Any, seconds: int) -> Iterator[list[int]]:
    """Find copies and remove them from `free`: in small patches for up to half the time, then in all that is left.

    Setting up a search of a whole chip takes a second, whereas a patch takes a millisecond.
    """
    began, found = time.monotonic(), False
    for qubit in list(free):
        if time.monotonic() - began > seconds / 2:
            break
        if qubit in free:
            patch = _patch(free, qubit, _PATCH_QUBITS_PER_VERTEX * len(source))
            if copy := _take_copy(source, free, patch, _PATCH_SECONDS):
                found = True
                yield copy
    while (left := math.ceil(began + seconds - time.monotonic())) > 0 or not found:
        limit = min(left, _FURTHER_COPY_SECONDS) if found else max(left, 1)
        if not (copy := _take_copy(source, free, list(free), limit)):
            return
        found = True
        yield copy


def _patch(free: Any, centre: int, size: int) -> list[int]:
    """About `size` qubits, the nearest to `centre`."""
    patch = [centre]
    for qubit in patch:
        if len(patch) >= size:
            break
        patch += sorted(free[qubit].keys() - patch)
    return patch


def _take_copy(source: Any, free: Any, qubits: list[int], seconds: int) -> list[int]:
    """The qubit of each vertex, chosen among `qubits` and removed from `free`. Empty if no way is found."""
    from minorminer.subgraph import find_subgraph

    stop_if_cancelled()
    if len(qubits) < len(source):
        return []
    places = find_subgraph(source, free.subgraph(qubits).copy(), timeout=seconds, seed=0)
    free.remove_nodes_from(places.values())
    return [int(places[vertex]) for vertex in sorted(places)]
