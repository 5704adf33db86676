"""What the reports and the terminal claim, and whether the pages can be read on a phone."""

import base64
import json
import math
import re
import shutil
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import chromium
import pytest
from matplotlib.text import Annotation
from reported import opened
from scipy.stats import binomtest
from small_games import tiny_training
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.report.write import _page
from tangled_search.studies.charts import learning_curves
from tangled_search.studies.wording import CRITICAL_NOTE, UNCERTAIN_RATES

SAMPLES = Path(__file__).parents[1] / "samples"
SVG = "{http://www.w3.org/2000/svg}"
HEX, STRONG = "hex:size=6", "mcts:budget=2000"
NOISY = "--game diamond --judge sa:reads=16"
SWEEP_GRID = f"""
game = "{HEX}"
seeds = 2
[grid]
agent = ["{STRONG}", "random:label=other"]
[match]
opponents = ["random"]
games = 6
"""
NOISY_GRID = 'game = "diamond"\njudge = "sa:reads=16"\nagent = "random"\nseeds = 1\n[audit]\npositions = 300'
COMMANDS = {
    "sweep": f"duel random {STRONG} --game {HEX} --games 20",
    "tie": "tournament perfect perfect:label=twin --game diamond --games 40",
    "drawn duel": "duel perfect perfect:label=twin --game diamond --games 40",
    "swept pool": f"tournament random random:label=other {STRONG} --game {HEX} --games 12",
    "training": f"train descent:train.parallel_games=16 --games 480 --measures 1 --opponent random {NOISY}",
    "trained": f"duel {tiny_training('descent')} random --games 40 {NOISY}",
    "race": "race reinforce --against perfect --game diamond --cpu-seconds 0.001 --seeds 1 --keep 1 --games 60",
    "swept grid": "experiment {folder}/sweep.toml",
    "noisy grid": "experiment {folder}/noisy.toml",
}


class Run(NamedTuple):
    folder: Path
    terminal: str
    result: dict
    address: str


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Runs each of the commands, and writes its report, when a test first asks for it."""
    root, made = tmp_path_factory.mktemp("runs"), {}
    (root / "sweep.toml").write_text(SWEEP_GRID)
    (root / "noisy.toml").write_text(NOISY_GRID)

    def run(name):
        if name not in made:
            folder, words = root / name, [word.format(folder=root) for word in COMMANDS[name].split()]
            if words[0] in ("duel", "tournament"):
                words.append("--verbose")
            shown = CliRunner().invoke(app, [*words, "--out", str(folder)], catch_exceptions=False)
            assert shown.exit_code == 0, shown.output
            result = json.loads((folder / "result.json").read_text())
            made[name] = Run(folder, shown.stdout, result, Path(ts.write_report(folder).report).as_uri())
        return made[name]

    return run


def rows(page, section):
    """The rows of a section's table, each as a dictionary from heading to text."""
    headings = page.locator(f"#{section} th").all_inner_texts()
    cells = [row.locator("td").all_inner_texts() for row in page.locator(f"#{section} tr").all()[1:]]
    return [dict(zip(headings, row, strict=True)) for row in cells]


def arrows(figure):
    """For each arrow, the edge of its axes that it points to: 0 for the low one and 1 for the high one."""
    notes = [each for each in figure.findobj(Annotation) if each.arrow_patch]
    return [note.xy[note.xycoords.index("axes fraction")] for note in notes]


def figure_of(run, name):
    return next(each.figure for each in _page(run.folder, None).cards if each.name == name)()


def test_a_duel_lists_its_winner_first_and_a_clean_sweep_has_no_upper_limit(browser, runs):
    run = runs("sweep")
    low = binomtest(10, 10).proportion_ci(method="wilson").low  # Ten pairs of games.
    least = f"{400 * math.log10(low / (1 - low)):.0f}"
    with chromium.visit(browser, run.address) as page:
        standings = [(row["agent"], row["Elo (95% interval)"], row["wins"]) for row in rows(page, "standings")]
        assert standings == [(f"1. {STRONG}", f"at least +{least}", "20"), ("2. random", "0", "0")]
        assert f"stronger than random by at least {least} Elo (with 95% confidence)" in page.inner_text(".finding")
        assert "An arrow means" in page.inner_text("#ratings")
    assert f"at most -{least} Elo" in run.terminal
    assert run.result["elo"] is None
    assert run.result["elo_interval"] == run.result["elo_limits"] == [None, pytest.approx(-int(least), abs=0.5)]
    assert (arrows(figure_of(run, "ratings")), arrows(figure_of(run, "cost"))) == ([1], [1, 1])


def test_a_tie_names_no_winner_and_above_next_is_explained(browser, runs):
    run = runs("tie")
    with chromium.visit(browser, run.address) as page:
        finding = page.inner_text(".finding")
        assert finding.startswith("It is too close to call whether perfect or twin is the strongest agent.")
        assert (finding in run.terminal, run.result["stronger"]) == (True, None)
        assert rows(page, "standings")[0]["above next"] == "50%"
        for text in (page.inner_text("#standings"), run.terminal):
            assert '"Above next" is the confidence' in text
            assert UNCERTAIN_RATES not in text
    assert CRITICAL_NOTE in run.terminal


def test_a_drawn_duel_is_too_close_to_call_and_gives_its_interval(browser, runs):
    run = runs("drawn duel")
    reach = f"{run.result['elo_interval'][1]:.0f}"
    with chromium.visit(browser, run.address) as page:
        finding = page.inner_text(".finding")
        assert f"too close to call: perfect stands at 0 Elo (95% interval -{reach} to +{reach})" in finding
        assert ("Neither clearly errs less" in finding, finding in run.terminal) == (True, True)


def test_a_tournament_leaves_open_only_the_rating_that_rests_on_a_sweep(browser, runs):
    run = runs("swept pool")
    with chromium.visit(browser, run.address) as page:
        best, *others = (row["Elo (95% interval)"] for row in rows(page, "standings"))
        assert re.fullmatch(r"at least \+\d+", best)
        assert not any("at " in other for other in others)
        assert re.fullmatch(rf"{STRONG} is the strongest agent\. .* at least \+\d+ Elo .*", page.inner_text(".finding"))
    assert best in run.terminal


def test_an_experiment_shows_no_limit_where_its_score_reaches_1_and_no_empty_card(browser, runs):
    run = runs("swept grid")
    with chromium.visit(browser, run.address) as page:
        swept = rows(page, "matches")[0]
        assert swept["mean score"].endswith("to 100.0%)")
        assert re.fullmatch(r"at least \+\d+", swept["Elo"])
        assert (swept["Elo"] in run.terminal, page.inner_text(".finding") in run.terminal) == (True, True)
        assert "Errors by move number" not in page.inner_text("main")


def test_a_stored_experiment_shows_the_whole_interval_that_its_json_cuts_off(browser, tmp_path):
    folder = shutil.copytree(SAMPLES / "experiment-1", tmp_path / "run")
    (match,) = json.loads((folder / "result.json").read_text())["cells"][0]["matches"]
    low, high = (400 * math.log10(score / (1 - score)) for score in match["score_interval"])
    with chromium.visit(browser, Path(ts.write_report(folder).report).as_uri()) as page:
        assert rows(page, "matches")[0]["Elo"] == f"+191 ({low:+.0f} to {high:+.0f})"


def test_a_learner_that_never_wins_a_game_of_its_race_has_no_lower_limit(browser, runs):
    run = runs("race")
    with chromium.visit(browser, run.address) as page:
        point = rows(page, "checkpoints")[0]
        assert re.fullmatch(r"at most [-+]?\d+", point["Elo (95% interval)"])
        assert all(point["Elo (95% interval)"] in text for text in (page.inner_text(".finding"), run.terminal))
    assert arrows(figure_of(run, "race")) == [0]


def test_a_race_that_recorded_only_a_capped_rating_has_no_limit_on_that_side(browser, tmp_path):
    folder = shutil.copytree(SAMPLES / "race-1", tmp_path / "run")
    result = json.loads((folder / "result.json").read_text())
    result["curves"]["D"][0]["elo_capped"] = True
    (folder / "result.json").write_text(json.dumps(result))
    with chromium.visit(browser, Path(ts.write_report(folder).report).as_uri()) as page:
        shown = [row["Elo (95% interval)"] for row in rows(page, "checkpoints")]
        assert shown == ["at most +347", "-91 (-532 to +350)", "0"]


def test_a_training_says_whether_it_learned_and_what_it_cost(browser, runs):
    run = runs("training")
    first, last = run.result["measures"]
    with chromium.visit(browser, run.address) as page:
        finding = page.inner_text(".finding")
        assert finding.startswith("The agent learned, judging by its")
        assert f"{100 * (last['error_rate'] - first['error_rate']):+.1f} percentage points (95% interval -" in finding
        assert finding in run.terminal
        assert f"cost 480 games, {run.result['evaluations']:,} leaves" in page.inner_text("header")
    assert CRITICAL_NOTE in run.terminal
    swept = first | {"mean_score": 0.0, "elo": None, "elo_interval": [None, -400]}
    assert arrows(learning_curves([swept, last], "", "random")) == [0]


def test_a_training_of_one_game_with_no_measure_says_so(browser, tmp_path):
    words = ["train", "descent", "--game", "k3", "--games", "1", "--measures", "0", "--out", str(tmp_path)]
    terminal = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    with chromium.visit(browser, Path(ts.write_report(tmp_path).report).as_uri()) as page:
        assert page.inner_text(".finding").startswith("Nothing was measured")
        assert "cost 1 game," in page.inner_text("header")
    assert ("cost 1 game," in terminal, "Nothing was measured" in terminal) == (True, True)


def test_a_match_shows_what_its_models_cost(browser, runs):
    run = runs("trained")
    model = run.result["agents"][0]["model"]
    with chromium.visit(browser, run.address) as page:
        assert f"It cost {model['games']} games, {model['evaluations']:,} leaves" in page.inner_text("#training")
        assert (model["path"] in run.terminal, model["path"] in page.inner_text("body")) == (True, False)
    assert figure_of(run, "cost").axes[-1].get_xlabel() == "CPU seconds of training"


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("training", ["curves", "measures"]),
        ("noisy grid", ["error-rates", "audits"]),
    ],
)
def test_error_rates_that_rest_on_fragile_boards_carry_the_warning(browser, runs, name, sections):
    run = runs(name)
    with chromium.visit(browser, run.address) as page:
        for selector in [".finding", *(f"#{section}" for section in sections)]:
            assert UNCERTAIN_RATES in page.inner_text(selector)
    assert (run.terminal.count(UNCERTAIN_RATES), run.terminal.count(CRITICAL_NOTE)) == (2, 1)


def test_a_duel_says_whether_fragile_boards_could_change_its_verdict(browser, runs):
    with chromium.visit(browser, runs("trained").address) as page:
        assert "The judge's own error could change" in page.inner_text(".finding")
        assert UNCERTAIN_RATES in page.inner_text("#error-counts")


@pytest.mark.parametrize("name", ["swept pool", "trained", "training", "race", "swept grid", "noisy grid"])
def test_on_a_phone_figures_are_legible_and_only_tables_scroll_sideways(browser, runs, name):
    with chromium.visit(browser, runs(name).address) as page:
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.reload()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            for card in page.locator(".card:has(.table)").all():
                assert card.evaluate("card => card.scrollWidth <= card.clientWidth")
            images = page.evaluate("[...document.querySelectorAll('picture img')].map(i => [i.currentSrc, i.width])")
            assert images
            for source, pixels in images:
                svg = ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))
                styles = [text.get("style") for text in svg.iter(f"{SVG}text")]
                least = min(float(re.search(r"([\d.]+)px", style)[1]) for style in styles)
                assert least * pixels / float(svg.get("viewBox").split()[2]) >= 9


@pytest.mark.parametrize(("label", "is_broken"), [("mcts:budget=1000", False), ("long" * 20, True)])
def test_on_a_phone_a_table_breaks_a_label_only_if_it_would_fill_the_screen(browser, tmp_path, label, is_broken):
    ts.duel({"name": "random", "label": label}, "random", game="k3", games=2, positions=0, out=tmp_path)
    lines_of_last_word = """cell => {
        const range = new Range(), text = cell.firstChild;
        range.setStart(text, text.data.lastIndexOf(" ") + 1);
        range.setEnd(text, text.length);
        return range.getClientRects().length;
    }"""
    with opened(browser, tmp_path, width=390) as page:
        cell = page.locator("td", has_text=label).first
        assert (cell.evaluate(lines_of_last_word) > 1) == is_broken
        assert cell.bounding_box()["width"] < 250
