import sqlite3

import numpy as np
import pytest
from adjudication.oracles import BOARDS, random_colourings

from tangled_search.core.errors import InputError
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR
from tangled_search.tangled.adjudicators.classes.classifier import classifier_for
from tangled_search.tangled.adjudicators.costly.allowance import expected_changes
from tangled_search.tangled.adjudicators.registry import make_adjudicator

PAIR = "hybrid:cheap=sa-exact,costly=schrodinger"
BOARD = BOARDS["prism"]
BOARDS_MET = random_colourings(BOARD, 120)

pytestmark = pytest.mark.usefixtures("empty_store")


def scores_by(spec, boards=BOARDS_MET):
    return make_adjudicator(spec, BOARD).scores(boards).scores


def result(scores):
    return (scores > BOARD.epsilon).astype(int) - (scores < -BOARD.epsilon)


def classes_of(boards):
    return classifier_for(BOARD).classify(COUPLING_OF_COLOUR[boards]).members


def test_an_allowance_gives_the_same_scores_whatever_the_store_holds():
    spec = f"{PAIR},band=all,allowance=6"
    first, second = make_adjudicator(spec, BOARD), make_adjudicator(spec, BOARD)
    scores = first.scores(BOARDS_MET).scores
    scores_by(f"{PAIR},band=all")
    assert (second.scores(BOARDS_MET).scores == scores).all()
    assert (first.usage["calls"], second.usage["calls"], second.spending.answers) == (6, 0, 6)
    assert sum((scores != scores_by("sa-exact"))[rows].any() for rows in classes_of(BOARDS_MET)) == 6


def test_the_expected_change_of_a_reward_matches_a_simulation():
    scores, noise = np.array([-2.0, -0.5, 0.0, 0.3, 0.9]), np.random.default_rng(0).normal(0, 0.7, (100_000, 1))
    simulated = np.abs(result(scores + noise) - result(scores)).mean(axis=0)
    assert expected_changes(scores, np.full(5, 0.7), BOARD.epsilon) == pytest.approx(simulated, abs=0.01)


def test_a_plan_buys_what_is_near_a_draw_line_or_met_often():
    cheap, costly = scores_by("sa-exact"), scores_by("schrodinger")
    rows = np.array([members[0] for members in classes_of(BOARDS_MET)])
    rows = rows[(cheap[rows] != costly[rows]) & (np.abs(np.abs(cheap[rows]) - 2) < 1.5)]
    near, far = rows[np.argsort(np.abs(cheap[rows]))][[0, -1]]
    for met, bought in (([far, near], near), ([near, *[far] * 5000], far)):
        hybrid = make_adjudicator(f"{PAIR},plan=priority,allowance=1", BOARD)
        hybrid.spending.begin_round()
        assert (hybrid.scores(BOARDS_MET[met]).scores == cheap[met]).all()
        assert hybrid.spending.buy(1.0, np.random.default_rng(0))
        pair = np.array([near, far])
        assert (hybrid.scores(BOARDS_MET[pair]).scores == np.where(pair == bought, costly[pair], cheap[pair])).all()


@pytest.mark.parametrize("game", ["prism", "prism:vertices=free"])
@pytest.mark.parametrize("plan", ["priority", "random"])
def test_a_referee_gives_what_was_bought_in_place_of_what_it_gave_before(game, plan):
    game, rng = make_game(game), np.random.default_rng(0)
    states = game.starts(60)
    while not game.is_over(states).all():
        states = game.play(states, game.random_moves(states, rng.integers(2**60, size=60, dtype=np.uint64)))
    boards = game.colourings(states), game.claims(states)
    cheap, costly = (make_adjudicator(spec, BOARD).scores(*boards).scores for spec in ("sa-exact", "schrodinger"))
    referee = make_referee(game, f"{PAIR},plan={plan},max_calls=100", for_training=True).spent_by(object())
    referee.spending.begin_round()
    assert referee.outcomes(states).scores == pytest.approx(cheap)
    referee.spending.buy(0.05, rng)
    assert referee.spending.answers == referee.usage["calls"] == 5
    referee.spending.buy(1.0, rng)
    assert referee.outcomes(states).scores == pytest.approx(costly)
    overturned = sum((result(cheap) != result(costly))[rows].any() for rows in classes_of(boards[0]))
    assert referee.spending.overturned == overturned > 0
    other = referee.spent_by(object())
    with pytest.raises(InputError, match="paced over a training"):
        other.outcomes(states)
    other.spending.begin_round()
    assert other.outcomes(states).scores == pytest.approx(cheap)


@pytest.mark.parametrize("band", ["all", "4000"])
def test_the_store_notes_who_won_by_each_half(band, tmp_path):
    boards = np.unique(BOARDS_MET, axis=0)
    scores_by(f"{PAIR},band={band}", boards)
    with sqlite3.connect(tmp_path / "store.sqlite") as database:
        (noted,) = database.execute("SELECT COUNT(*) FROM verdicts WHERE cheap_winner != costly_winner").fetchone()
    database.close()
    assert noted == (result(scores_by("sa-exact", boards)) != result(scores_by("schrodinger", boards))).sum() > 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("plan=priority", "needs an allowance or max_calls"),
        ("allowance=9,max_calls=8", "allowance=9 is more than max_calls=8"),
        ("plan=random,allowance=3", "train.adjudicator"),
        ("plan=best", "'first-come', 'priority' or 'random'"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_referee(make_game("prism"), f"{PAIR},{keys}")
