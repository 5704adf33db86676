import sqlite3

import numpy as np
import pytest
from adjudication.oracles import BOARDS, random_colourings

from tangled_search.core.errors import InputError
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR
from tangled_search.tangled.adjudicators.classes.classifier import classifier_for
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
        ("plan=random,allowance=9,max_calls=8", "allowance=9 is more than max_calls=8"),
        ("plan=best", "'first-come', 'priority' or 'random'"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_referee(make_game("prism"), f"{PAIR},{keys}")
