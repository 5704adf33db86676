"""A stand-in for D-Wave's service on loopback. It counts what it charges, and fails as a test tells it to."""

import base64
import json
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import dimod
import numpy as np
from adjudication.oracles import GroundStates, mock_solver

TOKEN = "dummy-token-for-the-stand-in"
ACCESS_US = 20_000
HANG_UP = "hang up"  # As a fault: the request is carried out, and the connection is closed with no reply.
SILENCE = "silence"  # The request is never answered.
GARBLED = "garbled"  # Half of the reply is missing.


def chip(name, topology="zephyr", shape=(2, 4), graph_id="first", **keywords):
    """A solver's definition."""
    mock = mock_solver(topology_type=topology, topology_shape=list(shape), **keywords)
    properties = {
        **mock.properties,
        "chip_id": name,
        "parameters": {**mock.properties["parameters"], "fast_anneal": ""},
    }
    if topology == "zephyr":
        properties.pop("per_qubit_coupling_range", None)
        properties.setdefault("per_group_coupling_range", [-13, 10])
    identity = {"name": name, "version": {"graph_id": graph_id}}
    return {"identity": identity, "status": "ONLINE", "description": "", "avg_load": 0.0, "properties": properties}


@dataclass
class Problem:
    id: str
    request: dict
    answer: dict
    fate: dict | None  # A status other than COMPLETED in which it ends.


class Service:
    def __init__(self):
        self.chips = [chip("Advantage2_a")]
        self.charged = []  # Every problem that was accepted.
        self.forgotten = set()  # Ids that have expired.
        self.fates = []  # For the next problems.
        self.faults = {"solvers": [], "submit": [], "find": [], "poll": [], "download": []}  # For the next requests.
        self.queue_from = None  # Problems stay in the queue, from the one with this number.
        self.polled_in_queue = threading.Event()
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.address = self._server.server_address
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environment(self):
        """Every endpoint that Ocean knows."""
        url = "http://{}:{}".format(*self.address)
        return {
            "DWAVE_API_ENDPOINT": f"{url}/sapi/",
            "DWAVE_METADATA_API_ENDPOINT": f"{url}/metadata/",
            "DWAVE_LEAP_API_ENDPOINT": f"{url}/leap/",
            "DWAVE_API_TOKEN": TOKEN,
            "no_proxy": "127.0.0.1",
        }

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def solvers(self, name):
        found = [each for each in self.chips if each["identity"]["name"] == name] if name else [self.chips]
        return found[0] if found else 404

    def submit(self, requests):
        return [self._accept(request) for request in requests]

    def find(self, label):
        return [self._status(problem) for problem in self.charged if label in problem.request["label"]]

    def poll(self, problem_id):
        statuses = [self._status(problem) for problem in self._known(problem_id)]
        if statuses and statuses[0]["status"] == "PENDING":
            self.polled_in_queue.set()
        return statuses or self._absence(problem_id)

    def download(self, problem_id):
        answers = ({**self._status(each), "answer": each.answer} for each in self._known(problem_id))
        return next(answers, self._absence(problem_id))

    def _absence(self, problem_id):
        return 410 if problem_id in self.forgotten else 404

    def _known(self, problem_id):
        return [problem for problem in self.charged if problem.id == problem_id and problem_id not in self.forgotten]

    def _accept(self, request):
        solver = next((each for each in self.chips if each["identity"] == request["solver"]), None)
        if solver is None:
            return {"error_code": 400, "error_msg": "No solver has that identity."}
        answer = _anneal(solver["properties"], request)
        with self._lock:
            problem = Problem(f"job-{len(self.charged)}", request, answer, self.fates.pop(0) if self.fates else None)
            self.charged.append(problem)
        return {**self._status(problem), "status": "PENDING"}

    def _status(self, problem):
        is_queued = self.queue_from is not None and int(problem.id.removeprefix("job-")) >= self.queue_from
        fate = {"status": "PENDING"} if is_queued else problem.fate or {"status": "COMPLETED"}
        return {"id": problem.id, **{key: problem.request.get(key) for key in ("type", "solver", "label")}, **fate}


def _anneal(properties, request):
    """Exact ground states, in the `qp` format. A qubit whose field is NaN is not in use."""
    fields, couplings = (np.frombuffer(base64.b64decode(request["data"][key]), "<f8") for key in ("lin", "quad"))
    active = [qubit for qubit, field in zip(properties["qubits"], fields, strict=True) if not np.isnan(field)]
    couplers = [tuple(pair) for pair in properties["couplers"] if set(pair) <= set(active)]
    coupled = {pair: j for pair, j in zip(couplers, couplings, strict=True) if j}
    model = dimod.BinaryQuadraticModel.from_ising(dict.fromkeys(active, 0), coupled)
    samples = GroundStates().sample(model, num_reads=request["params"]["num_reads"]).aggregate()
    spins = samples.record.sample[:, [samples.variables.index(qubit) for qubit in active]]
    arrays = {
        "active_variables": np.array(active, "<i4"),
        "energies": samples.record.energy.astype("<f8"),
        "num_occurrences": samples.record.num_occurrences.astype("<i4"),
        "solutions": np.packbits(spins > 0, axis=1),
    }
    return {
        "format": "qp",
        "num_variables": max(properties["qubits"]) + 1,
        "timing": {"qpu_access_time": ACCESS_US},
        **{key: base64.b64encode(array.tobytes()).decode() for key, array in arrays.items()},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        match url.path.strip("/").split("/"):
            case ["sapi", "solvers", "remote", *name]:
                self._serve("solvers", "".join(name))
            case ["sapi", "problems"] if not 1 <= int(query.get("timeout", 1)) <= 30:
                self._reply(400)
            case ["sapi", "problems"] if "id" in query:
                self._serve("poll", query["id"])
            case ["sapi", "problems"]:
                self._serve("find", query["label"])
            case ["sapi", "problems", problem_id]:
                self._serve("download", problem_id)
            case _:
                self._reply(404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self._serve("submit", json.loads(zlib.decompress(body) if self.headers["Content-Encoding"] else body))

    def _serve(self, kind, argument):
        service = self.server.service
        fault = service.faults[kind].pop(0) if service.faults[kind] else None
        if self.headers["X-Auth-Token"] != TOKEN:
            fault = 401
        reply = fault if isinstance(fault, int) else getattr(service, kind)(argument)
        if fault == SILENCE:
            service.closing.wait()
        elif fault != HANG_UP:
            self._reply(reply, garbled=fault == GARBLED)

    def _reply(self, reply, garbled=False):
        """A number is an HTTP error, whose text gives the token away."""
        code = reply if isinstance(reply, int) else 200
        body = json.dumps(reply if code == 200 else {"error_code": code, "error_msg": f"No, {TOKEN}"}).encode()
        body = body[: len(body) // 2] if garbled else body
        self.send_response(code)
        self.send_header("Content-Type", self.headers["Accept"])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
