import json
import threading
from collections import Counter

import numpy as np
import pytest
from patience import PATIENCE_SECONDS
from scipy.stats import binomtest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.games.registry import make_game
from tangled_search.tangled.commands.comparison import random_endings

JUDGES = "sa:reads=64", "sa:reads=8"


def verdicts(game, states):
    texts = [game.format_state(state) for state in states]
    return list(zip(*(ts.score(texts, game=game, judge=judge).results for judge in JUDGES), strict=True))


def assert_counts_match(result, pairs):
    cells = {(row, column): n for row, cells in result.confusion.items() for column, n in cells.items()}
    assert Counter(cells) == Counter((one.winner, other.winner) for one, other in pairs)
    differing = [(one, other) for one, other in pairs if one.winner != other.winner]
    assert (result.compared, result.disagree) == (len(pairs), len(differing))
    assert result.fragile_by_judge == tuple(sum(pair[judge].fragile for pair in pairs) for judge in (0, 1))
    assert result.fragile == sum(one.fragile or other.fragile for one, other in pairs)
    assert result.disagree_fragile == sum(one.fragile or other.fragile for one, other in differing)
    assert {(each.state, each.first, each.second) for each in result.examples} == {
        (one.state, one.score, other.score) for one, other in differing
    }


@pytest.mark.parametrize("spec", ["mutant-c60", "petersen:vertices=free"])
def test_a_sample_agrees_with_scoring_each_board(spec):
    game = make_game(spec)
    result = ts.compare_tables(*JUDGES, sample=40, game=spec, seed=3, workers=2)
    assert_counts_match(result, verdicts(game, random_endings(game, 40, 3)))
    assert result.disagree > 0
    assert result.disagree_interval == pytest.approx(binomtest(result.disagree, 40).proportion_ci(method="wilson"))
    assert result == ts.compare_tables(*JUDGES, sample=40, game=spec, seed=3, workers=1)


def test_random_boards_are_uniform_and_a_larger_sample_extends_a_smaller():
    game = make_game("p3")
    states = random_endings(game, 2700, 0)
    counts = np.unique(states, axis=0, return_counts=True)[1]
    assert len(counts) == 9
    assert np.abs(counts - 300).max() < 60
    assert (states[:1100] == random_endings(game, 1100, 0)).all()


def test_a_runs_endings_count_as_often_as_they_were_reached(tmp_path):
    ts.duel("random", "random", game="k3", judge=JUDGES[0], games=60, out=tmp_path / "run", workers=1)
    run = ts.read_match(tmp_path / "run")
    result = ts.compare_tables(*JUDGES, boards=tmp_path / "run", sample=100)
    assert_counts_match(result, verdicts(run.game, run.games.final_states(run.game)))
    assert (result.game, result.unique <= 27, "only 60 finished" in result.warnings[0]) == ("k3", True, True)
    assert result.disagree_interval[1] > binomtest(result.disagree, 60).proportion_ci(method="wilson").high
    words = ["table", "compare", *JUDGES, "--boards", str(tmp_path / "run"), "--sample", "10"]
    assert "of 10 played boards" in CliRunner().invoke(app, words).stdout
    assert json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)["compared"] == 10
    assert "another game" in CliRunner().invoke(app, [*words, "--game", "cube"]).output


class Slow(ts.Adjudicator):
    """It answers only when two threads are asking at once."""

    meeting = threading.Barrier(2, timeout=PATIENCE_SECONDS)

    def adjudicate(self, colourings, owners=None):
        assert len(colourings) == 1
        self.meeting.wait()
        return ts.Adjudication.of(np.zeros((1, 8, 8)), self.owners_of(colourings, owners))


def test_a_slow_judges_boards_are_spread_over_the_workers():
    assert ts.compare_tables(JUDGES[0], Slow, sample=8, workers=2).compared == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "mutant-c60"}, "give --sample N"),
        ({"sample": 0}, "sample must be"),
        ({"sample": 2.5}, "whole number"),
        ({"sample": 5, "game": "othello"}, "takes no judge"),
        ({"boards": "nowhere"}, "not a run's folder"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.compare_tables(*JUDGES, **options)
