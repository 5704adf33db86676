"""Estimates rest on timings, so these tests check counts and what is said. benchmarks/estimates.py checks times."""

import json
from itertools import count
from types import SimpleNamespace

import networkx as nx
import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.cli.main import app
from tangled_search.core import progress, timing
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.learning.self_play import SelfPlay
from tangled_search.search.driver import TreeSearch
from tangled_search.studies.costs import samples
from tangled_search.tangled.adjudicators.classical.sa import SimulatedAnnealing

pytestmark = pytest.mark.usefixtures("empty_home")


def boards(estimate):
    (part,) = (part for part in estimate.parts if part.work.startswith("adjudicating"))
    return int(part.work.split()[1].replace(",", ""))


@pytest.mark.parametrize("agent", ["mcts:budget=20", "alphabeta:budget=64"])
def test_the_boards_that_are_expected_are_about_those_that_are_adjudicated(agent, monkeypatch):
    options, asked = {"game": nx.circulant_graph(12, [1, 3]), "judge": "sa:reads=64", "games": 10, "workers": 1}, []
    monkeypatch.setattr("tangled_search.core.timing.cpu_seconds", count(step=1e-6).__next__)
    expected, scores = boards(ts.estimate(ts.duel, agent, "random", **options)), SimulatedAnnealing.scores
    monkeypatch.setattr("tangled_search.studies.staged.forecast", lambda *_: None)
    monkeypatch.setattr(SimulatedAnnealing, "scores", lambda *given: asked.append(len(given[1])) or scores(*given))
    ts.duel(agent, "random", **options)
    assert 0.7 < expected / sum(asked) < 1.4


@pytest.mark.parametrize(
    ("game", "judge", "advice"),
    [("mutant-c60", "sa", "adjudicator.reads="), (nx.grid_2d_graph(4, 4), "schrodinger", "adjudicator=sa")],
)
def test_long_work_says_so_before_it_starts(game, judge, advice, monkeypatch, caplog):
    for module in ("core.progress", "studies.costs.forecast"):
        monkeypatch.setattr(f"tangled_search.{module}.LONG_SECONDS", 1e-3)
    monkeypatch.setattr("tangled_search.studies.duel.open_executor", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ts.duel("mcts", "random", game=game, judge=judge, games=4000, workers=2)
    assert "This should take about" in caplog.text
    assert advice in caplog.text


def test_short_work_says_nothing(monkeypatch, caplog):
    monkeypatch.setattr("tangled_search.core.timing.cpu_seconds", count(step=1e-3).__next__)
    ts.duel("mcts", "random", game="k3", games=2)
    assert not caplog.text


def test_short_work_is_not_searched_for_its_announcement(monkeypatch):
    monkeypatch.setattr("tangled_search.studies.duel.open_executor", lambda *_: 1 / 0)
    monkeypatch.setattr("tangled_search.studies.costs.samples.time_pieces", lambda *_: pytest.fail("It was timed."))
    with pytest.raises(ZeroDivisionError):
        ts.duel("mcts", "descent:train.games=100", game="hex:size=5")


@pytest.mark.parametrize(
    "arguments",
    [
        ["duel", "descent", "mcts", "--game", "diamond"],
        ["tournament", "descent", "mcts", "perfect", "--game", "diamond"],
        ["train", "descent", "--game", "diamond"],
        ["audit", "descent", "--game", "diamond"],
        ["analyze", "descent", "--game", "diamond"],
        ["experiment", "grid.toml"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_dry_run_writes_and_trains_nothing(arguments, own_folder):
    (own_folder / "grid.toml").write_text('game="diamond"\nagent="descent"\n[audit]\n[match]\nopponents=["mcts"]')
    result = json.loads(CliRunner().invoke(app, [*arguments, "--out", "run", "--dry-run", "--json"]).stdout)
    assert "training descent" in [part["work"] for part in result["parts"]]
    assert (result["cpu_seconds"] > 0, result["memory_bytes"] > 0, result["calls"]) == (True, True, 0)
    assert not (own_folder / "run").exists()
    assert ts.show_cache().kinds.keys() <= {"kernels"}


def test_costly_calls_are_bounded_and_none_is_made():
    options = {"game": "barbell", "judge": "hybrid:cheap=sa-exact,costly=sa,band=0.3", "games": 20, "workers": 1}
    expected = ts.estimate(ts.duel, "mcts", "random", **options).calls
    assert expected == ts.price(game="barbell", judge=options["judge"]).calls
    made = ts.duel("mcts", "random", **options).judge_usage["calls"]
    assert 0 < made <= expected
    assert ts.estimate(ts.duel, "mcts", "random", **options).calls == expected - made
    options["judge"] = "hybrid:costly=sa-exact,band=all,max_calls=2"
    assert ts.estimate(ts.duel, "mcts", "random", **options).calls == 2


def test_what_a_folder_holds_is_left_out(tmp_path):
    for command, arguments in ((ts.duel, ["mcts", "random"]), (ts.train, ["descent"])):
        options = {"game": "k3", "games": 8, "out": tmp_path / command.__name__}
        options |= {"positions": 0} if command is ts.duel else {}
        command(*arguments, **options)
        assert ts.estimate(command, *arguments, **options).cpu_seconds == 0


def test_only_a_dry_run_asks_a_users_agent_for_extra_moves():
    class Counting(ts.Player):
        asked = 0

        def choose(self, position):
            Counting.asked += 1
            return position.moves[0]

    assert ts.duel(Counting, "random", game="k3", games=4, positions=0).agents[0].moves == Counting.asked
    assert ts.estimate(ts.duel, Counting, "random", game="k3").parts[0].work.endswith("Counting")
    with pytest.raises(ts.InputError, match="Give duel"):
        ts.estimate(ts.solve)


def test_work_with_no_estimate_tells_its_pace_once(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_SECONDS_FOR_A_PACE", 5)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: 10**9 + 3 * step))
    step = 0
    with progress.task("Counting", 1000, advice="count in tens") as advance:
        while (step := step + 1) < 50:
            advance(1)
    progress.forget_expectations()
    assert caplog.messages == ["Counting: at its pace so far, this needs 50 min more. To shorten it, count in tens."]


def test_a_pace_leaves_out_time_spent_on_compiling(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_SECONDS_FOR_A_PACE", 5)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(progress._Pace, "interrupted", 0.0)
    now = 10**9
    with progress.task("Counting", 1000) as advance:
        advance(1)
        with progress.task("Compiling"):
            now += 60
        for _ in range(999):
            now += 0.01
            advance(1)
    assert caplog.messages == []


def test_a_solver_is_not_asked_to_solve_while_it_is_timed():
    assert ts.duel("alphabeta:solver=true", "random", game="diamond", games=2).agents[0].errors.errors == 0
    assert ts.estimate(ts.audit, "alphabeta:solver=true", game="diamond").cpu_seconds > 0


@pytest.fixture
def leaf_clock(monkeypatch):
    """A clock on which each leaf of a search takes a microsecond, and nothing else takes any time."""
    clock, decide = SimpleNamespace(seconds=0.0), TreeSearch.decide

    def counted(*arguments):
        decisions = decide(*arguments)
        clock.seconds += 1e-6 * decisions.evaluations.sum()
        return decisions

    monkeypatch.setattr(TreeSearch, "decide", counted)
    for module in (timing, samples):
        monkeypatch.setattr(module, "cpu_seconds", lambda: clock.seconds)
    return clock


def agent_on(game, spec):
    return make_agent(spec, make_referee(make_game(game), None))


def test_a_search_that_stops_at_its_depth_is_not_expected_to_spend_its_budget(leaf_clock):
    agent = agent_on("spcg", "alphabeta:depth=2,budget=10000000")
    start = agent.game.starts(1)
    spent = ts.analyze(agent.spec, agent.game.format_state(start[0]), game=agent.game).results[0].evaluations
    assert 0.3 < samples.time_move(agent, start, 1, 10).seconds / (1e-6 * spent) < 3


def test_a_slow_move_is_cut_off_and_scaled_by_its_budget(leaf_clock):
    agent = agent_on("hex:size=5", "mcts:budget=1000000")
    assert samples.time_move(agent, agent.game.starts(1), seconds=0.001).seconds == pytest.approx(1)
    assert leaf_clock.seconds < 0.01


def test_games_are_as_short_as_good_players_make_them(leaf_clock):
    work = "mcts:budget=500", "random"
    expected = ts.estimate(ts.duel, *work, game="hex:size=5", games=100, positions=0).cpu_seconds
    played = ts.duel(*work, game="hex:size=5", games=100, positions=0).agents[0]
    assert 0.75 < expected / (1e-6 * 500 * played.moves) < 1.33


@pytest.mark.parametrize("seconds", [1e-5, 1])
def test_a_training_game_is_timed_whole_or_scaled_by_its_plies(seconds, leaf_clock, monkeypatch):
    agent = agent_on("diamond", "alphazero:train.budget=20,train.random_openings=0")
    finished, results = [], SelfPlay.results
    monkeypatch.setattr(SelfPlay, "results", lambda *given: finished.append(1) or results(*given))
    assert samples.time_training_game(agent, seconds=seconds).seconds == pytest.approx(5 * 20e-6, rel=0.1)
    assert bool(finished) == (seconds == 1)


def test_a_training_whose_sample_is_cut_off_still_counts_its_costly_calls(monkeypatch, tmp_path, empty_store):
    monkeypatch.setattr("tangled_search.studies.costs.samples._CUT_OFF", -1)  # After the first move.
    late = {"name": "sampler", "class": "neal.SimulatedAnnealingSampler", "hardware": True}
    agent = {"name": "alphazero", "train": {"games": 8, "random_openings": 0, "late_adjudicator": late}}
    options = {"game": "diamond", "measures": 0, "out": tmp_path / "run"}
    assert ts.estimate(ts.train, agent, **options).calls > 0
    with pytest.raises(ts.InputError, match="needs a cap"):
        ts.train(agent, **options)
    assert not (tmp_path / "run").exists()
