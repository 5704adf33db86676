"""The runner that a command asks for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from tangled_search.matches.executor import Runner


@contextmanager
def open_runner(cluster: str | None, workers: int) -> Iterator[Runner]:
    """A runner on the Dask scheduler at the address `cluster`, or with None on this machine's threads."""
    if cluster is None:
        with closing(Runner(workers)) as runner:
            yield runner
        return
    from tangled_search.matches.cluster.connection import connect
    from tangled_search.matches.cluster.executor import ClusterRunner

    with connect(cluster) as connection, closing(ClusterRunner(connection, workers)) as runner:
        yield runner
