import json
from pathlib import Path

import numpy as np
import pytest
from brute_force import BruteForce
from hypothesis import given, strategies as st
from small_games import oracle, referee

import tangled_search as ts
from tangled_search.solving.solvers import solution_for
from tangled_search.tangled.solvers.retrograde import read_threshold, solve_scores, solve_threshold, threshold_words

COUNTS = json.loads((Path(__file__).parents[1] / "reference" / "counts.json").read_text())


@pytest.mark.parametrize("board", ["p3", "k3", "diamond", "k4"])
def test_values_equal_plain_minimax_in_every_position(board):
    exact = oracle(board)
    assert len(exact.states) == 4 ** referee(board).game.max_length
    assert solution_for(referee(board)).values(exact.states).tolist() == exact.values(exact.states).tolist()


@pytest.mark.parametrize("board", ["p3", "k3", "diamond", "k4", "barbell", "prism", "moser", "cube", "petersen"])
@pytest.mark.parametrize("judge", ["schrodinger", "sa-exact"])
def test_the_value_of_each_board_is_the_reference(board, judge):
    assert ts.solve(game=board, judge=judge).value == COUNTS[board][judge]["value"]


def test_minimax_scores_equal_plain_minimax_and_their_line_reaches_them():
    judge = referee("diamond")
    exact, solution = BruteForce(judge, for_score=True), solution_for(judge)
    for state in exact.states[::7]:
        found = solution.minimax_scores(state)
        assert found.score == exact.values([state])[0]
        move_scores = exact.move_values(state[None])[0]
        assert found.move_scores == {move: move_scores[move] for move in np.flatnonzero(~np.isnan(move_scores))}
        end = state[None]
        for move in found.line:
            end = judge.game.play(end, [move])
        assert judge.outcomes(end).scores[0] == found.score


@given(st.integers(1, 6), st.integers(0, 2**32), st.integers(-3, 3))
def test_the_two_solvers_agree_on_any_table(slots, seed, threshold):
    table = np.random.default_rng(seed).integers(-4, 5, 3**slots, dtype=np.int32)
    plane = np.empty(threshold_words(slots), np.uint64)
    solve_threshold(table, slots, threshold, plane)
    positions = np.arange(4**slots)
    movers = sum((positions >> 2 * slot) & 3 > 0 for slot in range(slots)) % 2
    scores = solve_scores(table, slots, 0) * (1 - 2 * movers)
    assert (read_threshold(plane, positions.astype(np.uint64), movers) == (scores > threshold)).all()


def test_the_minimax_score_gives_the_value_for_every_draw_margin():
    score = ts.solve(game="moser", judge="sa-exact").minimax_score
    assert ts.solve(game=f"moser:epsilon={score}", judge="sa-exact").value == 0
    assert ts.solve(game=f"moser:epsilon={score - 1e-6:.6f}", judge="sa-exact").value == 1


def test_a_value_that_sampling_noise_could_change_is_flagged():
    # Under sa-exact this board scores -0.666661.
    doubtful = ts.solve("232", game="k3:epsilon=0.667", judge="sa")
    assert doubtful.uncertain
    assert "could change" in doubtful.warnings[0]
    clear = ts.solve("232", game="k3:epsilon=0.3", judge="sa")
    assert (clear.value, clear.uncertain, clear.warnings) == (-1, False, [])


def test_a_board_too_large_to_solve_is_refused_with_what_it_would_need():
    with pytest.raises(ts.InputError, match=r"4\^90 positions .* PB of memory .* years.* `duel`"):
        ts.solve(game="mutant-c60")
