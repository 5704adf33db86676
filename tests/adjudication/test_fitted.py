"""The scores of `fitted`, against the simulation that it learned from."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from adjudication.oracles import BOARDS, random_colourings

import tangled_search as ts
from tangled_search.core.errors import InputError
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import Scores, winners
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING
from tangled_search.tangled.adjudicators.fitted.model import FittedModel
from tangled_search.tangled.adjudicators.fitted.plans import contested_endings, expected_changes, priorities
from tangled_search.tangled.adjudicators.registry import make_adjudicator

MOSER = BOARDS["moser"]
SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = SAMPLES / "fitted-1" / "model.safetensors"


@pytest.fixture(scope="module")
def fitted():
    return make_adjudicator("fitted:calls=60,steps=500", MOSER)


def test_it_errs_far_less_than_sa_on_boards_without_answers_and_its_errors_cover(fitted):
    boards = random_colourings(MOSER, 1000)
    classes = fitted.classify(boards)
    pairs = zip(classes.representatives, classes.members, strict=True)
    boards = boards[np.concatenate([rows for couplings, rows in pairs if fitted.model.answer(couplings) is None])]
    truth, cheap = (make_adjudicator(name, MOSER).scores(boards).scores for name in ("schrodinger", "sa"))
    scores, errors = fitted.scores(boards)
    assert np.std(scores - truth) < np.std(cheap - truth) / 4
    assert np.mean(np.abs(scores - truth) <= 1.96 * errors) >= 0.9
    assert np.median(errors) < 0.15


def test_a_tie_by_symmetry_is_exact_and_a_board_does_not_depend_on_its_batch(fitted):
    boards = random_colourings(MOSER, 400)
    ties = make_adjudicator("sa:reads=100", MOSER).scores(boards).errors == 0
    scores, errors = fitted.scores(boards)
    assert ties.sum() > 5
    assert not scores[ties].any() and not errors[ties].any()
    assert [fitted.scores(board[None]).scores[0] for board in boards[:40]] == scores[:40].tolist()
    assert (fitted.adjudicate(boards).scores == scores).all()


def test_every_board_of_an_answered_class_has_the_costly_score(fitted):
    rng, (first, second) = np.random.default_rng(0), np.array(MOSER.edges).T
    gauges = rng.choice((-1, 1), (60, MOSER.vertices))
    boards = COLOUR_OF_COUPLING[fitted.model.couplings * gauges[:, first] * gauges[:, second]]
    owners = rng.permuted(np.tile(np.arange(MOSER.vertices), (60, 1)), axis=1)[:, :2]
    truth = make_adjudicator("schrodinger", MOSER).scores(boards, owners).scores
    np.testing.assert_allclose(fitted.scores(boards, owners).scores, truth, atol=3e-6)
    assert len(np.unique(fitted.model.couplings, axis=0)) == 60


@pytest.mark.usefixtures("empty_home", "quick_fits")
@pytest.mark.parametrize("plan", ["priority", "first-come", "random"])
def test_a_second_fit_buys_nothing_and_finds_the_same_model(plan):
    first, second = (make_adjudicator(f"fitted:calls=12,plan={plan}", BOARDS["prism"]) for _ in range(2))
    checksum = first.model.checksum
    ts.clear_cache("fits")
    assert (second.model.checksum, first.usage["calls"], second.usage["calls"]) == (checksum, 12, 0)


@pytest.mark.usefixtures("quick_fits")
@pytest.mark.parametrize(("game", "calls"), [("k3", 50), ("diamond", 0), ("diamond", 1), ("p3", 3)])
def test_few_classes_or_few_answers_still_give_honest_errors(game, calls):
    boards = random_colourings(BOARDS[game], 200)
    scores, errors = make_adjudicator(f"fitted:calls={calls}", BOARDS[game]).scores(boards)
    truth = make_adjudicator("schrodinger", BOARDS[game]).scores(boards).scores
    assert (np.abs(scores - truth) <= 1.96 * errors + 3e-6).all()
    assert calls < 50 or np.abs(scores - truth).max() < 3e-6


def test_the_expected_change_of_a_result_matches_a_simulation():
    scores, noise = np.array([-2.0, -0.5, 0.0, 0.3, 0.9]), np.random.default_rng(0).normal(0, 0.7, (100_000, 1))
    simulated = np.abs(winners(scores + noise, 0.125) - winners(scores, 0.125)).mean(axis=0)
    assert expected_changes(scores, np.full(5, 0.7), 0.125) == pytest.approx(simulated, abs=0.01)


def test_priority_goes_to_close_and_unsure_boards():
    close_and_unsure, clear, sure = priorities(Scores(np.array([0.1, 3, 0.1]), np.array([0.3, 0.3, 0.01])), 0.05)
    assert close_and_unsure > clear > sure


def test_the_last_mover_of_a_contested_ending_could_not_have_done_better():
    board, rng = BOARDS["prism"], np.random.default_rng(0)
    judge = make_adjudicator("sa-exact", board)
    endings = contested_endings(judge, 300, 9, rng)
    scores, is_best = judge.scores(endings).scores, np.zeros(300, bool)
    for edge in range(9):
        others = [np.where(np.arange(9) == edge, colour, endings) for colour in (1, 2, 3)]
        is_best |= scores >= np.max([judge.scores(each).scores for each in others], axis=0)
    assert is_best.all()
    assert scores.std() < 0.7 * judge.scores(random_colourings(board, 300)).scores.std()


def test_a_stored_fit_scores_as_it_did():
    stored = json.loads(SAMPLE.with_name("outputs.json").read_text())
    found = ts.score(list(stored), game="prism", judge={"name": "fitted", "model": SAMPLE}).results
    assert [[each.score, each.stderr] for each in found] == [pytest.approx(each, abs=1e-4) for each in stored.values()]


@pytest.mark.parametrize(
    ("game", "keys", "message"),
    [
        ("cube", {"model": SAMPLE}, "another graph"),
        ("prism:anneal_ns=5", {"model": SAMPLE}, "anneal_ns=100, and not 5"),
        ("prism", {"model": SAMPLE, "calls": 5}, "calls cannot apply"),
        ("prism", {"model": SAMPLES / "graph-1" / "model.safetensors"}, "an agent's model"),
        ("prism", {"model": Path(__file__)}, "not a safetensors file"),
        ("prism", {"costly": "qpu"}, "needs calls=N"),
        ("prism", {"cheap": "mps"}, "itself costly"),
        ("prism", {"cheap": "fitted"}, "inside another adjudicator"),
        ("prism", {"costly": "fitted"}, "inside another adjudicator"),
        ("mutant-c60", {"calls": 6000}, "at most 5,555"),
    ],
)
def test_a_fit_that_cannot_work_is_refused(game, keys, message):
    with pytest.raises(InputError, match=message):
        make_adjudicator({"name": "fitted", **keys}, make_game(game).board)


def test_a_file_cannot_name_a_class_or_mislead_the_kernels(tmp_path):
    model = FittedModel.load(SAMPLE)
    card = model.card.model_copy(update={"cheap": {"name": "python", "class": "os.abort"}})
    for changed, message in (({"card": card}, "may not ask for"), ({"ensemble": model.ensemble[..., :9]}, "damaged")):
        replace(model, **changed).save(tmp_path / "changed")
        with pytest.raises(InputError, match=message):
            make_adjudicator({"name": "fitted", "model": tmp_path / "changed"}, BOARDS["prism"])
    with pytest.raises(InputError, match="holds a fitted adjudicator"):
        ts.duel(f"descent:model={SAMPLE}", "random", game="prism")
