"""What every adjudicator promises."""

import json

import numpy as np
import pytest
from adjudication.oracles import BOARDS, colourings, every_colouring, random_colourings

from tangled_search.core.errors import InputError
from tangled_search.core.workers import run_blocks
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import FRAGILE_STANDARD_ERRORS, whole_table

BOARD = BOARDS["diamond"]
SPECS = [
    "schrodinger:anneal_ns=10",
    "sa:reads=3000",
    "sa:reads=16",
    "sa-exact",
    "pimc:reads=40,sweeps=10",
    "sampler:class=neal.SimulatedAnnealingSampler,reads=50,options.num_sweeps=4",
    "qpu:sampler=adjudication.oracles.mock_solver,reads=48,gauges=2,copies=2",
    "hybrid:cheap=sa-exact,costly=schrodinger,costly.anneal_ns=10,band=0.6",
]

pytestmark = [pytest.mark.parametrize("spec", SPECS), pytest.mark.filterwarnings("error::RuntimeWarning")]


def test_a_score_does_not_depend_on_the_batch_the_thread_or_the_table(spec):
    boards = every_colouring(BOARD)
    rows = np.random.default_rng(0).permutation(len(boards))[:40]
    first = make_adjudicator(spec, BOARD)
    singly = np.ravel(list(run_blocks(lambda row: first.scores(boards[row : row + 1]).scores, rows, 2)))
    adjudicator = make_adjudicator(spec, BOARD)
    whole = adjudicator.adjudicate(boards)
    table = whole_table(make_adjudicator(spec, BOARD), 2)
    assert (singly == whole.scores[rows]).all()
    assert (table.scores == millionths(whole.scores)).all()
    margins = millionths(whole.errors) * (FRAGILE_STANDARD_ERRORS if adjudicator.sampled else 1)
    assert np.abs(table.errors - margins).max() <= FRAGILE_STANDARD_ERRORS


def test_scores_follow_from_symmetric_correlations(spec):
    result = make_adjudicator(spec, BOARD).adjudicate(random_colourings(BOARD, 30))
    assert (result.correlations == result.correlations.transpose(0, 2, 1)).all()
    assert not np.einsum("bvv->bv", result.correlations).any()
    assert np.abs(result.correlations).max() <= 1
    assert result.scores == pytest.approx(result.influence[:, BOARD.red] - result.influence[:, BOARD.blue], abs=6e-7)
    assert (result.scores == result.scores.round(6)).all()


def test_exchanging_the_owners_negates_a_score_and_ties_are_exact(spec):
    adjudicator = make_adjudicator(spec, BOARD)
    boards = every_colouring(BOARD)
    mirrored = boards[:, [2, 4, 0, 3, 1]]  # Vertices 0 and 2 change places.
    result = adjudicator.scores(boards)
    assert (adjudicator.scores(mirrored).scores == -result.scores).all()
    assert not result.errors[(boards == mirrored).all(axis=1)].any()


def test_empty_and_unfinished_boards(spec):
    adjudicator = make_adjudicator(spec, BOARD)
    result = adjudicator.adjudicate(colourings("00000", "20003", "21113", "21111"))
    assert not result.correlations[0].any()
    assert (result.correlations[1] == result.correlations[2]).all()
    assert result.correlations[3, 0, 1] > 0.5
    assert not result.correlations[3, 2:].any()
    assert adjudicator.adjudicate(np.empty((0, 5), np.uint8)).correlations.shape == (0, 4, 4)
    assert adjudicator.scores(np.empty((0, 5), np.uint8)).scores.shape == (0,)


def test_bad_colourings_are_refused(spec):
    adjudicator = make_adjudicator(spec, BOARD)
    with pytest.raises(InputError, match=r"shape \(boards, 5\)"):
        adjudicator.scores(colourings("123"))
    with pytest.raises(InputError, match=r"3 \(purple\)"):
        adjudicator.adjudicate(colourings("12341"))


def test_records_are_json_and_no_simulation_is_called_hardware(spec):
    adjudicator = make_adjudicator(spec, BOARD)
    records = [adjudicator.identity, adjudicator.usage, adjudicator.price(random_colourings(BOARD, 5))]
    assert json.loads(json.dumps(records, allow_nan=False)) == records
    assert adjudicator.identity["name"] == spec.partition(":")[0]
    assert adjudicator.label == spec
    assert not adjudicator.calls_hardware
