import math

import numpy as np
import pytest
from brute_force import seeds
from small_games import oracle, referee

from tangled_search.games.base import position_streams
from tangled_search.search.built_in.puct import Puct
from tangled_search.search.leaves import Evaluation
from tangled_search.search.rule_search import RootNoise, Setting
from tangled_search.search.searches import make_search


def fixed(logits, value=0.0):
    return lambda states: Evaluation(
        np.tile(np.float32(logits), (len(states), 1)), np.full(len(states), value, np.float32)
    )


def hashed(game):
    """Arbitrary estimates that are a fixed function of the position."""

    def evaluate(states):
        streams = position_streams(states, seeds(len(states)))[:, 0]
        draws = np.array([np.random.default_rng(stream).uniform(-1, 1, game.action_count + 1) for stream in streams])
        return Evaluation(np.float32(2 * draws[:, 1:]), np.float32(draws[:, 0]))

    return evaluate


def textbook_visits(judge, evaluate, root, budget):
    """AlphaZero's published pseudocode, with values on [0, 1] for the mover and an unvisited move worth 0."""
    game = judge.game

    def simulate(node, state):
        if game.is_over(state)[0]:
            value = judge.outcomes(state).results[0]
        elif "children" not in node:
            logits, values = evaluate(state)
            moves = np.flatnonzero(game.legal(state)[0])
            priors = np.exp(logits[0, moves]) / np.exp(logits[0, moves]).sum()
            node["children"] = {
                move: {"prior": prior, "n": 0, "sum": 0.0} for move, prior in zip(moves, priors, strict=True)
            }
            value = float(values[0])
        else:
            rate = math.log((node["n"] + 19653) / 19652) + 1.25

            def bound(move):
                child = node["children"][move]
                mean = (1 + game.signs(state)[0] * child["sum"] / child["n"]) / 2 if child["n"] else 0
                return mean + rate * child["prior"] * math.sqrt(node["n"]) / (1 + child["n"])

            move = max(node["children"], key=bound)
            value = simulate(node["children"][move], game.play(state, [move]))
        node["n"] += 1
        node["sum"] += value
        return value

    tree = {"n": 0, "sum": 0.0}
    for _ in range(budget):
        simulate(tree, root[None])
    return [tree["children"].get(move, {"n": 0})["n"] for move in range(game.action_count)]


@pytest.mark.parametrize("name", ["diamond", "toy", "slow-toy"])
def test_visits_equal_the_published_rule_on_its_own_scale(name):
    judge, evaluate = referee(name), hashed(referee(name).game)
    states = np.random.default_rng(0).permutation(oracle(name).open_states)[:12]
    visits = make_search(Puct(), judge, evaluate).decide(states, seeds(12), 60).visits
    assert visits.tolist() == [textbook_visits(judge, evaluate, state, 60) for state in states]


@pytest.mark.parametrize("name", ["k3", "toy"])
def test_both_seats_play_perfectly_given_enough_visits(name):
    judge, exact = referee(name), oracle(name)
    search = make_search(Puct(unvisited_as_parent=True), judge, exact.evaluator())
    moves = search.decide(exact.open_states, seeds(len(exact.open_states)), 1500 if name == "k3" else 400).moves
    assert exact.regrets(exact.open_states, moves).max() <= (0 if name == "k3" else 0.125)
    assert set(judge.game.movers(exact.open_states)) == {0, 1}


def test_the_first_simulation_follows_the_largest_prior():
    judge = referee("k3")
    search = make_search(Puct(), judge, fixed([0, 0, 0, 0, 1, 0, 0, 0, 0]))
    assert search.decide(judge.game.starts(1), seeds(1), 2).visits[0].tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]


def test_an_illegal_move_gets_nothing_however_much_the_network_loves_it():
    judge = referee("k3")
    state = judge.game.parse_state("200")[None]
    decisions = make_search(Puct(), judge, fixed([900, 900, 900, 0, 0, 0, 0, 0, 0], 1.0)).decide(state, seeds(1), 50)
    assert decisions.visits[0, :3].sum() == 0
    assert decisions.priors[0, 3:] == pytest.approx(1 / 6)


def test_noise_falls_on_legal_moves_only_and_differs_between_roots():
    judge = referee("k3")
    states = judge.game.parse_state("220")[None].repeat(2000, axis=0)
    noise = RootNoise(np.random.default_rng(0), concentration=3.0, weight=1.0)
    priors = make_search(Puct(), judge, fixed([0] * 9), Setting(noise=noise)).decide(states, seeds(2000), 5).priors
    assert np.isnan(priors[:, :6]).all()
    assert priors[:, 6:].sum(axis=1) == pytest.approx(1, abs=1e-6)
    # Dirichlet(1, 1, 1) has this variance; noise that was shared, or piled up over the visits, would not.
    assert priors[:, 6:].var(axis=0) == pytest.approx(1 / 18, rel=0.1)
