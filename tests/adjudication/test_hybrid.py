import numpy as np
import pytest
from adjudication.oracles import BOARDS, colourings, every_colouring, random_colourings

from tangled_search.core.errors import InputError
from tangled_search.core.workers import run_blocks
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR
from tangled_search.tangled.adjudicators.classes.classifier import classifier_for
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import table_colourings, table_indices, whole_table

PAIR = "hybrid:cheap=sa-exact,costly=schrodinger"
BOARD = BOARDS["prism"]
EVERY = every_colouring(BOARD)

pytestmark = pytest.mark.usefixtures("empty_store")


def plain_scores(boards):
    cheap, costly = (make_adjudicator(spec, BOARD).scores(boards).scores for spec in ("sa-exact", "schrodinger"))
    return cheap, costly, np.abs(np.abs(cheap) - BOARD.epsilon) < 0.1


def test_only_boards_in_the_band_get_costly_scores_whatever_has_been_paid_for():
    cheap, costly, in_band = plain_scores(EVERY)
    make_adjudicator(f"{PAIR},band=all", BOARD).scores(EVERY)
    hybrid = make_adjudicator(f"{PAIR},band=0.1", BOARD)
    assert (hybrid.scores(EVERY).scores == np.where(in_band, costly, cheap)).all()
    assert hybrid.usage["calls"] == 0


def test_cover_class_sends_every_member_if_one_is_in_the_band():
    cheap, costly, in_band = plain_scores(EVERY)
    covered = np.empty_like(in_band)
    for members in classifier_for(BOARD).classify(COUPLING_OF_COLOUR[EVERY]).members:
        covered[members] = in_band[members].any()
    assert in_band.sum() < covered.sum() < len(EVERY)
    hybrid = make_adjudicator(f"{PAIR},band=0.1,cover=class", BOARD)
    assert (hybrid.scores(EVERY).scores == np.where(covered, costly, cheap)).all()
    with pytest.raises(InputError, match="up to 12 vertices"):
        make_adjudicator(f"{PAIR},cover=class", BOARDS["mutant-c60"])


def test_the_whole_cube_takes_at_most_248_calls_and_then_none():
    cube = BOARDS["cube"]
    first = whole_table(make_adjudicator(f"{PAIR},band=all", cube))
    second = whole_table(make_adjudicator(f"{PAIR},band=all", cube))
    assert 200 < first.simulations <= 248
    assert second.simulations == 0
    expected = whole_table(make_adjudicator("schrodinger", cube)).scores
    assert (first.scores == expected).all()
    assert (second.scores == expected).all()


def test_roses_accounting_of_the_cube():
    game = make_game("cube")
    every = table_colourings(game.board, np.arange(3**12))
    unique = every[[rows[0] for rows in classifier_for(game.board, False).classify(COUPLING_OF_COLOUR[every]).members]]
    cheap, costly = (
        whole_table(make_adjudicator(spec, game.board)).scores[table_indices(unique)]
        for spec in ("sa-exact", "schrodinger")
    )
    in_band = (np.abs(cheap) > 250_000) & (np.abs(cheap) < 750_000)
    assert (len(unique), in_band.sum()) == (89_694, 10_986)
    assert (game.results(cheap) != game.results(costly))[in_band].sum() == pytest.approx(3984, abs=30)
    price = make_adjudicator(f"{PAIR},share=automorphism", game.board).price(unique)
    assert price == {"in_band": 10_986, "calls": 10_986, "stored": 0}


@pytest.mark.parametrize("share", ["class", "automorphism"])
def test_a_dry_run_pays_nothing_and_predicts_the_calls(share):
    hybrid = make_adjudicator(f"{PAIR},band=0.1,share={share}", BOARD)
    boards = random_colourings(BOARD, 150)
    price = hybrid.price(boards)
    assert hybrid.usage["calls"] == 0
    cheap, costly, in_band = plain_scores(boards)
    assert hybrid.scores(boards).scores == pytest.approx(np.where(in_band, costly, cheap), abs=0.001)
    assert hybrid.usage["calls"] == price["calls"] > 0
    assert hybrid.price(boards) == {"in_band": in_band.sum(), "calls": 0, "stored": price["calls"]}


def test_a_tie_by_symmetry_costs_nothing():
    hybrid = make_adjudicator(f"{PAIR},band=all,max_calls=0", BOARD)
    assert hybrid.scores(colourings("333333333", "111111111")).scores.tolist() == [0, 0]


@pytest.mark.parametrize("cap", ["max_calls=7", "max_calls=50,costly.max_calls=7"])
def test_max_calls_is_a_hard_cap_across_threads_and_loses_nothing(cap):
    spec = f"hybrid:costly=sampler,costly.class=adjudication.oracles.GroundStates,costly.reads=20,band=all,{cap}"
    hybrid = make_adjudicator(spec, BOARD)
    boards = random_colourings(BOARD, 200)

    def ask(block):
        with pytest.raises(CallsExhaustedError, match="max_calls=7"):
            hybrid.scores(block)

    list(run_blocks(ask, np.split(boards, 8), 8))
    assert hybrid.usage["calls"] == make_adjudicator(spec, BOARD).price(boards)["stored"] == 7


@pytest.mark.parametrize("method", ["scores", "adjudicate"])
def test_an_exhausted_hybrid_can_go_on_cheaply_and_says_so(method, caplog):
    boards = random_colourings(BOARD, 100)
    cheap, costly, _ = plain_scores(boards)
    hybrid = make_adjudicator(f"{PAIR},band=all,max_calls=5,on_exhausted=cheap", BOARD)
    scores = getattr(hybrid, method)(boards).scores
    assert ((scores == cheap) | (scores == costly)).all()
    assert hybrid.usage["calls"] == 5
    assert np.count_nonzero(scores != costly) <= hybrid.usage["boards_left_cheap"] <= 95
    assert (scores != cheap).any()
    assert "keep cheap scores" in caplog.text
