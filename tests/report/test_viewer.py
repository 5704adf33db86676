import json
import shutil
from itertools import combinations
from pathlib import Path

import chromium
import networkx as nx
import numpy as np
import pytest
from small_games import oracle, referee
from toy_game import toy_game

import tangled_search as ts
from tangled_search.arena.matches.match_run import read_match
from tangled_search.arena.matches.tournament import tournament
from tangled_search.arena.studies.experiment import experiment
from tangled_search.games.registry import make_game
from tangled_search.games.tangled.board import named_boards
from tangled_search.games.tangled.layout import layout
from tangled_search.report import pool

AWKWARD = ["</script><script>alert(1)</script>", "[red]$x^$", "=1+1"]


@pytest.fixture(scope="module")
def browser():
    with chromium.launch() as launched:
        yield launched


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duel")
    ts.duel("random", "perfect", game="diamond", games=240, out=folder)
    return folder


def opened(browser, folder, **arguments):
    return chromium.visit(browser, Path(ts.write_report(folder, **arguments).report).as_uri())


def recorded(folder):
    return [json.loads(line) for line in (folder / "games.jsonl").read_text().splitlines()]


def replay(name, record):
    """Each position of a recorded game, and the plies at which brute force finds that an agent erred."""
    game, errors = referee(name).game, []
    states = [game.starts(1)]
    for ply, move in enumerate(record["moves"]):
        number = np.array([game.move_numbers[move]])
        if ply >= record["opening_plies"] and oracle(name).regrets(states[-1], number)[0] > 1e-9:
            errors.append(ply)
        states.append(game.play(states[-1], number))
    return [each[0] for each in states], errors


def test_the_viewer_steps_through_a_game_and_marks_its_errors(browser, duel):
    game, records = referee("diamond").game, recorded(duel)
    erring = [record for record in records if replay("diamond", record)[1]]
    states, errors = replay("diamond", erring[0])
    with opened(browser, duel) as page:
        page.select_option("#kind", "errors")
        assert page.locator("#game option").count() == len(erring)
        page.click("#first")
        for ply, state in enumerate(states):
            drawn = [edge.get_attribute("class").split()[1] for edge in page.locator(".edge").all()]
            assert drawn == [["uncoloured", "grey", "green", "purple"][int(at)] for at in game.format_state(state)]
            assert page.locator(".chip.error").count() == sum(error < ply for error in errors)
            assert ("This error turns" in page.inner_text("#comment")) == (ply - 1 in errors)
            page.keyboard.press("ArrowRight")
        page.select_option("#agent", label="perfect")
        assert page.inner_text("#game") == "no such game"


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
            assert (page.locator(".edge").count(), page.locator("#game option").count()) == (edges, 12)


def test_the_viewer_keeps_to_its_size(duel, monkeypatch):
    run = read_match(duel)
    monkeypatch.setattr(pool, "VIEWER_BYTES", 5000)
    viewer = pool.Pool(run, ["random", "perfect"], run.games).viewer()
    assert 4000 < len(json.dumps(viewer["games"])) < 5100
    assert viewer["total"] == 240


@pytest.mark.parametrize("judge", ["sampler:class=this.Sampler", "sa-exact"])
def test_errors_are_not_judged_by_a_stranger_or_by_code_that_a_folder_names(duel, tmp_path, capsys, judge):
    folder = shutil.copytree(duel, tmp_path / "run")
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"judge": judge}))
    run = read_match(folder)
    assert pool.Pool(run, ["random", "perfect"], run.games).errors is None
    assert capsys.readouterr().out == ""  # Importing `this` prints.


@pytest.mark.parametrize("name", named_boards())
def test_a_named_board_is_drawn_with_no_needless_crossing(name):
    board = make_game(name).board
    points = [complex(*point) for point in layout(board)]

    def splits(line, other):
        start, end = (points[vertex] for vertex in line)
        return np.prod([((points[vertex] - start) / (end - start)).imag for vertex in other]) < -1e-6

    crossings = sum(splits(first, second) and splits(second, first) for first, second in combinations(board.edges, 2))
    assert crossings == (5 if name == "petersen" else 0)
    assert min(abs(first - second) for first, second in combinations(points, 2)) > 0.12


def test_names_stay_text(browser, tmp_path):
    agents = [{"name": "random", "label": name} for name in AWKWARD]
    tournament(agents, game=nx.path_graph(AWKWARD), games=4, out=tmp_path)
    with opened(browser, tmp_path) as page:
        assert page.locator("#agent option").all_text_contents()[1:] == AWKWARD
        assert sorted(page.locator(".vertex text").all_text_contents()) == sorted(AWKWARD)
