"""What the cache holds, and clearing it."""

from collections.abc import Iterable
from dataclasses import dataclass

from tangled_search.core.errors import unknown
from tangled_search.core.storage.eviction import KINDS, LIMIT_VARIABLE, entries, remove, size_limit
from tangled_search.core.storage.files import cache_folder
from tangled_search.core.units import format_bytes
from tangled_search.core.version import VERSION
from tangled_search.results.description import Description, Finding, Note, Section
from tangled_search.results.tabular import Tables, Tabular, keyed_rows


@dataclass(frozen=True)
class KindSize:
    """How much of the cache one kind of entry takes."""

    entries: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class CacheResult(Tabular):
    path: str
    bytes: int
    limit_bytes: int
    kinds: dict[str, KindSize]
    kept_models: dict[str, list[str]]  # For each model that is never evicted, the runs that have no copy of it.
    freed_bytes: int
    version: str

    def describe(self) -> Description:
        if self.freed_bytes:
            yield f"Freed {format_bytes(self.freed_bytes)}."
        yield Finding(f"{self.path} holds {format_bytes(self.bytes)}, of at most {format_bytes(self.limit_bytes)}.")
        kinds = self.kinds.items()
        yield Section([{"kind": kind, "entries": f"{n.entries:,}", "size": format_bytes(n.bytes)} for kind, n in kinds])
        if self.kept_models:
            yield f"Models that are kept because a run has no copy of them: {len(self.kept_models):,}. The runs:"
            yield from sorted({Note(f"  {run}") for runs in self.kept_models.values() for run in runs})
        yield Note(f"{LIMIT_VARIABLE} sets the limit.")

    def _tables(self) -> Tables:
        return {"kinds": keyed_rows("kind", self.kinds)}


def show_cache() -> CacheResult:
    return _summary(0)


def clear_cache(kinds: str | Iterable[str] = (), *, models_of_runs: bool = False) -> CacheResult:
    """Remove entries of these kinds, or of all. A model that a run has no copy of goes only with `models_of_runs`."""
    chosen = [kind.lower() for kind in ([kinds] if isinstance(kinds, str) else kinds)] or KINDS
    for kind in set(chosen) - set(KINDS):
        raise unknown("kind of cache entry", kind, KINDS)
    unwanted = [entry for entry in entries() if entry.kind in chosen and (models_of_runs or not entry.runs)]
    return _summary(sum(entry.size for entry in unwanted if remove(entry)))


def _summary(freed: int) -> CacheResult:
    held = entries()
    sizes = {kind: [entry.size for entry in held if entry.kind == kind] for kind in KINDS}
    return CacheResult(
        path=str(cache_folder()),
        bytes=sum(entry.size for entry in held),
        limit_bytes=size_limit(),
        kinds={kind: KindSize(len(each), sum(each)) for kind, each in sizes.items() if each},
        kept_models={str(entry.path): entry.runs for entry in held if entry.runs},
        freed_bytes=freed,
        version=VERSION,
    )
