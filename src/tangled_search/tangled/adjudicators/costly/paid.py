"""Wrap a method so that each class is paid for at most once, only when needed, and within a cap."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.storage.ledger import Ledger, Outcome, also_charged
from tangled_search.core.workers import charge, cpu_seconds, run_blocks
from tangled_search.games.spending import missing_limit
from tangled_search.tangled.adjudicators.base import Adjudication, Adjudicator, Scores, owners_in
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.classifier import Classifier, classifier_for
from tangled_search.tangled.adjudicators.classes.measurements import SpinMeasurement
from tangled_search.tangled.adjudicators.classes.orbits import OrbitEstimate, Scorer, score_members
from tangled_search.tangled.adjudicators.costly.store import Job, Store, Unanswered, store_path
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.adjudicators.spending import Cap, TangledSpending, require_no_advance
from tangled_search.tangled.game.board import Board

_CACHE_BYTES = 64_000_000


class CallsExhaustedError(TangledSearchError):
    """`max_calls` has been spent, and a board needs another."""


class CapSettings(Settings):
    max_calls: int | None = Field(None, ge=0)
    """The most classes of boards that a run may pay for, however often it is resumed. Results already in the store are
    free. Hardware needs this."""


class HardwareSettings(CapSettings):
    resend: bool = False
    """Pay again for a call to hardware that was sent, and whose answer was lost and cannot be fetched."""


class CostlyMethod(ClassAdjudicator):
    """A method that is only ever used behind the store and a cap. Its settings are `CapSettings`."""

    @classmethod
    def from_spec(cls, board: Board, spec: Spec) -> "Paid":
        settings: Any = spec.settings(cls.settings_class)
        return Paid(cls(board, settings, spec.text), settings.max_calls)


class Paid(ClassAdjudicator):
    """A costly `method` behind the store and the cap.

    With `use_gauge` false, boards share a call only if an automorphism that fixes the owners relates them.
    """

    costly = True
    spending: TangledSpending

    def __init__(self, method: ClassAdjudicator, max_calls: int | None, *, use_gauge: bool = True) -> None:
        super().__init__(method.board, method.settings, method.label)
        self.method = method
        self.sampled, self.calls_hardware, self.only_judges = method.sampled, method.calls_hardware, method.only_judges
        self.largest_unowned_component = method.largest_unowned_component
        self._use_gauge = use_gauge
        self._path = store_path()
        self._recent = BoundedCache[SpinMeasurement](_CACHE_BYTES)
        may_resend = isinstance(method.settings, HardwareSettings) and method.settings.resend
        self._cap = Cap(method, max_calls, may_resend=may_resend)
        self._ledger = Ledger(partial(Paid._settle, weakref.proxy(self)))  # A cycle would outlive the command.
        self.spending = TangledSpending(self, self._cap, {"calls": self._ledger})
        self._lock = threading.Lock()

    @property
    def identity(self) -> dict[str, Any]:
        return self.method.identity

    @property
    def usage(self) -> dict[str, Any]:
        ledger = self._ledger
        usage = {"calls": ledger.count, "max_calls": self._cap.max_calls, **self.method.usage}
        if ledger.is_kept and ledger.jobs:  # The method knows only of this command's.
            usage |= {"jobs": ledger.jobs, "qpu_seconds": round(ledger.qpu_seconds, 6)}
        return usage

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        return self.method.converged(colourings, owners, errors)

    @property
    def seconds_per_class(self) -> float:
        return self.method.seconds_per_class

    def nominal_seconds(self, colourings: Array) -> float:
        return 0.0

    @cached_property
    def classifier(self) -> Classifier:
        return classifier_for(self.board, self._use_gauge)

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        colourings = self.checked(colourings)
        results = np.zeros((2, len(colourings)))
        rows = np.concatenate([np.empty(0, np.int64), *(rows for rows, _ in self.needs(colourings, owners))])
        results[:, rows] = self._score(self.classify(colourings[rows]), None, owners_in(owners, rows))
        self.method.note_scores(colourings, results[1])
        return Scores(*results)

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        result = super().adjudicate(colourings, owners)
        self.method.note_scores(self.checked(colourings), result.errors)
        return result

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        needed = [problem for _, problem in self.needs(colourings, owners, correlations=correlations)]
        calls = sum(self._look_up(problem) is None for problem in needed)
        return {"calls": calls, "stored": len(needed) - calls, **self.method.quote(calls)}

    def is_free(self, colourings: Array, owners: Array | None = None, *, correlations: bool) -> Array:
        """bool [boards]: whether each one's score, or all its `correlations`, can be had without another call."""
        free = np.ones(len(colourings), np.bool_)
        for rows, problem in self.needs(colourings, owners, correlations=correlations):
            free[rows] = self._look_up(problem) is not None
        return free

    def measure(self, problems: list[IsingProblem]) -> Iterator[SpinMeasurement]:
        problems, ledgers = list(map(self._widen, problems)), [self._ledger, *also_charged()]

        def answer(problem: IsingProblem) -> tuple[SpinMeasurement, float]:
            start = cpu_seconds()
            return self._look_up(problem) or self._buy(problem, problems, ledgers), cpu_seconds() - start

        # Near the cap, problems go one at a time, so that the earliest are bought and none is left half done.
        is_near_cap = self._cap.max_calls is not None and self._ledger.count + len(problems) > self._cap.max_calls
        threads = 1 if is_near_cap else max(1, min(self.method.threads, len(problems)))
        for measurement, seconds in run_blocks(answer, problems, threads, ahead=len(problems)):
            if threads > 1:  # Charge the calling thread for what the worker threads spent.
                charge(seconds)
            yield measurement

    @cached_property
    def store(self) -> Store:
        # Correlations do not depend on who owns what, so boards that differ only in their owners share results.
        return Store(self._path, {"graph": self.board.graph, "adjudicator": self.method.provenance()})

    def needs(
        self, colourings: Array, claims: Array | None, *, correlations: bool = False
    ) -> Iterator[tuple[Array, IsingProblem]]:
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
                unknown = OrbitEstimate(np.zeros(count, np.int64), np.ones(count), np.empty((count, 0)), 0.0)
                score_members(Scorer.of(orbits, unknown), rows, classes.gauges, owners, results)
                if len(rows := rows[results[1, rows] > 0]):
                    problem = self.pose(couplings, owners[rows])[0]
            if count and len(rows):
                yield rows, self._widen(problem)

    def _widen(self, problem: IsingProblem) -> IsingProblem:
        """Add the small components that hold no owner, so that one answer serves other members of the class."""
        return problem._replace(wanted=self.with_small_components(problem.components, problem.wanted))

    def _look_up(self, problem: IsingProblem) -> SpinMeasurement | None:
        key = problem.key
        if (result := self._recent.get(key)) is None and (stored := self.store.get(key)) is not None:
            result = self.method.interpret(problem, stored)
            self._recent.put(key, result, len(key) + sum(200 + array.nbytes for array in result))
        return result

    def _buy(self, problem: IsingProblem, batch: list[IsingProblem], ledgers: list[Ledger]) -> SpinMeasurement:
        store, key = self.store, problem.key
        with store.claim(key):
            if (result := store.get(key)) is None:
                result = self._call(problem, batch, ledgers)
                store.put(key, self.classifier.kind, result)
                for ledger in ledgers:
                    ledger.close(key)
        return self.method.interpret(problem, result)

    def _call(self, problem: IsingProblem, batch: list[IsingProblem], ledgers: list[Ledger]) -> SpinMeasurement:
        """Make one call, or finish it. The ledgers count it before anything is sent."""
        store, key, method = self.store, problem.key, self.method
        parts = store.parts(key)
        earlier = [part for part in parts if not isinstance(part, Unanswered)]
        was_lost = len(earlier) < len(parts)
        if was_lost and not self._cap.may_resend:
            raise TangledSearchError(
                f"{self.label!r} sent a board to hardware and got no answer. That job may have been charged, and "
                "cannot be fetched. To pay for it again, give the key resend=true."
            )
        # A resumed run finishes the call that it began, without counting it twice.
        is_counted = bool(earlier) and not was_lost and self._ledger.is_kept and key in self._ledger.open
        if not is_counted:
            self._require_call()
        method.prepare()
        if self.spending.lacks_limit:  # Known only now if a function of the user's makes the sampler.
            calls = sum(self._look_up(each) is None for each in batch)
            raise missing_limit(self.label, {"calls": calls, **method.quote(calls)}, "at least ")
        if not is_counted:
            self._spend(key, ledgers)
        if method.calls_hardware and not method.fetches_jobs:
            store.add_part(key, Unanswered())
        resumed = {part.label for part in earlier if isinstance(part, Job)}

        def keep(part: Any) -> None:
            store.add_part(key, part)
            if isinstance(part, Job) and part.state == "answered":
                self._ledger.add_job(part.qpu_seconds)
            elif is_counted and isinstance(part, Job) and part.state == "failed" and part.id and part.label in resumed:
                for ledger in ledgers:  # The service has lost the job, so the one that replaces it is a new call.
                    ledger.close(key)
                self._spend(key, ledgers)

        return method.measure_in_parts(problem, earlier, keep)

    def _spend(self, key: bytes, ledgers: list[Ledger]) -> None:
        with self._lock:
            self._require_call()
            for ledger in ledgers:
                ledger.begin([key])

    def _require_call(self) -> None:
        if self._cap.max_calls is not None and self._ledger.count >= self._cap.max_calls:
            how = "Raise max_calls" if self._ledger.is_kept else "Run again, or raise max_calls,"
            raise CallsExhaustedError(
                f"{self.label!r} has used its max_calls={self._cap.max_calls}, and another board needs a call. Every "
                f"result so far is kept in {self._path}. {how} to go on from there, or use hybrid with "
                "on_exhausted=cheap."
            )

    def _settle(self, key: bytes) -> Outcome | None:
        """What became of an interrupted call. One that is partly paid for is finished, as its board may not recur."""
        parts = self.store.parts(key)
        if parts and not any(isinstance(part, Unanswered) for part in parts):
            with suppress(CallsExhaustedError):  # Its job is lost, and the cap allows no other.
                self._buy(problem := self._problem_of(key), [problem], [self._ledger])
        if self.store.get(key) is not None:
            return "ended"
        return None if parts or self.method.calls_hardware else "void"  # A simulation cost only time.

    def _problem_of(self, key: bytes) -> IsingProblem:
        board = self.board
        couplings, mask = np.frombuffer(key[: len(board.edges)], np.int8).copy(), key[len(board.edges) :]
        wanted = np.unpackbits(np.frombuffer(mask, np.uint8))[: board.vertices] if mask else np.ones(board.vertices)
        return self.pose(couplings, np.array([[board.red, board.blue]]))[0]._replace(wanted=wanted.astype(np.bool_))


def behind_store(costly: Adjudicator, max_calls: int | None, *, use_gauge: bool = True) -> Adjudicator:
    """Put `costly` behind the store, if it measures classes, and under the lower of its own cap and `max_calls`."""
    caps = [max_calls]
    if isinstance(costly, Paid):
        caps.append(costly.spending.max_calls)
        costly = costly.method
    if isinstance(costly, ClassAdjudicator):
        require_no_advance(costly)
        return Paid(costly, min((cap for cap in caps if cap is not None), default=None), use_gauge=use_gauge)
    if max_calls is not None:
        raise InputError(f"max_calls cannot apply to {costly.label!r}, because it makes no calls of its own.")
    return costly
