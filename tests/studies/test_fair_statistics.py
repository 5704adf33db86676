"""Paired error rates, misfits, repeated pairs, instances and a judge's noise."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from simulated_games import paired, simulate
from small_games import referee

import tangled_search as ts
from tangled_search.core.workers import charge
from tangled_search.stats.ratings import Fit
from tangled_search.stats.records import Games
from tangled_search.stats.sprt import SequentialTest
from tangled_search.stats.standings import standings_of
from tangled_search.studies.exact.accuracy import accuracy_of

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    ("count", "first", "second", "both"), [(12_000, 0.009, 0.005, 0.001), (800, 0.02, 0.02, 0.1), (100, 0.3, 0.1, 0.2)]
)
def test_the_paired_interval_covers_95_in_100(count, first, second, both):
    kinds, covered = np.array([[1, 0], [0, 1], [1, 1], [0, 0]], bool), []
    for counts in np.random.default_rng(0).multinomial(count, [first, second, both, 1 - first - second - both], 2000):
        low, high = accuracy_of([kinds.repeat(counts, axis=0)], "ab").difference_interval
        covered.append(low <= first - second <= high)
    assert 0.935 < np.mean(covered) < 0.965


def test_a_duel_asks_both_agents_what_their_audits_do():
    result = ts.duel("mcts:budget=10", "mcts:budget=100", game="diamond", games=20, seed=3)
    audits = [ts.audit(side.spec, game="diamond", positions=600, seed=3) for side in result.agents]
    assert (result.accuracy.positions, result.accuracy.errors) == (600, tuple(each.errors for each in audits))
    assert result.accuracy.difference_interval[0] > 0
    assert "mcts:budget=100 errs less than mcts:budget=10" in result.verdict
    twins = ts.duel("mcts:budget=10", "mcts:budget=10", game="diamond", positions=500).accuracy
    assert (twins.difference, twins.both_err, twins.more_accurate) == (0, twins.errors[0], None)


def test_positions_are_asked_only_where_they_are_cheap_or_wanted(empty_store):
    def count(agent="random", **options):
        accuracy = ts.duel(agent, "random", **{"game": "k3", "games": 10} | options).accuracy
        return accuracy and accuracy.positions

    assert [count(), count("mcts:budget=10000"), count(positions=0), count(game="hex")] == [300, 20, None, None]
    assert count("mcts:adjudicator=hybrid,adjudicator.costly=schrodinger") is None
    with pytest.raises(ts.InputError, match="Solving"):
        count(game="hex", positions=5)


def test_ratings_that_contradict_a_pairing_say_so_and_claim_no_order_there(tmp_path):
    agents = ["random", "mcts:budget=30", "mcts:budget=300", "perfect"]
    result = ts.tournament(agents, game="moser", seed=41, out=tmp_path)
    assert [each.agent for each in result.ratings[:2]] == ["mcts:budget=300", "perfect"]
    assert result.ratings[0].ahead_of_next is None
    assert result.ratings[1].ahead_of_next > 0.99
    assert "perfect scored 54.9% against mcts:budget=300 (57 wins to 18)" in result.warnings[-1]
    assert ts.rescore(tmp_path).warnings == result.warnings[-1:]


@pytest.mark.parametrize(("pairs", "shared_luck"), [(10, False), (200, False), (200, True)])
def test_ratings_that_fit_are_seldom_doubted(pairs, shared_luck):
    rng = np.random.default_rng(0)
    pools = (simulate(rng, [0, 100, 250, 600], 40, 1.5, pairs, shared_luck) for _ in range(200))
    assert sum(bool(Fit(games, 4, 0).misfits) for games in pools) <= 7


def test_a_circle_of_wins_is_a_misfit_and_a_gauntlet_never_is():
    wins = [[1, -1]] * 14 + [[1, 1]] * 6
    circle = [paired((0, 1), wins), paired((1, 2), wins), paired((0, 2), -np.array(wins))]
    standings = standings_of(Games.join(circle), "abc", ("first", "second"), None)
    assert {each.agent + each.opponent for each in standings.misfits} == {"ab", "bc", "ca"}
    assert standings.draw_rate is None
    assert not Fit(Games.join(circle[:2]), 3, 0).misfits


@given(st.lists(st.integers(0, 39), min_size=40, max_size=60), st.integers(5, 15))
def test_a_sequential_test_never_contradicts_the_elo(kinds, weight):
    """Most pairs that differ are won, but one lost pair comes again and again."""
    kinds = np.array([each for kind in kinds for each in (kind, *[99] * (weight // 5))])
    games = paired((0, 1), np.where(kinds[:, None] == 99, [-1, 1], [1, -1]))._replace(moves=kinds.repeat(2)[:, None])
    test = SequentialTest(ts.Sprt(elo1=100))
    used = test.add(games)
    assert test.result().llr <= 0 or games.take(slice(2 * used)).score_of(0).value > 0.5
    in_blocks = SequentialTest(ts.Sprt(elo1=100))
    assert sum(in_blocks.add(games.take(slice(start, start + 14))) for start in range(0, 2 * len(kinds), 14)) == used


def test_intervals_over_instances_cover_the_mean_of_all_instances():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        parts = [simulate(rng, [0, lead], 0, 0, 50) for lead in rng.normal(0, 100, 10)]
        games = Games.join([part._replace(replicates=np.full(100, number)) for number, part in enumerate(parts)])
        intervals = games.score_of(0).as_elo().limits, Fit(games, 2, 0).lead([1], [0]).limits
        covered.append([low <= 0 <= high for low, high in intervals])
    assert (abs(np.mean(covered, axis=0) - 0.95) < 0.04).all()


def test_instances_are_the_games_of_consecutive_seeds_pooled(tmp_path):
    agents, options = ["mcts:budget=20", "random"], {"game": "spcg:n=6,seed=4", "instances": 3, "out": tmp_path / "run"}
    pooled = ts.duel(*agents, games=24, **options)
    alone = [ts.duel(*agents, game=f"spcg:n=6,seed={4 + number}", games=8, seed=number) for number in range(3)]
    assert (pooled.games, pooled.mean_score) == (24, pytest.approx(np.mean([each.mean_score for each in alone])))
    assert pooled.accuracy.errors[1] == sum(each.accuracy.errors[1] for each in alone)
    assert pooled.agents[0].evaluations == sum(each.agents[0].evaluations for each in alone)
    assert ts.duel(*agents, games=32, **options | {"instances": 4}).games == 32
    assert ts.export_games(tmp_path / "run", tmp_path / "games.csv").games == 32
    assert ts.tournament(agents, game="spcg:n=6,seed=4", games=24, instances=3).crosstable[0].wins == pooled.wins
    for change, message in [
        ({}, "more than 3 instances"),
        ({"game": "k3"}, "drawn at random"),
        ({"sprt": True}, "pool"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.duel(*agents, games=24, **options | change)


class Overrunning(ts.Player):
    def choose(self, position):
        charge(1.0)
        return position.moves[0]


def test_a_match_over_instances_warns_of_an_agent_that_overruns_its_time():
    slow = {"name": "python", "class": Overrunning, "seconds": 0.5, "label": "slow"}
    result = ts.duel(slow, "random", game="spcg:n=6,seed=4", games=4, instances=2, positions=0)
    assert [warning.startswith("slow took") for warning in result.warnings] == [True]


@pytest.mark.parametrize("game", ["moser", "k4:vertices=free"])
def test_a_match_counts_the_results_that_score_calls_fragile(tmp_path, game):
    options = {"game": game, "judge": "sa:reads=16"}
    result = ts.duel("random", "random", **options, games=200, positions=0, out=tmp_path)
    states = list(map(referee(game).game.format_state, ts.read_match(tmp_path).games.final_states(referee(game).game)))
    fragile = sum(board.fragile for board in ts.score(states, **options).results)
    assert result.fragile_results == fragile > 0
    assert result.warnings[0].startswith(f"{fragile} of 200 results could change")
    assert ts.duel("random", "random", game="k3", games=2).fragile_results is None


def test_an_experiment_exports_a_row_for_each_cell_and_opponent(tmp_path):
    old = shutil.copytree(SAMPLES / "learners-1", tmp_path / "old")
    ts.export_games(old, tmp_path / "old.csv")
    (file := tmp_path / "study.toml").write_text(
        'game = "k3"\nagent = "descent:train.cpu_seconds=0.1"\nseeds = 2\ntrain_scale = 2\n'
        "[grid]\nagent.budget = [2, 9]\n"
        '[match]\nopponents = ["random:label==1+1", "mcts"]\ngames = 10\n[audit]\npositions = 20'
    )
    result = ts.experiment(file, out=tmp_path / "new")
    assert ts.export_games(tmp_path / "new", tmp_path / "new.csv").rows == 4
    for name in ("old.csv", "new.csv"):
        rows = list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        assert all(int(row["wins"]) + int(row["draws"]) + int(row["losses"]) == int(row["games"]) for row in rows)
    assert (rows[0]["opponent"], int(rows[0]["wins"])) == ("'=1+1", result.cells[0].matches[0].wins)
    assert float(rows[0]["training_cpu_seconds"]) >= 0.198
    assert {"grid.agent.budget", "training_costly_calls", "elo_low", "audit_error_rate"} <= rows[0].keys()
