"""Samplers that list states instead of sampling them, and Ocean's composites."""

import dimod
import neal
import numpy as np
import pytest
from adjudication.oracles import BOARDS, ground_correlations, random_colourings
from dwave.preprocessing import SpinReversalTransformComposite
from dwave.samplers import TreeDecompositionSolver

import tangled_search as ts
from tangled_search.tangled.adjudicators.registry import make_adjudicator

pytestmark = pytest.mark.usefixtures("empty_store")


class Hidden:
    """What it returns is all that shows it to be an exact solver."""

    def sample(self, model):
        return dimod.ExactSolver().sample(model)


@pytest.mark.parametrize(
    "sampler",
    [
        "dimod.ExactSolver",
        "dwave.samplers.TreeDecompositionSolver",
        lambda: SpinReversalTransformComposite(dimod.ExactSolver()),
        dimod.TrackingComposite(TreeDecompositionSolver()),
        Hidden,
    ],
    ids=range(5),
)
def test_a_solver_that_lists_states_is_judged_by_its_ground_states(sampler):
    spec, board = {"name": "sampler", "class": sampler, "key": "exact"}, BOARDS["barbell"]
    (result,) = ts.score("2222223", game="barbell", judge=spec).results
    assert (result.score, result.winner, result.stderr) == (4, "red", 0)
    boards = random_colourings(board, 20)
    expected = np.array([ground_correlations(board, colouring) for colouring in boards])
    for _ in ("measured", "from the store"):
        assert make_adjudicator(spec, board).adjudicate(boards).correlations == pytest.approx(expected, abs=1e-9)


def test_a_listing_that_may_lack_ground_states_or_is_too_large_is_refused():
    with pytest.raises(ts.InputError, match="some ground states may be missing"):
        ts.score("2222223", game="barbell", judge="sampler:class=dwave.samplers.TreeDecompositionSolver,reads=2")
    with pytest.raises(ts.InputError, match=r"2\^60 states"):
        ts.score("2" * 89 + "3", game="mutant-c60", judge="sampler:class=dimod.ExactSolver")


def test_a_true_sampler_is_still_averaged():
    (result,) = ts.score("2222223", game="barbell", judge="sampler:class=dimod.RandomSampler").results
    assert abs(result.score) < 4 * result.stderr < 0.2


def test_a_composites_keywords_and_lists_reach_the_sampler():
    tracked = dimod.TrackingComposite(neal.SimulatedAnnealingSampler())
    options = {"num_spin_reversal_transforms": "3", "beta_range": "[0.1,3]", "num_sweeps": 10}
    spec = {"name": "sampler", "class": SpinReversalTransformComposite(tracked), "reads": 8, "options": options}
    ts.score("2222223", game="barbell", judge=spec)
    assert [given["beta_range"] for given in tracked.inputs] == [[0.1, 3]] * 3
    text = "sampler:class=neal.SimulatedAnnealingSampler,options.beta_range=[0.1,3],reads=8"
    assert ts.score("22", game="p3", judge=text).judge_settings["options"] == {"beta_range": [0.1, 3]}
