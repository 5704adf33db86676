"""Submit a job to D-Wave's service and fetch its answer, so that no failure gets it charged twice or loses it.

A job is recorded under a label of its own before it is sent, and with its id as soon as that is known. If a submission
gets no reply, the service is asked for the label, and the job is sent again only if it is not listed. A 5xx reply while
the job is queued is waited out. Ocean's `polling_timeout` counts as one of the `retries`, and the same job is awaited.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.tangled.adjudicators.costly.store import Job
from tangled_search.tangled.adjudicators.hardware.service import NOT_HELD, Service, Status
from tangled_search.tangled.adjudicators.hardware.solver import Solver, pause, retry_seconds

_UNDER_WAY = ("PENDING", "IN_PROGRESS")
_FIRST_POLL_SECONDS = 0.05
_SLOWEST_POLL_SECONDS = 5.0


class NewGraphError(TangledSearchError):
    """A job failed, and the solver's working graph is no longer the one that it was made for."""


class JobTracker:
    """Follows one job, and passes it to `keep` whenever its state changes."""

    def __init__(self, solver: Solver, job: Job, keep: Callable[[Job], None]) -> None:
        self.job = job
        self._solver = solver
        self._service: Service = solver.sampler
        self._keep = keep
        self._may_have_arrived = self._has_met_outage = False

    def run(self, model: Any, reads: int) -> Any:
        """Submit the job, and return its sample set."""
        from dwave.cloud.exceptions import SolverFailureError, SolverOfflineError

        self._record()
        try:
            status = self._solver.attempt(partial(self._submit, model, reads))
        except TangledSearchError:
            if not self._may_have_arrived:
                self._record(state="failed")
            raise
        if "id" in status:
            self._record(id=status["id"])
            status = self._await(status)
        if (samples := self._download(status)) is not None:
            return samples
        if self.job.id and not _has_failed(status):
            raise TangledSearchError(
                f"D-Wave accepted the job {self.job.id}, and now does not know it. Run again to ask for it once more."
            )
        self._record(state="failed")
        self._solver.attempt(self._service.refresh)
        if self._solver.graph_id != self.job.graph_id:
            raise NewGraphError(f"The working graph of {self._solver.name} has changed.")
        reason = str(status.get("error_message") or status.get("error_msg") or f"the job is {status.get('status')}")
        raise (SolverOfflineError if "offline" in reason.lower() else SolverFailureError)(reason)

    def recover(self) -> Any:
        """The sample set of a job that an earlier run left open, or None if there will never be one."""
        if self.job.id is None:
            pause(retry_seconds(0))  # Its request may still be on its way.
            found = self._solver.attempt(partial(self._service.find, self.job.label))
            if found is None:
                self._record(state="failed")
                return None
            self._record(id=found["id"])
        status = self._await({"status": "PENDING"})
        if (samples := self._download(status)) is None:
            self._record(state="failed")
            fate = f"ended as {status['status']}" if _has_failed(status) else "has expired, or is another account's"
            notice(f"The earlier job {self.job.id} has no answer: it {fate}. A new job takes its place.")
        return samples

    def _submit(self, model: Any, reads: int) -> Status:
        """Send the job. If an earlier request may have arrived, first check that the service does not list it."""
        if self._may_have_arrived and (found := self._service.find(self.job.label)):
            return found
        self._may_have_arrived = True
        try:
            return self._service.submit(model, self.job.graph_id, self.job.label, self._solver.job_parameters(reads))
        except Exception as error:
            self._may_have_arrived = not 400 <= _http_code(error) < 500
            raise

    def _await(self, status: Status) -> Status:
        return self._solver.attempt(self._poll) if status.get("status") in _UNDER_WAY else status

    def _poll(self) -> Status:
        """Poll until the job ends, or Ocean's `polling_timeout` passes."""
        from dwave.cloud.exceptions import PollingTimeout

        limit, began = self._service.client.config.polling_timeout, time.monotonic()
        seconds = _FIRST_POLL_SECONDS
        while (status := self._solver.attempt(self._status)).get("status") in _UNDER_WAY:
            if limit is not None and time.monotonic() - began > limit:
                raise PollingTimeout(f"the job {self.job.id} is still queued after polling_timeout={limit:g}")
            pause(seconds)
            seconds = min(1.3 * seconds, _SLOWEST_POLL_SECONDS)
        if "error_msg" in status and status.get("error_code") not in NOT_HELD:
            raise TangledSearchError(
                f"D-Wave will not report on the job {self.job.id} (HTTP {status.get('error_code')}). It is recorded, "
                "and the next run asks for it again."
            )
        return status

    def _status(self) -> Status:
        """The job's status. An outage of the service counts as pending, since the job keeps its place in the queue."""
        try:
            return self._service.status(str(self.job.id))
        except Exception as error:
            if _http_code(error) < 500:
                raise
            if not self._has_met_outage:
                self._has_met_outage = True
                notice(f"D-Wave answers HTTP {_http_code(error)}. Still waiting for the job {self.job.id}.")
            return {"status": "PENDING"}

    def _download(self, status: Status) -> Any:
        if status.get("status") != "COMPLETED":
            return None
        return self._solver.attempt(partial(self._service.answer, str(self.job.id)))

    def _record(self, **changes: Any) -> None:
        self.job = self.job._replace(**changes)
        self._keep(self.job)


def _has_failed(status: Status) -> bool:
    return status.get("status") in ("FAILED", "CANCELLED")


def _http_code(error: Exception) -> int:
    return getattr(error, "error_code", None) or 0
