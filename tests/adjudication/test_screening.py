"""`sa` with `least_reads`, and the memory of scores on large boards."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import (
    BOARDS,
    board_of,
    coloured_boards,
    colourings,
    markov_correlations,
    random_colourings,
    score,
)
from hypothesis import given

from tangled_search.core.errors import InputError
from tangled_search.core.workers import run_blocks
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import Scores, millionths
from tangled_search.tangled.adjudicators.memory import ScoreMemo
from tangled_search.tangled.adjudicators.registry import make_adjudicator

LARGE = BOARDS["mutant-c60"]
SPEC = "sa:reads=2048,least_reads=64"


def reads_behind(adjudicator, boards):
    findings = adjudicator._screen(boards, adjudicator.owners_of(boards, None))[0]
    return np.where(findings.clear, 64 * findings.words, adjudicator.settings.reads)


def results(board, scores):
    return np.sign(scores) * (np.abs(scores) > board.epsilon)


@pytest.mark.parametrize("board", [LARGE, BOARDS["moser"]], ids=lambda board: board.name)
def test_clear_boards_take_few_reads_and_doubtful_ones_get_the_full_score(board):
    boards, adjudicator = random_colourings(board, 300), make_adjudicator(SPEC, board)
    screened, full = adjudicator.scores(boards), make_adjudicator("sa:reads=2048", board).scores(boards)
    reads = reads_behind(adjudicator, boards)
    clear = reads < 2048
    assert set(reads) == {64, 128, 256, 512, 1024, 2048}
    assert (results(board, screened.scores) == results(board, full.scores)).mean() >= 0.99
    assert (np.array(screened)[:, ~clear] == np.array(full)[:, ~clear]).all()
    assert (np.abs(np.abs(screened.scores) - board.epsilon) >= 3 * screened.errors)[clear].all()
    far, *_, near = np.split(reads[np.argsort(-np.abs(np.abs(full.scores) - board.epsilon))], 4)
    assert 8 * far.mean() < near.mean()
    # A doubtful board has also had the screening's 1,024 reads.
    assert adjudicator.spent == (300, reads.sum() + 1024 * (~clear).sum())


@given(coloured_boards())
def test_any_board_matches_the_plain_markov_chain(case):
    board, colouring = case
    expected = markov_correlations(board, colouring, sweeps=5, beta_max=1.5)
    spec = "sa:sweeps=5,beta_max=1.5,reads=128000,least_reads=64000"
    result = make_adjudicator(spec, board).adjudicate(colouring[None])
    assert result.correlations[0] == pytest.approx(expected, abs=0.03)
    assert result.scores[0] == pytest.approx(score(board, expected), abs=6 * result.errors[0] + 1e-3)


def test_stated_errors_match_the_scatter_about_the_exact_scores():
    board = replace(BOARDS["petersen"], epsilon=100.0)  # Every board is clear at the first look.
    boards = random_colourings(board, 300)
    exact = make_adjudicator("sa-exact", board).scores(boards).scores
    scores, errors = make_adjudicator("sa:least_reads=256", board).scores(boards)
    assert 0.7 < ((scores - exact)[errors > 0] / errors[errors > 0]).std() < 1.2


@pytest.mark.parametrize("board", [LARGE, board_of(nx.complete_graph(12))], ids=["sparse", "dense"])
def test_a_score_is_that_of_its_reads_in_any_batch(board):
    boards, adjudicator = random_colourings(board, 40), make_adjudicator(SPEC, board)
    whole = adjudicator.adjudicate(boards)
    singly = list(run_blocks(lambda row: adjudicator.scores(boards[row, None]).scores[0], range(40), 2))
    assert whole.scores.tolist() == singly == adjudicator.scores(boards[::-1]).scores[::-1].tolist()
    assert whole.scores == pytest.approx(whole.influence[:, board.red] - whole.influence[:, board.blue], abs=6e-7)
    assert (make_adjudicator(SPEC + ",seed=1", board).scores(boards).scores != whole.scores).mean() > 0.8


def test_ties_unfinished_boards_and_empty_batches():
    adjudicator = make_adjudicator(SPEC, replace(BOARDS["diamond"], epsilon=0.0))
    boards = colourings("00000", "22222", "20003", "21113")
    scores, errors = adjudicator.scores(boards)
    assert scores[:2].tolist() == errors[:2].tolist() == [0, 0]
    assert scores[2] == scores[3]
    assert reads_behind(adjudicator, boards)[0] == 64
    assert adjudicator.adjudicate(boards[:0]).correlations.shape == (0, 4, 4)
    assert adjudicator.scores(boards[:0]).scores.shape == (0,)
    with pytest.raises(InputError, match=r"shape \(boards, 5\)"):
        adjudicator.scores(boards[0])


def test_claimed_vertices_are_scored_as_fixed_owners_would_be():
    boards, owners = random_colourings(LARGE, 20), np.tile((7, 31), (20, 1))
    fixed = make_adjudicator(SPEC, replace(LARGE, red=7, blue=31)).scores(boards)
    assert (np.array(make_adjudicator(SPEC, LARGE).scores(boards, owners)) == fixed).all()


def test_only_a_screening_identity_has_the_draw_line():
    plain = {"name": "sa", "version": 1, "sweeps": 16, "beta_max": 3.0, "reads": 2048, "seed": 0}
    assert make_adjudicator("sa:reads=2048", LARGE).identity == plain
    assert make_adjudicator(SPEC, LARGE).identity == plain | {"least_reads": 64, "epsilon": 0.0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [("least_reads=100", "multiple of 64"), ("least_reads=0", "64"), ("least_reads=64,reads=100", "at most half")],
)
def test_a_count_that_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_adjudicator(f"sa:{keys}", LARGE)


def test_a_referee_adjudicates_a_large_board_once():
    game, boards = make_game("mutant-c60"), random_colourings(LARGE, 30)
    referee = make_referee(game, SPEC + ",seed=5")
    referee.outcomes(game.states(boards[10:]))
    scores = referee.outcomes(game.states(boards)).scores
    assert referee.adjudicator.spent.boards == 30
    assert (millionths(scores) == millionths(referee.adjudicator.scores(boards).scores)).all()


def test_a_full_memory_forgets_unused_scores_and_keeps_those_in_use():
    memory, asked = ScoreMemo(7500), []

    def look_up(*numbers):
        boards = np.array([[number, 0] for number in numbers], np.uint8)

        def negated(rows):
            asked.extend(boards[rows, 0].tolist())
            return Scores(-1.0 * boards[rows, 0], boards[rows, 0] / 2)

        assert np.transpose(memory.look_up(boards, negated)).tolist() == [[-number, number / 2] for number in numbers]

    for number in range(1, 200):
        look_up(0, number)
    look_up(0, 1, 199)
    assert asked == [*range(200), 1]
