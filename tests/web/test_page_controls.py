"""The play page's marks, buttons and keys, and what it does when a request fails."""

import random
import threading
from contextlib import ExitStack

import networkx as nx
import pytest
from drawn_boards import (
    PHONE_WIDTH,
    assert_apart,
    assert_draws,
    assert_fit_for_fingers,
    assert_fits_the_screen,
    assert_zooms_by_key_and_keeps_the_focus,
    boxes,
    cells_in,
    centre,
    dotted_cells,
    double_click,
    focused,
    hold,
)
from play_page import click_move, focused_cell, playing, press, settle, tab
from play_server import serving, session
from toy_game import toy_game

import tangled_search as ts
from tangled_search.matches.context import Context
from tangled_search.tangled.game.board import named_boards
from tangled_search.tools.session import Session

NO_ANSWER = "Failed to load resource: net::ERR_FAILED"
REFUSED = "Failed to load resource: net::ERR_CONNECTION_REFUSED"


def after_turns(name, turns):
    played = session(name, "random")
    for _ in range(turns):
        played.play(played.legal_moves[0])
        played.reply()
    return played


def play_until(played, is_reached):
    rng = random.Random(0)
    while not is_reached():
        played.restart("first") if played.is_over else played.play(rng.choice(played.legal_moves))
        played.reply()


def with_exact_values(played):
    """Where the values are drawn does not depend on what they are, so nothing need be solved."""
    played.solution = object()
    played.exact_values = lambda: dict.fromkeys(played.legal_moves, 1.0)
    return played


def fail_once(page, action, how=lambda route: route.abort()):
    page.route(f"**/api/{action}", how, times=1)


def lose_the_answer(route):
    route.fetch()
    route.abort()


def try_again(page):
    page.get_by_role("button", name="Try again").press("Enter")
    settle(page)
    assert not page.is_visible("#problem")
    assert focused_cell(page)


def test_othello_has_its_dots_where_every_empty_cell_is_legal_and_beside_exact_values(browser):
    played = with_exact_values(session("othello:size=6", "random"))
    play_until(played, lambda: len(played.legal_moves) == played.game.format_state(played.state).count(".") > 1)
    with playing(browser, played) as page:
        assert "Click a cell with a dot" in page.inner_text("#detail")
        assert dotted_cells(page) == set(played.legal_moves)
        press(page, "e")
        assert page.locator("#board .chip").count() == len(played.legal_moves)
        assert_apart(page, "#board .chip rect")
        chips = [box for _, box in boxes(page, "#board .chip rect")]
        for x, y in (centre(page, cell) for cell in played.legal_moves):
            assert not any(box["left"] < x < box["right"] and box["top"] < y < box["bottom"] for box in chips)


@pytest.mark.parametrize("game", [*(name for name, board in named_boards().items() if board.vertices < 16), "K5", "K6"])
def test_exact_values_cover_neither_each_other_nor_a_vertex(browser, game):
    """With free vertices, every vertex and every edge has its values. Nothing can solve the larger boards."""
    if game.startswith("K"):
        game = nx.complete_graph(int(game[1]))
        game.graph["vertices"] = "free"
    else:
        game += ":vertices=free"
    played = with_exact_values(Session(Context(game, "sa", 0, 1), "random"))
    with playing(browser, played) as page:
        press(page, "e")
        assert len(boxes(page, "#board .chip")) == len(played.legal_moves)
        assert_apart(page, "#board .chip rect, #board .piece .name")


def test_a_double_click_or_a_held_key_acts_once(browser):
    played = with_exact_values(after_turns("cube", 5))
    with playing(browser, played) as page:
        double_click(page, "#undo", settle)
        assert len(played.moves) == 8
        for key, left in (("u", 6), ("Enter", 4), (" ", 2)):
            hold(page, key, settle)
            settle(page)
            assert len(played.moves) == left
        for name in ("agent", "exact"):
            hold(page, name[0], settle)
            assert page.is_checked(f"#show-{name}")
            double_click(page, f"label:has(#show-{name})", settle)
            assert not page.is_checked(f"#show-{name}")
        double_click(page, "summary")
        assert not page.is_visible("#rules p")


def test_undo_pressed_again_before_its_answer_takes_back_one_turn(browser, monkeypatch):
    played, may_answer = after_turns("cube", 3), threading.Event()
    undo = played.undo
    monkeypatch.setattr(played, "undo", lambda: (may_answer.wait(), undo()))
    with playing(browser, played) as page:
        for key in "uuu":
            page.keyboard.press(key)
        may_answer.set()
        settle(page)
        assert len(played.moves) == 4


def test_a_new_game_asks_first_just_if_it_would_discard_one_in_progress(browser):
    played = after_turns("k4", 1)
    moves = list(played.moves)
    with playing(browser, played) as page:
        double_click(page, "#new-1", settle)
        assert played.moves == moves
        assert "Discard" in page.get_by_role("dialog").inner_text()
        press(page, "u", "Escape")
        assert (page.is_visible("dialog"), focused(page)) == (False, "new-1")
        hold(page, "Enter", settle)
        assert page.is_visible("dialog")
        press(page, "Enter")
        assert (played.moves, page.is_visible("dialog")) == (moves, False)
        page.click("#new-1")
        double_click(page, "#discard", settle)
        assert (played.seat, len(played.moves)) == (1, 1)
        page.click("#new-0")
        settle(page)
        while not played.is_over:
            click_move(page, played.legal_moves[0])
        page.click("#new-0")
        settle(page)
        assert (played.seat, played.moves) == (0, [])


def test_a_double_click_on_the_question_does_not_move_the_piece_behind_it(browser):
    played = after_turns("amazons:size=6", 1)
    with playing(browser, played) as page:
        page.click("#new-0")
        page.click("#keep")
        page.mouse.move(*centre(page, cells_in(played.legal_moves[0])[0]))
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        settle(page)
        assert len(played.moves) == 1


@pytest.mark.parametrize("button", ["undo", "new-1"])
def test_a_stale_tab_cannot_take_back_what_it_has_not_seen(browser, button):
    played = after_turns("cube", int(button == "undo"))
    with playing(browser, played, refusals=[409]) as stale:
        played.play(played.legal_moves[0])
        played.reply()
        moves = list(played.moves)
        stale.click(f"#{button}")
        settle(stale)
        assert played.moves == moves
        assert "another tab" in stale.inner_text("#problem")
        assert_draws(stale, played.game, played.state)


@pytest.mark.parametrize("name", ["cube", "hex:size=4,swap=true"])
def test_a_server_that_is_stopped_and_restarted_is_named_truly(browser, name):
    played = after_turns(name, 1)
    moves = list(played.moves)
    with ExitStack() as stack:
        with serving(after_turns("cube", 2)) as server:
            page = stack.enter_context(tab(browser, server, refusals=[REFUSED, REFUSED, 410]))
        press(page, "u")
        assert "stopped" in page.inner_text("#problem")
        with serving(played, server.port):
            with page.expect_navigation():
                page.keyboard.press("u")
            settle(page)
            assert played.moves == moves
            assert "restarted" in page.inner_text("#problem")
            assert_draws(page, played.game, played.state)


@pytest.mark.parametrize(
    ("action", "how", "logged"),
    [
        ("reply", lambda route: route.abort(), NO_ANSWER),
        ("reply", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), 502),
        ("move", lose_the_answer, NO_ANSWER),
    ],
    ids=["not sent", "not ours", "answer lost"],
)
def test_after_one_failed_request_the_agent_can_be_asked_again(browser, action, how, logged):
    played = session("cube", "random")
    with playing(browser, played, refusals=[logged]) as page:
        fail_once(page, action, how)
        click_move(page, "0-1:green")
        assert page.inner_text("#status") == "random has not moved"
        assert "A request got no answer" in page.inner_text("#problem")
        try_again(page)
        assert (len(played.moves), page.inner_text("#status")) == (2, "Your move")


def test_the_page_goes_on_after_its_first_request_or_that_for_the_values_fails(browser):
    with playing(browser, session(), refusals=[NO_ANSWER] * 4) as page:
        page.route("**/api/*", lambda route: route.abort(), times=2)
        page.reload()
        settle(page)
        press(page, "u", "ArrowRight", "Escape")
        try_again(page)
        answers = iter(["continue_", "abort", "abort"])
        page.route("**/api/*", lambda route: getattr(route, next(answers))(), times=3)
        press(page, "e")
        assert "Working out" not in page.inner_text("main")
        try_again(page)
        assert page.locator("#board .chip").count() == 15


def test_a_lost_answer_is_not_blamed_on_another_tab(browser):
    played = after_turns("cube", 2)
    with playing(browser, played, refusals=[NO_ANSWER, NO_ANSWER, 409]) as page:
        fail_once(page, "undo", lose_the_answer)
        fail_once(page, "state")
        press(page, "u", "u")
        assert len(played.moves) == 2
        assert "another tab" not in page.inner_text("#problem")
        assert_draws(page, played.game, played.state)


def test_an_engine_that_dies_is_named_and_started_again(browser, monkeypatch):
    class Dead(ts.GameSession):
        def decide(self, states, seeds, history):
            raise ts.AgentError("The engine has stopped.")

    played, sessions = session("cube", "random"), iter([Dead(), None])
    monkeypatch.setattr(played.agent, "session", lambda: next(sessions))
    with playing(browser, played, refusals=[500]) as page:
        click_move(page, "0-1:green")
        assert "The engine has stopped." in page.inner_text("#problem")
        try_again(page)
        assert len(played.moves) == 2


def test_a_judge_that_fails_is_named_and_a_new_game_can_begin(browser, monkeypatch):
    def fail():
        raise ts.TangledSearchError("The judge is out of order.")

    played = after_turns("k4", 2)
    monkeypatch.setattr(played, "rulings", fail)
    with playing(browser, played, refusals=[500, 500]) as page:
        click_move(page, played.legal_moves[0])
        assert "out of order" in page.inner_text("#problem")
        assert "thinking" not in page.inner_text("#status")
        page.click("#new-0")
        page.click("#discard")
        settle(page)
        assert (played.moves, page.is_visible("#problem")) == ([], False)


def test_the_focus_outlasts_a_control_that_is_disabled_or_removed(browser):
    with playing(browser, with_exact_values(after_turns("hex:size=7", 1))) as page:
        page.focus("#undo")
        press(page, "Enter")
        page.evaluate("() => new Promise(requestAnimationFrame)")
        assert (page.is_disabled("#undo"), focused(page)) == (True, "undo")
        press(page, "e")
        page.focus("#insight .scroll")
        press(page, "e")
        assert focused_cell(page)
    played = session(toy_game(), "random")
    with playing(browser, played) as page:
        while not played.is_over:
            press(page, "ArrowRight", "Enter")
            assert focused(page)


def test_the_keys_that_are_named_work(browser):
    played = Session(Context("petersen", "sa", 0, 1), "random")
    with playing(browser, played) as page:
        assert_zooms_by_key_and_keeps_the_focus(page)
        for key, colour in zip("1Z2G3P", ["grey", "grey", "green", "green", "purple", "purple"], strict=True):
            press(page, "ArrowRight", key)
            assert played.moves[-2].endswith(colour)
        page.focus("#show-agent")
        press(page, "Enter")
        assert page.is_checked("#show-agent")
    played = session(toy_game(), "random")
    played.solution = None
    with playing(browser, played) as page:
        assert page.locator("kbd").all_inner_texts() == ["Tab", "Enter", "Esc", "U", "A"]


def test_the_link_opens_the_rules_each_time_that_they_are_closed(browser):
    with playing(browser, session("cube", "random"), width=PHONE_WIDTH) as page:
        for _ in range(2):
            page.click("summary")
            assert not page.is_visible("#rules p")
            page.get_by_role("link", name="How to play").click()
            assert page.is_visible("#rules p")


def test_on_a_phone_every_control_is_large_enough_for_a_finger(browser):
    with playing(browser, after_turns("cube", 1), width=PHONE_WIDTH, touch=True) as page:
        page.touchscreen.tap(*centre(page, "6-7"))
        assert_fit_for_fingers(page)
        page.tap("#new-0")
        assert_fit_for_fingers(page)
        assert_fits_the_screen(page)
