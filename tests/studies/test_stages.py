"""Settings are resolved once, a command's stages come in their order, and an old run goes on as it recorded."""

import json

import pytest

import tangled_search as ts
from tangled_search.learning.training import Training
from tangled_search.matches.match import Match
from tangled_search.nets.model_file import read_model
from tangled_search.tangled.adjudicators.tables import table

OPTIONS = {"game": "k3", "workers": 1}
LEARNER = "descent:budget=2,train.games=16"


def test_a_duel_tabulates_then_trains_and_then_plays(empty_home, monkeypatch):
    events, running = [], []

    def watch(owner, name):
        function = getattr(owner, name)

        def watched(*arguments, **keywords):
            events.append((*running, name))
            running.append(name)
            try:
                return function(*arguments, **keywords)
            finally:
                running.pop()

        monkeypatch.setattr(owner, name, watched)

    for owner, name in ((table, "compute_table"), (Training, "next_round"), (Match, "play")):
        watch(owner, name)
    ts.duel(LEARNER, "mcts:budget=2", games=2, **OPTIONS)
    assert list(dict.fromkeys(events)) == [("compute_table",), ("next_round",), ("play",)]


def as_if_begun_with_other_defaults(folder, given, version):
    """Make the records say that the keys in `given`, which the spec had, were that version's defaults."""
    for path in folder.rglob("run.json"):
        record = json.loads(path.read_text().replace(given, ""))
        path.write_text(json.dumps(record | {"version": version}))


def duel(spec, out, games):
    return ts.duel(spec, "random", games=games, out=out, **OPTIONS).agents[0].settings


def experiment(spec, out, games):
    text = f'game = "k3"\nagent = "{spec}"\nseeds = 2\n[match]\nopponents = ["random"]\ngames = {games}'
    (out.parent / "study.toml").write_text(text)
    return ts.experiment(out.parent / "study.toml", out=out, workers=1).cells[0].matches[0].folders


@pytest.mark.parametrize("command", [duel, experiment])
def test_a_run_of_another_version_takes_whatever_defaults_it_recorded(command, tmp_path, monkeypatch, caplog):
    given, out = ",move=best,network.width=32,train.lag=2,train.reuse=3", tmp_path / "run"
    first = command(LEARNER + given, out, 2)
    as_if_begun_with_other_defaults(out, given, ts.__version__)
    with pytest.raises(ts.InputError, match="already holds a different run"):  # This version's defaults are known.
        command(LEARNER, out, 4)
    as_if_begun_with_other_defaults(out, given, "0.0.1")
    monkeypatch.delattr(Training, "next_round")
    assert command(LEARNER, out, 4) == first
    assert caplog.text.count("not with today's defaults") == 1
    assert all(key in caplog.text for key in ("move=best", "train.network.width=32", "train.lag=2", "train.reuse=3"))
    with pytest.raises(ts.InputError, match="already holds a different run"):
        command(f"{LEARNER},train.reuse=4", out, 4)


def test_a_training_of_another_version_takes_back_no_key_that_the_spec_has_dropped(tmp_path):
    def train(spec, games):
        return ts.train(spec, games=games, measures=0, out=tmp_path, **OPTIONS)

    train("descent:train.reuse=3,train.lag=2", 8)
    as_if_begun_with_other_defaults(tmp_path, ",train.lag=2", "0.0.1")
    for other in ("descent", "alphazero:train.reuse=3"):
        with pytest.raises(ts.InputError, match="already holds a different run"):
            train(other, 8)
    assert train("descent:budget=2,train.reuse=3", 8).settings["lag"] == 2


def test_a_record_cannot_make_a_run_import_a_class(tmp_path):
    duel(LEARNER, tmp_path, 2)
    record = json.loads((tmp_path / "run.json").read_text()) | {"version": "0.0.1"}
    record["agents"][0]["settings"]["train"]["network"] = {"name": "python", "class": "never_named.Network"}
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(ts.InputError, match="importing that runs its code"):
        duel(LEARNER, tmp_path, 2)


def test_an_experiments_first_stage_is_train_from(tmp_path):
    first = "descent:budget=2,network.width=32,heuristic=score,train.adjudicator=sa-exact"
    ts.train(first, games=24, measures=0, out=tmp_path / "first", **OPTIONS)
    tuned = ts.train(LEARNER, start_from=tmp_path / "first", measures=0, out=tmp_path / "tuned", **OPTIONS)
    (tmp_path / "study.toml").write_text(
        f'game = "k3"\nagent = "{LEARNER}"\nseeds = 1\n[audit]\npositions = 2\n[pretrain]\ncontrol = false\n'
        'games = 24\nadjudicator = "sa-exact"\nheuristic = "score"\nnetwork.width = 32'
    )
    (model,) = ts.experiment(tmp_path / "study.toml", workers=1).cells[0].training.models
    assert read_model(tmp_path / model).checksum == read_model(tmp_path / tuned.model).checksum
