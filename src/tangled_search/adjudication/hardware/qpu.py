"""D-Wave hardware, by the fast-anneal protocol. Tested against Ocean's mock solver only."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from tangled_search.adjudication.base import Adjudicator
from tangled_search.adjudication.classes.by_class import ClassAdjudicator, Problem
from tangled_search.adjudication.classes.measurements import CountedReads, GaugedReads, Measurement
from tangled_search.adjudication.classical.dimod_models import ising_model, read_spins
from tangled_search.adjudication.classical.sa import MAX_READS, require_room
from tangled_search.adjudication.hardware.embedding import find_copies
from tangled_search.adjudication.hardware.paid import CapSettings, Paid
from tangled_search.adjudication.hardware.sampler import SamplerSource
from tangled_search.adjudication.hardware.solver import Solver
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import MAX_SEED, generator
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.game import MAX_ANNEAL_NS


class QpuSettings(CapSettings):
    anneal_ns: float | None = Field(None, gt=0, le=MAX_ANNEAL_NS)
    """Length of the anneal, in nanoseconds. Default: the board's."""
    reads: int = Field(10_000, ge=2, le=MAX_READS)
    """Reads for each class of boards, over all copies and jobs. Rounded up to whole jobs."""
    gauges: int = Field(16, ge=1, le=10_000)
    """The fewest random gauges that those reads are spread over. Each copy in each job has its own."""
    copies: int | None = Field(None, ge=1)
    """The most copies of the board on the chip. Default: as many as are found."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Fixes the gauges."""
    solver: str | None = None
    """The solver's name. Default: Ocean's choice. With a name, stored results are read without connecting."""
    profile: str | None = None
    """A profile in your Ocean configuration, which is also where the token comes from."""
    retries: int = Field(3, ge=0, le=20)
    """Further attempts at a job after a time-out or while the solver is offline."""
    embedding_seconds: int = Field(60, ge=1, le=86_400)
    """How long to search for copies, once for each solver."""
    sampler: Any = None
    """In place of DWaveSampler: the import path of a function that makes a structured sampler, or the object."""
    key: str | None = None
    """A name for that sampler's configuration in the store. An object without one shares no results."""


class _Plan(NamedTuple):
    """The jobs of one call."""

    copies: Array  # int64 [copies, vertices]: qubits.
    jobs: int
    reads: int  # Of each job.


class Qpu(ClassAdjudicator):
    """A D-Wave quantum annealer, through your Ocean configuration. Its results are kept in the store."""

    name = "qpu"
    settings_class = QpuSettings
    sampled = True

    def __init__(self, board: Board, settings: QpuSettings, label: str) -> None:
        super().__init__(board, settings, label)
        require_room(board, settings.reads)
        self._anneal_ns = float(settings.anneal_ns or board.anneal_ns)
        self._stand_in = None if settings.sampler is None else SamplerSource(settings.sampler, settings.key, label)
        self.calls_hardware = self._stand_in is None or self._stand_in.is_cloud
        self._solver: Solver | None = None
        self._plan: _Plan | None = None
        self._lock = threading.RLock()

    @classmethod
    def create(cls, board: Board, settings: Any, label: str) -> Adjudicator:
        return Paid(cls(board, settings, label), settings.max_calls)

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": 1,
            "anneal_ns": self._anneal_ns,
            **self.settings.model_dump(include={"reads", "gauges", "copies", "seed", "solver", "profile"}),
            "sampler": self._stand_in and self._stand_in.identity,
        }

    @property
    def usage(self) -> dict[str, Any]:
        solver = self._solver
        return {
            "solver": solver.name if solver else self.settings.solver,
            "hardware": self.calls_hardware,
            "jobs": solver.jobs if solver else 0,
            "retries": solver.retried if solver else 0,
            "qpu_seconds": round(solver.access_seconds, 6) if solver else 0.0,
        }

    @property
    def seconds_per_class(self) -> float:
        return 0.5

    def provenance(self) -> dict[str, Any]:
        """Two chips give different results, however each came to be chosen."""
        return {**self.identity, "solver": self.settings.solver or self._connected().name, "profile": None}

    def prepare(self) -> None:
        self._planned()
        if self._stand_in is not None and self.calls_hardware:
            self._stand_in.warn_if_nameless()

    def quote(self, calls: int) -> dict[str, Any]:
        if not calls:
            return {"jobs": 0, "qpu_seconds": 0.0}
        plan = self._planned()
        seconds = self._connected().estimate_seconds(plan.copies.size, plan.reads)
        return {"jobs": calls * plan.jobs, "qpu_seconds": round(calls * plan.jobs * seconds, 6)}

    def measure(self, problems: list[Problem]) -> Iterator[Measurement]:
        return (self.measure_in_parts(problem, [], lambda part: None) for problem in problems)

    def measure_in_parts(
        self, problem: Problem, earlier: list[Measurement], keep: Callable[[Measurement], None]
    ) -> Measurement:
        plan = self._planned()
        groups = [group for part in earlier if isinstance(part, GaugedReads) for group in part.by_gauge()]
        # Earlier jobs may have followed another plan, if the board has been embedded again since.
        reads = sum(int(group.counts.sum()) for group in groups)
        jobs = max(
            _divide_up(self.settings.gauges - len(groups), len(plan.copies)),
            _divide_up(self.settings.reads - reads, len(plan.copies) * plan.reads),
        )
        for number in range(len(earlier), len(earlier) + jobs):
            copies = self._run_job(problem, number)
            keep(GaugedReads.of(copies))
            groups += copies
        return GaugedReads.of(groups)

    def _run_job(self, problem: Problem, number: int) -> list[CountedReads]:
        """Run every copy under a gauge of its own, which averages out the qubits' biases, and undo the gauges."""
        plan, ends = self._planned(), self.classifier.adjacency.ends
        gauges = generator(problem.seed(self.settings.seed), number).choice(
            np.array([-1, 1], np.int8), plan.copies.shape
        )
        couplings = problem.couplings * gauges[:, ends].prod(axis=2)
        qubits = plan.copies.ravel().tolist()
        model = ising_model(qubits, plan.copies[:, ends].reshape(-1, 2), couplings.ravel())
        spins, counts = read_spins(self._connected().run(model, plan.reads), qubits, self.label)
        return [CountedReads.of(copy, counts) for copy in np.split(spins * gauges.ravel(), len(plan.copies), axis=1)]

    def _connected(self) -> Solver:
        with self._lock:
            if self._solver is None:
                connect = self._stand_in.make if self._stand_in else self._connect_to_service
                self._solver = Solver(connect, self._anneal_ns, self.settings.retries)
                if self._stand_in is None:
                    self._solver.close_at_exit()
            return self._solver

    def _connect_to_service(self) -> Any:
        from dwave.system import DWaveSampler

        choices = self.settings.model_dump(include={"solver", "profile"}, exclude_none=True)
        return DWaveSampler(**choices)

    def _planned(self) -> _Plan:
        with self._lock:
            if self._plan is None:
                solver, settings = self._connected(), self.settings
                solver.require_support(int(np.bincount(np.ravel(self.board.edges)).max()))
                fewest, most = solver.reads_range()
                copies = find_copies(self.board, solver, settings.copies, settings.embedding_seconds)
                jobs = max(_divide_up(settings.gauges, len(copies)), _divide_up(settings.reads, len(copies) * most))
                self._plan = _Plan(copies, jobs, max(fewest, _divide_up(settings.reads, len(copies) * jobs)))
            return self._plan


def _divide_up(amount: int, share: int) -> int:
    return -(-amount // share)
