import http.client
import json
import threading
from contextlib import contextmanager

import chromium
import networkx as nx
import pytest
from small_games import oracle, referee

import tangled_search as ts
from tangled_search.arena.context import Context
from tangled_search.arena.session import Session
from tangled_search.web.server import bind, make_app

AWKWARD = ["</script><script>alert(1)</script>", "[red]", "=1+1"]


def session(game="diamond", agent="perfect"):
    return Session(Context(game, None, 0, 1), agent)


@contextmanager
def serving(played):
    server = bind(played, 0)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()


@pytest.fixture(scope="module")
def browser():
    with chromium.launch() as launched:
        yield launched


@contextmanager
def playing(browser, played):
    with serving(played) as server, chromium.visit(browser, f"http://127.0.0.1:{server.port}/") as page:
        settle(page)
        yield page


def settle(page):
    page.wait_for_selector("main[aria-busy=false]")


def colour_an_edge(page, colour):
    page.locator(".edge[role=button]").first.click()
    page.get_by_role("menuitem", name=colour).click()
    settle(page)


@pytest.mark.parametrize("seat", ["red", "blue"])
def test_a_whole_game_is_played_by_clicking(browser, seat):
    played = session("cube", "random")
    with playing(browser, played) as page:
        page.click(f"#new-{seat}")
        settle(page)
        for colour in ("green", "purple", "grey") * 2:
            colour_an_edge(page, colour)
        assert [move.split(":")[1] for move in played.moves[seat == "blue" :: 2]] == ["green", "purple", "grey"] * 2
        drawn = [edge.get_attribute("class").split()[1] for edge in page.locator(".edge").all()]
        state = "".join(str(["grey", "green", "purple"].index(colour) + 1) for colour in drawn)
        assert state == played.game.format_state(played.state)
        quantum, classical = (ts.score(state, judge=judge).results[0] for judge in ("schrodinger", "sa"))
        shown = page.inner_text("#verdicts").replace("\N{MINUS SIGN}", "-")
        assert f"winner\t{quantum.winner}\t{classical.winner}" in shown
        scores = next(line for line in shown.splitlines() if "red's score" in line).split("\t")[1:]
        assert list(map(float, scores)) == pytest.approx([quantum.score, classical.score], abs=1e-4)
        assert page.locator(".note").count() == 8
        assert page.inner_text("#status") == {seat: "You win", "draw": "It is a draw"}.get(
            quantum.winner, "random wins"
        )


def test_the_keyboard_plays_undoes_and_shows_the_exact_values(browser):
    played, game = session(), referee("diamond").game
    with playing(browser, played) as page:
        page.click("#new-blue")
        for key in ("e", "a", "ArrowRight", "Enter", "ArrowDown", "Enter"):
            settle(page)
            page.keyboard.press(key)
        settle(page)
        assert played.moves[1].endswith(":green")
        values = oracle("diamond").move_values(played.state[None])[0]
        expected = ["WDL"[int(values[game.move_numbers[move]]) + 1] for move in played.legal_moves]
        assert page.locator(".chip").all_text_contents() == expected
        assert "perfect would play" in page.inner_text("#insight")
        for key in ("u", "ArrowLeft", "3"):
            page.keyboard.press(key)
            settle(page)
        assert (len(played.moves), played.moves[1].split(":")[1]) == (3, "purple")


def test_a_vertex_is_claimed_by_clicking_it(browser):
    played = session("k3:vertices=free", "random")
    with playing(browser, played) as page:
        page.click("[data-vertex='2']")
        page.get_by_role("menuitem", name="claim").click()
        settle(page)
        while played.persons_turn:
            colour_an_edge(page, "green")
        assert page.get_attribute(".vertex.red", "data-vertex") == "2"
        assert page.is_visible("#verdicts")


def test_names_stay_text(browser):
    played = session(nx.path_graph(AWKWARD), {"name": "random", "label": AWKWARD[0]})
    with playing(browser, played) as page:
        colour_an_edge(page, "green")
        assert page.inner_text("h1") == f"Tangled against {AWKWARD[0]}"
        assert sorted(page.locator(".vertex text").all_text_contents()) == sorted(AWKWARD)
        assert all(f"influence of {name}" in page.inner_text("#verdicts") for name in AWKWARD)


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
        ("undo", {"json": {}}, 400),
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
