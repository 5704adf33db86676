"""A D-Wave solver through Ocean: connecting, its limits, and jobs that are retried or explained when they fail."""

import re
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.core.workers import stop_if_cancelled

Result = TypeVar("Result")

FIRST_RETRY_SECONDS = 2.0

# Generous figures, in microseconds, for a solver that publishes no timing model.
_READOUT_US = 300.0
_PROGRAMMING_US = 20_000.0
_TOKEN = re.compile(r"[0-9A-Za-z]{2,4}-[0-9A-Fa-f]{40,}")  # The form of D-Wave's API tokens.


class Solver:
    """`connect` returns a structured sampler. Nothing is submitted that the solver's properties do not allow."""

    def __init__(self, connect: Callable[[], Any], anneal_ns: float, retries: int) -> None:
        self.sampler: Any = None
        self.jobs = self.retried = 0
        self.access_seconds = 0.0
        self._anneal_us = anneal_ns / 1000
        self._retries = retries
        self._lock = threading.Lock()
        self.sampler = self._attempt(connect)
        if not all(hasattr(self.sampler, name) for name in ("nodelist", "edgelist", "properties", "parameters")):
            raise InputError(
                f"qpu needs a sampler with a graph of qubits, which {type(self.sampler).__name__} does not have. "
                "Use the adjudicator `sampler` for it."
            )
        self.name = str(self.sampler.properties.get("chip_id"))

    def close_at_exit(self) -> None:
        """For a connection that nobody else holds."""
        weakref.finalize(self, self.sampler.close)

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
        for name, needed in (("j_range", 1), ("per_qubit_coupling_range", degree)):
            low, high = properties.get(name, (-needed, needed))
            if low > -needed or high < needed:
                raise InputError(f"The {name} of {self.name} is {low} to {high}, and this board needs ±{needed}.")

    def reads_range(self) -> tuple[int, int]:
        """The fewest and the most reads of one job, by count and by duration."""
        properties = self.sampler.properties
        fewest, most = properties["num_reads_range"]
        budget_us = properties["problem_run_duration_range"][1] - properties.get(
            "default_programming_thermalization", 0
        )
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

    def run(self, model: Any, reads: int) -> Any:
        """One fast anneal of `model`, whose variables are qubits, as a resolved sample set."""

        def submit() -> Any:
            # Scaling is on by default, and would run a board with no purple edge at a stronger coupling than others.
            samples = self.sampler.sample(
                model,
                num_reads=reads,
                fast_anneal=True,
                annealing_time=self._anneal_us,
                auto_scale=False,
                label="tangled-search",
            )
            samples.resolve()  # Failures appear only here.
            return samples

        samples = self._attempt(submit)
        with self._lock:
            self.jobs += 1
            self.access_seconds += samples.info.get("timing", {}).get("qpu_access_time", 0) / 1e6
        return samples

    def _read_us(self) -> float:
        return float(self._anneal_us + self.sampler.properties.get("default_readout_thermalization", 0) + _READOUT_US)

    def _attempt(self, action: Callable[[], Result]) -> Result:
        failures = 0
        while True:
            try:
                return action()
            except TangledSearchError:
                raise
            except Exception as error:
                reason = self._describe(error)
                if not _may_pass(error) or failures == self._retries:
                    tries = f" That was attempt {failures + 1}." if failures else ""
                    # The original is left out of the traceback, since a request's details can hold the token.
                    raise TangledSearchError(f"{reason}{tries} Results received so far are in the store.") from None
            notice(f"{reason} Trying again; a repeated job may be charged twice.")
            with self._lock:
                self.retried += 1
            stop_if_cancelled()
            time.sleep(FIRST_RETRY_SECONDS * 2 ** min(failures, 4))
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
        return f"The D-Wave request failed with {without_tokens(error, self.sampler)}."


def without_tokens(error: Exception, sampler: Any) -> str:
    """An error's type and text. A request's details can hold the token, even before there is a `sampler`."""
    detail, samplers = _TOKEN.sub("[token]", str(error)), [sampler]
    for each in samplers:
        samplers += getattr(each, "children", ())
        if token := getattr(getattr(getattr(each, "client", None), "config", None), "token", None):
            detail = detail.replace(token, "[token]")
    return f"{type(error).__name__}: {detail.rstrip('.')}"


def _may_pass(error: Exception) -> bool:
    """Whether trying again could help."""
    from dwave.cloud import exceptions
    from dwave.cloud.api.exceptions import RequestTimeout

    passing = (exceptions.SolverOfflineError, exceptions.PollingTimeout, exceptions.ProblemUploadError)
    return isinstance(error, (*passing, exceptions.Timeout, RequestTimeout))
