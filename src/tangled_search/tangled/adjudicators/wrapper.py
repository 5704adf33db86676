"""The base of adjudicators that pass boards on to an inner adjudicator, and report its spending as their own."""

from typing import Any

from tangled_search.core.storage.ledger import Ledger
from tangled_search.tangled.adjudicators.base import Adjudicator, RemoteCall


class Wrapper(Adjudicator):
    _inner: Adjudicator | None = None

    def _wrap(self, inner: Adjudicator) -> None:
        self._inner = inner
        self.calls_hardware, self.only_judges = inner.calls_hardware, inner.only_judges

    @property
    def usage(self) -> dict[str, Any]:
        return self._inner.usage if self._inner else {}

    @property
    def ledgers(self) -> dict[str, Ledger]:
        return self._inner.ledgers if self._inner else {}

    def demand_limit(self) -> None:
        if self._inner:
            self._inner.demand_limit()

    @property
    def lacks_limit(self) -> bool:
        return self._inner.lacks_limit if self._inner else False

    @property
    def limits(self) -> list[Any]:
        return self._inner.limits if self._inner else []

    def quote(self, calls: int) -> dict[str, Any]:
        return self._inner.quote(calls) if self._inner else {}

    def share_out(self, threads: int, call: RemoteCall | None = None) -> None:
        if self._inner:
            self._inner.share_out(threads, call)
