"""A user's rule on each kind of tree, against searches that are written out in plain Python."""

import math
import runpy
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from brute_force import seeds
from small_games import hashed_evaluator, oracle, referee

import tangled_search as ts
from tangled_search.games.base import position_streams
from tangled_search.search.built_in.puct import Puct
from tangled_search.search.policy_alone import move_probabilities
from tangled_search.search.rule_search import RootNoise, Setting, Worth
from tangled_search.search.searches import make_search

EXAMPLE = Path(__file__).parents[2] / "agents" / "implicit_minimax.py"
ImplicitMinimax = runpy.run_path(str(EXAMPLE))["ImplicitMinimax"]
GAME = "slow-toy"  # Passes, fractional results, and a referee that kernels must wait for.


def some_states(count=12):
    return np.random.default_rng(0).permutation(oracle(GAME).open_states)[:count]


def decide(rule, states, budget, evaluator=None, **setting):
    judge = referee(GAME)
    search = make_search(rule, judge, evaluator or hashed_evaluator(judge.game), Setting(**setting))
    return search.decide(states, seeds(len(states)), budget)


def textbook_visits(root, alpha, budget):
    """Implicit minimax, with every minimax value computed afresh from the whole tree."""
    judge = referee(GAME)
    game, evaluate = judge.game, hashed_evaluator(judge.game)

    def minimax(node):
        below = [node["sign"] * minimax(child) for child in node.get("children", {}).values() if child["n"]]
        return node["sign"] * max(below) if below else node["own"]

    def simulate(node, state):
        if game.is_over(state)[0]:
            value = node["own"] = judge.outcomes(state).results[0]
        elif not node["n"]:
            logits, values = evaluate(state)
            priors = move_probabilities(logits, game.legal(state))[0]
            node["children"] = {move: {"prior": priors[move], "n": 0, "sum": 0.0} for move in np.flatnonzero(priors)}
            value, node["own"], node["sign"] = float(values[0]), float(values[0]), game.signs(state)[0]
        else:
            reach = 2 * (math.log((node["n"] + 19653) / 19652) + 0.7) * math.sqrt(node["n"])

            def bound(move):
                child = node["children"][move]
                valued = child if child["n"] else node
                worth = (1 - alpha) * valued["sum"] / valued["n"] + alpha * minimax(valued)
                return node["sign"] * worth + reach * child["prior"] / (1 + child["n"])

            move = max(node["children"], key=bound)
            value = simulate(node["children"][move], game.play(state, [move]))
        node["n"] += 1
        node["sum"] += value
        return value

    tree = {"n": 0, "sum": 0.0}
    for _ in range(budget):
        simulate(tree, root[None])
    return [tree["children"].get(move, {"n": 0})["n"] for move in range(game.action_count)]


def test_the_example_is_short():
    assert len(EXAMPLE.read_text().splitlines()) < 80


@pytest.mark.parametrize("alpha", [0.4, 1.0])
def test_the_example_is_implicit_minimax(alpha):
    states = some_states()
    visits = decide(ImplicitMinimax(alpha), states, 60).visits.tolist()
    assert visits == [textbook_visits(state, alpha, 60) for state in states]
    assert visits != decide(ImplicitMinimax(0.0), states, 60).visits.tolist()


@pytest.mark.parametrize("leaves_at_once", [1, 4])
def test_with_no_weight_on_minimax_the_example_is_puct(leaves_at_once):
    found = [
        decide(rule, some_states(60), 100, leaves_at_once=leaves_at_once)
        for rule in (ImplicitMinimax(0.0), Puct(0.7, True))
    ]
    np.testing.assert_equal(*map(tuple, found))


def test_a_visit_tree_gives_tree_learning_the_positions_that_it_searched_on_the_networks_scale():
    judge, exact = referee(GAME), oracle(GAME)
    search = make_search(ImplicitMinimax(), judge, exact.evaluator(), Setting(worth=Worth(3.0)))
    roots = some_states(40)
    forest = search.plant(roots, position_streams(roots, seeds(40)), 50)
    forest.grow(50)
    states, values = forest.table()
    over = judge.game.is_over(states)
    assert over.sum() > 20
    assert values[over] == pytest.approx(3 * exact.values(states[over]))
    assert dict(zip(map(bytes, states), values, strict=True)).keys() >= set(map(bytes, roots))


def test_a_network_with_no_policy_gives_even_priors_and_favours_no_move():
    game = referee(GAME).game
    states = game.starts(600)
    search = make_search(ImplicitMinimax(), referee(GAME), hashed_evaluator(game), Setting(has_policy=False))
    found = search.decide(states, np.arange(600, dtype=np.uint64), 2)
    legal = game.legal(states)[0]
    assert found.priors[:, legal] == pytest.approx(1 / legal.sum())
    assert found.visits.mean(axis=0)[legal] == pytest.approx(1 / legal.sum(), abs=0.06)


@ts.search.Traits(leaves="children", reads_policy=True, node_fields={"expansions": 0})
class Counting(NamedTuple):
    """Selects by prior, and reports through `weigh` how many expansions lie below each child."""

    stubborn: bool = False

    def select(self, node, children, step):
        best = 0 if self.stubborn else node.best_open
        for index in range(len(children)):
            child = children[index]
            if not (self.stubborn or child.solved) and child.prior > children[best].prior:
                best = index
        return best

    def back_up(self, node, children, step):
        node.expansions += 1

    def weigh(self, node, children, weights):
        for index in range(len(children)):
            weights[index] = children[index].expansions


class TestBestFirst:
    def test_any_selection_proves_the_true_values_and_teaches_a_best_move(self):
        exact = oracle(GAME)
        states = exact.open_states[::7]
        found = decide(Counting(), states, 20_000)
        assert found.values.tolist() == exact.values(states).tolist()
        assert not exact.regrets(states, found.moves).any()
        assert (found.policies[np.arange(len(states)), found.moves] == 1).all()

    def test_priors_are_the_policy_and_cost_a_leaf_and_take_noise(self):
        game, states = referee(GAME).game, some_states()
        legal, found = game.legal(states), decide(Counting(), states, 1)
        priors = move_probabilities(hashed_evaluator(game)(states).logits, legal)
        assert found.priors[legal] == pytest.approx(priors[legal], abs=1e-5)
        assert found.evaluations.tolist() == (legal.sum(axis=1) + 1).tolist()
        noisy = decide(Counting(), states, 1, noise=RootNoise(np.random.default_rng(0), 1.0, 0.5)).priors
        assert np.nansum(noisy, axis=1) == pytest.approx(1, abs=1e-5)
        assert (noisy[legal] >= priors[legal] / 2 - 1e-5).all()
        assert noisy[legal] != pytest.approx(priors[legal], abs=0.05)

    def test_a_rules_own_fields_travel_up_to_the_parent(self):
        found = decide(Counting(), referee(GAME).game.starts(1), 30)
        assert found.visits.sum() > 2
        assert found.policies == pytest.approx(found.visits / found.visits.sum())

    def test_a_rule_that_keeps_to_a_solved_child_still_ends(self):
        assert decide(Counting(stubborn=True), referee(GAME).game.starts(1), 500).evaluations[0] >= 500


class Careless(NamedTuple):
    """Dirties its scratch, and weighs only the moves that it has visited."""

    def select(self, node, children, step):
        step.scratch[:] = 1.0
        return len(step.scratch) - 1

    def weigh(self, node, children, weights):
        for index in range(len(children)):
            if children[index].visits:
                weights[index] = 1.0


def test_scratch_has_a_place_for_each_child_and_weights_start_as_zeros():
    found = decide(Careless(), some_states(60), 2)
    assert found.policies.tolist() == found.visits.tolist()


@pytest.mark.parametrize("worth", [Worth(), Worth(1, 0, 0.1), Worth(0, 0, 0.1), Worth(1.1, 0.1)])
def test_on_each_scale_every_loss_counts_as_one_and_a_draw_does_not(worth):
    rules = SimpleNamespace(moves_played=lambda plies: plies)
    assert max(worth.of(rules, plies, -1, -1) for plies in range(11)) <= worth.mildest_loss(10) < 0


@ts.inline
def visits_past_the_end(children):
    return children[len(children)].visits


class Faulty(NamedTuple):
    fault: int

    def select(self, node, children, step):
        if self.fault == 0:
            return len(children)
        if self.fault == 1:
            return -1
        if self.fault == 2:
            return children[10**9].visits
        if self.fault == 3:
            raise ValueError("my own")
        return visits_past_the_end(children) if self.fault == 7 else 0

    def is_solved(self, node):
        return self.fault == 8

    def choose(self, node, children, step):
        return 99 if self.fault == 4 else ts.search.USUAL_CHOICE

    def weigh(self, node, children, weights):
        for index in range(len(children)):
            weights[index] = -1.0 if self.fault == 5 else 1.0

    def value_of(self, node):
        return math.nan if self.fault == 6 else node.mean


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        *enumerate(
            [
                "Faulty.select picked child 6, which does not exist. .* from 0 to 5",
                "Faulty.select picked child -1,",
                "The rule Faulty failed with IndexError",
                "The rule Faulty failed with ValueError: my own",
                "Faulty.choose picked child 99,",
                "Faulty.weigh wrote a weight that is negative",
                "Faulty gave a node a value that is not finite",
                "The rule Faulty failed with IndexError",
                "Faulty failed with ValueError: is_solved is true of a node that has never been visited",
            ]
        )
    ],
)
def test_a_fault_in_a_rule_names_it(fault, message):
    with pytest.raises(ts.TangledSearchError, match=message):
        decide(Faulty(fault), referee(GAME).game.starts(1), 5)


class Allocates(NamedTuple):
    def select(self, node, children, step):
        return len(np.zeros(3))


class Misspells(NamedTuple):
    def select(self, node, children, step):
        return node.vists


class MayReturnNothing(NamedTuple):
    def select(self, node, children, step):
        if node.visits:
            return 0
        return None


class ReturnsFraction(NamedTuple):
    def select(self, node, children, step):
        return node.mean


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Allocates, r"Allocates.select does not compile: it allocates.*np.zeros"),
        (MayReturnNothing, r"MayReturnNothing.select does not compile: .* never None"),
        (Misspells, r"Misspells.select does not compile: a node has no field vists"),
        (ReturnsFraction, r"ReturnsFraction.select does not compile: select and choose should return .* not float64"),
    ],
)
def test_a_rule_that_does_not_compile_gets_one_line_that_names_it(kind, message):
    with pytest.raises(ts.InputError, match=message) as caught:
        decide(kind(), referee(GAME).game.starts(1), 5)
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < 500
