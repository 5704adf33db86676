import http.client
import json

import networkx as nx
import pytest
from play_server import serving, session

import tangled_search as ts
from tangled_search.matches.context import Context
from tangled_search.tools.session import Session
from tangled_search.web.server import MAX_BODY_BYTES, bind, make_app


@pytest.mark.parametrize(
    ("path", "sent", "status"),
    [
        ("move", {"json": {"move": 15, "state": "00000"}}, 400),
        ("move", {"json": {"move": -1, "state": "00000"}}, 400),
        ("move", {"json": {"move": True, "state": "00000"}}, 400),
        ("move", {"json": {"move": 0, "state": "20000"}}, 409),
        ("move", {"json": {"move": 0, "state": "0" * 2000}}, 413),
        ("move", {"data": "[" * 900, "content_type": "application/json"}, 400),
        ("move", {"data": '{"move": 0, "state": "00000"}', "content_type": "text/plain"}, 415),
        ("move", {"json": {"move": 0}}, 400),
        ("move", {"json": {"move": 0, "revision": "earlier"}}, 409),
        ("undo", {"json": {}}, 400),
        ("new", {"json": {"seat": "blue", "page": "another"}}, 410),
        ("new", {"json": {"seat": "blue", "agent": "random"}}, 400),
        ("new", {"json": {"seat": "../board.txt"}}, 400),
        ("new", {"json": {"seat": "blue"}, "headers": {"Origin": "http://other.invalid"}}, 403),
        ("new", {"json": {"seat": "blue"}, "headers": {"Origin": "http://localhost:81"}}, 403),
        ("new", {"json": {"seat": "blue"}, "headers": {"Origin": "null"}}, 403),
        ("new", {"json": {"seat": "blue"}, "headers": {"Host": "localhost.other.invalid"}}, 403),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(path, sent, status):
    played = session()
    answer = make_app(played).test_client().post(f"/api/{path}", **sent)
    assert (answer.status_code, played.moves, played.seat) == (status, [], 0)
    assert answer.json["error"]


def test_nobody_moves_out_of_turn_or_on_a_coloured_edge():
    played = session()
    client = make_app(played).test_client()
    state = client.post("/api/move", json={"move": 0, "state": "00000"}).json["state"]
    assert "not your turn" in client.post("/api/move", json={"move": 3, "state": state}).json["error"]
    state = client.post("/api/reply", json={}).json["state"]
    assert "not a legal move" in client.post("/api/move", json={"move": 1, "state": state}).json["error"]
    assert len(played.moves) == 2
    assert client.get("/static/../server.py").status_code == 404


def test_the_server_is_on_loopback_and_refuses_a_long_body_of_no_stated_length():
    with serving(session()) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        body = json.dumps({"seat": "blue"}).encode() + b" " * 2000
        connection.request("POST", "/api/new", iter([body]), {"Content-Type": "application/json"})
        assert connection.getresponse().status == 413
        connection.close()
        with pytest.raises(ts.InputError, match=f"Cannot serve on port {server.port}"):
            bind(session(), server.port)


def test_the_first_releases_requests_are_still_answered():
    client = make_app(session()).test_client()
    steps = [
        ("new", {"seat": "red"}),
        ("move", {"move": 4, "state": "00000"}),
        ("reply", {}),
        ("undo", {}),
        ("state", {}),
    ]
    views = [client.post(f"/api/{action}", json=body).json for action, body in steps]
    assert [len(view["moves"]) for view in views] == [0, 1, 2, 0, 0]
    first = {"state": "00000", "seat": 0, "moves": [], "legal": list(range(15)), "canUndo": False, "rulings": None}
    assert views[-1].items() >= first.items()
    insight = client.post("/api/insight", json={"agent": True, "exact": True}).json
    assert (len(insight["exact"]), list(insight["opinion"])) == (15, ["move", "move_values", "value"])


def test_a_move_can_be_made_where_the_state_is_longer_than_a_body_may_be():
    played = Session(Context(nx.complete_graph(50), "sa", 0, 1), "random")
    client = make_app(played).test_client()
    view = client.post("/api/state", json={}).json
    assert len(view["state"]) > MAX_BODY_BYTES
    assert client.post("/api/move", json={"move": 1, "revision": view["revision"]}).json["moves"] == [1]


class Countdown(ts.PythonGame):
    """It takes an argument, and has no `identity`."""

    action_count = 1

    def __init__(self, length):
        self.max_length = length

    def first_position(self):
        return 0

    def legal_moves(self, position):
        return [0] * (position < self.max_length)

    def after(self, position, move):
        return position + 1

    def mover(self, position):
        return position % 2

    def outcome(self, position):
        return 1.0, 1.0

    def features(self, position):
        return [position]


def test_a_game_with_no_identity_can_be_played():
    client = make_app(session(Countdown(1), "random")).test_client()
    assert "Countdown against random" in client.get("/").text
    assert client.post("/api/move", json={"move": 0, "state": "start"}).json["result"] == "You win"


@pytest.mark.parametrize(("game", "judge", "advised"), [("mutant-c60", "sa", True), ("k3", "mps", False)])
def test_solve_is_advised_only_where_its_solution_would_be_kept(game, judge, advised):
    text = make_app(Session(Context(game, judge, 0, 1), "random")).test_client().get("/").text
    assert ("tangled-search solve" in text, "costly" in text) == (advised, not advised)
