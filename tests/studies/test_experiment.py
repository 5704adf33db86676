import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.matches.context import Context
from tangled_search.matches.match import Match
from tangled_search.studies.experiment_file import ExperimentGrid
from tangled_search.studies.experiment_summary import pooled_warnings
from tangled_search.studies.study_file import StudyFile

ROOT = Path(__file__).parents[2]
AGENT = "alphazero:train.games=16,train.budget=4,network.width=16"
GRID = f"""
game = "diamond"
agent = "{AGENT}"
seeds = 2
[grid]
agent.budget = [2, 20]
"game.epsilon" = [0.5, 0.25]
[match]
opponents = ["random"]
games = 20
[audit]
positions = 50
[[compare]]
first = "budget=20, game.epsilon=0.5"
second = "budget=2, game.epsilon=0.5"
published = "[b]more"
"""


def write(folder, text):
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def test_each_seed_of_a_cell_is_the_duel_and_the_audit_of_its_spec_and_trainings_are_shared(tmp_path):
    result = ts.experiment(write(tmp_path, GRID), out=tmp_path / "out", workers=2)
    assert [cell.settings for cell in result.cells][1] == {"agent.budget": 2, "game.epsilon": 0.25}
    cell, spec = result.cells[3], f"{AGENT},budget=20,train.seed=1"
    options = {"game": "diamond:epsilon=0.25", "seed": 1}
    assert cell.matches[0].by_seed[1] == ts.duel(spec, "random", games=20, seeds=1, **options).mean_score
    assert cell.audit.by_seed[1] == ts.audit(spec, positions=50, **options).error_rate
    low, high = cell.audit.error_interval
    assert low <= min(cell.audit.by_seed) <= max(cell.audit.by_seed) <= high
    folders = [folder for cell in result.cells for folder in cell.matches[0].folders]
    models = {ts.read_match(tmp_path / "out" / folder).agents[0].model.path for folder in folders}
    assert (len(folders), len(models), cell.training.games, result.comparisons[0].games) == (8, 4, 16, 40)


def test_a_run_is_resumed_and_extended_but_never_replaced(tmp_path, monkeypatch):
    out = tmp_path / "out"
    first = ts.experiment(write(tmp_path, GRID), out=out)
    with monkeypatch.context() as patch:
        patch.delattr(Match, "play")
        patch.delattr("tangled_search.studies.study.audit_agent")
        assert ts.experiment(write(tmp_path, GRID), out=out).cells == first.cells
        shown = CliRunner().invoke(app, ["experiment", str(tmp_path / "study.toml"), "--out", str(out)])
    assert "[b]more" in shown.output
    assert "game diamond:epsilon=0.5, diamond:epsilon=0.25, judge schrodinger," in shown.output
    more = ts.experiment(
        write(tmp_path, GRID.replace("seeds = 2", "seeds = 3").replace("games = 20", "games = 30")), out=out
    )
    assert (more.cells[0].audit.by_seed[:2], more.cells[0].matches[0].games) == (first.cells[0].audit.by_seed, 90)
    before = {path: path.read_bytes() for path in out.rglob("*.json*")}
    with pytest.raises(ts.InputError, match="a different run"):
        ts.experiment(write(tmp_path, GRID.replace("diamond", "k4")), out=out)
    with pytest.raises(ts.InputError, match="already holds matches of 30 games"):
        ts.experiment(write(tmp_path, GRID.replace("seeds = 2", "seeds = 4")), out=out)
    assert {path: path.read_bytes() for path in out.rglob("*.json*")} == before


def test_a_cell_is_told_from_an_opponent_of_the_same_name(tmp_path):
    file = write(tmp_path, 'game = "k3"\nagent = "random"\nseeds = 1\n[match]\nopponents = ["random"]\ngames = 4')
    folder = ts.experiment(file, out=tmp_path / "out").cells[0].matches[0].folders[0]
    assert {rating.agent for rating in ts.rescore(tmp_path / "out" / folder).ratings} == {"random", "random #2"}


def test_a_folder_of_format_1_is_taken_up(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "samples" / "experiment-1", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text())
    result = ts.experiment(ROOT / "tests" / "samples" / "experiment-1.toml", out=folder)
    (match,), (cell,) = stored["cells"][0]["matches"], json.loads(json.dumps(result.as_dict()))["cells"]
    for key in ("score_interval", "elo_interval", "elo_capped"):  # Intervals are worked out afresh from the games.
        match[key] = cell["matches"][0][key]
    assert part_like([cell], stored["cells"]) == stored["cells"]


def part_like(value, pattern):
    """The parts of `value` that `pattern` has too."""
    if isinstance(pattern, dict):
        return {key: part_like(value[key], each) for key, each in pattern.items()}
    return [part_like(*pair) for pair in zip(value, pattern, strict=True)] if isinstance(pattern, list) else value


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds = 2", "seed_count = 2", "Unknown key 'seed_count'"),
        ("seeds = 2", "seeds = 0", "seeds=0 is not allowed"),
        ("agent.budget", "agent.budgt", "grid.agent.budgt: Unknown key 'budgt'"),
        ("agent.budget", "agnt.budget", "grid.agnt.budget: .*Did you mean 'agent'"),
        ("agent.budget", "agent.train.seed", "grid.agent.train.seed: "),
        ("[2, 20]", "[2, -1]", "grid.agent.budget: .*budget=-1"),
        ("[2, 20]", "2", "grid.agent.budget: It should be a list"),
        ("[2, 20]", "[2, 2]", "grid: Two cells"),
        ("[2, 20]", str(list(range(1, 9000))), "grid: The number of matches"),
        ("0.25]", '"wide"]', "grid.game.epsilon: "),
        ('["random"]', '["random", "mtcs"]', r"match.opponents\[1\]: Unknown agent"),
        ('["random"]', '["random", "mcts:label=random"]', r"match.opponents\[1\]: .*same label"),
        ("games = 20", "games = 0", "match.games: "),
        ("games = 20", "opening_plies = 9", "match.opening_plies: "),
        ("positions", "position", "Unknown key 'audit.position'"),
        ("diamond", "mutant-c60", "audit: Solving"),
        ('second = "budget=2,', 'second = "budget=3,', r"compare\[0\]: Unknown cell"),
        ('2, game.epsilon=0.5"', '2, game.epsilon=0.25"', r"compare\[0\]: .*same game"),
        ("published", "publish", r"compare\[0\]: Unknown key 'publish'"),
        ("agent = ", "# ", "agent: It is missing"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_reported_with_its_key_before_any_work(tmp_path, empty_home, old, new, message):
    with pytest.raises(ts.InputError, match=message):
        ts.experiment(write(tmp_path, GRID.replace(old, new)), out=tmp_path / "out")
    assert {path.name for path in tmp_path.rglob("*")} == {"study.toml", "home", "cache", "kernels"}


def test_the_shipped_experiments_hold_no_mistake():
    files = [StudyFile(path) for path in (ROOT / "benchmarks" / "reproductions").glob("*.toml")]
    plans = [ExperimentGrid(file, 1) for file in files if "grid" in file.table]
    assert plans
    assert all(len(plan.cells) > 1 for plan in plans)


def test_warnings_that_differ_only_in_their_counts_become_the_worst_of_them():
    context = Context("k3", None, 0, 1)
    results = [{"warnings": ["Other."]}]
    for uncertain, total in ((9, 30_000), (8, 2000), (1, 2000)):
        context.warn_of_fragility(uncertain, total, "values")
        results.append(
            json.loads(json.dumps({"warnings": [context.warnings[-1]], "fragility": context.fragilities[-1]}))
        )
    assert pooled_warnings([*results, results[0]]) == [
        "Other.",
        f"{context.warnings[1]} That is the worst of 3 such measurements.",
    ]


def test_a_scaled_training_has_the_defaults_of_its_own_count_of_games(tmp_path):
    text = 'game = "k3"\nagent = "exit:train.games=4000,train.parallel_games=8"\ntrain_scale = 0.01\n[audit]\n'
    (tmp_path / "study.toml").write_text(text)
    trainings = [agent.settings.train for agent in ExperimentGrid(StudyFile(tmp_path / "study.toml"), 1).study().agents]
    assert [(each.games, each.lag, each.seed) for each in trainings] == [(40, 1, seed) for seed in range(3)]
