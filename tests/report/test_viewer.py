import json
import shutil
from dataclasses import replace

import chromium
import networkx as nx
import numpy as np
import pytest
from drawn_boards import (
    BOARD_GAMES,
    PHONE_WIDTH,
    assert_apart,
    assert_draws,
    assert_fit_for_fingers,
    assert_fits_the_screen,
    assert_zooms_and_pans,
    assert_zooms_by_key_and_keeps_the_focus,
    cells_in,
    cells_with,
    double_click,
    drawn_colouring,
    hold,
)
from reported import AWKWARD, opened, recorded, replay
from small_games import oracle, referee
from toy_game import toy_game

import tangled_search as ts
from tangled_search.games.openings import positions_along
from tangled_search.games.referee import Referee, make_referee
from tangled_search.games.registry import make_game
from tangled_search.matches.match_run import read_match
from tangled_search.report import played_games
from tangled_search.report.match_page import match_page
from tangled_search.report.page import render
from tangled_search.solving.solvers import solution_for
from tangled_search.studies.experiment import experiment
from tangled_search.studies.tournament import tournament


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duel")
    ts.duel("random", "perfect", game="diamond", games=240, out=folder)
    return folder


def viewer_alone(browser, folder, width=1240):
    """The report without its figures, which take most of the time to make."""
    path = folder / "viewer.html"
    path.write_text(render(replace(match_page(folder, None), cards=[])), encoding="utf-8")
    return chromium.visit(browser, path.as_uri(), width=width)


def best_moves(name, state):
    values = referee(name).game.signs(state[None]) * oracle(name).move_values(state[None])[0]
    return np.flatnonzero(values == np.nanmax(values))


def listed(page):
    """The numbers of the games that the viewer offers."""
    return page.eval_on_selector_all("#game option", "all => all.filter(each => each.value).map(each => +each.value)")


@pytest.mark.parametrize("name", ["diamond", "k3:vertices=free", "hex:size=3"])
def test_the_viewer_steps_through_a_game_and_marks_its_errors(browser, tmp_path, name):
    ts.solve(game=name)
    ts.duel("random", "perfect", game=name, games=20, opening_plies=1, out=tmp_path)
    game, erring = referee(name).game, [record for record in recorded(tmp_path) if replay(name, record)[1]]
    states, errors = replay(name, erring[0])
    with viewer_alone(browser, tmp_path) as page:
        page.select_option("#kind", "errors")
        assert len(listed(page)) == len(erring)
        page.click("#first")
        for ply, state in enumerate(states):
            assert_draws(page, game, state)
            assert page.locator("#board .chip.error").count() == sum(error < ply for error in errors)
            assert ("This error turns" in page.inner_text("#comment")) == (ply - 1 in errors)
            better = best_moves(name, states[ply - 1])[:4] if ply - 1 in errors else []
            assert cells_with(page, "hint") == {game.move_names[move].split(":")[0] for move in better}
            assert page.locator("#board .chip.better").count() == len(better)
            assert_apart(page, "#board .chip rect")
            page.keyboard.press("ArrowRight")
        page.select_option("#agent", label="perfect")
        assert page.inner_text("#game") == "no such game"


@pytest.mark.parametrize("name", BOARD_GAMES)
def test_every_board_game_is_drawn(browser, tmp_path, name):
    ts.duel("random", "random", game=name, games=2, out=tmp_path)
    game, record = make_game(name), recorded(tmp_path)[0]
    states = positions_along(game, [game.move_numbers[move] for move in record["moves"]])
    with viewer_alone(browser, tmp_path, width=PHONE_WIDTH) as page:
        page.click("#first")
        for state in states[:12]:
            assert_draws(page, game, state)
            page.keyboard.press("ArrowRight")
        page.keyboard.press("End")
        assert_draws(page, game, states[-1])
        assert cells_with(page, "last") == set(cells_in("".join(record["moves"][-game.turn_parts :])))
        explanation = game.explain_result(states[-1], Referee(game).rulings(states[-1])[0])
        assert page.inner_text("#comment").endswith(explanation.text)
        assert cells_with(page, "chain") == {game.drawing().cells[cell].name for cell in explanation.chain}
        assert_fits_the_screen(page)


def test_the_arrow_keys_work_before_any_click(browser, duel):
    with opened(browser, duel) as page:
        coloured = []
        for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
            coloured.append(5 - drawn_colouring(page).count("0") - recorded(duel)[0]["opening_plies"])
        assert coloured == [1, 2, 1]


def test_the_board_is_zoomed_by_key(browser, duel):
    with viewer_alone(browser, duel) as page:
        assert_zooms_by_key_and_keeps_the_focus(page)


def test_on_a_phone_the_controls_fit_a_finger_and_a_figure_is_saved_once(browser, duel):
    with opened(browser, duel, width=PHONE_WIDTH) as page:
        assert_fit_for_fingers(page)
        page.evaluate("() => { window.saved = []; saveFigure = (section, format) => saved.push(format); }")
        double_click(page, "[data-save=svg]")
        page.focus("[data-save=png]")
        hold(page, "Enter")
        assert page.evaluate("saved") == ["svg", "png"]


def test_won_and_lost_are_different_lists(browser, duel):
    records = recorded(duel)
    with viewer_alone(browser, duel) as page:
        for label, result in (("won by red", 1), ("won by blue", -1), ("drawn", 0)):
            page.select_option("#kind", label=label)
            assert listed(page) == [index for index, record in enumerate(records) if record["result"] == result]
        page.select_option("#agent", label="perfect")
        totals = json.loads((duel / "result.json").read_text())  # From random's side.
        for label, key in (("won", "losses"), ("lost", "wins")):
            page.select_option("#kind", label=label)
            assert len(listed(page)) == totals[key]


def test_a_game_with_an_error_opens_at_the_chosen_agents_first(browser, tmp_path):
    ts.duel("random:label=a", "random:label=b", game="diamond", games=40, opening_plies=0, out=tmp_path)
    game, records = referee("diamond").game, recorded(tmp_path)
    with viewer_alone(browser, tmp_path) as page:
        page.select_option("#kind", "errors")
        for label, agents in (("any agent", (0, 1)), ("b", (1,))):
            page.select_option("#agent", label=label)
            for index in listed(page)[:5]:
                page.select_option("#game", str(index))
                states, errors = replay("diamond", records[index])
                movers = [records[index]["players"][seat] for seat in game.movers(np.array(states[:-1]))]
                assert_draws(page, game, states[min(ply for ply in errors if movers[ply] in agents) + 1])
                assert "This error turns" in page.inner_text("#comment")


def test_back_forward_and_a_reload_keep_the_menus_and_the_board(browser, duel):
    def shown():
        menus = page.eval_on_selector_all("select", "all => all.map(each => [each.value, each.length])")
        return menus, page.inner_text("#replay"), drawn_colouring(page)

    with viewer_alone(browser, duel) as page:
        address, first = page.url, shown()
        page.goto(f"{address}?second")
        page.select_option("#agent", label="perfect")
        page.select_option("#kind", "won")
        page.select_option("#game", index=3)
        page.click("#last")
        page.wait_for_function("() => history.state?.ply === document.querySelectorAll('#moves button').length")
        chosen = shown()
        page.goto(f"{address}?third")
        steps = (page.go_back, page.reload, page.go_back, page.go_forward)
        for step, expected in zip(steps, (chosen, chosen, first, chosen), strict=True):
            with page.expect_event("load"):  # Playwright takes the viewer's note in the history for an arrival.
                step()
            assert shown() == expected
        page.goto(f"{address}?rewritten")
        page.wait_for_function("() => history.state")
        page.evaluate("history.replaceState({ menus: ['0', '7', 'won', '9999'], ply: 4 }, '')")
        with page.expect_event("load"):
            page.reload()
        assert shown() == first


def test_on_a_phone_a_scrolled_table_keeps_its_row_names_and_shows_its_figures(browser, tmp_path):
    agents = ["random", "random:label=" + "long" * 20, "mcts:budget=3,exploration=0.35,rave=true,rave_equivalence=300"]
    tournament(agents, game="k3", games=4, out=tmp_path)
    report = match_page(tmp_path, None)
    (path := tmp_path / "tables.html").write_text(
        render(replace(report, cards=[card for card in report.cards if card.table])), encoding="utf-8"
    )
    with chromium.visit(browser, path.as_uri(), width=PHONE_WIDTH) as page:
        assert page.eval_on_selector("#pairings .table", "table => table.scrollWidth") > PHONE_WIDTH
        for table in page.locator(".table").all():
            table.evaluate("table => table.scrollLeft = 9999")
            for row in table.locator("tr").all():
                name, last = (row.locator("> *").nth(index).bounding_box() for index in (0, -1))
                assert name["x"] == pytest.approx(table.bounding_box()["x"], abs=1)
                assert name["x"] + name["width"] <= last["x"] + 1
        assert page.eval_on_selector_all("td", "all => all.every(cell => cell.scrollWidth <= cell.clientWidth)")
        assert_fits_the_screen(page)


def test_an_error_that_rests_on_a_fragile_board_is_marked_as_uncertain(browser, tmp_path):
    name, judge = "k3:epsilon=0.667", "sa"
    ts.duel("random", "random", game=name, judge=judge, games=40, out=tmp_path)
    solution, game = solution_for(make_referee(make_game(name), judge)), make_game(name)
    errors = {False: [], True: []}
    for index, record in enumerate(recorded(tmp_path)):
        moves = np.array([game.move_numbers[move] for move in record["moves"]])
        states = positions_along(game, moves)
        for ply in np.flatnonzero(solution.regrets_of(states[:-1], moves) > 0).tolist():
            if ply >= record["opening_plies"]:
                errors[bool(solution.uncertain(states[ply : ply + 2]).any())].append((index, ply))
    with opened(browser, tmp_path) as page:
        assert f"Uncertain errors: {len(errors[True])} of {len(errors[True] + errors[False])}." in page.inner_text(
            "#errors"
        )
        for is_uncertain, ((index, ply), *_) in errors.items():
            page.select_option("#game", index=index)
            button = page.locator("#moves button").nth(ply)
            button.click()
            assert button.inner_text().endswith("?!" if is_uncertain else "?")
            assert ("may be an error" in page.inner_text("#comment")) == is_uncertain
            assert ("This error turns" in page.inner_text("#comment")) != is_uncertain


def test_on_a_phone_a_large_board_is_zoomed_and_long_names_fit(browser, tmp_path):
    ts.duel("random:label=" + "long" * 20, "random", game="hex:size=19", games=2, out=tmp_path)
    with opened(browser, tmp_path, width=PHONE_WIDTH) as page:
        for select in page.locator("select:visible").all():
            assert select.bounding_box()["x"] + select.bounding_box()["width"] <= PHONE_WIDTH
        assert_zooms_and_pans(page, "s19")


def test_another_game_is_shown_as_text(browser, tmp_path):
    game = toy_game()
    ts.duel("random", "random", game=game, games=4, out=tmp_path)
    with opened(browser, tmp_path, game=game) as page:
        page.click("#first")
        for state in replay("toy", recorded(tmp_path)[0])[0]:
            assert page.text_content("#picture") == game.picture(state)
            page.click("#next")
        assert "The end" in page.inner_text("#comment")


def test_an_experiment_has_a_viewer_for_each_game(browser, tmp_path):
    (tmp_path / "grid.toml").write_text(
        'agent = "perfect"\nseeds = 2\n[grid]\ngame = ["k3", "diamond"]\n[match]\nopponents = ["random"]\ngames = 6\n'
    )
    experiment(tmp_path / "grid.toml", out=tmp_path / "run")
    with opened(browser, tmp_path / "run") as page:
        for index, edges in enumerate((3, 5)):
            page.select_option("#pool", index=index)
            assert (page.locator(".cell.edge").count(), page.locator("#game option").count()) == (edges, 12)


def test_the_viewer_keeps_to_its_size(duel, monkeypatch):
    run = read_match(duel)
    monkeypatch.setattr(played_games, "VIEWER_BYTES", 5000)
    viewer = played_games.PlayedGames(run, ["random", "perfect"], run.games).viewer()
    assert 4000 < len(json.dumps(viewer["games"])) < 5100
    assert viewer["total"] == 240


@pytest.mark.parametrize("judge", ["sampler:class=this.Sampler", "sa-exact"])
def test_errors_are_not_judged_by_a_stranger_or_by_code_that_a_folder_names(duel, tmp_path, capsys, judge):
    folder = shutil.copytree(duel, tmp_path / "run")
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"judge": judge}))
    run = read_match(folder)
    assert played_games.PlayedGames(run, ["random", "perfect"], run.games).errors is None
    assert capsys.readouterr().out == ""  # Importing `this` prints.


@pytest.mark.parametrize(("judge", "advised"), [("sa-exact", True), ("mps", False), ("a class of mine", False)])
def test_solve_is_advised_only_where_a_report_would_use_its_solution(duel, tmp_path, judge, advised):
    folder = shutil.copytree(duel, tmp_path / "run")
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"judge": judge}))
    page = match_page(folder, None)
    caption = next(card.caption for card in page.cards if card.name == "errors")
    assert ("run solve" in caption, page.viewers[0]["aboutErrors"]) == (advised, caption)


def test_names_stay_text(browser, tmp_path):
    agents = [{"name": "random", "label": name} for name in AWKWARD]
    tournament(agents, game=nx.path_graph(AWKWARD), games=4, out=tmp_path)
    with viewer_alone(browser, tmp_path) as page:
        assert page.locator("#agent option").all_text_contents()[1:] == AWKWARD
        assert sorted(page.locator("#board .piece text").all_text_contents()) == sorted(AWKWARD)
