"""An experiment keeps checkpoints and rates its cells in one pool, as a race does."""

import csv
import json

import pytest

import tangled_search as ts
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import read_model

LEARNERS = """
game = "k3"
agent = "descent:budget=2,train.games=32,train.parallel_games=8"
seeds = {seeds}
keep = {keep}
[grid]
"agent.train.learning_rate" = [0.5, 0.001]
[pool]
opponents = ["random"]
games = {games}
"""
SEARCHES = """
game = "hex:size=4"
agent = "mcts"
seeds = 1
[grid]
"agent.budget" = [2, 500]
[pool]
opponents = []
games = 60
"""
LABELS = ["train.learning_rate=0.5", "train.learning_rate=0.001"]


def run(folder, text, out="run"):
    (folder / "study.toml").write_text(text)
    return ts.experiment(folder / "study.toml", out=out and folder / out, workers=1)


def learners(seeds=2, keep=2, games=4):
    return LEARNERS.format(seeds=seeds, keep=keep, games=games)


def test_each_checkpoint_of_each_cell_is_rated_reported_and_exported(tmp_path):
    result = run(tmp_path, learners())
    assert {label: [point.games for point in curve] for label, curve in result.pool.curves.items()} == {
        label: [16, 32] for label in LABELS
    }
    # Eight checkpoints meet the opponent, four meet their successors, and four pairs are rivals.
    assert result.pool.games == len(ts.read_match(tmp_path / "run" / "pool").games.results) == 4 * (8 + 4 + 4)
    last = result.pool.curves[LABELS[0]][-1].models
    assert [read_model(tmp_path / each).checksum for each in last] == [
        read_model(tmp_path / each).checksum for each in result.cells[0].training.models
    ]
    assert "Strength against training time" in (tmp_path / ts.write_report(tmp_path / "run").report).read_text()
    assert ts.export_games(tmp_path / "run", tmp_path / "figures.csv").games == result.pool.games
    with (tmp_path / "figures.csv").open(encoding="utf-8-sig") as file:
        points = [row for row in csv.DictReader(file) if row["checkpoint"]]
    assert [row["checkpoint"] for row in points] == ["1", "2", "1", "2"]
    leads = result.pool.leads
    exported = [row[f"lead_over.{leads[0].opponent}.elo_low"] for row in points if row["agent"] == leads[0].agent]
    assert [float(low or "-inf") for low in exported] == [each.lead.low for each in leads]
    assert sum(cell.pool.mean_score for cell in result.cells) == pytest.approx(1)
    assert len(result.to_pandas("curves")) == 4


def test_keeping_checkpoints_does_not_change_the_model(tmp_path):
    kept, plain = (run(tmp_path, learners(keep=keep), f"run{keep}").cells[0].training.models for keep in (2, 0))
    assert [read_model(tmp_path / each).checksum for each in kept] == [
        read_model(tmp_path / each).checksum for each in plain
    ]


def test_a_pool_grows_by_seeds_and_games_and_refuses_other_changes(tmp_path, monkeypatch):
    run(tmp_path, learners(seeds=1))
    first = (tmp_path / "run" / "pool" / "games.jsonl").read_text()
    assert run(tmp_path, learners()).pool.games == 64
    monkeypatch.delattr(Training, "next_round")
    assert run(tmp_path, learners(games=6)).pool.games == 96
    assert (tmp_path / "run" / "pool" / "games.jsonl").read_text().startswith(first)
    for other in (learners(keep=3), learners().replace("0.001", "0.01"), learners().replace("random", "mcts")):
        with pytest.raises(ts.InputError, match="already holds a different run"):
            run(tmp_path, other)
    with pytest.raises(ts.InputError, match="already holds 2 seeds"):
        run(tmp_path, learners(seeds=1, games=6))
    with pytest.raises(ts.InputError, match="already holds 2 seeds"):
        ts.estimate(ts.experiment, tmp_path / "study.toml", out=tmp_path / "run")
    assert json.loads((tmp_path / "run" / "result.json").read_text())["pool"]["games"] == 96


def test_cells_that_train_nothing_are_rated_as_a_tournament_rates_them(tmp_path):
    result = run(tmp_path, SEARCHES, out=None)
    pool = result.pool
    rated = ts.tournament(["mcts:budget=2", "mcts:budget=500"], game="hex:size=4", games=60, workers=1)
    assert pool.stronger == "budget=500"
    assert pool.opponents["budget=500"].elo == pytest.approx(rated.ratings[0].elo)
    (effect,) = result.effects
    assert (effect.best, effect.difference) == ("500", pytest.approx(2 * rated.ratings[0].mean_score - 1))


@pytest.mark.parametrize(
    ("text", "out", "cause"),
    [
        (learners(), None, "keep: Checkpoints are kept in the run's folder"),
        (f"keep = 2\n{SEARCHES}", "run", "keep: No cell has a learner"),
        (learners().replace('["random"]', "[]"), "run", "pool: A rating needs a fixed player"),
        (learners().replace("[pool]", '"game.epsilon" = [0.1, 0.2]\n[pool]'), "run", "pool: .* the same game"),
        (learners(seeds=50, keep=4), "run", "pool: .* from 2 to 300"),
    ],
)
def test_a_pool_that_cannot_be_played_is_refused_before_any_work(text, out, cause, tmp_path):
    with pytest.raises(ts.InputError, match=cause):
        run(tmp_path, text, out)
    assert not (tmp_path / "run").exists()


COSTLY = """
game = "diamond"
judge = "hybrid:cheap=sa-exact,costly=schrodinger,band=all,on_exhausted=cheap,{limit}"
agent = "random"
seeds = {seeds}
{match}
[pool]
opponents = ["mcts:budget=2,adjudicator=sa-exact"]
games = {games}
"""


def answers_taken(folder, name):
    return [path.read_text().count("begun") for path in sorted((folder / "run" / "spending").glob(f"*-{name}-*"))]


def test_a_pool_keeps_its_allowance_when_seeds_are_added(tmp_path, empty_store):
    match = '[match]\nopponents = ["random"]\ngames = 20'
    for seeds, games in ((1, 20), (2, 40)):
        run(tmp_path, COSTLY.format(limit="allowance=3", seeds=seeds, match=match, games=games))
    assert answers_taken(tmp_path, "pool-answers") == [3]
    assert answers_taken(tmp_path, "answers") == [3, 3, 3]  # Each seed's, and the pool's.


def test_seeds_that_play_no_games_take_no_share_of_a_cap(tmp_path, empty_store):
    run(tmp_path, COSTLY.format(limit="max_calls=4", seeds=3, match="", games=40))
    assert answers_taken(tmp_path, "pool-answers") == [4]


def test_a_pools_opponents_are_scaled_too_and_equal_checkpoints_are_named(tmp_path):
    text = "train_scale = 0.25\n" + learners(seeds=1).replace("random", "descent:budget=2,train.games=64")
    result = run(tmp_path, text)
    assert ts.read_match(tmp_path / "run" / "pool").agents[0].model.games == 16
    assert str(result.warnings).count("are the same model") == 2
