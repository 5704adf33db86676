"""Wrap a method so that each class is paid for at most once, only when needed, and within a cap."""

import threading
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

from tangled_search.adjudication.base import Adjudication, Expense, Scores, owners_in
from tangled_search.adjudication.classes.by_class import ClassAdjudicator, Problem
from tangled_search.adjudication.classes.classifier import Classifier, classifier_for
from tangled_search.adjudication.classes.measurements import Measurement
from tangled_search.adjudication.classes.orbits import Estimate, Scorer, score_members
from tangled_search.adjudication.costly.store import Store, store_path
from tangled_search.adjudication.memory import BoundedCache
from tangled_search.adjudication.wrapper import Wrapper
from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.specs import Settings
from tangled_search.core.workers import charge, cpu_seconds, run_blocks

_CACHE_BYTES = 64_000_000


class CallsExhaustedError(TangledSearchError):
    """`max_calls` has been spent, and a board needs another."""


class CapSettings(Settings):
    max_calls: int | None = Field(None, ge=0)
    """The most classes of boards that one command may pay for. Results already in the store are free."""


class Paid(Wrapper, ClassAdjudicator):
    """A costly `method` behind the store and the cap.

    With `use_gauge` false, boards share a call only if an automorphism that fixes the owners relates them.
    """

    costly = True

    def __init__(self, method: ClassAdjudicator, max_calls: int | None, *, use_gauge: bool = True) -> None:
        super().__init__(method.board, method.settings, method.label)
        self.method = method
        self.max_calls = max_calls
        self._wrap(method)
        self.sampled = method.sampled
        self.largest_unowned_component = method.largest_unowned_component
        self._use_gauge = use_gauge
        self._path = store_path()
        self._recent = BoundedCache[Measurement](_CACHE_BYTES)
        self._calls = 0
        self._thread = threading.local()
        self._lock = threading.Lock()

    @property
    def identity(self) -> dict[str, Any]:
        return self.method.identity

    @property
    def limits(self) -> list[Any]:
        return [self.max_calls]

    @property
    def usage(self) -> dict[str, Any]:
        return {"calls": self._calls, "max_calls": self.max_calls, **self.method.usage}

    @property
    def calls_here(self) -> int:
        return getattr(self._thread, "calls", 0)

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        return self.method.converged(colourings, owners, errors)

    @property
    def seconds_per_class(self) -> float:
        return self.method.seconds_per_class

    def expense(self, colourings: Array) -> Expense:
        return Expense(0.0, self.method.expense(colourings).board_seconds)

    @cached_property
    def classifier(self) -> Classifier:
        return classifier_for(self.board, self._use_gauge)

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        colourings = self.checked(colourings)
        results = np.zeros((2, len(colourings)))
        needed = self._problems(colourings, owners, correlations=False)
        rows = np.concatenate([np.empty(0, np.int64), *(rows for rows, _ in needed)])
        results[:, rows] = self._score(self.classify(colourings[rows]), None, owners_in(owners, rows))
        self.method.note_scores(colourings, results[1])
        return Scores(*results)

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        result = super().adjudicate(colourings, owners)
        self.method.note_scores(self.checked(colourings), result.errors)
        return result

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        needed = [problem for _, problem in self._problems(colourings, owners, correlations)]
        calls = sum(self._look_up(problem) is None for problem in needed)
        return {"calls": calls, "stored": len(needed) - calls, **self.method.quote(calls)}

    def is_free(self, colourings: Array, owners: Array | None = None, *, correlations: bool) -> Array:
        """bool [boards]: whether each one's score, or all its `correlations`, can be had without another call."""
        free = np.ones(len(colourings), np.bool_)
        for rows, problem in self._problems(colourings, owners, correlations):
            free[rows] = self._look_up(problem) is not None
        return free

    def needs(
        self, colourings: Array, owners: Array | None = None, *, correlations: bool = False
    ) -> Iterator[tuple[Array, bytes]]:
        """For each answer that these boards need, stored or not: their rows, and its key (couplings first)."""
        for rows, problem in self._problems(colourings, owners, correlations):
            yield rows, _key(problem)

    def note_verdicts(self, cheap: dict[str, Any], colourings: Array, owners: Array, *winners: Array) -> None:
        """Record each board's two winners: by the adjudicator whose identity is `cheap`, and by this one."""
        self._store.add_verdicts(cheap, self.board.epsilon, colourings, owners, *winners)

    def measure(self, problems: list[Problem]) -> Iterator[Measurement]:
        def answer(problem: Problem) -> tuple[Measurement, int, float]:
            calls, start = self.calls_here, cpu_seconds()
            return self._look_up(problem) or self._buy(problem), self.calls_here - calls, cpu_seconds() - start

        # Near the cap, problems go one at a time, so that the earliest are bought and none is left half done.
        is_near_cap = self.max_calls is not None and self._calls + len(problems) > self.max_calls
        threads = 1 if is_near_cap else max(1, min(self.method.threads, len(problems)))
        for measurement, calls, seconds in run_blocks(answer, map(self._widen, problems), threads, ahead=len(problems)):
            if threads > 1:  # Charge the calling thread for what the worker threads spent.
                self._thread.calls = self.calls_here + calls
                charge(seconds)
            yield measurement

    @cached_property
    def _store(self) -> Store:
        # Correlations do not depend on who owns what, so boards that differ only in their owners share results.
        return Store(self._path, {"graph": self.board.graph, "adjudicator": self.method.provenance()})

    def _problems(self, colourings: Array, claims: Array | None, correlations: bool) -> Iterator[tuple[Array, Problem]]:
        """For each class with anything to measure: the rows that need a measurement, and the problem to measure.

        Unless `correlations` are wanted, a board needs none if symmetry fixes its score at 0.
        """
        classes = self.classify(colourings)
        owners = self.owners(classes, claims)
        results = np.empty((2, len(owners)), np.int64)
        for couplings, rows in zip(classes.representatives, classes.members, strict=True):
            problem, orbits = self.pose(couplings, owners[rows], all_pairs=correlations)
            count = len(orbits.starts) - 1
            if not correlations:
                unknown = Estimate(np.zeros(count, np.int64), np.ones(count), np.empty((count, 0)), 0.0)
                score_members(Scorer.of(orbits, unknown), rows, classes.gauges, owners, results)
                if len(rows := rows[results[1, rows] > 0]):
                    problem = self.pose(couplings, owners[rows])[0]
            if count and len(rows):
                yield rows, self._widen(problem)

    def _widen(self, problem: Problem) -> Problem:
        """Add the small components that hold no owner, so that one answer serves other members of the class."""
        return problem._replace(wanted=self.with_small_components(problem.components, problem.wanted))

    def _look_up(self, problem: Problem) -> Measurement | None:
        key = _key(problem)
        if (result := self._recent.get(key)) is None and (stored := self._store.get(key)) is not None:
            result = self.method.interpret(problem, stored)
            self._recent.put(key, result, len(key) + sum(200 + array.nbytes for array in result))
        return result

    def _buy(self, problem: Problem) -> Measurement:
        store, key = self._store, _key(problem)
        with store.claim(key):
            result = store.get(key)
            if result is None:
                self._require_call(spend=False)
                self.method.prepare()
                self._require_call(spend=True)
                result = self.method.measure_in_parts(problem, store.parts(key), partial(store.add_part, key))
                store.put(key, self.classifier.kind, result)
        return self.method.interpret(problem, result)

    def _require_call(self, *, spend: bool) -> None:
        with self._lock:
            if self.max_calls is not None and self._calls >= self.max_calls:
                raise CallsExhaustedError(
                    f"{self.label!r} has used its max_calls={self.max_calls}, and another board needs a call. Every "
                    f"result so far is kept in {self._path}. Run again to go on from there, raise max_calls, or use "
                    "hybrid with on_exhausted=cheap."
                )
            self._calls += spend
        self._thread.calls = self.calls_here + spend


def _key(problem: Problem) -> bytes:
    return problem.couplings.tobytes() + (b"" if problem.wanted.all() else np.packbits(problem.wanted).tobytes())
