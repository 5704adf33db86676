"""The runner that a command asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from tangled_search.arena.cluster.runner import Runner


@contextmanager
def open_runner(cluster: str | None, workers: int) -> Iterator[Runner]:
    """`cluster` is the address of a Dask scheduler."""
    if cluster is None:
        yield Runner(workers)
        return
    from tangled_search.arena.cluster.cluster_runner import ClusterRunner
    from tangled_search.arena.cluster.connection import connect

    with connect(cluster) as connection:
        yield ClusterRunner(connection, workers)
