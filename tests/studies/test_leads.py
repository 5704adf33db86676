"""The leads between a pool's learners, from games that are drawn from known ratings, and the figure that shows them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from simulated_games import paired

import tangled_search as ts
from tangled_search.report.write import _page
from tangled_search.stats.intervals import expected_score
from tangled_search.stats.records import Games
from tangled_search.studies.charts import race_figure
from tangled_search.studies.pool import pairings_of
from tangled_search.studies.pool_ratings import MISFIT, rate_pool


def rated(ratings, upset=False):
    """`ratings` is [seeds, learners, checkpoints], over one opponent. With an `upset`, a beats b in all their games."""
    rng, places = np.random.default_rng(0), 1 + np.arange(np.size(ratings)).reshape(np.shape(ratings))
    elo, parts = np.r_[0, np.ravel(ratings)], []
    for first, second in pairings_of(1, places):
        is_upset = upset and first in places[:, 0] and second in places[:, 1]
        won = rng.random((100, 2)) < (1 if is_upset else expected_score(elo[first] - elo[second]))
        parts.append(paired((first, second), np.where(won, 1, -1) * [1, -1]))
    sides = [
        SimpleNamespace(
            label="mcts",
            moves=1,
            cpu_seconds=1,
            evaluations=1,
            settings={"seconds": None if place else 0.005},
            model=SimpleNamespace(cpu_seconds=1 + (place - 1) % places.shape[2], games=place, path=""),
        )
        for place in range(len(elo))
    ]
    fixed = {"fixed": sides[:1], "fixed_cells": [], "move_seconds": 0.005}
    pool = SimpleNamespace(places=places, learners=True, labels=["a", "b"], seeds=len(places), **fixed)
    return rate_pool(pool, SimpleNamespace(games=Games.join(parts), sides=sides))


@pytest.fixture(scope="module")
def pool():
    return rated([[[650, 600], [500, 750]]] * 3)


def test_a_lead_is_clear_at_each_checkpoint_where_the_ratings_overlap(pool):
    assert [(each.checkpoint, each.agent, each.opponent) for each in pool.leads] == [(1, "b", "a"), (2, "b", "a")]
    for each, truth, a, b in zip(pool.leads, (-150, 150), *pool.curves.values(), strict=True):
        assert each.lead.low < truth < each.lead.high
        assert (each.lead.sign, each.elo) == (np.sign(truth), pytest.approx(b.elo - a.elo))
        assert max(a.lead.low, b.lead.low) < min(a.lead.high, b.lead.high)
    assert pool.leads[-1].lead.in_sentence() in pool.verdict
    assert pool.to_pandas("leads")["elo_low"].tolist() == [each.lead.low for each in pool.leads]
    panel = race_figure(pool, "hex", 3).axes[1]
    drawn = [list(line.get_ydata()) for line in panel.lines]
    assert ([each.elo for each in pool.leads] in drawn, [0, 0] in drawn) == (True, True)


def test_a_lead_that_differs_between_seeds_is_not_clear():
    (lead,) = rated([[[0], [second]] for second in (0, 150, 300)]).leads
    assert lead.lead.low < 0 < 100 < lead.elo


def test_the_title_names_the_clock_only_if_every_search_kept_to_it(pool):
    figure = race_figure(pool, "hex", 3)
    assert figure.axes[0].get_title().startswith("hex: ")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["a", "b", "mcts at 5 ms a move"]
    timed = race_figure(replace(pool, timed=["mcts", "a", "b"]), "hex", 3)
    assert timed.axes[0].get_title().startswith("hex at 5 ms a move: ")


def test_the_figure_says_when_the_ratings_do_not_fit(pool):
    for each, fits in ((pool, True), (rated([[[-200], [200]]] * 2, upset=True), False)):
        title = race_figure(each, "hex", 2).axes[0].get_title().replace("\n", " ")
        assert (each.ratings_fit, MISFIT not in title, MISFIT not in each.describe_ratings(2)) == (fits,) * 3


def test_a_race_stored_without_leads_still_says_that_its_ratings_do_not_fit(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "samples/race-1", tmp_path / "run")
    result = json.loads((folder / "result.json").read_text())
    result["verdict"] = "After 1 s of training, the ratings do not fit the pairings, so they support no verdict."
    (folder / "result.json").write_text(json.dumps(result))
    assert MISFIT in _page(folder, None).cards[0].figure().axes[0].get_title().replace("\n", " ")
    assert ts.export_games(folder, tmp_path / "race.csv").rows == 3
