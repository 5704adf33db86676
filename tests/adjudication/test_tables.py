"""Whole tables, referees and the registry."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import BOARDS, COUNTS, board_of, coloured_boards, every_colouring, random_colourings
from hypothesis import given, settings

from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.games.referee import Referee, make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.adjudicators.registry import ADJUDICATORS, make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import (
    Table,
    summarise,
    table_colourings,
    table_indices,
    whole_table,
)
from tangled_search.tangled.game.game import Tangled
from tangled_search.tangled.game.rules import UNKNOWN_SCORE


@pytest.mark.parametrize("spec", ["schrodinger", "sa-exact"])
@pytest.mark.parametrize("name", COUNTS)
def test_counts_match_the_reference(name, spec):
    game, counts = make_game(name), COUNTS[name]
    adjudicator = make_adjudicator(spec, game.board)
    table = whole_table(adjudicator)
    summary = summarise(game, table)
    assert summary[:3] == (counts["states"], counts["unique"], counts["classes"])
    assert summary.fragile == 0
    # The reference has an error of its own, so it may decide the boards nearest to the line differently.
    nearest = np.abs(np.abs(table.scores) - game.draw_line) <= (30 if spec == "schrodinger" else 1)
    slack = counts[spec]["within_0.002_of_the_line"] and np.count_nonzero(nearest)
    assert abs(summary.draw - counts[spec]["draw"]) <= slack
    assert summary.red == summary.blue
    assert table.errors.max() < 1000
    boards = random_colourings(game.board, 10)
    direct = make_adjudicator(spec, game.board).scores(boards).scores
    assert (table.scores[table_indices(boards)] == millionths(direct)).all()


@settings(max_examples=20)
@given(coloured_boards(most=5))
def test_any_graphs_table_equals_direct_adjudication(case):
    adjudicator = make_adjudicator("sa:reads=200", case[0])
    direct = adjudicator.scores(every_colouring(case[0])).scores
    assert (whole_table(adjudicator, 1).scores == millionths(direct)).all()


def test_a_star_with_a_huge_group_is_tabulated_by_gauge_classes():
    adjudicator = make_adjudicator("sa-exact", board_of(nx.star_graph(8)))
    table = whole_table(adjudicator)
    assert table.simulations == 2**8
    assert (table.scores == millionths(adjudicator.scores(every_colouring(adjudicator.board)).scores)).all()


def test_indices_and_colourings_are_inverses():
    board = BOARDS["k4"]
    assert (table_colourings(board, np.arange(729)) == every_colouring(board)).all()
    assert (table_indices(every_colouring(board)) == np.arange(729)).all()


def test_a_board_is_fragile_if_its_error_reaches_across_the_line():
    scores = np.array([500_000, 500_000, 500_001, 499_990, -500_010, 0, 0, 900_000, -900_000], np.int32)
    errors = np.array([0, 1, 1, 10, 10, 0, 600_000, 10, 10], np.int32)
    assert summarise(make_game("p3"), Table(scores, errors, 3))[3:] == (2, 5, 2, 4)


def test_the_cache_serves_other_margins_but_not_other_settings(empty_home):
    board = BOARDS["k4"]
    first = whole_table(make_adjudicator("sa-exact", board))
    assert whole_table(make_adjudicator("sa-exact:sweeps=16", replace(board, epsilon=0.1))) is first
    assert (whole_table(make_adjudicator("sa-exact:sweeps=2", board)).scores != first.scores).any()
    assert not first.scores.flags.writeable


def test_a_damaged_table_is_rebuilt_with_a_notice(empty_home, monkeypatch, caplog):
    adjudicator = make_adjudicator("sa-exact", BOARDS["k4"])
    expected = whole_table(adjudicator).scores.copy()
    monkeypatch.setattr("tangled_search.tangled.adjudicators.tables.table._opened", BoundedCache(10**9))
    (path,) = empty_home.rglob("scores.npy")
    path.unlink()
    path.write_bytes(b"junk")
    assert (whole_table(adjudicator).scores == expected).all()
    assert "damaged" in caplog.text


@pytest.mark.parametrize(
    ("board", "spec"),
    [(BOARDS["mutant-c60"], "sa"), (board_of(nx.complete_graph(91)), "sa"), (BOARDS["petersen"], "pimc:reads=1000000")],
)
def test_a_table_that_is_too_large_is_refused_with_its_cost(board, spec):
    with pytest.raises(InputError, match=r"would need .*B and about .* of CPU time.*Use `score`"):
        whole_table(make_adjudicator(spec, board))


def test_kernels_and_outcomes_read_the_same_table():
    game = make_game("barbell")
    referee = make_referee(game)
    boards = every_colouring(game.board)
    states = game.states(boards)
    outcomes = referee.outcomes(states)
    assert (outcomes.scores == referee.adjudicator.scores(boards).scores).all()
    assert np.bincount(outcomes.results.astype(int) + 1).tolist() == [678, 831, 678]
    assert np.array_equal(Referee.outcomes(referee, states), outcomes)


def test_a_large_board_is_adjudicated_once_in_one_batch(monkeypatch):
    game = make_game("mutant-c60")
    referee = make_referee(game, {"reads": 64})
    boards = random_colourings(game.board, 20)
    expected = referee.adjudicator.scores(boards).scores
    asked, scores = [], referee.adjudicator.scores
    monkeypatch.setattr(referee.adjudicator, "scores", lambda batch, _: asked.append(len(batch)) or scores(batch))
    assert len(referee.rules.table) == 0
    for count in (5, 20, 20):
        assert (referee.outcomes(game.states(boards[:count])).scores == expected[:count]).all()
    assert asked == [5, 15]


def test_a_costly_referee_fills_its_table_only_as_it_is_asked(empty_home):
    game = make_game("k4")
    referee = make_referee(game, "hybrid:costly=sa-exact,band=all")
    rules = referee.rules
    assert (rules.table == UNKNOWN_SCORE).all()
    assert referee.adjudicator.usage["calls"] == 0
    states = game.states(random_colourings(game.board, 3))
    outcomes = referee.outcomes(states)
    assert np.count_nonzero(rules.table != UNKNOWN_SCORE) == 3
    assert np.array_equal(Referee.outcomes(referee, states), outcomes)


def test_the_default_judge_depends_on_the_boards_size():
    assert make_referee(make_game("petersen")).label == "schrodinger"
    assert make_referee(make_game("mutant-c60")).label == "sa"
    assert make_referee(Tangled(board_of(nx.path_graph(11)))).label == "sa"


def test_an_agents_adjudicator_builds_on_the_judge_unless_that_is_hardware():
    game = make_game("k4")
    judge = make_referee(game, "sa:seed=3")
    assert make_referee(game, default=judge) is judge
    changed = make_referee(game, {"reads": "100"}, default=judge)
    assert (changed.identity["seed"], changed.identity["reads"]) == (3, 100)
    assert make_referee(game, "sa", default=judge).identity["seed"] == 0
    for spec in ("qpu", "hybrid"):
        assert make_referee(game, default=make_referee(game, spec)).label == "sa"
    assert make_referee(game, {"reads": 50}, default=make_referee(game, "qpu")).label == "sa:reads=50"


def test_equal_referees_share_their_work_and_keep_their_labels():
    game = make_game("k4")
    first, second = make_referee(game, "schrodinger"), make_referee(game, "schrodinger:anneal_ns=40")
    assert first.adjudicator is second.adjudicator
    assert second.label == "schrodinger:anneal_ns=40"
    assert make_referee(make_game("k4:anneal_ns=5")).identity["anneal_ns"] == 5


def test_another_game_takes_no_adjudicator():
    class Other:
        label, adjudicated, referee_class = "other", False, Game.referee_class

    assert type(make_referee(Other())) is Referee
    with pytest.raises(InputError, match="takes no judge or adjudicator"):
        make_referee(Other(), "sa")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("schroedinger", "Did you mean 'schrodinger'"),
        ("sa:raeds=5", "Did you mean 'reads'"),
        ("sa:reads=1", "reads=1 is not allowed"),
        ("schrodinger:anneal_ns=nan", "anneal_ns=nan is not allowed"),
        ("hybrid:band=wide", "band=wide is not allowed: it should be a number"),
        ("hybrid:cheap.raeds=5", "Did you mean 'reads'"),
        ("hybrid:cheap=qpu", "is itself costly"),
        ("qpu:token=secret", "Unknown key 'token'"),
        ("sampler", "needs the key 'class'"),
        ("sampler:class=neal.Missing", "class 'Missing' in neal"),
        ("sampler:class=math.pi", "is not a dimod sampler"),
    ],
)
def test_bad_specs_are_refused_by_name(spec, message):
    with pytest.raises(InputError, match=message):
        make_adjudicator(spec, BOARDS["k3"])


def test_every_adjudicator_describes_itself_and_its_keys():
    for name, kind in ADJUDICATORS.items():
        assert kind.name == name
        assert kind.__doc__
        assert all(field.description for field in kind.settings_class.model_fields.values())


def test_a_bounded_cache_forgets_what_was_used_longest_ago():
    cache = BoundedCache(4000)
    for key in "abc":
        cache.put(key, key.upper(), 900)
    cache.get("a")
    cache.put("d", "D", 900)
    assert [cache.get(key) for key in "abcd"] == ["A", None, "C", "D"]
    cache.put("e", "E", 4001)
    assert [cache.get(key) for key in "acde"] == ["A", "C", "D", None]
