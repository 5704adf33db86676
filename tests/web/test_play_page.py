import random
import re
import threading

import networkx as nx
import numpy as np
import pytest
from drawn_boards import (
    BOARD_GAMES,
    PHONE_WIDTH,
    assert_draws,
    assert_fits_the_screen,
    assert_zooms_and_pans,
    cells_in,
    cells_with,
    centre,
    dotted_cells,
    drawn_colouring,
)
from play_page import click_cell, click_move, focused_cell, playing, press, settle
from play_server import session
from reported import AWKWARD
from small_games import oracle
from toy_game import toy_game

import tangled_search as ts


def exact_letters(played, name):
    values = (1 - 2 * played.seat) * oracle(name).move_values(played.state[None])[0]
    return {move: "LDW"[int(values[played.game.move_numbers[move]]) + 1] for move in played.legal_moves}


def chips(page, played):
    found = page.eval_on_selector_all("#board .chip", "all => all.map(each => [each.dataset.move, each.textContent])")
    return {played.game.move_names[int(move)]: text for move, text in found}


@pytest.mark.parametrize("seat", [0, 1])
def test_a_whole_game_of_tangled_is_played_by_clicking_and_explained(browser, seat):
    played = session("cube", "random")
    with playing(browser, played) as page:
        assert all(term in page.inner_text("#rules") for term in ("spin", "influence", "score", "margin, which is 0.5"))
        legend = page.inner_text("#legend")
        assert all(
            mark in legend for mark in ("last move", "suggestion", "draw or loss", "influence", "blue's", "purple")
        )
        page.click(f"#new-{seat}")
        settle(page)
        for colour in ("green", "purple", "grey") * 2:
            click_move(page, next(move for move in played.legal_moves if move.endswith(colour)))
            assert_draws(page, played.game, played.state)
            assert cells_with(page, "last") == {played.moves[-1].split(":")[0]}
        assert [move.split(":")[1] for move in played.moves[seat::2]] == ["green", "purple", "grey"] * 2
        quantum, classical = (ts.score(drawn_colouring(page), judge=name).results[0] for name in ("schrodinger", "sa"))
        shown = page.inner_text("#rulings").replace("\N{MINUS SIGN}", "-")
        assert f"winner\t{quantum.winner}\t{classical.winner}" in shown
        scores = next(line for line in shown.splitlines() if "red's score" in line).split("\t")[1:]
        assert list(map(float, scores)) == pytest.approx([quantum.score, classical.score], abs=1e-4)
        assert page.locator("#board .note").count() == 8
        results = {played.game.seats[seat]: "You win", "draw": "It is a draw"}
        assert page.inner_text("#status") == results.get(quantum.winner, "random wins")
        numbers = re.findall(r"-?\d\.\d+", page.inner_text("#detail").replace("\N{MINUS SIGN}", "-"))
        expected = [quantum.influence[0], quantum.influence[7], quantum.score, 0.5]
        assert list(map(float, numbers)) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("name", [*BOARD_GAMES, "k4:vertices=free"])
def test_a_whole_game_is_played_by_clicking(browser, name):
    played, rng = session(name, "random", "second"), random.Random(0)
    game = played.game
    with playing(browser, played) as page:
        assert len(page.locator("#rules p:not(.soft)").all()) >= 2
        has_dots = "where you can play" in page.inner_text("#legend")
        assert has_dots == name.startswith(("othello", "breakthrough", "amazons", "surakarta"))
        while not played.is_over:
            if name.startswith("othello") or len(played.moves) % game.turn_parts:
                assert dotted_cells(page) == set(cells_in(" ".join(played.legal_moves)))
            ply, move = len(played.moves), rng.choice(played.legal_moves)
            if "swap" in played.legal_moves:
                move = "swap"
            elif name == "surakarta":  # Captures keep the game short.
                after = game.children(played.state[None])[2]
                move = played.legal_moves[game.moves_played(after).argmax()]
            click_move(page, move)
            assert played.moves[ply] == move
            assert_draws(page, game, played.state)
            if last := cells_in("".join(played.moves[-1 - (len(played.moves) - 1) % game.turn_parts :])):
                assert cells_with(page, "last") == set(last)
        winner = played.rulings()[0].winner
        assert page.inner_text("#detail").startswith(
            "Neither side wins" if winner == "draw" else f"{winner.title()} wins"
        )
        assert bool(cells_with(page, "chain")) == (name.startswith(("hex", "havannah")) and winner != "draw")
        assert page.is_visible("#rulings") == game.adjudicated


def test_a_forced_pass_has_a_button(browser):
    played, rng = session("othello:size=6", "random"), random.Random(0)
    while played.legal_moves != ["pass"]:
        played.restart("first") if played.is_over else played.play(rng.choice(played.legal_moves))
        played.reply()
    ply = len(played.moves)
    with playing(browser, played) as page:
        assert "you must pass" in page.inner_text("#detail")
        click_move(page, "pass")
        assert played.moves[ply] == "pass"
        assert_draws(page, played.game, played.state)


@pytest.mark.parametrize("game", [toy_game(), "spcg:n=3"], ids=["own", "spcg"])
def test_a_game_with_no_drawing_is_played_with_buttons(browser, game):
    played = session(game, "random")
    with playing(browser, played, width=PHONE_WIDTH) as page:
        assert not page.is_visible("#frame")
        while not played.is_over:
            assert page.locator("#buttons button").all_inner_texts() == played.legal_moves
            before = sum(mover == 0 for mover in played.game.movers(played.states[:-1]))
            page.locator("#buttons button").first.dblclick(delay=30)
            settle(page)
            assert sum(mover == 0 for mover in played.game.movers(played.states[:-1])) == before + 1
            assert page.text_content("#picture") == played.game.picture(played.state)
        assert played.game.seats[0] in page.inner_text("#detail")
        assert_fits_the_screen(page)


def test_a_piece_can_be_put_down_again(browser):
    played = session("breakthrough:size=5", "random")
    with playing(browser, played) as page:
        for cell, chosen in (("a5", {"a5"}), ("c5", {"c5"}), ("c5", set()), ("b5", {"b5"}), ("e1", set())):
            click_cell(page, cell)
            assert (cells_with(page, "chosen"), played.moves) == (chosen, [])
        press(page, "ArrowRight", "Enter", "ArrowDown", "Enter")
        assert len(played.moves) == 2
    played = session("amazons:size=6", "random")
    with playing(browser, played) as page:
        for cell, moves in (("b1", ["b1"]), ("e1", ["e1"]), ("e3", ["e1", "-e3"]), ("a2", ["a2"]), ("a2", [])):
            click_cell(page, cell)
            assert played.moves == moves


def test_the_keyboard_plays_undoes_and_shows_the_exact_values(browser):
    played = session()
    with playing(browser, played) as page:
        page.click("#new-1")
        settle(page)
        press(page, "e", "a", "ArrowRight", "Enter", "ArrowDown", "Enter")
        assert played.moves[1].endswith(":green")
        assert chips(page, played) == exact_letters(played, "diamond")
        assert cells_with(page, "hint") == {re.search(r"perfect would play (.*?):", page.inner_text("#insight"))[1]}
        press(page, "u", "ArrowLeft", "3")
        assert (len(played.moves), played.moves[1].split(":")[1]) == (3, "purple")


def test_free_vertices_have_exact_values_for_claims_and_edges(browser):
    name = "k3:vertices=free"
    ts.solve(game=name)
    played = session(name, "random")
    with playing(browser, played) as page:
        press(page, "e")
        letters = exact_letters(played, name)
        assert len(letters) == 12
        assert chips(page, played) == letters
        assert f"2:claim\t{letters['2:claim']}" in page.inner_text("#insight")


def test_a_double_click_plays_nothing_that_was_not_asked_for(browser):
    played = session("cube", "random")
    with playing(browser, played) as page:
        for edge in played.game.board.edge_labels:
            page.mouse.dblclick(*centre(page, edge), delay=10)
            assert page.is_visible("#picker")
            page.mouse.click(*centre(page, edge))  # As when a double click is too slow to count as one.
            press(page, "Escape")
        assert played.moves == []
        click_cell(page, "0-1")
        page.get_by_role("menuitem", name="green").dblclick(delay=30)
        settle(page)
        assert (played.moves[0], len(played.moves), page.is_visible("#picker")) == ("0-1:green", 2, False)


@pytest.mark.parametrize(("name", "cells"), [("surakarta", ["a2", "a3"]), ("amazons:size=6", ["b1", "b2", "b3"])])
def test_quick_taps_on_neighbouring_cells_are_one_move_but_a_double_tap_on_a_piece_is_not(browser, name, cells):
    played = session(name, "random")
    with playing(browser, played, width=PHONE_WIDTH) as page:
        for cell in cells:  # A phone numbers taps that are near each other as the clicks of a double click.
            page.mouse.move(*centre(page, cell))
            for count in (1, 2) if cell == cells[0] else (2,):
                page.mouse.down(click_count=count)
                page.mouse.up(click_count=count)
                settle(page)
        assert cells_in("".join(played.moves[: played.game.turn_parts])) == cells


def test_input_while_the_server_is_answering_is_not_blamed_on_another_tab(browser, monkeypatch):
    played, may_answer = session("cube", "random"), threading.Event()
    play = played.play
    monkeypatch.setattr(played, "play", lambda move: (may_answer.wait(), play(move)))
    with playing(browser, played) as page:
        for key in ("ArrowRight", "1", "2", "ArrowDown", "3"):
            page.keyboard.press(key)
        may_answer.set()
        settle(page)
        assert (played.moves[0], len(played.moves), page.is_visible("#problem")) == ("0-1:grey", 2, False)
        for key in "uuu":
            page.keyboard.press(key)
        settle(page)
        assert (played.moves, page.is_visible("#problem")) == ([], False)


def test_a_colour_key_plays_the_focused_edge_and_the_focus_stays_visible(browser):
    played = session("cube", "random")
    with playing(browser, played) as page:
        press(page, "ArrowRight", "Enter")
        while not focused_cell(page):
            press(page, "Shift+Tab")
        edge = focused_cell(page)
        assert (edge, page.is_visible("#picker")) == ("6-7", False)
        press(page, "2", "2")
        assert (played.moves[0], len(played.moves), focused_cell(page)) == (f"{edge}:green", 2, edge)
        press(page, "ArrowUp")
        edge = focused_cell(page)
        press(page, "Enter", "Enter")
        assert (played.moves[2], focused_cell(page)) == (f"{edge}:grey", edge)


def test_after_a_swap_by_keyboard_the_focus_is_visible_on_the_board(browser):
    played = session("hex:size=4,swap=true", "random", "second")
    with playing(browser, played) as page:
        page.focus("#buttons button")
        press(page, "a", "Enter")
        assert played.moves[1] == "swap"
        assert focused_cell(page) in played.legal_moves


def test_a_reload_keeps_the_switches(browser):
    played = session()
    with playing(browser, played) as page:
        for key, switches in (("e", [False, True]), ("a", [True, True]), ("e", [True, False])):
            press(page, key)
            page.reload()
            settle(page)
            assert [page.is_checked(f"#show-{name}") for name in ("agent", "exact")] == switches
            assert [bool(cells_with(page, "hint")), bool(chips(page, played))] == switches


def test_on_a_phone_the_menu_stays_on_the_screen(browser):
    played = session("cube", "mcts:budget=20")
    with playing(browser, played, width=PHONE_WIDTH) as page:
        page.set_viewport_size({"width": PHONE_WIDTH, "height": 580})
        press(page, "a")
        for edge in ("0-1", "0-2", "1-3", "2-3"):
            click_cell(page, edge)
            box = page.locator("#picker").bounding_box()
            assert np.all(
                np.array([box["x"], box["y"], PHONE_WIDTH - box["x"], 580 - box["y"]])
                >= [0, 0, box["width"], box["height"]]
            )
            press(page, "Escape")
        assert_fits_the_screen(page)


@pytest.mark.parametrize(
    ("name", "cell", "move"), [("hex:size=19", "s19", "s19"), ("mutant-c60", "54-55", "54-55:grey")]
)
def test_on_a_phone_a_large_board_is_zoomed_and_panned(browser, name, cell, move):
    played = session(name, "random")
    with playing(browser, played, width=PHONE_WIDTH) as page:
        assert_fits_the_screen(page)
        assert_zooms_and_pans(page, cell)
        assert (played.moves, page.is_visible("#picker")) == ([], False)
        click_move(page, move)
        assert played.moves[0] == move


def test_a_tap_opens_a_menu_that_no_highlight_covers(browser):
    played = session("cube", "random")
    with playing(browser, played, width=PHONE_WIDTH, touch=True) as page:
        page.touchscreen.tap(*centre(page, "0-4"))
        highlight = page.eval_on_selector(".cell", "cell => getComputedStyle(cell).webkitTapHighlightColor")
        assert highlight == "rgba(0, 0, 0, 0)"
        page.get_by_role("menuitem", name="purple").tap()
        settle(page)
        assert played.moves[0] == "0-4:purple"


def test_names_stay_text(browser):
    played = session(nx.path_graph(AWKWARD), {"name": "random", "label": AWKWARD[0]})
    with playing(browser, played, width=PHONE_WIDTH) as page:
        press(page, "ArrowRight", "2")
        assert page.inner_text("h1") == f"Tangled against {AWKWARD[0]}"
        assert sorted(page.locator("#board .piece text").all_text_contents()) == sorted(AWKWARD)
        assert all(f"influence of {name}" in page.inner_text("#rulings") for name in AWKWARD)
        assert_fits_the_screen(page)
