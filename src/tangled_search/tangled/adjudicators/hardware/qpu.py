"""D-Wave hardware, by the fast-anneal protocol. Tested against Ocean's mock solver and a stand-in for the service."""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.core.seeds import MAX_SEED, generator
from tangled_search.tangled.adjudicators.classes.by_class import IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import CountedReads, GaugedReads, SpinMeasurement
from tangled_search.tangled.adjudicators.classical.dimod_models import ising_model, read_spins
from tangled_search.tangled.adjudicators.classical.sa import MAX_READS, require_room
from tangled_search.tangled.adjudicators.costly.paid import CostlyMethod, HardwareSettings
from tangled_search.tangled.adjudicators.costly.store import Job, store_path
from tangled_search.tangled.adjudicators.costly.store_contents import read_contents
from tangled_search.tangled.adjudicators.hardware.connection import connect
from tangled_search.tangled.adjudicators.hardware.embedding import find_copies
from tangled_search.tangled.adjudicators.hardware.job_tracker import JobTracker, NewGraphError
from tangled_search.tangled.adjudicators.hardware.sampler import SamplerSource, is_cloud
from tangled_search.tangled.adjudicators.hardware.solver import LABEL, Solver
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.game import MAX_ANNEAL_NS


class QpuSettings(HardwareSettings):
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
    """The solver's name. With a name, stored results are read without connecting. Default: an Advantage2."""
    profile: str | None = None
    """A profile in your Ocean configuration, which is also where the token comes from."""
    retries: int = Field(3, ge=0, le=20)
    """Further attempts at a request after a network fault or a rate limit, or while the solver is offline. They wait
    for 2, 4, 8... seconds, or for as long as the service asks, up to five minutes."""
    embedding_seconds: int = Field(60, ge=1, le=86_400)
    """How long to search for copies, once for each solver."""
    sampler: Any = None
    """In place of DWaveSampler: the import path of a function that makes a structured sampler, or the object."""
    key: str | None = None
    """A name for that sampler's configuration in the store. An object without one shares no results."""


class _JobLayout(NamedTuple):
    """The jobs of one call."""

    copies: Array  # int64 [copies, vertices]: qubits.
    jobs: int
    reads: int  # In each job.
    graph_id: str | None


class Qpu(CostlyMethod):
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
        self._layout: _JobLayout | None = None
        self._lock = threading.RLock()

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
        usage = {"solver": self.settings.solver, "hardware": self.calls_hardware, "jobs": 0, "retries": 0}
        if (solver := self._solver) is None:
            return usage | {"qpu_seconds": 0.0}
        usage |= {"solver": solver.name, "jobs": solver.jobs, "retries": solver.retried}
        usage["qpu_seconds"] = round(solver.access_seconds, 6)
        if solver.is_service:
            usage |= {"graph_id": solver.graph_id, "jobs_recovered": solver.recovered}
        return usage

    @property
    def seconds_per_class(self) -> float:
        return 0.5

    def provenance(self) -> dict[str, Any]:
        """The key names the solver that is really used, however it was chosen, since chips give different results."""
        return self._provenance_on(self.settings.solver or self._connected().name)

    def prepare(self) -> None:
        self._laid_out()
        if self._stand_in is not None and self.calls_hardware:
            self._stand_in.warn_if_nameless()

    def quote(self, calls: int) -> dict[str, Any]:
        if not calls:
            return {"jobs": 0, "qpu_seconds": 0.0}
        layout = self._laid_out()
        seconds = self._connected().estimate_seconds(layout.copies.size, layout.reads)
        return {"jobs": calls * layout.jobs, "qpu_seconds": round(calls * layout.jobs * seconds, 6)}

    def measure(self, problems: list[IsingProblem]) -> Iterator[SpinMeasurement]:
        return (self.measure_in_parts(problem, [], lambda part: None) for problem in problems)

    def measure_in_parts(
        self, problem: IsingProblem, earlier: list[Any], keep: Callable[[Any], None]
    ) -> SpinMeasurement:
        """Each job's reads are one part. With D-Wave's service, `keep` also gets each `Job` before it is sent."""
        parts = [part for part in earlier if isinstance(part, GaugedReads)]
        for job in earlier:
            if isinstance(job, Job) and self._connected().is_service:
                tracker = JobTracker(self._connected(), job, keep)
                if (samples := tracker.recover()) is not None:
                    parts.append(self._keep_answer(tracker.job, samples, keep, recovered=True))
        while True:
            layout = self._laid_out()
            try:
                for _ in range(self._jobs_left(layout, parts)):
                    parts.append(self._run_job(problem, layout, len(parts), keep))
                return GaugedReads.of([group for part in parts for group in part.by_gauge()])
            except NewGraphError as change:
                notice(f"{change} The board is placed on it again, and earlier results are kept.")

    def _jobs_left(self, layout: _JobLayout, parts: list[GaugedReads]) -> int:
        """The jobs still needed. Earlier jobs may have followed another layout, if the board was embedded again."""
        gauges, reads = sum(len(part.by_gauge()) for part in parts), sum(int(part.counts.sum()) for part in parts)
        return max(
            _divide_up(self.settings.gauges - gauges, len(layout.copies)),
            _divide_up(self.settings.reads - reads, len(layout.copies) * layout.reads),
        )

    def _run_job(
        self, problem: IsingProblem, layout: _JobLayout, number: int, keep: Callable[[Any], None]
    ) -> GaugedReads:
        """Run every copy under a gauge of its own, which averages out the qubits' biases."""
        solver, ends = self._connected(), self.classifier.adjacency.ends
        rng = generator(problem.seed(self.settings.seed), number)
        gauges = rng.choice(np.array([-1, 1], np.int8), layout.copies.shape)
        couplings = problem.couplings * gauges[:, ends].prod(axis=2)
        model = ising_model(layout.copies.ravel().tolist(), layout.copies[:, ends].reshape(-1, 2), couplings.ravel())
        if not solver.is_service:
            samples = solver.sample(model, layout.reads)
            solver.count(samples)
            keep(part := self._ungauged(samples, layout.copies, gauges))
            return part

        def run() -> GaugedReads:
            job = Job(f"{LABEL} {uuid.uuid4().hex}", layout.graph_id, layout.copies, gauges)
            tracker = JobTracker(solver, job, keep)
            samples = tracker.run(model, layout.reads)
            return self._keep_answer(tracker.job, samples, keep)

        return solver.attempt(run, may_charge=True)

    def _keep_answer(
        self, job: Job, samples: Any, keep: Callable[[Job], None], *, recovered: bool = False
    ) -> GaugedReads:
        job = job._replace(qpu_seconds=self._connected().count(samples, recovered=recovered))
        try:
            answer = self._ungauged(samples, job.qubits, job.gauges)
        except TangledSearchError:  # Fetching it again would give the same junk.
            keep(job._replace(state="failed"))
            raise
        keep(job._replace(state="answered", answer=answer))
        return answer

    def _ungauged(self, samples: Any, copies: Array, gauges: Array) -> GaugedReads:
        spins, counts = read_spins(samples, copies.ravel().tolist(), self.label)
        by_copy = np.split(spins * gauges.ravel(), len(copies), axis=1)
        return GaugedReads.of([CountedReads.of(copy, counts) for copy in by_copy])

    def _provenance_on(self, solver: Any) -> dict[str, Any]:
        return {**self.identity, "solver": solver, "profile": None}

    def _connected(self) -> Solver:
        with self._lock:
            if self._solver is None:
                make = self._stand_in.make if self._stand_in else self._connect_to_service
                self._solver = Solver(make, self._anneal_ns, self.settings.retries)
                self.fetches_jobs = self._solver.is_service
                self.calls_hardware |= self._solver.is_service or is_cloud(self._solver.sampler)
                if self._stand_in is None:  # Close only a connection that we opened.
                    weakref.finalize(self._solver, self._solver.sampler.close)
            return self._solver

    def _connect_to_service(self) -> Any:
        calls = {
            stored.adjudicator["solver"]: stored.calls + stored.unfinished_calls
            for stored in read_contents(store_path(), with_verdicts=False)
            if stored.graph == self.board.graph
            and stored.adjudicator == self._provenance_on(stored.adjudicator.get("solver"))
        }
        return connect(self.settings.model_dump(include={"solver", "profile"}, exclude_none=True), calls)

    def _laid_out(self) -> _JobLayout:
        with self._lock:
            solver, settings = self._connected(), self.settings
            graph_id = solver.graph_id
            if self._layout is None or self._layout.graph_id != graph_id:
                solver.require_support(self.board.max_degree)
                fewest, most = solver.reads_range()
                copies = find_copies(self.board, solver, settings.copies, settings.embedding_seconds)
                solver.require_group_support(copies[:, np.array(self.board.edges)].reshape(-1, 2))
                jobs = max(_divide_up(settings.gauges, len(copies)), _divide_up(settings.reads, len(copies) * most))
                reads = max(fewest, _divide_up(settings.reads, len(copies) * jobs))
                self._layout = _JobLayout(copies, jobs, reads, graph_id)
            return self._layout


def _divide_up(amount: int, share: int) -> int:
    return -(-amount // share)
