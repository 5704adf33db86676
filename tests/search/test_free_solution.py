"""Whole solutions of free-vertex Tangled, and the commands that show their values."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from brute_force import BruteForce

import tangled_search as ts
from tangled_search.games.base import Outcomes
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.matches.context import Context
from tangled_search.solving.solvers import Solvers, available_solution
from tangled_search.tangled.solvers import free_owners as free_solution
from tangled_search.tools.session import Session

NOISY = "sa:reads=64"


def judge_of(board, spec=None):
    return make_referee(make_game(f"{board}{',' if ':' in board else ':'}vertices=free"), spec, workers=1)


@pytest.mark.parametrize(("board", "spec"), [("p3", None), ("k3", None), ("k4", None), ("diamond", NOISY)])
def test_a_small_board_has_the_values_of_plain_minimax_without_solve(board, spec, empty_home, monkeypatch):
    monkeypatch.setattr(free_solution, "_BOARDS_AT_ONCE", 1000)
    judge = judge_of(board, spec)
    exact = BruteForce(judge)
    assert available_solution(judge).values(exact.states).tolist() == exact.values(exact.states).tolist()
    assert set(exact.values(exact.states)) == {-1, 0, 1}


def test_a_value_is_uncertain_where_three_standard_errors_would_change_it():
    judge = judge_of("k3:epsilon=0.6", NOISY)
    game, solvers = judge.game, Solvers(judge)

    def shifted(sign):
        def outcomes(ends):
            scores, errors = judge.adjudicator.scores(game.colourings(ends), game.owners(ends))
            scores = np.round(scores + sign * 3 * errors, 6)
            return Outcomes(np.sign(scores) * (np.abs(scores) > 0.6), scores)

        return BruteForce(SimpleNamespace(game=game, outcomes=outcomes))

    low, high = shifted(-1), shifted(1)
    expected = low.values(low.states) != high.values(low.states)
    assert 0 < expected.mean() < 1
    assert solvers.whole.uncertain(low.states).tolist() == expected.tolist()
    assert solvers.endings.uncertain(low.states).tolist() == expected.tolist()


def test_duels_and_the_play_page_show_exact_values():
    game = "k4:vertices=free"
    perfect, blind = ts.duel("perfect", "random", game=game, games=20, workers=1).agents
    assert perfect.errors.errors == 0 < blind.errors.errors
    assert Session(Context(game, None, 0, 1), "random").exact_values() == ts.solve(game=game, scores=False).moves


def test_a_larger_board_has_exact_values_once_another_process_has_solved_it(empty_home, monkeypatch):
    monkeypatch.setattr(free_solution, "_AVAILABLE_BOARDS", 0)
    assert available_solution(judge_of("k3")) is None
    solving = "import tangled_search as ts; ts.solve(game='k3:vertices=free', scores=False, workers=1)"
    subprocess.run([sys.executable, "-c", solving], check=True)
    monkeypatch.setattr(free_solution.FreeSolution, "compute_planes", None)
    exact = BruteForce(judge_of("k3"))
    assert available_solution(judge_of("k3")).values(exact.states).tolist() == exact.values(exact.states).tolist()


def test_a_costly_judge_and_a_large_board_are_left_to_the_search_of_endings():
    assert Solvers(judge_of("k3", "sampler:class=dimod.RandomSampler,reads=8")).whole is None
    assert Solvers(judge_of("petersen")).whole is None
