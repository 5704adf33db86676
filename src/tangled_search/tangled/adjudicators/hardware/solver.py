"""A D-Wave solver through Ocean: connecting, its limits, and requests that are retried or explained on failing."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.hardware.service import TOO_MANY_REQUESTS, OfflineError, Service

Result = TypeVar("Result")

FIRST_RETRY_SECONDS = 2.0
LABEL = "tangled-search"
_LONGEST_RETRY_SECONDS = 300.0

# Generous figures, in microseconds, for a solver that publishes no timing model.
_READOUT_US = 300.0
_PROGRAMMING_US = 20_000.0
_TOKEN = re.compile(r"[0-9A-Za-z]{2,4}-[0-9A-Fa-f]{40,}")  # The form of D-Wave's API tokens.


class Solver:
    """`connect` returns a structured sampler. Nothing is submitted that the solver's properties do not allow."""

    def __init__(self, connect: Callable[[], Any], anneal_ns: float, retries: int) -> None:
        self.sampler: Any = None
        self.jobs = self.recovered = self.retried = 0
        self.access_seconds = 0.0
        self._anneal_us = anneal_ns / 1000
        self._retries = retries
        self._lock = threading.Lock()
        sampler = self.attempt(connect)
        self.sampler = Service(sampler) if Service.can_replace(sampler) else sampler
        if not all(hasattr(self.sampler, name) for name in ("nodelist", "edgelist", "properties", "parameters")):
            raise InputError(
                f"qpu needs a sampler with a graph of qubits, which {type(self.sampler).__name__} does not have. "
                "Use the adjudicator `sampler` for it."
            )
        self.name = str(self.sampler.properties.get("chip_id"))

    @property
    def is_service(self) -> bool:
        return isinstance(self.sampler, Service)

    @property
    def graph_id(self) -> str | None:
        """The id of the working graph, which changes when qubits or couplers fail although the solver's name stays."""
        return self.sampler.solver.graph_id if self.is_service else None

    def require_support(self, degree: int) -> None:
        """Refuse an anneal that this solver cannot run, on a graph with up to `degree` edges at a vertex."""
        properties = self.sampler.properties
        if "fast_anneal" not in self.sampler.parameters or "fast_anneal_time_range" not in properties:
            raise InputError(f"The solver {self.name} has no fast anneal. Choose another with solver=NAME.")
        shortest, longest = properties["fast_anneal_time_range"]
        if not shortest <= self._anneal_us <= longest:
            raise InputError(
                f"anneal_ns={1000 * self._anneal_us:g} is outside what {self.name} can run as a fast anneal: "
                f"{1000 * shortest:g} to {1000 * longest:g} ns."
            )
        # Under a random gauge, a qubit's couplings can all be of either sign.
        self._require_couplings("j_range", 1)
        self._require_couplings("per_qubit_coupling_range", degree)

    def require_group_support(self, couplers: Array) -> None:
        """Advantage2 limits the sum over each of a qubit's two groups of couplers. `couplers` is int64 [used, 2]."""
        from dwave.system import qpu_graph
        from dwave.system.coupling_groups import coupling_groups

        properties = self.sampler.properties
        if "per_group_coupling_range" not in properties:
            return
        topology = properties["topology"]
        used = qpu_graph(topology["type"], topology["shape"], set(couplers.ravel().tolist()), couplers.tolist())
        self._require_couplings("per_group_coupling_range", max(map(len, coupling_groups(used)), default=0))

    def _require_couplings(self, name: str, needed: int) -> None:
        low, high = self.sampler.properties.get(name, (-needed, needed))
        if low > -needed or high < needed:
            raise InputError(f"The {name} of {self.name} is {low} to {high}, and this board needs ±{needed}.")

    def reads_range(self) -> tuple[int, int]:
        """The fewest and the most reads of one job, by count and by duration."""
        properties = self.sampler.properties
        fewest, most = properties["num_reads_range"]
        budget_us = properties["problem_run_duration_range"][1]
        budget_us -= properties.get("default_programming_thermalization", 0)
        most = min(most, int(budget_us // self._read_us()))
        if most < max(fewest, 1):
            raise InputError(f"Not even one job at this anneal time fits the run duration that {self.name} allows.")
        return max(fewest, 1), most

    def estimate_seconds(self, qubits: int, reads: int) -> float:
        """The access time of one job, from the solver's own model if it has one."""
        with suppress(AttributeError, KeyError, ValueError):  # It has none, or one that Ocean cannot read.
            estimate = self.sampler.solver.estimate_qpu_access_time
            return float(estimate(qubits, num_reads=reads, annealing_time=self._anneal_us)) / 1e6
        return (_PROGRAMMING_US + reads * self._read_us()) / 1e6

    def job_parameters(self, reads: int) -> dict[str, Any]:
        # Scaling is on by default, and would run a board with no purple edge at a stronger coupling than others.
        return {"num_reads": reads, "fast_anneal": True, "annealing_time": self._anneal_us, "auto_scale": False}

    def sample(self, model: Any, reads: int) -> Any:
        """One fast anneal of `model`, whose variables are qubits, on a sampler whose jobs cannot be fetched later."""

        def submit() -> Any:
            samples = self.sampler.sample(model, **self.job_parameters(reads), label=LABEL)
            samples.resolve()  # Failures appear only here.
            return samples

        return self.attempt(submit, may_charge=True)

    def count(self, samples: Any, *, recovered: bool = False) -> float:
        """Count an answer, and return its seconds of access time. A `recovered` one was an earlier run's expense."""
        seconds = samples.info.get("timing", {}).get("qpu_access_time", 0) / 1e6
        with self._lock:
            if recovered:
                self.recovered += 1
            else:
                self.jobs += 1
                self.access_seconds += seconds
        return seconds

    def _read_us(self) -> float:
        return float(self._anneal_us + self.sampler.properties.get("default_readout_thermalization", 0) + _READOUT_US)

    def attempt(self, action: Callable[[], Result], *, may_charge: bool = False) -> Result:
        """Run `action`, retrying after temporary failures. If it `may_charge`, only if no job was accepted."""
        failures = 0
        while True:
            try:
                return action()
            except (TangledSearchError, CancelledError):
                raise
            except Exception as error:
                reason, seconds = self._describe(error), max(retry_seconds(failures), _seconds_asked(error))
                if not _may_repeat(error, may_charge) or failures == self._retries:
                    tries = f" That was attempt {failures + 1}." if failures else ""
                    jobs = ", and the next run fetches any job that is under way" if self.is_service else ""
                    message = f"{reason}{tries} Results received so far are in the store{jobs}."
                    # The original is left out of the traceback, since a request's details can hold the token.
                    raise TangledSearchError(message) from None
            notice(f"{reason} Trying again.")
            with self._lock:
                self.retried += 1
            pause(seconds)
            failures += 1

    def _describe(self, error: Exception) -> str:
        from dwave.cloud import exceptions

        if isinstance(error, ValueError) and "token not defined" in str(error):
            return "No D-Wave API token is configured. Run `dwave setup`, or set DWAVE_API_TOKEN."
        if isinstance(error, exceptions.SolverAuthenticationError):
            return "D-Wave refused the API token. Check it with `dwave ping`."
        if isinstance(error, exceptions.SolverNotFoundError):
            return "No D-Wave solver that is online matches the request. `dwave solvers --list` shows those that are."
        if isinstance(error, exceptions.SolverOfflineError):
            return "The D-Wave solver is offline."
        if isinstance(error, OfflineError):
            return str(error)
        return f"The D-Wave request failed with {without_tokens(error, self.sampler)}."


def without_tokens(error: Exception, sampler: Any) -> str:
    """An error's type and text. A request's details can hold the token, even before there is a `sampler`."""
    detail, samplers = _TOKEN.sub("[token]", str(error)), [sampler]
    for each in samplers:
        samplers += getattr(each, "children", ())
        if token := getattr(getattr(getattr(each, "client", None), "config", None), "token", None):
            detail = detail.replace(token, "[token]")
    return f"{type(error).__name__}: {detail.rstrip('.')}"


def retry_seconds(failures: int) -> float:
    return FIRST_RETRY_SECONDS * 2 ** min(failures, 4)


def pause(seconds: float) -> None:
    """Sleep, unless this thread's work is cancelled."""
    end = time.monotonic() + seconds
    stop_if_cancelled()
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, 0.1))
        stop_if_cancelled()


def _seconds_asked(error: Exception) -> float:
    """The wait that a rate limit asks for."""
    asked = getattr(getattr(error, "response", None), "headers", {}).get("Retry-After", "")
    return min(float(asked), _LONGEST_RETRY_SECONDS) if asked.isdecimal() else 0.0


def _may_repeat(error: Exception, may_charge: bool) -> bool:
    """Whether the error is temporary, and trying again cannot cause a second charge."""
    from dwave.cloud import exceptions
    from dwave.cloud.api.exceptions import RequestError, ResourceBadResponseError

    if isinstance(error, OfflineError | exceptions.SolverOfflineError | exceptions.ProblemUploadError):
        return True  # No job was accepted.
    if may_charge:
        return False
    if isinstance(error, exceptions.PollingTimeout | exceptions.Timeout | exceptions.RequestTimeout):
        return True
    if isinstance(error, RequestError):  # A garbled reply, a rate limit or a fault of the service is temporary.
        code = error.error_code or 0
        return isinstance(error, ResourceBadResponseError) or code == TOO_MANY_REQUESTS or code >= 500
    return type(error).__module__ == "requests.exceptions" and not isinstance(error, ValueError)  # Such as a bad URL.
