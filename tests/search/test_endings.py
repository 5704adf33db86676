"""Endings against plain minimax, their limits, and the commands that use them."""

from concurrent.futures import CancelledError
from copy import copy
from types import SimpleNamespace

import numpy as np
import pytest
from brute_force import BruteForce
from small_games import referee

import tangled_search as ts
from tangled_search.games.openings import random_openings
from tangled_search.games.referee import Referee, make_referee
from tangled_search.games.registry import make_game
from tangled_search.solving.endings import search, solution as limits
from tangled_search.solving.solvers import Solvers, solution_for
from tangled_search.tangled.referees.referee import TangledReferee

ROUGH = "sa:reads=8,sweeps=5"
TWO_OPEN = "00" + "2313" * 22
FEW_PIECES = {
    "breakthrough:size=5": ["x..../..x../...../.o.../...o.:x", "...../.x.x./...../..o../....o:o"],
    "surakarta:repetition=false": [
        "....../.x..../....../....../...o../......:x:46",
        "x...../....../....../..o.../....../......:o:46",
    ],
}


class Borrowed(ts.PythonGame):
    """Another game from one of its positions. All such games share one compiled search."""

    def __init__(self, game, state):
        self.game, self.state = game, state[None]
        self.action_count, self.max_length = game.action_count, game.max_length

    def first_position(self):
        return self.state

    def legal_moves(self, position):
        return np.flatnonzero(self.game.legal(position)[0]).tolist()

    def after(self, position, move):
        return self.game.play(position, [move])

    def mover(self, position):
        return int(self.game.movers(position)[0])

    def outcome(self, position):
        return tuple(float(column[0]) for column in Referee(self.game).outcomes(position))

    def features(self, position):
        return [0.0]


def oracle_from(judge, state, **options):
    game = copy(judge.game)
    game.start = lambda: state
    return BruteForce(SimpleNamespace(game=game, outcomes=judge.outcomes), **options)


def is_small(game, state, most):
    states = state[None]
    while len(states) and (most := most - len(states)) > 0:
        states = np.unique(game.children(states)[2], axis=0)
    return most > 0


def endings_of(game, count, most):
    """From `count` random games, the earliest position from which fewer than `most` can be reached."""
    found = []
    for seed in np.arange(10 * count, dtype=np.uint64):
        seeds = np.full(game.max_length, seed)
        states = random_openings(game, np.arange(game.max_length), seeds)[0][::-1]
        small = next((row for row, state in enumerate(states) if not is_small(game, state, most)), len(states))
        found += list(states[:small][-1:])
        if len(found) == count:
            return found
    raise AssertionError(f"{game.label} has too few small endings.")


def check(solution, root, judge, state):
    """`root` is `state` as the solution's own game writes it."""
    game, results, scores = judge.game, oracle_from(judge, state), oracle_from(judge, state, for_score=True)
    np.testing.assert_array_equal(solution.move_values(root[None]), results.move_values(state[None]))
    assert solution.values(root[None]) == results.values([state])
    lines = [(results, solution.best_line(root))]
    if (found := solution.minimax_scores(root)) is not None:
        expected = scores.move_values(state[None])[0]
        assert found.move_scores == {move: expected[move] for move in np.flatnonzero(~np.isnan(expected))}
        assert found.score == scores.values([state])
        lines.append((scores, found.line))
    for exact, line in lines:
        end = state[None]
        for move in line:
            end = game.play(end, [move])
            assert exact.values(end) == exact.values([state])
        assert game.is_over(end)


@pytest.mark.parametrize("name", ["toy", "slow-toy", "othello:empties=winner", "othello:size=6"])
@pytest.mark.parametrize("forgetful", [False, True])
def test_endings_equal_plain_minimax(name, forgetful, monkeypatch):
    if forgetful:  # A table of four rows, and a pause after every few positions.
        monkeypatch.setattr(search, "_FIRST_ROWS", 4)
        monkeypatch.setattr(search, "MAX_TABLE_BYTES", 0)
    judge = referee(name)
    solution = Solvers(judge).endings
    for state in endings_of(judge.game, 4, 3000):
        check(solution, state, judge, state)


@pytest.mark.parametrize("spec", ["mutant-c60", "mutant-c60:vertices=free"])
def test_endings_under_an_adjudicator_equal_plain_minimax(spec):
    judge = make_referee(make_game(spec), ROUGH, workers=1)
    for state in endings_of(judge.game, 3, 300):
        check(Solvers(judge).endings, state, judge, state)


@pytest.mark.parametrize(
    "spec", ["hex:size=4", "havannah:size=3", "clobber:size=4", "amazons:size=6", "spcg:n=6", "pcg:n=3", *FEW_PIECES]
)
def test_the_endings_of_every_other_game_equal_plain_minimax(spec):
    judge = referee(spec)
    states = list(map(judge.game.parse_state, FEW_PIECES.get(spec, []))) or endings_of(judge.game, 3, 150)
    for state in states:
        game = Borrowed(judge.game, state)
        check(Solvers(Referee(game)).endings, game.start(), judge, state)


def test_values_and_doubts_are_those_of_the_whole_solution():
    judge = make_referee(make_game("diamond:epsilon=0.6"), "sa:reads=64", workers=1)
    endings, whole, states = Solvers(judge).endings, solution_for(judge), BruteForce(judge).states
    assert endings.values(states).tolist() == whole.values(states).tolist()
    assert endings.uncertain(states).tolist() == whole.uncertain(states).tolist()
    assert 0 < whole.uncertain(states).mean() < 1


@pytest.fixture
def batches(monkeypatch):
    """The finished boards of each call to a Tangled referee."""
    asked, outcomes = [], TangledReferee.outcomes
    monkeypatch.setattr(
        TangledReferee, "outcomes", lambda self, states: asked.append(states.copy()) or outcomes(self, states)
    )
    return asked


def test_a_judge_is_asked_in_batches_once_for_each_board_and_not_for_all(batches):
    judge = make_referee(make_game("mutant-c60"), ROUGH, workers=1)
    states = judge.game.parse_state("0" * 6 + TWO_OPEN[6:])[None]
    solution = Solvers(judge).covering(states)
    assert not batches
    solution.move_values(states), solution.best_line(states[0])
    boards = np.concatenate(batches)
    assert 20 * len(batches) < len(boards) == len(np.unique(boards, axis=0)) < 3**6


def test_a_costly_judge_is_paid_only_for_the_proofs(batches, empty_store):
    options = {"game": "barbell", "judge": "sampler:class=dimod.RandomSampler,reads=8", "workers": 1}
    assert ts.analyze("random", "0002313", **options).results[0].exact_value is None
    assert ts.estimate(ts.audit, "random", last=1, positions=2, **options).calls <= 2 * 20 * 3
    assert not batches
    solved = ts.solve("0002313", scores=False, **options)
    assert solved.minimax_score is None
    assert 0 < solved.judge_usage["calls"] <= len(np.unique(np.concatenate(batches), axis=0)) <= 27
    assert ts.solve("0002313", **options).minimax_score is not None


def test_a_match_refuses_perfect_before_any_work_unless_its_openings_are_near_the_end(tmp_path):
    options = {"game": "mutant-c60", "judge": ROUGH, "games": 2}
    with pytest.raises(ts.InputError, match="perfect cannot play here"):
        ts.estimate(ts.duel, "perfect", "alphazero", **options)
    (tmp_path / "late.txt").write_text(TWO_OPEN)
    assert ts.duel("perfect", "random", openings=tmp_path / "late.txt", **options).games == 2


def test_a_large_board_is_solved_analyzed_and_played_near_its_end():
    options = {"game": "mutant-c60", "judge": ROUGH, "workers": 1}
    solved, analysis = ts.solve(TWO_OPEN, **options), ts.analyze("perfect", TWO_OPEN, **options).results[0]
    assert len(solved.moves) == 6
    assert solved.minimax_score == max(solved.move_scores.values())
    assert {move: each.exact_value for move, each in analysis.moves.items()} == solved.moves
    assert (analysis.value, analysis.regret) == (solved.value, 0)
    assert ts.duel("perfect", "random", games=4, opening_plies=87, **options).games == 4


def test_an_audit_of_the_last_moves_finds_errors_there_and_none_by_perfect():
    options = {"game": "othello", "last": 6, "positions": 60, "workers": 1}
    blind, perfect = (ts.audit(agent, **options) for agent in ("random", "perfect"))
    assert (blind.last, blind.positions, perfect.errors) == (6, 60, 0)
    assert blind.errors > 15
    assert min(blind.by_move) >= 55
    assert [rate.positions for rate in blind.by_move.values()] == [rate.positions for rate in perfect.by_move.values()]
    for example in blind.examples:
        assert ts.solve(example.state, game="othello").moves[example.move] == example.value_after


def test_an_analysis_says_when_only_some_positions_have_exact_values():
    game = referee("othello").game
    late = game.format_state(random_openings(game, np.array([52]), np.zeros(1, np.uint64))[0][0])
    result = ts.analyze("random", ["f5", late], game="othello")
    assert [each.exact_value is None for each in result.results] == [True, False]
    assert "Only 1 of 2 positions" in result.warnings[0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (lambda: ts.solve("f5", game="othello"), r"could need up to 10\^\d\d positions .* limit is 10,000,000,000"),
        (lambda: ts.solve("0" * 14 + TWO_OPEN[14:], game="mutant-c60"), "14 open edges .* limit is 3,000,000"),
        (lambda: ts.analyze("perfect", "f5", game="othello"), "perfect cannot play here. Solving othello from"),
        (lambda: ts.audit("random", game="mutant-c60", last=30), "last=30 leaves too much to play"),
        (lambda: ts.audit("random", game="othello", last=0), "last must be from 1"),
        (lambda: ts.audit("random", game="othello", last=2, file="suite.obf"), "leave out last"),
    ],
)
def test_too_much_left_is_refused_with_the_limit(command, message, batches, monkeypatch):
    monkeypatch.setattr(limits, "TRIAL_POSITIONS", 1000)
    with pytest.raises(ts.InputError, match=message):
        command()
    assert not batches


def test_a_search_that_outgrows_its_estimate_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "TRIAL_POSITIONS", 1000)
    monkeypatch.setattr(limits, "estimated_positions", lambda game, states: np.ones(len(states)))
    with pytest.raises(ts.InputError, match="far more than was estimated: over 1,000 positions"):
        ts.solve("f5", game="othello")


def test_a_short_win_is_found_however_long_the_other_lines_are():
    game = make_game("breakthrough:size=6")
    race = Borrowed(game, game.parse_state("xxxx../....../.o..../.....x/....../ooo...:x"))
    assert search.EndingSearch(race, race.rules, None, waits=False).solve(race.starts(1), 20_000).values == [1]


def test_a_cancelled_search_stops_and_leaves_nothing_false(monkeypatch):
    judge = referee("othello")
    solution, state = Solvers(judge).endings, endings_of(judge.game, 1, 3000)[0]

    def cancel():
        raise CancelledError

    with monkeypatch.context() as patch:
        patch.setattr(search, "_POSITIONS_PER_STRETCH", 20)
        patch.setattr("tangled_search.core.progress.stop_if_cancelled", cancel)
        with pytest.raises(CancelledError):
            solution.values(state[None])
    check(solution, state, judge, state)
