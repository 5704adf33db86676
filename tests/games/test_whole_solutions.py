import numpy as np
import pytest
from brute_force import BruteForce
from toy_game import SlowReferee, ToyGame, toy_game

from tangled_search import InputError, audit, duel, exploit, solve
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.solving.endings import search, solution
from tangled_search.solving.solvers import available_solution, solution_for


@pytest.mark.parametrize(
    "make_referee",
    [lambda: Referee(make_game("hex:size=3")), lambda: Referee(toy_game()), lambda: SlowReferee(toy_game())],
    ids=["hex", "toy", "toy with results known only to the referee"],
)
@pytest.mark.parametrize("batches", [1, 40])
def test_every_value_equals_plain_minimax_in_whatever_order_it_is_asked(make_referee, batches, monkeypatch):
    monkeypatch.setattr(search, "_FIRST_ROWS", 64)
    referee = make_referee()
    oracle, solved = BruteForce(referee), solution_for(referee)
    for states in np.array_split(np.random.default_rng(0).permutation(oracle.states), batches):
        assert solved.values(states).tolist() == oracle.values(states).tolist()
    assert len(oracle.states) <= (referee.game.max_positions or np.inf)


@pytest.mark.parametrize(("size", "winning"), [(3, {"c1", "a2", "b2", "c2", "a3"}), (4, {"d1", "c2", "b3", "a4"})])
def test_the_winning_first_moves_of_hex_are_the_known_ones(size, winning, empty_home):
    assert {move for move, value in solve(game=f"hex:size={size}").moves.items() if value == 1} == winning


def test_perfect_play_makes_no_error_and_cannot_be_beaten_but_random_play_can():
    options = {"game": "hex:size=3", "workers": 1}
    assert audit("perfect", positions=200, **options).errors == 0
    assert audit("random", positions=200, **options).errors > 50
    assert exploit("perfect", **options).verdicts["black"].verdict == "unbeatable"
    assert exploit("random", **options).verdicts["black"].verdict == "beaten"


@pytest.mark.parametrize("spec", ["hex:size=5", "hex:size=13", "breakthrough:size=5", "othello:size=10"])
def test_a_large_game_is_refused_with_what_it_would_need(spec):
    with pytest.raises(InputError, match=r"could need .* positions .* the limit is .*`duel`"):
        solve(game=spec)


def test_a_game_with_no_bound_is_refused_if_it_proves_large():
    game = make_game("hex:size=13")
    game.max_positions = None
    with pytest.raises(InputError, match=r"could need over 10\^30 positions"):
        solve(game=game)


def test_a_false_bound_cannot_make_a_search_endless(monkeypatch):
    monkeypatch.setattr(solution, "MAX_POSITIONS", 10_000)
    game = make_game("hex:size=6")
    game.max_positions = 10
    with pytest.raises(InputError, match="has passed the limit of 10,000 positions"):
        solve(game=game)


def test_only_tiny_games_that_their_rules_decide_have_exact_values_before_solve(empty_home):
    assert available_solution(Referee(make_game("hex:size=3"))) is not None
    assert available_solution(Referee(make_game("hex:size=4"))) is None
    assert available_solution(Referee(make_game("othello"))) is None
    assert available_solution(SlowReferee(ToyGame())) is None


@pytest.mark.parametrize("spec", ["hex:size=4", "spcg:n=6"])
def test_a_game_that_solve_found_quick_has_exact_values_afterwards(spec, empty_home, monkeypatch):
    monkeypatch.setattr("tangled_search.solving.pcg_solution._AVAILABLE_POSITIONS", 0)
    options = {"game": spec, "games": 4, "positions": 0, "workers": 1}
    assert available_solution(Referee(make_game(spec))) is None
    assert solve(game=spec).warnings == []
    perfect, blind = duel("perfect", "random", **options).agents
    assert perfect.errors.errors == 0 < blind.errors.errors


def test_solve_says_when_its_search_is_too_slow_for_other_commands_to_repeat(empty_home, monkeypatch):
    monkeypatch.setattr(solution, "_REPEATABLE_POSITIONS", 100)
    assert "will show no exact values of hex:size=4" in solve(game="hex:size=4").warnings[0]
    assert available_solution(Referee(make_game("hex:size=4"))) is None
