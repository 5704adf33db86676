"""Alpha-beta with a network's value, and searches that take several leaves from one tree."""

from pathlib import Path

import numpy as np
import pytest
from brute_force import seeds
from small_games import oracle, referee

import tangled_search as ts
from tangled_search import InputError
from tangled_search.agents.registry import make_agent
from tangled_search.games.openings import random_openings
from tangled_search.search.built_in.expert import Expert
from tangled_search.search.built_in.puct import Puct
from tangled_search.search.rule_search import Setting
from tangled_search.search.searches import make_search

SAMPLES = Path(__file__).parents[1] / "samples"
HEX = "hex:size=5"


def minimax(judge, model, states, depth):
    """A win is worth more than any estimate."""
    game, values = judge.game, np.empty(len(states))
    over = game.is_over(states)
    results = judge.outcomes(states[over]).results
    values[over] = np.where(abs(results) == 1, 100 * results, results)
    if not over.all():
        open_states = states[~over]
        if depth:
            rows, _, children = game.children(open_states)
            signs, best = game.signs(open_states), np.full(len(open_states), -np.inf)
            np.maximum.at(best, rows, signs[rows] * minimax(judge, model, children, depth - 1))
        values[~over] = signs * best if depth else model.evaluate(open_states).values
    return values


@pytest.mark.parametrize(
    ("name", "spec"), [(HEX, "descent:heuristic=score"), (HEX, "alphazero"), ("toy", "alphazero:network=mlp")]
)
def test_alphabeta_plays_the_minimax_move_of_any_learners_values(name, spec, tmp_path):
    judge = referee(name)
    ts.train(spec, game=judge.game, games=8, measures=0, out=tmp_path, workers=1)
    model, game = ts.load_model(tmp_path, game=judge.game), judge.game
    states = random_openings(game, np.full(12, 12 if name == HEX else 1), seeds(12))[0]
    agent = make_agent(f"alphabeta:model={tmp_path},depth=3,budget=100000", judge)
    chosen = game.play(states, agent.decide(states, seeds(12)).moves)
    np.testing.assert_allclose(minimax(judge, model, chosen, 2), minimax(judge, model, states, 3), atol=1e-6)
    assert agent.model_source.games == 8 and "model" not in agent.identity


def test_alphabeta_refuses_a_model_with_no_value_and_keys_of_playouts(tmp_path):
    ts.train("exit:value_head=false", game=HEX, games=0, measures=0, out=tmp_path)
    for keys, message in [
        ("", "learned no value.*value_head=false"),
        (",playouts=4", "playouts cannot apply"),
        (",terminal=score", "not in points"),
    ]:
        with pytest.raises(InputError, match=message):
            make_agent(f"alphabeta:model={tmp_path}{keys}", referee(HEX))
    with pytest.raises(InputError, match="made for another game"):
        make_agent(f"alphabeta:model={tmp_path}", referee("hex:size=4"))


def test_a_duel_with_one_model_is_not_taken_up_with_another(tmp_path):
    options = {"game": "k3", "games": 2, "out": tmp_path}
    ts.duel(f"alphabeta:model={SAMPLES / 'patterns-1'},label=a", "random", **options)
    for other in (f"alphabeta:model={SAMPLES / 'train-1'},label=a", "alphabeta:ordering_depth=10000,label=a"):
        with pytest.raises(InputError, match="weights"):
            ts.duel(other, "random", **options)


SEARCHES = {
    "puct": lambda judge, evaluate, leaves: make_search(
        Puct(0.7, True), judge, evaluate, Setting(leaves_at_once=leaves)
    ),
    "expert": lambda judge, evaluate, leaves: make_search(
        Expert(0.25, 50.0, False, True, 3.0, 1.0, 1.5), judge, evaluate, Setting(leaves_at_once=leaves)
    ),
}


@pytest.mark.parametrize("search", SEARCHES)
def test_one_tree_fills_a_call_and_its_visits_add_up(search):
    agent, calls = make_agent("alphazero", referee(HEX)).for_timing(), []

    def evaluate(states):
        calls.append(len(states))
        return agent.evaluator(states)

    found = SEARCHES[search](referee(HEX), evaluate, 8).decide(agent.game.starts(1), seeds(1), 200)
    assert (found.evaluations[0], found.visits.sum(), sum(calls), max(calls)) == (200, 199, 200, 8)
    assert len(calls) < 40
    assert found.priors.sum() == pytest.approx(1, abs=1e-5)
    if search == "puct":  # No virtual loss is left behind.
        own = agent.evaluator(agent.game.starts(1)).values[0]
        assert 200 * found.values[0] == pytest.approx(own + np.nansum(found.visits * found.move_values), abs=1e-3)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("name", ["diamond", "slow-toy"])
def test_with_several_leaves_at_once_true_values_still_give_true_moves_in_any_batch(search, name):
    exact = oracle(name)
    states = exact.open_states[:: len(exact.open_states) // 40]
    tree_search = SEARCHES[search](referee(name), exact.evaluator(), 4)
    found = tree_search.decide(states, seeds(len(states)), 600)
    assert (exact.regrets(states, found.moves) > 0).mean() < 0.05
    alone = tree_search.decide(states[:1], seeds(len(states))[:1], 600)
    assert alone.visits[0].tolist() == found.visits[0].tolist()


def test_a_budget_takes_one_leaf_at_a_time_unless_asked_and_a_clock_takes_several():
    def agent(keys):
        return make_agent(f"alphazero:network=mlp,{keys}", referee("k3")).for_timing()

    assert [agent(keys).search().leaves_at_once for keys in ("budget=9", "seconds=1", "leaves_at_once=3")] == [1, 8, 3]
    assert agent("budget=9").identity["leaves_at_once"] is None
    with pytest.raises(InputError, match="cannot take leaves_at_once"):
        agent("search=gumbel,leaves_at_once=2")
    with pytest.raises(InputError, match="no use for leaves_at_once"):
        agent("search=none,leaves_at_once=2")
