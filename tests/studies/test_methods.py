"""Duels and tournaments compare methods: over several seeds, at equal time, and with a brief answer."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.agents.mcts import MctsAgent
from tangled_search.agents.registry import parse_agent, spec_with
from tangled_search.cli.main import app
from tangled_search.learning.training import Training
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import wilson_interval
from tangled_search.stats.records import Block
from tangled_search.studies import equal_time
from tangled_search.studies.caveats import costs_in_words
from tangled_search.studies.costs import rivals
from tangled_search.studies.exact.accuracy import Answers
from tangled_search.studies.lineup import line_up

HEX = {"game": "hex:size=5", "positions": 0}
QUICK = "descent:budget=4,train.games=32"


def log(folder):
    return (folder / "games.jsonl").read_text().splitlines()


def lineup_of(*specs, game="k3", judge=None, **options):
    options = {"seeds": None, "equal_time": True, "games": None, "instances": None} | options
    return line_up(Context(game, judge, 0, 1), specs, None, **options)


# Seeds.


def test_each_seed_plays_the_games_that_it_would_play_alone(tmp_path):
    result = ts.duel(QUICK, "mcts:budget=4", games=20, seed=5, out=tmp_path / "all", **HEX)
    assert (result.games, result.seeds) == (20, [5, 6, 7])
    assert len({model.path for model in result.agents[0].models}) == 3
    assert result.agents[0].training_cpu_seconds == pytest.approx(
        np.mean([m.cpu_seconds for m in result.agents[0].models])
    )
    assert (result.agents[1].models, result.agents[1].training_cpu_seconds) == ([], 0)
    together = log(tmp_path / "all")
    for step in range(3):
        alone = tmp_path / str(step)
        ts.duel(f"{QUICK},train.seed={5 + step}", "mcts:budget=4", games=20, seed=5, seeds=1, out=alone, **HEX)
        rows = [row for row in range(20) if row // 2 % 3 == step]
        assert [together[row] for row in rows] == [log(alone)[row] for row in rows]


@given(st.integers(0, 50), st.integers(1, 50), st.integers(1, 7))
def test_the_seeds_take_a_block_s_openings_in_turn(start, size, seeds):
    block = Block((0, 1), start, start + size)
    for seed in range(seeds):
        assert list(block.numbers(seed, seeds)) == [n for n in range(start, start + size) if n % seeds == seed]


def test_the_intervals_are_at_least_student_s_over_the_seeds(tmp_path):
    untrained = "descent:search=none,train.games=0"  # Its seeds differ widely.
    result = ts.duel(untrained, f"{untrained},train.seed=9", game="hex:size=3", games=600, positions=3000, out=tmp_path)
    assert result.agents[1].settings["train"]["seed"] == 9
    games = ts.read_match(tmp_path).games
    means = [(1 + games.results_for(0)[games.openings % 3 == seed].mean()) / 2 for seed in range(3)]
    reach = stats.t.ppf(0.975, 2) * stats.sem(means) / (result.mean_score * (1 - result.mean_score))
    assert result.elo_interval[1] - result.elo == pytest.approx(400 / np.log(10) * reach, rel=0.03)
    assert [(each.wins + each.draws / 2) / 200 for each in result.by_seed] == pytest.approx(means)
    assert games.score_of(0)[1:] == result.score_interval
    asked = result.accuracy
    assert asked.positions == 3000
    low, high = stats.binomtest(asked.errors[0], asked.positions).proportion_ci(method="wilson")
    assert asked.error_intervals[0][1] - asked.error_intervals[0][0] > 2 * (high - low)


@pytest.mark.parametrize("games", [20, 200, 2000])
def test_one_loss_does_not_hide_a_lead(games):
    score = Estimate(share := 1 - 1 / (3 * games), *wilson_interval(share, 3 * games))
    assert score.widened([1, 1, 1 - 1 / games], games).as_elo().low > score.as_elo().low - 50 > 300


def test_a_tournament_has_seeds_only_where_a_learner_plays(tmp_path):
    result = ts.tournament(["random", "mcts:budget=4", QUICK], game="hex:size=5", games=24, out=tmp_path)
    by_pairing = ts.read_match(tmp_path).games.by_pairing()
    assert {pairing: len(set(games.replicates)) for pairing, games in by_pairing.items()} == {
        (0, 1): 1,
        (0, 2): 3,
        (1, 2): 3,
    }
    assert result.seeds == [0, 1, 2] and "particular" not in result.verdict


def test_one_seed_or_a_given_model_makes_the_verdict_one_about_models():
    one = ts.duel(QUICK, "random", games=12, seeds=1, **HEX)
    assert f"this particular model of {QUICK}" in one.verdict
    model = f"descent:budget=4,model={one.agents[0].model.path}"
    assert "these particular models" in ts.duel(model, model, games=12, **HEX).verdict
    assert f"this particular model of {model}" in ts.duel(model, QUICK, games=12, **HEX).verdict
    assert "particular" not in ts.duel(QUICK, "random", games=12, **HEX).verdict


def test_every_seed_plays_every_opening_of_a_file(tmp_path):
    (tmp_path / "openings.txt").write_text("a1\nb2\nc3\n")
    ts.duel(QUICK, "random", openings=tmp_path / "openings.txt", out=tmp_path / "run", **HEX)
    games = ts.read_match(tmp_path / "run").games
    assert len(games.results) == 18 and len(set(zip(games.moves[:, 0], games.replicates, strict=True))) == 9


def test_a_run_goes_on_with_its_seeds_and_refuses_others(tmp_path):
    ts.duel(QUICK, "random", games=6, seeds=2, out=tmp_path / "a", **HEX)
    assert ts.duel(QUICK, "random", games=14, out=tmp_path / "a", workers=1, **HEX).seeds == [0, 1]
    ts.duel(QUICK, "random", games=14, seeds=2, out=tmp_path / "b", workers=2, **HEX)
    assert log(tmp_path / "a") == log(tmp_path / "b")
    with pytest.raises(ts.InputError, match="seeds=2"):
        ts.duel(QUICK, "random", games=14, seeds=3, out=tmp_path / "a", **HEX)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"seeds": 0}, "seeds"), ({"seeds": 3, "games": 4}, "at least 6 games"), ({"seeds": 2, "sprt": True}, "seeds")],
)
def test_seeds_that_cannot_be_had_are_refused(options, cause):
    with pytest.raises(ts.InputError, match=cause):
        ts.duel(QUICK, "random", **options, **HEX)


def test_costly_trainings_are_not_multiplied_unasked(empty_store):
    hybrid = {"name": "hybrid", "costly": "schrodinger", "max_calls": 30, "on_exhausted": "cheap"}
    costly = {"name": "descent", "train": {"adjudicator": hybrid}}
    lineup = lineup_of(costly, "alphazero")
    assert lineup.seeds == 1 and not equal_time.training_rivals(lineup)
    shared = lineup_of(costly, "alphazero", seeds=3).entrants[0]
    assert [shared.from_seed(step).rewards.early.spending.allowance for step in range(3)] == [10, 10, 10]


# Equal time.


@pytest.mark.parametrize(
    ("specs", "in_training", "in_moves"),
    [
        (["alphazero", "descent"], [0, 1], [0, 1]),
        (["alphazero:budget=9", "descent"], [0, 1], []),
        (["alphazero", "descent:seconds=0.01"], [0, 1], []),
        (["alphazero:train.games=9", "descent"], [], [0, 1]),
        (["alphazero", "descent:train.cpu_seconds=1"], [], [0, 1]),
        (["alphazero:search=gumbel", "mcts"], [], [0, 1]),
        (["alphazero", "alphazero:exploration=2"], [], []),
        (["reinforce", "descent"], [0, 1], []),
        (["descent", "perfect"], [], []),
        (["mcts", "alphabeta"], [], []),
        (["mcts:budget=9", "exit", "random", "mcts", "alphabeta:solver=true"], [], [1, 3]),
    ],
)
def test_only_open_limits_are_made_equal_and_only_between_a_learner_and_another_method(specs, in_training, in_moves):
    lineup = lineup_of(*specs)
    assert (list(equal_time.training_rivals(lineup)), list(equal_time.move_rivals(lineup))) == (in_training, in_moves)


def test_trainings_come_out_equal_on_a_machine_whose_speed_drifts(empty_home, monkeypatch):
    clock, seconds = [0.0], {"alphazero": 1.0, "descent": 2.5}

    def next_round(self):
        games = min(100, self.settings.games - self.cost.games)
        clock[0] += games * seconds[self.method] * (1.5 + np.sin(clock[0] / 9000)) + 1000 * (not self.cost.games)
        self.cost.games += games

    monkeypatch.setattr(Training, "next_round", next_round)
    monkeypatch.setattr(rivals, "cpu_seconds", lambda: clock[0])
    lineup = lineup_of("alphazero", "descent", game="moser")
    usual, equal = (
        [agent.settings.train.games * seconds[agent.name] for agent in each.agents]
        for each in (lineup, equal_time._with_equal_training(lineup, Executor(1)))
    )
    assert equal == pytest.approx([np.mean(usual) / 4] * 2, rel=0.02)


@pytest.fixture
def slow_leaves(empty_home, monkeypatch):
    """A machine on which a leaf of `alphazero` takes so many times as long as another. Trainings are tiny."""

    def make(factor):
        def time_moves(agents, batches):
            cost = {name: factor if agent.name == "alphazero" else 1 for name, agent in agents.items()}
            return {
                name: rivals._Timing(cost[name] * agent.settings.budget, agent.settings.budget)
                for name, agent in agents.items()
            }

        monkeypatch.setattr(rivals, "_time_moves", time_moves)
        ts.clear_cache(["models", "timings"])

    monkeypatch.setattr("tangled_search.learning.default_games.TypicalGame.default_games", lambda *_: 240)
    return make


def test_the_printed_specs_give_the_same_games_on_another_machine(slow_leaves, tmp_path):
    slow_leaves(3)
    options = ["--game", "diamond", "--games", "12", "--out"]
    lines = CliRunner().invoke(app, ["duel", "alphazero", "descent", *options, str(tmp_path / "a")]).stdout.splitlines()
    first = json.loads((tmp_path / "a" / "result.json").read_text())
    assert [side["settings"]["budget"] for side in first["agents"]] == [200, 600]
    assert {model["origin"] for side in first["agents"] for model in side["models"]} == {"trained"}
    assert sum(-(-max(len(line), 1) // 80) for line in lines) <= 24
    words = shlex.split(lines[-1].partition("give: ")[2])
    assert words == [*first["repeat"], "--seeds", "3", "--positions", str(3 * 30 * 12)]

    slow_leaves(0.5)
    again = json.loads(CliRunner().invoke(app, ["duel", *words, "--json", *options, str(tmp_path / "b")]).stdout)
    assert log(tmp_path / "a") == log(tmp_path / "b")
    assert again["accuracy"]["errors"] == first["accuracy"]["errors"]


def test_a_run_keeps_its_counts_and_a_newcomer_is_fitted_to_them(slow_leaves, tmp_path, monkeypatch):
    slow_leaves(3)
    options = {"game": "diamond", "games": 6, "out": tmp_path / "run"}
    first = ts.tournament(["descent", "alphazero"], **options)
    slow_leaves(0.5)
    with monkeypatch.context() as patch:
        patch.delattr(Training, "next_round")
        more = ts.tournament(["descent", "alphazero", "mcts"], **options)
    assert more.repeat == [*first.repeat, "mcts:budget=600"]
    with pytest.raises(ts.InputError, match="a different run"):
        ts.tournament(["descent", "alphazero", "mcts"], equal_time=False, **options)


@pytest.mark.parametrize("command", [ts.duel, lambda *specs, **options: ts.tournament(specs, **options)])
def test_an_interrupted_run_with_no_folder_goes_on_with_its_counts(slow_leaves, monkeypatch, command):
    slow_leaves(3)
    options, play = {"game": "diamond", "games": 620, "workers": 1}, Match.play

    def first_block_only(self, block, *arguments):
        if block.start:
            raise KeyboardInterrupt
        return play(self, block, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Match, "play", first_block_only)
        command("alphazero", "descent", **options)
    slow_leaves(0.5)
    monkeypatch.delattr(Training, "next_round")
    result = command("alphazero", "descent", **options)
    assert (result.games, [side.settings["budget"] for side in result.agents]) == (620, [200, 600])


def test_an_interrupted_run_at_other_limits_is_not_taken_for_one_at_equal_time(slow_leaves, monkeypatch):
    slow_leaves(3)
    specs, options = ("alphazero:train.games=0", "mcts"), {"game": "diamond", "games": 2}
    with monkeypatch.context() as patch, pytest.raises(AttributeError):
        patch.delattr(Match, "play")
        ts.duel(*specs, equal_time=False, **options)
    assert ts.duel(*specs, **options).repeat[1] == "mcts:budget=600"


def test_the_printed_options_keep_the_seeds_and_the_anchor(slow_leaves):
    slow_leaves(3)
    result = ts.tournament(["alphazero:train.games=0", "mcts"], game="diamond", games=4, anchor="mcts")
    assert list(result.describe_briefly())[-1].endswith(" mcts:budget=600 --seeds 2 --anchor mcts:budget=600")


def test_a_repeat_times_and_trains_nothing(slow_leaves, monkeypatch):
    slow_leaves(3)
    first = ts.duel("alphazero", "descent", game="diamond", games=6)
    monkeypatch.delattr(Training, "next_round")
    monkeypatch.delattr(rivals, "_time_moves")
    assert ts.duel("descent", "alphazero", game="diamond", games=6).repeat == first.repeat[::-1]
    assert not [
        part for part in ts.estimate(ts.duel, "alphazero", "descent", game="diamond").parts if "train" in part.work
    ]


def test_without_equal_time_the_limits_are_the_defaults(slow_leaves):
    result = ts.duel("alphazero", "descent", game="diamond", games=6, seeds=1, equal_time=False)
    assert result.repeat == [f"{name}:budget=200,train.games=240" for name in ("alphazero", "descent")]


def test_a_search_that_proves_its_moves_is_not_given_an_endless_budget(empty_home):
    result = ts.duel("alphazero:train.games=0", "descent:train.games=0", game="k3", games=6, seeds=1)
    assert max(side.settings["budget"] for side in result.agents) <= 100_000
    assert result.agents[1].evaluations < 200 * result.agents[1].moves


@pytest.mark.parametrize("spec", ["mcts", "mcts:", "MCTS:rave=true", {"name": "mcts", "rave": True, "label": "a, b"}])
def test_a_key_can_be_added_to_any_spec(spec):
    options = {key: str(value) for key, value in parse_agent(spec).options.items()}
    assert parse_agent(spec_with(spec, {"budget": 7})).options == options | {"budget": "7"}


# The verdict.


def test_the_verdict_says_how_unequal_the_costs_were():
    result = ts.duel(QUICK, "descent:budget=400,train.games=32", games=60, **HEX)
    assert costs_in_words(result.agents) in result.verdict
    assert result.stronger and "method" not in result.verdict  # Both are one method.
    one, other = (replace(side, label=name, moves=1) for side, name in zip(result.agents, "AB", strict=True))
    one = replace(one, cpu_seconds=1.0, training_cpu_seconds=14.0)
    assert costs_in_words([one, replace(other, cpu_seconds=3.5, training_cpu_seconds=10.0)]) == (
        "The costs were unequal: A took 1.4 times as much CPU time in training, and B took 3.5 times as much CPU time "
        "for a move."
    )
    assert costs_in_words([one, replace(other, cpu_seconds=1.1, training_cpu_seconds=13.0)]) == (
        "They had about equal CPU time in training and for a move."
    )


@pytest.mark.parametrize(("share", "words"), [(0.002, "but not this verdict"), (1, "could change this verdict")])
def test_the_verdict_says_whether_the_judge_s_error_could_change_it(monkeypatch, share, words):
    def fragile(self, states):
        return np.arange(len(states)) < share * len(states)

    monkeypatch.setattr("tangled_search.tangled.referees.referee.TangledReferee.fragile", fragile)
    for result in (
        ts.duel("perfect", "random", game="diamond", games=200, positions=0),
        ts.tournament(["random", "perfect"], game="diamond", games=200),
    ):
        assert result.stronger == "perfect" and words in result.verdict
        assert " ".join(each for each in result.describe_briefly() if isinstance(each, str)).count("could change") == 1


def test_doubtful_positions_are_counted_for_one_side_and_then_the_other():
    answers = Answers(np.array([[True, False], [True, False], [True, True]]), np.array([True, False, False]))
    assert [answers.favouring(agent).sum(axis=0).tolist() for agent in (0, 1)] == [[2, 2], [3, 1]]


def test_a_thread_s_first_search_is_not_charged_for_set_up(monkeypatch):
    decide, clock = MctsAgent.decide, [0.0]

    def slow_at_first(self, states, seeds):
        clock[0] += 0.001 if clock[0] else 0.1
        return decide(self, states, seeds)

    monkeypatch.setattr(MctsAgent, "decide", slow_at_first)
    monkeypatch.setattr("tangled_search.agents.seat.cpu_seconds", lambda: clock[0])
    result = ts.duel("mcts:budget=5", "random", games=2, workers=2, **HEX)
    assert result.agents[0].cpu_seconds == pytest.approx(clock[0] - 0.1)
