"""Training for a CPU time, kept checkpoints, lengthened runs, a parent's cost, and races. The clock is simulated."""

import json
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from small_games import tiny_training
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.core import workers
from tangled_search.learning.blocks import BlockPlayer
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import read_model

QUIET = {"game": "diamond", "measures": 0}
COUNTED = "descent:train.parallel_games=8"
LEARNERS = ["descent:budget=20,train.parallel_games=16", "reinforce:train.parallel_games=16"]


@pytest.fixture
def spent(monkeypatch):
    """A block costs a fixed time and a time for each game, which grows. Returns the list of all such costs."""
    thread, costs, examples = threading.local(), [], BlockPlayer.examples
    clock = SimpleNamespace(thread_time=lambda: getattr(thread, "now", 0.0), monotonic=workers.time.monotonic)
    monkeypatch.setattr(workers, "time", clock)

    def costly(self, play):
        costs.append(0.2 + len(play.starts) * (0.05 + 0.0001 * play.games_before))
        thread.now = clock.thread_time() + costs[-1]
        return examples(self, play)

    monkeypatch.setattr(BlockPlayer, "examples", costly)
    return costs


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("method", ["alphazero", "exit", "descent", "reinforce"])
def test_a_training_ends_at_its_cpu_time_and_all_its_work_is_counted(tmp_path, spent, method, threads):
    result = ts.train(f"{method}:train.lag=3", cpu_seconds=60, keep=3, workers=threads, out=tmp_path, **QUIET)
    assert result.finished
    assert (result.cpu_seconds, sum(spent)) == (pytest.approx(60, rel=0.02), pytest.approx(60, rel=0.03))
    assert [each["cpu_seconds"] for each in result.kept] == pytest.approx([20, 40, 60], abs=7)
    assert read_model(Path(f"{tmp_path}@3")).checksum == read_model(tmp_path).checksum


def test_the_last_step_of_a_training_is_its_end(tmp_path, spent):
    result = ts.train("descent", cpu_seconds=60, keep=1, measures=1, game="k3", out=tmp_path)
    assert [result.kept[0]["games"], result.measures[-1]["games"]] == [result.games] * 2


def test_a_spec_trains_for_its_cpu_time_on_first_use(empty_home, spent):
    model = ts.duel("descent:train.cpu_seconds=30", "random", game="k3", games=2).agents[0].model
    assert model.cpu_seconds == pytest.approx(30, rel=0.02)
    with pytest.raises(ts.InputError, match="alternatives"):
        ts.duel("descent:train.cpu_seconds=30,train.games=5", "random", game="k3")


def test_kept_checkpoints_change_no_model_and_survive_a_crash(tmp_path, monkeypatch):
    ts.train(COUNTED, games=64, out=tmp_path / "plain", **QUIET)
    checkpoint, calls = Training.checkpoint, iter([True, True, False])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Training, "checkpoint", lambda self: checkpoint(self) if next(calls) else 1 / 0)
        ts.train(COUNTED, games=64, keep=4, out=tmp_path / "kept", **QUIET)
    result = ts.train(COUNTED, games=64, out=tmp_path / "kept", **QUIET)
    assert [each["games"] for each in result.kept] == [16, 32, 48, 64]
    assert read_model(tmp_path / "kept").checksum == read_model(tmp_path / "plain").checksum
    assert ts.audit(f"descent:model={tmp_path / 'kept'}@3", game="diamond", positions=5).agent.model.games == 48
    with pytest.raises(ts.InputError, match=r"no checkpoint 5 .* It has: 1, 2, 3, 4"):
        ts.load_model(f"{tmp_path / 'kept'}@5")


def test_a_finished_run_is_lengthened_only_when_more_is_asked_for(tmp_path, spent):
    options = {"out": tmp_path, **QUIET}
    ts.train(COUNTED, games=32, keep=2, **options)
    longer = ts.train(COUNTED, games=640, **options)  # Long enough to have another default lag.
    assert ([each["games"] for each in longer.kept], len(spent)) == ([16, 32, 320, 640], 80)
    for change in ({"games": 32}, {"games": 700, "seed": 1}, {"cpu_seconds": 1}):
        with pytest.raises(ts.InputError, match="different run"):
            ts.train(COUNTED, **change, **options)
    assert ts.train(COUNTED, **options).evaluations == longer.evaluations
    assert ts.train(COUNTED, cpu_seconds=100, **options).cpu_seconds == pytest.approx(100, rel=0.02)
    assert ts.train(COUNTED, **options).finished


def test_lengthening_keeps_the_model_that_it_replaces(tmp_path):
    before = read_model(Path(ts.train(COUNTED, games=8, out=tmp_path, **QUIET).model)).checksum
    (kept,) = ts.train(COUNTED, games=16, out=tmp_path, **QUIET).kept
    assert read_model(Path(kept["model"])).checksum == before != read_model(tmp_path).checksum


def test_a_run_is_measured_against_the_chosen_opponent(tmp_path):
    options = {"game": "diamond", "games": 16, "measures": 1}
    weak, strong = (ts.train(COUNTED, opponent=name, out=tmp_path / name, **options) for name in ("random", "perfect"))
    assert weak.measures[0]["mean_score"] > 0.55 > 0.5 >= strong.measures[0]["mean_score"]
    assert "Elo against perfect" in Path(ts.write_report(tmp_path / "perfect").report).read_text()
    with pytest.raises(ts.InputError, match="its opponent"):
        ts.train(COUNTED, out=tmp_path / "random", **options)


def test_a_fine_tuned_model_costs_what_its_whole_line_did(tmp_path):
    runs = [ts.train(tiny_training("descent", 8), out=tmp_path / "0", **QUIET)]
    for step in (1, 2):
        runs.append(ts.train("descent", games=8, start_from=runs[-1].model, out=tmp_path / str(step), **QUIET))
    model = ts.duel(f"descent:model={runs[2].model}", "random", game="diamond", games=2).agents[0].model
    assert (model.games, model.parent, ts.load_model(runs[2].model).cost["games"]) == (24, runs[1].model, 24)
    assert model.cpu_seconds == runs[2].total_cpu_seconds == pytest.approx(sum(run.cpu_seconds for run in runs))


def test_a_race_rates_every_checkpoint_resumes_and_takes_more_seeds(tmp_path, spent, monkeypatch):
    options = {
        "game": "diamond",
        "cpu_seconds": 20,
        "keep": 2,
        "games": 8,
        "against": ["random"],
        "out": tmp_path / "r",
    }
    next_round, calls = Training.next_round, iter(range(25, -999, -1))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Training, "next_round", lambda *given: next_round(*given) if next(calls) else interrupt())
        ts.race(LEARNERS, seeds=1, workers=1, **options)
    first = ts.race(LEARNERS, seeds=1, **options)
    log, blocks = (tmp_path / "r/matches/games.jsonl").read_text(), len(spent)
    assert ts.race(LEARNERS, seeds=1, **options).curves == first.curves
    assert (len(spent), ts.estimate(ts.race, LEARNERS, seeds=1, **options).cpu_seconds) == (blocks, 0)
    result = ts.race(LEARNERS, seeds=2, **options)
    assert (tmp_path / "r/matches/games.jsonl").read_text().startswith(log)
    assert (result.games, result.opponents["random"].elo_interval) == (2 * 8 * (4 + 2 + 2), (0, 0))
    for label in LEARNERS:
        assert result.trainings[label] == pytest.approx([20, 20], rel=0.05)
        assert [point.cpu_seconds for point in result.curves[label]] == pytest.approx([10, 20], abs=2)
        assert len({read_model(Path(path)).checksum for point in result.curves[label] for path in point.models}) == 4
    assert result.curves[LEARNERS[0]][-1].elo > 0
    assert Path(result.figure).read_bytes().startswith(b"\x89PNG")
    assert "Strength against training time" in Path(ts.write_report(tmp_path / "r").report).read_text()
    assert ts.export_games(tmp_path / "r", tmp_path / "race.csv").rows == 5
    for change, message in [({"seeds": 1}, "already holds 2 seeds"), ({"cpu_seconds": 30}, "different run")]:
        with pytest.raises(ts.InputError, match=message):
            ts.race(LEARNERS, **options | {"seeds": 2} | change)


def interrupt():
    raise KeyboardInterrupt


def test_a_race_with_no_folder_times_every_agent_that_has_no_limit(empty_home):
    words = "race descent --against mcts mcts:budget=5 --game k3 --cpu-seconds 0.05 --seeds 1 --keep 1 --games 2"
    result = json.loads(CliRunner().invoke(app, [*words.split(), "--json"], catch_exceptions=False).stdout)
    agents = ts.read_match(Path(result["folder"], "matches")).agents
    assert [(agent.label, agent.settings["seconds"]) for agent in agents] == [
        ("mcts", 0.005),
        ("mcts:budget=5", None),
        ("descent @1, seed 0", 0.005),
    ]
    assert result["timed"] == ["mcts", "descent"]
    assert result["figure"] in CliRunner().invoke(app, [*words.split(), "--games", "4"], catch_exceptions=False).stdout
    assert ts.show_cache().kinds["races"].entries == 1


@pytest.mark.parametrize(
    ("agent", "change", "message"),
    [
        ("mcts", {}, "does not learn"),
        ("descent:train.games=5", {}, "leave train.games out"),
        ("alphazero:search=gumbel", {}, "cannot be timed"),
        ("descent", {"cpu_seconds": float("nan")}, "more than 0"),
        ("descent", {"seeds": 100}, "to 300"),
    ],
)
def test_a_race_that_cannot_be_fair_is_refused_before_any_work(tmp_path, agent, change, message):
    with pytest.raises(ts.InputError, match=message):
        ts.race([agent], **{"cpu_seconds": 1, "game": "k3", "out": tmp_path / "run"} | change)
    assert not (tmp_path / "run").exists()


def test_a_stored_race_and_a_stored_resignation_open_whole(tmp_path):
    samples = Path(__file__).parents[1] / "samples"
    folder = shutil.copytree(samples / "race-1", tmp_path / "race")
    stored = json.loads((folder / "result.json").read_text())["curves"]["D"]
    assert ts.export_games(folder, tmp_path / "race.csv").rows == 3
    spec = "descent:label=D,budget=5,network=mlp,network.width=2,network.depth=1,train.replay=8"
    again = ts.race([spec], game="k3", cpu_seconds=0.05, seeds=1, keep=2, games=2, against=["random"], out=folder)
    assert [point.cpu_seconds for point in again.curves["D"]] == [point["cpu_seconds"] for point in stored]
    assert (folder / "matches/games.jsonl").read_bytes() == (samples / "race-1/matches/games.jsonl").read_bytes()
    games = ts.read_match(samples / "resigned-1").games
    assert (games.resigned.tolist(), games.results.tolist()) == ([True, True], [1, -1])
