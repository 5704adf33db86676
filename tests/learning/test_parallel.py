"""One training on several threads: the same model, however it is spread, stopped or taken up."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from miniatures import step, train
from patience import PATIENCE_SECONDS
from small_games import referee, tiny_training

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.learning import driver
from tangled_search.learning.blocks import BlockPlayer, SelfPlayBlock
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import read_model

SAMPLES = Path(__file__).parents[1] / "samples"
METHODS = [
    ("alphazero", {"train.late_adjudicator": "sa-exact"}),
    ("alphazero", {"network": "mlp", "search": "gumbel"}),
    ("descent", {"network": "graph"}),
    ("exit", {"dataset": "batch", "train.imitation_games": 5}),
    ("exit", {"network": "mlp"}),
    ("reinforce", {"train.opponents": 12}),
]


def agent_for(method, games=60, **keys):
    return make_agent(tiny_training(method, games, **{"train.parallel_games": 8} | keys), referee("diamond"))


def outcome(training):
    return training.checkpoint().arrays, training.cost.model_dump(exclude={"seconds", "cpu_seconds"})


@settings(max_examples=20)
@given(st.sampled_from(METHODS), st.integers(0, 3), st.integers(1, 9), st.integers(2, 4), st.integers(1, 6))
def test_any_number_of_threads_and_any_stop_give_the_same_training(method, lag, blocks, threads, stop):
    agent = agent_for(method[0], **method[1], **{"train.lag": lag, "train.blocks": blocks})
    first, second = agent.training(), agent.training()
    with first.spread_over(threads):
        for _ in range(stop):
            step(first)
    second.restore(first.checkpoint())
    with second.spread_over(6 - threads):
        train(second)
    np.testing.assert_equal(outcome(second), outcome(train(agent.training())))
    assert second.cost.games == 60


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_a_round_plays_with_the_weights_of_lag_rounds_before(monkeypatch, lag):
    training, played, play = agent_for("descent", **{"train.lag": lag}).training(), [], BlockPlayer.play
    monkeypatch.setattr(BlockPlayer, "play", lambda self, block: played.append(block) or play(self, block))
    learned = [training.model().arrays]
    while training.cost.games < 60:
        step(training)
        learned.append(training.model().arrays)
    assert [block.first_game for block in played] == list(range(0, 60, 8))
    for number, block in enumerate(played):
        np.testing.assert_equal(block.networks["current"], learned[max(number - lag, 0)])


def test_blocks_and_lagged_rounds_really_run_at_once(monkeypatch, tmp_path):
    meeting, play = threading.Barrier(4, timeout=PATIENCE_SECONDS), BlockPlayer.play
    monkeypatch.setattr(BlockPlayer, "play", lambda self, block: (meeting.wait(), play(self, block))[1])
    spec = tiny_training("alphazero", 16, **{"train.parallel_games": 8, "train.blocks": 2, "train.lag": 1})
    assert ts.train(spec, game="diamond", measures=0, workers=4, out=tmp_path).games == 16


@given(st.integers(0, 10**12), st.integers(1, 50), st.integers(1, 70), st.booleans(), st.floats(0, 1))
def test_a_round_is_cut_into_even_blocks_and_comes_back_from_a_checkpoint(first, games, most, late, rate):
    networks = {f"net{place}": {"a.b": np.array([place])} for place in range(12, 0, -1)}
    planned = SelfPlayBlock(first, games, late, networks, rate)
    blocks = planned.split(most)
    assert [block.first_game + step for block in blocks for step in range(block.games)] == list(
        range(first, first + games)
    )
    assert len(blocks) == min(games, most) and np.ptp([block.games for block in blocks]) <= 1
    back = SelfPlayBlock.restored(dict(sorted(planned.arrays().items())))
    assert back == planned and list(back.networks) == list(planned.networks)


def test_a_cap_on_costly_calls_is_spent_on_the_same_boards_with_any_number_of_workers(tmp_path, make_home, monkeypatch):
    hybrid = {"name": "hybrid", "costly": "schrodinger", "band": 1, "max_calls": 4, "on_exhausted": "cheap"}
    keys = {f"train.adjudicator.{key}": value for key, value in hybrid.items()}
    spec, found = tiny_training("alphazero", 32, **keys, **{"train.parallel_games": 8, "train.blocks": 4}), []
    for workers in (1, 4):
        monkeypatch.setenv("TANGLED_SEARCH_HOME", str(make_home(tmp_path / f"home{workers}")))
        result = ts.train(spec, game="diamond", measures=0, workers=workers, out=tmp_path / str(workers))
        found.append((read_model(Path(result.model)).checksum, result.costly_calls))
    assert found[0] == found[1] and found[0][1] == 4


def test_the_default_lag_grows_with_the_rounds_and_spare_workers_are_pointed_out(tmp_path, caplog):
    def lag(method, games):
        return agent_for(method, games).settings.train.lag

    assert [lag("exit", 8), lag("exit", 400), lag("exit", 10**6), lag("reinforce", 10**6)] == [1, 2, 3, 1]
    ts.train(tiny_training("exit", 8), game="k3", measures=0, workers=3, out=tmp_path)
    assert "Only 2 of the workers can be busy" in caplog.text


@pytest.mark.parametrize("damaged", [False, True])
def test_a_training_on_first_use_is_taken_up_from_its_checkpoint(empty_home, monkeypatch, caplog, damaged):
    rounds, next_round = [], Training.next_round

    def counted(self, progress):
        rounds.append(self.cost.games)
        if len(rounds) == 4:
            raise KeyboardInterrupt
        return next_round(self, progress)

    unbroken = train(agent_for("alphazero").training()).model().checksum
    monkeypatch.setattr(driver, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(Training, "next_round", counted)
    with pytest.raises(KeyboardInterrupt):
        agent_for("alphazero").prepare()
    if damaged:
        next(empty_home.rglob(driver.CHECKPOINT_FILE)).write_bytes(b"half")
    (agent := agent_for("alphazero")).prepare()
    assert rounds[4:] == list(range(0 if damaged else 24, 60, 8))
    assert (agent.identity["weights"], agent.model_source.origin) == (unbroken, "trained")
    assert ("starts again" in caplog.text) == damaged
    assert not list(empty_home.rglob(driver.CHECKPOINT_FILE))


def test_a_run_is_not_taken_up_with_another_lag(tmp_path):
    options = {"game": "k3", "measures": 0, "out": tmp_path}
    ts.train(tiny_training("exit", 8), **options)
    with pytest.raises(ts.InputError, match=r"its train\.lag is 1, not 0"):
        ts.train(tiny_training("exit", 8, **{"train.lag": 0}), **options)


def test_runs_that_the_first_version_began_go_on_with_its_defaults(tmp_path):
    folder = shutil.copytree(SAMPLES / "learners-1", tmp_path / "run")
    (file := tmp_path / "more.toml").write_text(
        (SAMPLES / "learners-1.toml").read_text().replace("games = 2", "games = 4")
    )
    (match,) = (folder / "matches").iterdir()
    duel, before = shutil.copytree(match, tmp_path / "duel"), (match / "games.jsonl").read_text()
    assert ts.experiment(file, out=folder).cells[0].matches[0].games == 4
    spec = json.loads((duel / "run.json").read_text())["agents"][0]["spec"]
    assert ts.duel(spec, "random", game="k3", games=4, out=duel).games == 4
    assert (duel / "games.jsonl").read_text() == (match / "games.jsonl").read_text()
    assert (duel / "games.jsonl").read_text().startswith(before)


def test_a_stored_checkpoint_with_a_round_under_way_is_taken_up(tmp_path):
    folder = shutil.copytree(SAMPLES / "train-1-lagged", tmp_path / "run")
    assert [key for key in read_model(folder / driver.CHECKPOINT_FILE).arrays if "numbers" in key] == ["round0.numbers"]
    spec = json.loads((folder / "run.json").read_text())["agent"]
    assert ts.train(spec, game="k3", measures=0, out=folder).games == 12
    assert [line["games"] for line in driver.read_log(folder)] == [0, 4, 8, 12]


def test_a_training_that_gets_its_threads_half_way_is_the_same():
    agent = agent_for("descent", **{"train.lag": 2})
    training = agent.training()
    with training.spread_over(2, when=lambda: training.cost.games >= 24):
        train(training)
    np.testing.assert_equal(outcome(training), outcome(train(agent.training())))
