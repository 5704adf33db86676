"""A fitted adjudicator through the commands: what it pays, and when."""

import json
import shutil
from dataclasses import replace

import networkx as nx
import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError
from tangled_search.tangled.adjudicators.costly.store import store_path
from tangled_search.tangled.adjudicators.fitted.model import FittedModel

FITTED = {"name": "fitted", "costly": "sa-exact", "calls": 12}
LEARNER = {"name": "descent", "budget": 2, "train": {"games": 8, "parallel_games": 8, "budget": 2}}
UNTABULATED = nx.circular_ladder_graph(6)

pytestmark = pytest.mark.usefixtures("empty_home", "quick_fits")


def stored_calls():
    return sum(source.calls for source in ts.show_store().sources)


def duel(judge=FITTED, **options):
    return ts.duel("mcts:budget=5", "random", **{"game": "prism", "games": 4} | options, judge=judge)


@pytest.mark.parametrize("game", ["prism", "prism:vertices=free", UNTABULATED])
def test_a_dry_run_counts_its_calls_and_makes_none(game, tmp_path):
    searcher = {"name": "mcts", "adjudicator": FITTED}
    learner = LEARNER | {"train": LEARNER["train"] | {"adjudicator": FITTED}}
    works = [
        (ts.duel, [LEARNER, "alphabeta"], {"judge": FITTED}),
        (ts.duel, [searcher, learner], {}),
        (ts.tournament, [[searcher, "random", "mcts"]], {}),
        (ts.train, [learner], {"out": tmp_path / "run"}),
        (ts.race, [[{"name": "descent", "train": {"adjudicator": FITTED}}]], {"cpu_seconds": 1}),
        (ts.fit, [tmp_path / "fit"], {"judge": FITTED}),
    ]
    if game is not UNTABULATED:
        works += [
            (ts.duel, ["perfect", "random"], {"judge": FITTED}),
            (ts.duel, [{"name": "perfect", "adjudicator": FITTED}, "random"], {}),
            (ts.audit, ["random"], {"judge": FITTED}),
            (ts.audit, [searcher], {}),
            (ts.analyze, [searcher], {}),
            (ts.analyze, ["mcts:adjudicator=sa"], {"judge": FITTED}),
        ]
    for command, arguments, options in works:
        found = ts.estimate(command, *arguments, game=game, **options)
        assert (found.calls, stored_calls()) == (12, 0), (command.__name__, arguments)
    if game == "prism":
        assert (ts.price(game=game, judge=FITTED).calls, stored_calls()) == (12, 0)


def test_a_run_enters_its_calls_and_goes_on_with_its_own_copy(tmp_path):
    first = duel(out=tmp_path / "run")
    assert (first.judge_usage["calls"], stored_calls()) == (12, 12)
    assert any("classical model" in warning for warning in first.warnings)
    assert ts.estimate(ts.duel, "random", "random", game="prism", judge=FITTED).calls == 0
    assert duel(out=tmp_path / "second").judge_usage["calls"] == 0
    for kind in ("fits", "tables", "solutions"):
        ts.clear_cache(kind)
    shutil.move(store_path(), tmp_path / "store")
    assert [duel(out=tmp_path / name, games=8).judge_usage["calls"] for name in ("run", "second")] == [12, 0]
    assert stored_calls() == 0


def test_a_run_refuses_a_cache_that_was_fitted_to_other_answers(tmp_path):
    duel(out=tmp_path / "run")
    (copy,) = (tmp_path / "run").rglob("*.safetensors")
    replace(model := FittedModel.load(copy), ensemble=model.ensemble / 2).save(copy)
    with pytest.raises(InputError, match="other answers"):
        duel(out=tmp_path / "run", games=8)


def test_neither_a_dry_run_nor_a_finished_training_buys_a_lost_fit_again(tmp_path):
    learner, options = LEARNER | {"adjudicator": "sa"}, {"game": "prism", "measures": 0}
    learner["train"] = LEARNER["train"] | {"adjudicator": FITTED}
    assert [ts.train(learner, out=tmp_path / name, **options).costly_calls for name in ("run", "second")] == [12, 0]
    ts.clear_cache("fits")
    shutil.rmtree(tmp_path / "run" / "spending")
    shutil.move(store_path(), tmp_path / "store")
    assert ts.estimate(ts.train, learner, out=tmp_path / "third", **options).calls == 12
    assert ts.train(learner, out=tmp_path / "run", **options).finished
    assert stored_calls() == 0


def test_raising_the_cap_that_sets_the_answers_does_not_renew_it(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("tangled_search.tangled.adjudicators.fitted.fitting.calibrate", lambda *_: 1 / 0)
        duel("fitted:max_calls=12", out=tmp_path / "run")
    with pytest.raises(CallsExhaustedError, match="with calls=13"):
        duel("fitted:max_calls=13,seed=1", out=tmp_path / "run")
    assert stored_calls() == 13


def test_a_cap_below_the_answers_stops_it_until_it_is_raised(tmp_path):
    for _ in range(2):
        with pytest.raises(CallsExhaustedError, match="Raise max_calls"):
            duel(FITTED | {"max_calls": 5}, out=tmp_path / "run")
        assert stored_calls() == 5
    assert duel(FITTED | {"max_calls": 12}, out=tmp_path / "run").judge_usage["calls"] == stored_calls() == 12


def test_the_seeds_of_an_experiment_share_one_fit_under_its_cap(tmp_path):
    text = 'game = "prism"\nmax_calls = {}\nagent = "mcts:budget=5,adjudicator=fitted,adjudicator.calls=12"\n'
    (file := tmp_path / "study.toml").write_text(text.format(11) + '[match]\nopponents = ["random"]\ngames = 4\n')
    with pytest.raises(InputError, match="allow 12 calls in all"):
        ts.experiment(file)
    file.write_text(file.read_text().replace("11", "12"))
    assert ts.experiment(file, workers=2).cells[0].costly_calls == stored_calls() == 12


def test_it_learns_from_the_mock_of_a_qpu():
    mock = {"name": "qpu", "sampler": "adjudication.oracles.mock_solver", "reads": 100}
    usage = duel({"name": "fitted", "costly": mock, "calls": 4}).judge_usage
    assert usage["calls"] == stored_calls() == 4


def test_a_saved_fit_scores_alike_pays_nothing_and_is_never_overwritten(tmp_path):
    words = ["fit", str(tmp_path / "a, b"), "--game", "prism", "--judge", "fitted:costly=sa-exact,calls=24"]
    result = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    assert (result["answers"], result["held_back"], result["judge_usage"]["calls"]) == (24, 4, 24)
    saved, made = (ts.score("223223232", game="prism", judge=judge) for judge in (result["spec"], words[-1]))
    assert (saved.results, saved.judge_usage) == (made.results, {})
    assert "already exists" in CliRunner().invoke(app, words).output
    with pytest.raises(InputError, match="such as fitted:costly=sa"):
        ts.fit(tmp_path / "other", judge="sa")
    with pytest.raises(InputError, match="A file may name only"):
        ts.fit(tmp_path / "other", game="prism", judge=FITTED | {"cheap": {"name": "fitted", "model": words[1]}})
    assert any("classical model" in each for each in ts.compare_tables("sa", result["spec"], game="prism").warnings)


def test_only_the_default_judge_is_said_to_be_classical():
    cases = (UNTABULATED, None), (UNTABULATED, "sa"), ("k3", None)
    results = [duel(judge, game=game, games=2) for game, judge in cases]
    assert [any("judged classically" in each for each in result.warnings) for result in results] == [True, False, False]


def test_perfect_players_seldom_draw_on_the_fast_board_and_compare_says_so(tmp_path):
    played = ts.duel("perfect", "perfect", game="moser-fast", games=400, out=tmp_path / "run")
    compared = ts.compare_tables("sa", "schrodinger", boards=tmp_path / "run")
    shares, as_red, as_blue = compared.second_winners, played.by_seat["red"], played.by_seat["blue"]
    assert (shares["red"], shares["draw"]) == ((as_red.wins + as_blue.losses) / 400, played.draws / 400)
    assert shares["draw"] < 0.15 < min(shares["red"], shares["blue"])
    assert not played.warnings
