import json
import shutil

import pytest
from reported import opened, recorded

import tangled_search as ts
from tangled_search.games.registry import make_game
from tangled_search.report import instances_page as module
from tangled_search.report.instances_page import instances_page

AGENTS, GAME = ["mcts:budget=30", "random"], "spcg:n=6,seed=4"


def duel(instances, out=None):
    return ts.duel(*AGENTS, game=GAME, games=8 * instances, instances=instances, positions=0, out=out)


def table_of(page, name):
    return next(card.table for card in page.cards if card.name == name)


def test_the_report_pools_the_instances_and_shows_each(browser, tmp_path):
    result = duel(3, tmp_path)
    with opened(browser, tmp_path) as page:
        assert page.inner_text(".finding") == result.verdict
        assert result.lead.in_table() in page.inner_text("#standings")
        assert f"{result.agents[1].errors.errors} in " in page.locator("#error-counts tr").last.inner_text()
        page.select_option("#agent", label="random")
        for number in range(3):
            alone = ts.duel(*AGENTS, game=f"spcg:n=6,seed={4 + number}", seed=number, games=8, positions=0)
            cells = page.locator("#instances tr").nth(1 + number).locator("td").all_inner_texts()
            assert (cells[1], cells[-1]) == (alone.lead.in_table(), alone.game)
            page.select_option("#pool", index=number)
            page.click("#first")
            game = make_game(alone.game)
            assert page.text_content("#picture") == game.picture(game.starts(1)[0])
            assert page.input_value("#agent") == "1"


def test_an_unfinished_duel_has_the_interval_of_the_instances_that_it_played(tmp_path):
    duel(4, tmp_path)
    (tmp_path / "instances/3/blocks.jsonl").write_text('{"pairing": [0,')
    page = instances_page(tmp_path, make_game(GAME))
    assert page.lead[0].startswith("This run is not finished")
    assert duel(3).lead.in_sentence() in page.lead[0]
    assert len(page.viewers) == len(table_of(page, "instances")[1:]) == 3
    (tmp_path / "instances/1/games.jsonl").write_text("{}\n" * 8)
    with pytest.raises(ts.InputError, match=r"instances.1.*damaged"):
        ts.write_report(tmp_path)
    shutil.rmtree(tmp_path / "instances")
    with pytest.raises(ts.InputError, match="no finished games yet"):
        ts.write_report(tmp_path)


def test_a_tournament_is_pooled_and_its_report_keeps_to_its_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MAX_VIEWED_INSTANCES", 2)
    monkeypatch.setattr(module, "MAX_SCORES_LISTED", 9)
    result = ts.tournament([*AGENTS, "mcts:budget=3"], game=GAME, games=16, instances=4, out=tmp_path)
    page = instances_page(tmp_path, None)
    assert page.lead[0] == result.verdict
    assert [row[1] for row in table_of(page, "standings")[1:]] == [each.lead.in_table() for each in result.ratings]
    for number, row in enumerate(table_of(page, "instances")[1:]):
        ratings = json.loads((tmp_path / f"instances/{number}/result.json").read_text())["ratings"]
        cells = dict(zip(table_of(page, "instances")[0], row, strict=True))
        assert all(cells[f"score of {each['agent']}"] == f"{each['mean_score']:.1%}" for each in ratings)
    assert [len(each["games"]) for each in page.viewers] == [len(recorded(tmp_path / "instances/0"))] * 2
    captions = {card.name: card.caption for card in page.cards}
    assert "the first 3 instances" in captions["instances"]
    assert all("in 2 of the 4 instances" in captions[name] for name in ("errors", "error-counts"))


def test_a_tournament_that_was_stopped_while_gaining_an_agent_is_unfinished(tmp_path):
    for name, agents in (("run", AGENTS), ("longer", [*AGENTS, "mcts:budget=3"])):
        ts.tournament(agents, game=GAME, games=8, instances=2, out=tmp_path / name)
    for files, rated in ((["run.json"], 2), (["games.jsonl", "blocks.jsonl"], 3)):
        for file in files:
            shutil.copy(tmp_path / "longer/instances/0" / file, tmp_path / "run/instances/0")
        page = instances_page(tmp_path / "run", None)
        assert page.lead[0].startswith("This run is not finished")
        assert len(table_of(page, "standings")[1:]) == rated
