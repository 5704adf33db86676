"""An adjudicator's work on a cluster: the classes of a table, and slow simulations."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tangled_search.core.arrays import Array
from tangled_search.core.registry import OWN
from tangled_search.core.remote import FileToSend, Remote
from tangled_search.core.storage.files import user_path
from tangled_search.games.referee import Referee
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import SpinMeasurement
from tangled_search.tangled.adjudicators.classes.orbits import OrbitEstimate, Orbits
from tangled_search.tangled.adjudicators.tables.table_files import TABLE_NAME, imported_path

_FILE_KEYS = ("path", "schedule")  # The keys that name a file in the built-in adjudicators' specs.


class RemoteClasses(ClassAdjudicator):
    """Stands in for a referee's adjudicator while a table is built, and has workers score the classes of boards."""

    def __init__(self, referee: Referee, local: Any, remote: Remote) -> None:
        super().__init__(local.board, local.settings, local.label)
        self.sampled, self.classifier = local.sampled, local.classifier
        self._referee, self._local, self._remote = referee, local, remote

    @property
    def identity(self) -> dict[str, Any]:
        return self._local.identity

    @property
    def seconds_per_class(self) -> float:
        return self._local.seconds_per_class

    def measure(self, problems: list[IsingProblem]) -> Iterator[SpinMeasurement]:
        return self._local.measure(problems)

    def estimates(
        self, representatives: Array, owners: list[Array], *, all_pairs: bool = False
    ) -> Iterator[tuple[Orbits, OrbitEstimate]]:
        return iter(self._remote.call(_estimates, [self._referee], representatives, owners, all_pairs))


def _estimates(referee: Any, representatives: Array, owners: list[Array], all_pairs: bool) -> list[Any]:
    return list(referee.adjudicator.estimates(representatives, owners, all_pairs=all_pairs))


@contextmanager
def simulating_on(adjudicator: Adjudicator, remote: Remote, local_threads: int) -> Iterator[None]:
    adjudicator.share_out(remote.threads, lambda function, *arguments: remote.call(function, (), *arguments))
    try:
        yield
    finally:
        adjudicator.share_out(local_threads)


def with_paths(spec: Mapping[str, Any]) -> dict[str, Any]:
    """An adjudicator's spec, with a `FileToSend` for each file that it names."""
    found = dict(spec)
    for key, value in spec.items():
        if isinstance(value, Mapping):
            found[key] = with_paths(value)
        elif key in _FILE_KEYS and value is not None and spec.get("name") != OWN:
            is_imported = not user_path(value).is_file() and TABLE_NAME.fullmatch(str(value))
            found[key] = FileToSend(imported_path(str(value)) if is_imported else user_path(value))
    return found
