import csv
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import chromium
import networkx as nx
import pytest
from reported import AWKWARD, opened, recorded, replay
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.report.match_page import match_page
from tangled_search.studies.experiment import experiment
from tangled_search.studies.tournament import tournament
from tangled_search.tools.export import export_games

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duel")
    ts.duel("random", "perfect", game="diamond", games=240, out=folder)
    return folder


def test_the_standings_agree_with_the_result_and_figures_can_be_saved(browser, duel):
    erring = [record for record in recorded(duel) if replay("diamond", record)[1]]
    with opened(browser, duel) as page:
        result = json.loads((duel / "result.json").read_text())
        row = page.locator("#standings tr").nth(2).locator("td").all_inner_texts()  # The first agent lost.
        assert row[2:5] == [str(result[key]) for key in ("wins", "draws", "losses")]
        assert f"{-result['elo']:+.0f} ({-result['elo_interval'][1]:+.0f} to" in page.inner_text("#standings")
        errors = page.locator("#error-counts tr").nth(2).locator("td").last.inner_text()
        assert errors.startswith(f"{sum(len(replay('diamond', record)[1]) for record in erring)} in ")
        for kind, start in (("svg", b"<?xml"), ("png", b"\x89PNG")):
            with page.expect_download() as saving:
                page.click(f"#ratings [data-save={kind}]")
            assert saving.value.path().read_bytes().startswith(start)


def test_names_stay_text_in_the_page_the_figures_and_csv(browser, tmp_path):
    agents = [{"name": "random", "label": name} for name in AWKWARD]
    tournament(agents, game=nx.path_graph(AWKWARD), games=4, out=tmp_path)
    with opened(browser, tmp_path, figures="svg") as page:
        assert all(name in page.inner_text("#standings") for name in AWKWARD)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    written = "".join(ElementTree.parse(tmp_path / "figures/ratings.svg").getroot().itertext())
    assert all(name in written for name in AWKWARD[1:])
    assert "do not fit" not in written
    export_games(tmp_path, tmp_path / "games.csv")
    with (tmp_path / "games.csv").open() as file:
        assert {row["first"] for row in csv.DictReader(file)} == {*AWKWARD[:2], "'=1+1"}


def test_a_pairing_has_the_interval_of_a_duel_of_its_games(tmp_path):
    agents, arguments = ["random", "perfect"], {"game": "diamond", "games": 60}
    duel, result = ts.duel(*agents, positions=0, **arguments), tournament(agents, out=tmp_path, **arguments)
    ours, theirs = json.loads((tmp_path / "result.json").read_text())["crosstable"]
    assert (ours["elo"], *ours["elo_interval"]) == pytest.approx(duel.lead)
    assert (theirs["elo"], *theirs["elo_interval"]) == pytest.approx(duel.lead.negated())
    assert tuple(result.to_pandas("crosstable").loc[0, ["elo", "elo_low", "elo_high"]]) == pytest.approx(duel.lead)
    pairings = next(card for card in match_page(tmp_path, None).cards if card.name == "pairings")
    assert pairings.table[1][:2] == ("perfect against random", duel.lead.negated().in_table())


def test_a_saved_figure_of_ratings_that_do_not_fit_says_so(tmp_path):
    agents = ["perfect", "random", "mcts:budget=300", "mcts:budget=10"]
    assert tournament(agents, game="diamond", games=600, out=tmp_path).misfits
    saved = map(Path, ts.write_report(tmp_path, figures="svg").figures)
    doubted = {path.stem for path in saved if "do not fit the pairings" in path.read_text(encoding="utf-8")}
    assert doubted == {"ratings", "cost"}


def test_an_experiments_report_lists_its_matches(tmp_path):
    (tmp_path / "grid.toml").write_text(
        'agent = "perfect"\nseeds = 2\n[grid]\ngame = ["k3", "diamond"]\n'
        '[match]\nopponents = ["random"]\ngames = 6\n[audit]\npositions = 20\n'
    )
    result = experiment(tmp_path / "grid.toml", out=tmp_path / "run")
    page = Path(ts.write_report(tmp_path / "run").report).read_text(encoding="utf-8")
    assert all(f"{cell.matches[0].mean_score:.1%}" in page.partition('id="matches"')[2] for cell in result.cells)


def test_an_experiments_report_leads_with_its_comparisons(browser, tmp_path):
    (tmp_path / "pair.toml").write_text(
        'game = "clobber:size=4"\nseeds = 2\n[grid]\nagent = ["mcts", "random"]\n'
        '[match]\ngames = 6\n[[compare]]\nfirst = "mcts"\nsecond = "random"\n'
    )
    (comparison,) = experiment(tmp_path / "pair.toml", out=tmp_path / "run").comparisons
    with opened(browser, tmp_path / "run") as page:
        assert f"{comparison.mean_score:.1%}" in page.locator("table").first.inner_text()


def test_the_command_reports_on_a_stored_training_run(browser, tmp_path):
    folder = shutil.copytree(SAMPLES / "train-1", tmp_path / "run")
    result = json.loads(CliRunner().invoke(app, ["report", str(folder), "--figures", "PNG", "--json"]).stdout)
    assert (result["kind"], result["report"]) == ("train", str(folder / "report.html"))
    assert [Path(path).read_bytes()[:4] for path in result["figures"]] == [b"\x89PNG"]
    with chromium.visit(browser, Path(result["report"]).as_uri()) as page:
        assert "it is to play 24 games" in page.inner_text("header")
        assert page.is_visible("#curves img")


@pytest.mark.parametrize("sample", ["duel-1", "tournament-1", "learners-1"])
def test_the_first_releases_results_are_described(tmp_path, sample):
    folder = shutil.copytree(SAMPLES / sample, tmp_path / "run")
    page = Path(ts.write_report(folder).report).read_text(encoding="utf-8")
    duel = json.loads(max(folder.rglob("result.json"), key=lambda path: len(path.parts)).read_text())
    record = duel["crosstable"][0] if "crosstable" in duel else duel
    outcomes = [record[key] for key in ("wins", "draws", "losses")]
    forms = [
        "{}-{}-{}".format(*outcomes),
        "{2}-{1}-{0}".format(*outcomes),
        "{}</td><td>{}</td><td>{}".format(*outcomes),
    ]
    assert any(f"<td>{form}</td>" in page for form in forms)


def test_a_run_that_was_cut_short_is_reported_as_far_as_it_got(tmp_path):
    tournament(["random", "perfect", "random:label=late"], game="k3", games=4, out=tmp_path)
    blocks = tmp_path / "blocks.jsonl"
    blocks.write_text(blocks.read_text().splitlines(keepends=True)[0])
    page = Path(ts.write_report(tmp_path).report).read_text(encoding="utf-8")
    assert "This run is not finished" in page
    assert "<td>4</td>" in page
    assert f"<td>{ts.rescore(tmp_path).ratings[0].ahead_of_next:.0%}</td>" in page


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "has no run.json"), ("[]", "damaged"), ("{", "damaged"), ('{"kind": "train", "format": 99}', "newer")],
)
def test_a_folder_that_is_no_run_is_explained(tmp_path, content, message):
    if content is not None:
        (tmp_path / "run.json").write_text(content)
    with pytest.raises(ts.InputError, match=message):
        ts.write_report(tmp_path)
