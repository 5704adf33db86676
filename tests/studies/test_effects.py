"""What an experiment says of its settings and opponents, and the figures that put a setting on an axis."""

import shutil
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import tangled_search as ts
from tangled_search.report import figures
from tangled_search.report.sweep_figure import sweep_figure
from tangled_search.report.write import _page
from tangled_search.results.description import Finding
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import wilson_interval
from tangled_search.studies.effects import AUDIT_MEASURE, Reading, effects_in_words, effects_of
from tangled_search.studies.experiment_result import unsuitable_opponents

SWEEP = """
game = "hex:size=4"
agent = "mcts"
seeds = 3
[grid]
"agent.budget" = [2, 400, 2000]
"agent.label" = ["one", "two"]
[match]
opponents = ["random", "mcts:budget=100"]
games = 40
"""


def readings(shares, games=10**9):
    """`shares` is [cells, seeds], and `games` counts all the games of a cell."""
    return [Reading(row, Estimate(np.mean(row), *wilson_interval(np.mean(row), games))) for row in shares]


def test_two_values_are_compared_as_a_paired_t_test_does():
    shares = [[0.30, 0.42, 0.35, 0.5], [0.41, 0.55, 0.44, 0.58]]
    cells = [{"agent.c": "1"}, {"agent.c": "2"}]
    score, errors = effects_of(cells, {"score": readings(shares), AUDIT_MEASURE: readings(shares)})
    assert (score.best, errors.best, score.clear) == ("2", "1", True)
    assert score.difference_interval == pytest.approx(tuple(stats.ttest_rel(*shares[::-1]).confidence_interval()))
    assert errors.estimate == pytest.approx(score.estimate.negated())


@pytest.mark.parametrize(("seeds", "spread"), [(3, 0.05), (3, 0), (1, 0)])
def test_settings_that_do_nothing_are_seldom_said_to_matter(seeds, spread):
    """Cells that differ only in the key c play the very same games."""
    rng, alarms = np.random.default_rng(0), 0
    cells = [dict(zip("abc", values, strict=True)) for values in product("1234", "12", "123")]
    for _ in range(300):
        shares = rng.binomial(100, rng.normal(0.5, spread, (8, seeds))).repeat(3, axis=0) / 100
        alarms += any(each.clear for each in effects_of(cells, {"score": readings(shares, 100 * seeds)}))
    assert alarms <= 0.06 * 300


def test_the_headline_names_the_settings_that_mattered_and_the_values_that_tie():
    cells = [{"agent.c": c, "agent.budget": budget} for c, budget in product("12", ["10", "100", "1000"])]
    shares = [[share] * 3 for share in [0.2, 0.7, 0.71] * 2]
    headline, budget, other = effects_in_words(effects_of(cells, {"score": readings(shares, 600)}), "score")
    assert headline == "Judged by the score, budget made a clear difference. None is proven for c."
    assert "[1000] did best, though not clearly better than [100]. It differs from [10] by +51.0 percentage" in budget
    assert other.startswith("For c, no value is clearly best")


@pytest.mark.parametrize(
    ("tallies", "fault"),
    [
        ([(98, 0, 2), (100, 0, 0), (50, 0, 50)], "is too weak to separate the best cells: 2 of 3 win"),
        ([(1, 0, 99), (3, 0, 97)], "is too strong"),
        ([(0, 97, 3), (0, 95, 5)], "draws too often"),
        ([(9100, 0, 900), (9900, 0, 100)], ""),  # So many games do separate them.
        ([(1, 0, 99), (3, 0, 97), (60, 0, 40)], ""),
    ],
)
def test_an_opponent_is_unsuitable_if_the_best_cells_games_all_end_alike(tallies, fault):
    cells = []
    for wins, draws, losses in tallies:
        games = wins + draws + losses
        mean = (wins + draws / 2) / games
        counts = {"games": games, "wins": wins, "draws": draws, "losses": losses}
        score = Estimate(mean, *wilson_interval(mean, games))
        cells.append(SimpleNamespace(matches=[SimpleNamespace(opponent="x", mean_score=mean, score=score, **counts)]))
    reason = unsuitable_opponents(cells).get("x", "")
    assert (fault in reason, bool(reason)) == (True, bool(fault))


def test_a_sweep_is_judged_by_an_opponent_that_separates_its_cells(tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    result = ts.experiment(tmp_path / "sweep.toml", out=tmp_path / "run", workers=1)
    findings = [part for part in result.describe() if isinstance(part, Finding)]
    assert findings[0].endswith("against mcts:budget=100, budget made a clear difference. None is proven for label.")
    assert findings[-1].startswith("The opponent random is too weak")
    means = result.to_pandas().query("opponent != 'random'").groupby("grid.agent.budget")["mean_score"].mean()
    assert result.to_pandas("effects")["difference"].iloc[1] == pytest.approx(means.max() - means[2])
    page = _page(tmp_path / "run", None)
    (axes,) = page.cards[0].figure().axes
    assert (page.lead[0], axes.get_xlabel(), axes.get_xscale()) == (findings[0], "budget", "log")


def test_an_experiment_stored_without_effects_keeps_its_verdict(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "samples/experiment-1", tmp_path / "run")
    assert _page(folder, None).lead[0].startswith("The mean score against random is 75.0%")


def markers(figure):
    """For each panel, where its markers are, in points."""
    figure.draw_without_rendering()
    return [
        [
            72 / figure.dpi * axes.transData.transform(line.get_xydata()[0])
            for line in axes.lines
            if line.get_marker() != "None"
        ]
        for axes in figure.axes
    ]


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize(
    ("values", "scale"),
    [([1, 2, 3], "linear"), ([0.001, 0.01, 0.1], "log"), ([0, 10, 1000], "symlog"), ("xyz", "linear")],
)
def test_equal_cells_do_not_cover_each_other_on_any_scale(values, scale, narrow):
    grid = [{"agent.a": a, "agent.b": b} for a, b in product(values, "pqr")]
    cells = [SimpleNamespace(settings=each, swept_settings={k: str(v) for k, v in each.items()}) for each in grid]
    figure = sweep_figure(cells, [Estimate(0.5, 0.4, 0.6)] * 9, "score", narrow=narrow)
    (points,) = markers(figure)
    assert (len(points), figure.axes[0].get_xscale()) == (9, scale)
    assert min(np.hypot(*(first - second)) for first, second in combinations(points, 2)) >= 5


def test_long_names_keep_the_value_in_which_they_differ_and_equal_costs_stay_apart():
    names = [f"descent:train.games=60,train.learning_rate={rate},train.replay=2000,budget=5" for rate in (0.1, 0.01)]
    estimates = dict.fromkeys(names, Estimate(0, -50, 50))
    ticks = figures.intervals(estimates, "Elo", narrow=True).axes[0].get_yticklabels()
    cost = figures.strength_against_cost(estimates, {"leaves a move": [5, 5]}, "Elo")
    for texts in (ticks, cost.legends[0].get_texts()):
        assert [text.get_text().replace("\n", "") for text in texts] == names
        assert all(value in text.get_text() for value, text in zip(("0.1,", "0.01,"), texts, strict=True))
    ((first, second),) = markers(cost)
    assert second[0] - first[0] >= 5
