"""Allowances, plans and stages, through the commands. `sa-exact` stands in for the costly adjudicator."""

import json
import threading
import time
from collections import defaultdict
from itertools import count
from types import SimpleNamespace

import pytest

import tangled_search as ts
from tangled_search.core.errors import InputError
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import read_model

HYBRID = {"name": "hybrid", "cheap": {"name": "sa", "reads": 64}, "costly": "sa-exact", "band": "all"}
CAPPED = '{name="hybrid", cheap.reads=64, costly="sa-exact", band="all", on_exhausted="cheap", max_calls=19}'
OPTIONS = {"game": "prism", "judge": "sa-exact", "workers": 2}
EXPERIMENT = """
game = "prism"
judge = "sa-exact"
agent = { name = "descent", budget = 2, train = { games = 32, parallel_games = 8, budget = 2 } }
"""
MATCH = '[match]\nopponents = ["random"]\ngames = 4\n'

pytestmark = pytest.mark.usefixtures("empty_store")


def learner(stage="adjudicator", **keys):
    return {"name": "descent", "train": {"parallel_games": 8, "budget": 2, stage: HYBRID | keys}}


def trained(folder, agent, games=40, **options):
    return ts.train(agent, games=games, measures=0, out=folder, **OPTIONS | options)


def experiment_file(folder, text):
    (folder / "grid.toml").write_text(text)
    return folder / "grid.toml"


@pytest.mark.usefixtures("empty_home", "quick_fits")
@pytest.mark.parametrize("stage", ["adjudicator", "late_adjudicator"])
def test_a_plan_is_priced_and_gives_the_rewards_of_a_fit(stage, tmp_path):
    agent = learner(stage, plan="priority", max_calls=10)
    assert ts.estimate(ts.train, agent, games=40, measures=0, out=tmp_path / "run", **OPTIONS).calls == 10
    result = trained(tmp_path / "run", agent)
    assert (result.costly_calls, result.costly_answers) == (10, 10)
    agent["train"][stage] = {"name": "fitted", "cheap": HYBRID["cheap"], "costly": "sa-exact", "calls": 10}
    trained(tmp_path / "fitted", agent)
    assert read_model(tmp_path / "fitted").checksum == read_model(tmp_path / "run").checksum


def test_a_run_leaves_the_count_of_an_equal_referee_that_is_still_alive():
    alive = make_referee(make_game("prism"), judge := HYBRID | {"max_calls": 50})
    assert ts.duel("random", "random", games=4, **OPTIONS | {"judge": judge}).judge_usage["calls"] > 0
    assert alive.usage["calls"] == 0


def test_a_resumed_run_that_finds_its_answers_stored_gives_the_same_model(tmp_path, monkeypatch):
    agent = learner(allowance=15)
    whole = trained(tmp_path / "whole", agent)
    monkeypatch.setattr("tangled_search.learning.driver._SECONDS_BETWEEN_CHECKPOINTS", 0)
    next_round = Training.next_round

    def interrupted(training, progress):
        if training.cost.games == 16:
            raise KeyboardInterrupt
        return next_round(training, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Training, "next_round", interrupted)
        trained(tmp_path / "broken", agent)
    broken = trained(tmp_path / "broken", agent)
    assert read_model(tmp_path / "broken").checksum == read_model(tmp_path / "whole").checksum
    assert (whole.costly_calls, broken.costly_calls, broken.costly_answers) == (15, 0, 15)
    assert broken.overturned == whole.overturned


def test_seeds_share_a_cap_equally_and_count_their_own_calls(tmp_path, empty_home):
    file = experiment_file(tmp_path, f"{EXPERIMENT}[grid]\nagent.train.adjudicator = [{CAPPED}]\n{MATCH}")
    assert ts.estimate(ts.experiment, file).calls == 18
    training = ts.experiment(file, workers=3).cells[0].training
    assert training.answers_by_seed == [6, 6, 6]
    assert sum(training.calls_by_seed) == ts.price(game="prism", judge=HYBRID).details["stored"]


def test_each_seeds_games_have_an_allowance_too(tmp_path):
    file = experiment_file(tmp_path, f'game = "prism"\njudge = {CAPPED}\nagent = "mcts:budget=30"\n{MATCH}')
    assert ts.estimate(ts.experiment, file).calls == 18
    result = ts.experiment(file, out=tmp_path / "run")
    assert 6 < result.judge_usage["calls"] <= 18
    for name in result.cells[0].matches[0].folders:
        assert json.loads((tmp_path / "run" / name / "result.json").read_text())["judge_settings"]["allowance"] == 6


def test_a_model_that_is_already_trained_takes_no_share():
    judge = make_referee(make_game("prism"), HYBRID | {"on_exhausted": "cheap", "max_calls": 19})
    rewards = Rewards(judge.with_shares({judge: 6}))
    assert rewards.with_new_allowances().identity["allowance"] == 6
    assert rewards.without_shares().with_new_allowances().identity == rewards.identity == judge.identity


def test_a_folder_from_before_allowances_goes_on_with_its_one_cap(tmp_path):
    file = experiment_file(tmp_path, f'game = "prism"\njudge = {CAPPED}\nagent = "random"\n{MATCH}')
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "run.json").write_text(
        '{"kind": "experiment", "format": 1, "version": "0.1.0", "identity": {}}'
    )
    name = ts.experiment(file, out=tmp_path / "run").cells[0].matches[0].folders[0]
    assert json.loads((tmp_path / "run" / name / "result.json").read_text())["judge_settings"]["cheap_after_calls"]


def test_a_race_shares_a_cap_among_its_trainings(tmp_path, monkeypatch):
    ticks = defaultdict(lambda: count(step=2e-4))  # Each thread's CPU clock moves only when it is read.
    clock = SimpleNamespace(thread_time=lambda: next(ticks[threading.get_ident()]), monotonic=time.monotonic)
    monkeypatch.setattr("tangled_search.core.workers.time", clock)
    agent = learner(max_calls=7, on_exhausted="cheap")
    options = {"against": ["random"], "cpu_seconds": 0.05, "seeds": 2, "keep": 1, "games": 2, "move_seconds": 0.001}
    (point,) = next(iter(ts.race([agent], out=tmp_path / "race", **options, **OPTIONS).curves.values()))
    assert [read_model(tmp_path / model).card.cost.costly_answers for model in point.models] == [3, 3]


def test_a_match_refuses_allowances_beyond_their_cap_and_warns_of_a_race_for_one():
    def duel(**keys):
        first = learner(max_calls=10, **keys)
        first["train"]["games"] = 8
        return ts.duel(first, first | {"train": first["train"] | {"seed": 1}}, games=2, positions=0, **OPTIONS)

    with pytest.raises(InputError, match=r"2 trainings come to 20.*allowance=5"):
        duel(allowance=10)
    assert any("first come, first served" in warning for warning in duel(on_exhausted="cheap").warnings)


def test_an_experiment_pre_trains_under_another_epsilon_and_plays_its_control(tmp_path, empty_home):
    grid = f"[grid]\nagent.train.adjudicator = [{CAPPED}]\n"
    file = experiment_file(tmp_path, f"{EXPERIMENT}seeds = 1\n[pretrain]\ngames = 16\nepsilon = 0.1\n{grid}{MATCH}")
    assert "training the first stage" in [part.work for part in ts.estimate(ts.experiment, file).parts]
    result = ts.experiment(file, out=tmp_path / "run")
    tuned, control = result.cells
    assert (tuned.training.games, control.training.games, control.training.costly_calls) == (48, 48, 0)
    assert [(match.agent, match.opponent) for match in result.comparisons] == [(tuned.label, "control")]

    agent = {"name": "descent", "train": {"parallel_games": 8, "budget": 2, "adjudicator": "sa"}}
    trained(tmp_path / "first", agent, 16, game="prism:epsilon=0.1")
    trained(tmp_path / "second", agent, 32, start_from=tmp_path / "first")
    played = ts.read_match(tmp_path / "run" / control.matches[0].folders[0]).agents[0]
    assert played.settings["weights"] == read_model(tmp_path / "second").checksum
    with pytest.raises(InputError, match="differs from moser"):
        trained(tmp_path / "third", agent, start_from=tmp_path / "first", game="moser")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pretrain]\ngame = 5\n", "pretrain: .*train.game"),
        ('[pretrain]\nnetwork = "mlp"\n[grid]\nagent.train.network = ["patterns"]\n', "another kind of network"),
        (f"max_calls = 17\n[grid]\nagent.train.adjudicator = [{CAPPED}]\n", "allow 18 calls in all"),
        ('max_calls = 17\n[grid]\nagent.adjudicator = [{name="hybrid", costly="sa"}]\n', "has no limit"),
    ],
)
def test_a_mistake_in_stages_or_caps_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ts.experiment(experiment_file(tmp_path, EXPERIMENT + text + MATCH))


def test_a_dry_run_quotes_jobs_and_qpu_time(tmp_path):
    mock = {"name": "qpu", "sampler": "adjudication.oracles.mock_solver", "reads": 100}
    agent = learner(plan="priority", allowance=4, costly=mock)
    found = ts.estimate(ts.train, agent, games=40, measures=0, out=tmp_path / "run", **OPTIONS)
    one = ts.price("223223223", game="prism", judge=mock)
    assert (found.calls, found.jobs) == (4, 4 * one.details["jobs"])
    assert found.qpu_seconds == pytest.approx(4 * one.details["qpu_seconds"])
