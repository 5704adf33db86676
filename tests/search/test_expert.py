"""The expert's search, against the published formulas worked out in plain Python."""

import math
from dataclasses import replace

import numpy as np
import pytest
from brute_force import seeds
from hypothesis import given, strategies as st
from small_games import solved
from toy_game import SlowReferee, ToyGame, ToyRules, toy_game

from tangled_search.games.base import position_streams
from tangled_search.games.referee import Referee
from tangled_search.search.built_in.expert import Expert, policy_bonus
from tangled_search.search.built_in.uct import Uct
from tangled_search.search.leaves import Evaluation
from tangled_search.search.mcts.visit_tree import ROOT
from tangled_search.search.policy_alone import PolicyAlone, move_probabilities
from tangled_search.search.searches import make_search

GUIDED = Expert(0.25, 50.0, False, False, 3.0, 0.5, 0.75)
any_parameters = st.builds(
    Expert,
    exploration=st.sampled_from([0.05, 0.5]),
    rave_equivalence=st.sampled_from([0.0, 20.0, 3000.0]),
    unvisited_first=st.booleans(),
    solver=st.booleans(),
    policy_weight=st.sampled_from([0.0, 2.0, 100.0]),
    temperature=st.sampled_from([1e-6, 0.1, 1.0]),
    value_weight=st.sampled_from([0.0, 0.75]),
    expansion_threshold=st.integers(0, 2),
)


def arbitrary_network(game):
    """Whole-number weights, so that a row's estimates cannot depend on how a batch is summed."""
    weights = np.random.default_rng(0).integers(-2, 3, (game.feature_count, game.action_count + 1)).astype(np.float32)

    def evaluate(states):
        outputs = game.encode(states) @ weights / 4
        return Evaluation(outputs[:, 1:], np.clip(outputs[:, 0], -1, 1))

    return evaluate


def decide(search, states, budget, seed=0):
    return search.decide(states, seeds(len(states), seed), budget)


def simulations(search, state, count):
    """After each simulation: the root, its children in the order of their moves, and the moves played and by whom."""
    search.traits = replace(search.traits, records_moves=True)
    forest = search.plant(state[None], position_streams(state[None], seeds(1)), count)
    nodes, histories = forest.trees.nodes[0], forest.histories
    for budget in range(1, count + 1):
        forest.grow(budget)
        children = np.sort(nodes[ROOT + 1 : ROOT + 1 + nodes[ROOT]["child_count"]], order="move")
        length = histories.lengths[0]
        yield nodes[ROOT].copy(), children, histories.moves[0, :length].tolist(), histories.signs[0, :length].tolist()


def published_bounds(root, children, parameters):
    """The bound of each move, with every mean as the mover's reward on [0, 1]."""

    def reward(mean):
        return (1 + float(root["sign"]) * float(mean)) / 2

    def uct(mean, visits, total):
        return reward(mean) + parameters.exploration * math.sqrt(math.log(total) / visits)

    beta = math.sqrt(parameters.rave_equivalence / (3 * root["visits"] + parameters.rave_equivalence))
    for child in children:
        bound = (1 - beta) * uct(child["mean"], child["visits"], root["visits"])
        if beta:
            bound += beta * uct(child["rave_mean"], child["rave_visits"], children["rave_visits"].sum())
        bound += parameters.policy_weight * child["prior"] / (child["visits"] + 1)
        yield bound + parameters.value_weight * reward(child["network_mean"])


def test_the_bonus_is_the_weighted_prior_over_one_more_than_the_visits():
    assert policy_bonus(100, 0.2, 9) == 2


@pytest.mark.parametrize("opening", [[], [3]], ids=["first player", "second player"])
@pytest.mark.parametrize("rave_equivalence", [0.0, 50.0])
def test_each_simulation_takes_the_largest_published_bound(opening, rave_equivalence):
    game = toy_game()
    state = game.play(game.starts(1), opening)[0] if opening else game.start()
    parameters = GUIDED._replace(unvisited_first=True, rave_equivalence=rave_equivalence, exploration=0.6)
    steps = list(simulations(make_search(parameters, Referee(game), arbitrary_network(game)), state, 300))
    branching = len(steps[0][1])
    assert (steps[branching][1]["visits"] == 1).all()
    taken = set()
    for (root, children, _, _), (_, _, moves, _) in zip(steps[branching:], steps[branching + 1 :], strict=False):
        bounds = dict(zip(children["move"].tolist(), published_bounds(root, children, parameters), strict=True))
        assert bounds[moves[0]] == pytest.approx(max(bounds.values()), abs=1e-5)
        taken.add(moves[0])
    assert len(taken) > 2


@pytest.mark.parametrize("name", ["toy", "diamond"])
def test_with_no_weight_on_the_network_it_replays_plain_uct(name):
    referee, exact = solved(name)
    states = exact.open_states[::5]
    expert = decide(make_search(Expert(0.25), referee, arbitrary_network(referee.game)), states, 200)
    for column, plain in zip(expert, decide(make_search(Uct(0.25), referee), states, 200), strict=True):
        np.testing.assert_array_equal(column, plain)


def test_doubling_the_constants_with_the_rewards_changes_no_visit():
    def visits(scale, constants_scale):
        game = ToyGame()
        game.rules = ToyRules(game.rules.worths * scale, True)  # Small enough that no result is clipped.
        parameters = GUIDED._replace(exploration=constants_scale, policy_weight=4 * constants_scale, value_weight=0.0)
        return decide(
            make_search(parameters, Referee(game), arbitrary_network(game)), game.starts(1), 500
        ).visits.tolist()

    assert visits(0.25, 0.25) == visits(0.5, 0.5) != visits(0.5, 0.25)


@pytest.mark.parametrize("name", ["toy", "diamond"])
@pytest.mark.parametrize("seat", [0, 1])
def test_rave_credits_the_movers_own_later_moves_once_each(name, seat):
    """A move counts for whoever made it first, which matters for the toy's pass. In Tangled it has a colour."""
    referee, _ = solved(name)
    game = referee.game
    state = game.play(game.starts(1), [0])[0] if seat else game.start()
    credited = {move: [] for move in np.flatnonzero(game.legal(state[None])[0]).tolist()}
    for _, children, moves, signs in simulations(make_search(GUIDED.unguided(), referee), state, 60):
        position, first_movers = state[None], {}
        for move, sign in zip(moves, signs, strict=True):
            assert sign == game.signs(position)[0]
            first_movers.setdefault(move, game.movers(position)[0])
            position = game.play(position, [move])
        assert game.is_over(position)[0]
        for move in credited:
            if first_movers.get(move) == seat:
                credited[move].append(referee.outcomes(position).results[0])
        assert children["rave_visits"].tolist() == [len(results) for results in credited.values()]
    np.testing.assert_allclose(children["rave_mean"], [np.mean(results) for results in credited.values()], atol=1e-5)


@pytest.mark.parametrize("temperature", [1e-6, 0.1, 1.0])
def test_temperature_shapes_the_priors_and_never_the_target(temperature):
    referee, exact = solved("toy")
    network, states = arbitrary_network(referee.game), exact.open_states
    decisions = decide(make_search(GUIDED._replace(temperature=temperature), referee, network), states, 50)
    legal = referee.game.legal(states)
    logits = np.where(legal, network(states).logits, -np.inf)
    weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature)
    np.testing.assert_allclose(np.nan_to_num(decisions.priors), weights / weights.sum(axis=1)[:, None], atol=1e-5)
    np.testing.assert_allclose(decisions.policies, decisions.visits / 49, rtol=1e-6)
    assert not decisions.visits[~legal].any()


@given(parameters=any_parameters, budget=st.integers(1, 40), row=st.integers(0, 7))
def test_a_search_keeps_its_budget_and_ignores_its_company_and_its_waits(parameters, budget, row):
    referee, exact = solved("toy")
    network, states = arbitrary_network(referee.game), exact.open_states[budget::9][:8]
    together = decide(make_search(parameters, referee, network), states, budget)
    assert referee.game.legal(states)[range(8), together.moves].all()
    assert (together.evaluations <= budget if parameters.solver else together.evaluations == budget).all()
    slow = decide(make_search(parameters, SlowReferee(toy_game()), network), states, budget)
    alone = decide(make_search(parameters, referee, network), states[[row]], budget)
    for column, slow_column, alone_column in zip(together, slow, alone, strict=True):
        np.testing.assert_array_equal(slow_column, column)
        np.testing.assert_array_equal(alone_column[0], column[row])


def test_the_network_is_asked_only_about_leaves_past_the_threshold():
    game, asked = toy_game(), []

    def network(states):
        asked.append(len(states))
        return arbitrary_network(game)(states)

    def calls(threshold):
        asked.clear()
        parameters = GUIDED._replace(unvisited_first=True, expansion_threshold=threshold)
        decide(make_search(parameters, Referee(game), network), game.starts(1), 8)
        return sum(asked)

    # The root, one visit to each of its six children, and a second visit to one of them.
    assert [calls(0), calls(1), calls(2)] == [8, 2, 1]


@pytest.mark.parametrize("name", ["toy", "diamond"])
def test_true_values_help_and_false_ones_harm_in_both_seats(name):
    referee, exact = solved(name)
    states = exact.open_states

    def regrets(factor, value_weight):
        search = make_search(GUIDED._replace(value_weight=value_weight), referee, exact.evaluator(factor))
        return np.bincount(referee.game.movers(states), exact.regrets(states, decide(search, states, 20).moves))

    assert (regrets(1.0, 4.0) < regrets(1.0, 0.0)).all()
    assert (regrets(1.0, 0.0) < regrets(-1.0, 4.0)).all()


def test_proofs_overrule_a_network_that_lies():
    referee, exact = solved("diamond")
    states = exact.open_states
    decisions = decide(make_search(GUIDED._replace(solver=True), referee, exact.evaluator(-1.0)), states, 200)
    proven = decisions.evaluations < 200
    assert proven.mean() > 0.5
    np.testing.assert_array_equal(decisions.values[proven], exact.values(states[proven]))
    assert not exact.regrets(states, decisions.moves)[proven].any()


def test_a_policy_alone_plays_its_favourite_legal_move():
    referee, exact = solved("toy")
    network, states = arbitrary_network(referee.game), exact.open_states
    decisions = decide(PolicyAlone(referee, network, with_value=False), states, 1)
    logits, legal = network(states).logits, referee.game.legal(states)
    assert not legal[range(len(states)), logits.argmax(axis=1)].all()
    np.testing.assert_array_equal(decisions.moves, np.where(legal, logits, -np.inf).argmax(axis=1))
    assert (decisions.evaluations == 1).all()
    assert np.isnan(decisions.values).all()


@given(temperature=st.sampled_from([1e-6, 0.01, 1.0, 1e6]), scale=st.sampled_from([0.0, 1.0, 1e6]))
def test_probabilities_stay_finite_and_legal(temperature, scale):
    logits, legal = scale * np.array([[9, 1, 1, -1]], np.float32), np.array([[False, True, True, True]])
    (probabilities,) = move_probabilities(logits, legal, temperature)
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities[0] == 0 and probabilities[1] == probabilities[2] >= probabilities[3]
