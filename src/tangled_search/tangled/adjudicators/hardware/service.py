"""D-Wave's service, one request at a time, through the session, solver and coders of an Ocean client.

`DWaveSampler.sample` sends the same requests, but as one step that cannot be stopped or resumed.
`Client.retrieve_answer` is no help either, because it fails once the solver's working graph has changed.
"""

import json
import threading
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from tangled_search.core.workers import stop_if_cancelled

Result = TypeVar("Result")
Status = dict[str, Any]  # The service's description of a job, or of its refusal.

TOO_MANY_REQUESTS = 429
NOT_HELD = (404, 410)  # The service never had the job, or has dropped it.
_UNAUTHORISED = 401
_LONGEST_POLL_SECONDS = 30
_CANCEL_CHECK_SECONDS = 0.1


class OfflineError(Exception):
    """A solver is offline. The message names it, and can be shown to the user."""


class Service:
    """Has the attributes of a structured sampler. They are those of the solver that was last given to `use`."""

    def __init__(self, sampler: Any) -> None:
        self.client = sampler.client
        self.use(sampler.solver)

    @staticmethod
    def can_replace(sampler: Any) -> bool:
        """Whether `sampler` samples just as `DWaveSampler` does."""
        from dwave.system.samplers.dwave_sampler import DWaveSampler

        return getattr(type(sampler), "sample", None) is DWaveSampler.sample

    def use(self, solver: Any) -> None:
        self.nodelist, self.edgelist = solver.nodes, {tuple(sorted(edge)) for edge in solver.edges}
        self.properties, self.parameters = solver.properties, solver.parameters
        self.solver = solver  # Last, so that no thread sees a new `graph_id` with the old graph.

    def close(self) -> None:
        self.client.close()

    def refresh(self) -> None:
        """Fetch the solver's present working graph. Ocean's cached copy may be an hour old."""
        current = cancellable(lambda: self.client.get_solvers(refresh=True, name=self.solver.name))
        self.use(next(iter(current), self.solver))

    def submit(self, model: Any, graph_id: str | None, label: str, parameters: Mapping[str, Any]) -> Status:
        """Submit a job, which is the only request that is charged. `model` is on the working graph `graph_id`."""
        from dwave.cloud.coders import encode_problem_as_qp

        solver = self.solver
        if solver.graph_id != graph_id:
            return {"error_msg": "The working graph has changed."}
        data = encode_problem_as_qp(solver, dict(model.linear), dict(model.quadratic), 0.0, undirected_biases=True)
        job = {"solver": solver.identity.dict(), "data": data, "type": "ising", "params": parameters, "label": label}
        body, headers = json.dumps([job]).encode(), {}
        if self.client.config.compress_qpu_problem_data:
            body, headers = zlib.compress(body), {"Content-Encoding": "deflate"}
        return _only(self._request("POST", "problems/", "problems", data=body, headers=headers))

    def find(self, label: str) -> Status | None:
        """The job with this label, if one was accepted."""
        listing = self._request("GET", "problems/", "problems", params={"label": label})
        if not isinstance(listing, list):
            raise _failure(listing)
        return next((status for status in listing if status.get("label") == label), None)

    def status(self, job_id: str) -> Status:
        """The job's status, by a long poll of half the client's time limit. The service takes 1 to 30 seconds."""
        limit = self.client.config.request_timeout
        patience = _LONGEST_POLL_SECONDS if limit is None else min(max(int(limit / 2), 1), _LONGEST_POLL_SECONDS)
        statuses = self._request("GET", "problems/", "problems", params={"id": job_id, "timeout": patience})
        return _only(statuses or {"error_code": NOT_HELD[0], "error_msg": "No such problem"})

    def answer(self, job_id: str) -> Any:
        """The sample set of a completed job, or None if the service no longer has it."""
        import dimod
        from dwave.cloud.coders import decode_qp_numpy
        from dwave.cloud.exceptions import InvalidAPIResponseError

        message = _only(self._request("GET", f"problems/{job_id}/", "problem"))
        if message.get("error_code") in NOT_HELD:
            return None
        if "error_msg" in message:
            raise _failure(message)
        try:
            answer = decode_qp_numpy(message)
            qubits = answer["active_variables"].tolist()
            return dimod.SampleSet.from_samples(
                (answer["solutions"][:, qubits], qubits),
                "SPIN",
                answer["energies"],
                info={"timing": answer.get("timing", {})},
                num_occurrences=answer.get("num_occurrences", [1] * len(answer["energies"])),
            )
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InvalidAPIResponseError(f"an answer that cannot be decoded ({error!r})") from None

    def _request(self, method: str, path: str, media: str, **keywords: Any) -> Any:
        """The reply's JSON, or the status of a refusal. Other failures are raised."""
        from dwave.cloud.exceptions import InvalidAPIResponseError

        def send() -> Any:
            with self.client.create_session() as session:
                session.set_accept(f"application/vnd.dwave.sapi.{media}+json", "3.0.0", "~=3.0")
                return session.request(method, path, **keywords)

        response = cancellable(send)
        if not response.ok:
            text = response.text.replace(self.client.config.token, "[token]")[:500] or response.reason
            return _only({"error_code": response.status_code, "error_msg": text}, response)
        try:
            return response.json()
        except ValueError:
            raise InvalidAPIResponseError("a reply that is not JSON") from None


def cancellable(request: Callable[[], Result]) -> Result:
    """Run `request` on another thread and wait for it. At Ctrl-C or a cancellation, stop waiting."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(request())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([future], _CANCEL_CHECK_SECONDS).done:
        stop_if_cancelled()
    return future.result()


def _only(reply: Any, response: Any = None) -> Status:
    """The single status in `reply`. A status about the service or the token, and not the job, is raised as an error."""
    from dwave.cloud.exceptions import InvalidAPIResponseError

    status = reply[0] if isinstance(reply, list) and len(reply) == 1 else reply
    if not isinstance(status, dict) or not ("error_msg" in status or {"id", "status"} <= status.keys()):
        raise InvalidAPIResponseError("a reply that describes no job")
    code = status.get("error_code") or 0
    if code in (_UNAUTHORISED, TOO_MANY_REQUESTS) or code >= 500:
        raise _failure(status, response)
    return status


def _failure(status: Status, response: Any = None) -> Exception:
    from dwave.cloud.exceptions import SolverAuthenticationError, SolverError

    code = status.get("error_code")
    kind = SolverAuthenticationError if code == _UNAUTHORISED else SolverError
    return kind(f"HTTP {code}, {status.get('error_msg')}", error_code=code, response=response)
