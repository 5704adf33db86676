"""The base of adjudicators that pass boards on to an inner adjudicator, and report its spending as their own."""

from typing import Any

from tangled_search.tangled.adjudicators.base import Adjudicator, RemoteCall
from tangled_search.tangled.adjudicators.spending import spending_through


class Wrapper(Adjudicator):
    _inner: Adjudicator | None = None

    def _wrap(self, inner: Adjudicator) -> None:
        """Call this once `costly` is set."""
        self._inner = inner
        self.calls_hardware, self.only_judges = inner.calls_hardware, inner.only_judges
        if self.costly:
            self.spending = spending_through(self, inner)

    @property
    def usage(self) -> dict[str, Any]:
        return self._inner.usage if self._inner else {}

    def share_out(self, threads: int, call: RemoteCall | None = None) -> None:
        if self._inner:
            self._inner.share_out(threads, call)
