from types import SimpleNamespace

import numpy as np
import pytest
from brute_force import seeds
from small_games import oracle, referee

from tangled_search.search.built_in.minimax import Minimax
from tangled_search.search.leaves import Evaluation
from tangled_search.search.minimax import tree as minimax_tree
from tangled_search.search.rule_search import Setting, Worth
from tangled_search.search.searches import make_search


def search(name, evaluator, *, descend, completion=True, weights=(1.0, 0.0, 0.0), safe=False):
    setting = Setting(worth=Worth(*weights), descend=descend, completion=completion)
    return make_search(Minimax(safe), referee(name), evaluator, setting)


def grown(searcher, states, budget):
    forest = searcher.plant(states, np.arange(len(states), dtype=np.uint64)[:, None], budget)
    forest.grow(budget)
    return forest


def roots(forest):
    return forest.trees.nodes[np.arange(len(forest.trees.nodes)), forest.trees.headers["root"]]


BEST, SAFE = False, True


def ranked_first(safe, sign, *edges):
    """Each edge is (completion, value, visits, solved), for the mover."""
    table = np.zeros(len(edges), list(minimax_tree.EDGE_FIELDS)).view(np.recarray)
    node = np.zeros(1, list(minimax_tree.NODE_FIELDS)).view(np.recarray)[0]
    table.completion, table.value, table.visits, table.solved = np.transpose(edges) * [[sign], [sign], [1], [1]]
    node.sign = sign
    minimax_tree.back_up(node, table)
    if safe:
        return Minimax(safe).choose(node, table, SimpleNamespace(depth=0)), node
    return minimax_tree.best_edge(node, table), node


def test_exploration_adds_ucts_bonus_and_never_selects_a_solved_move():
    rng = np.random.default_rng(0)
    for _ in range(200):
        table = np.zeros(5, list(minimax_tree.EDGE_FIELDS)).view(np.recarray)
        table.value, table.visits, table.solved = rng.uniform(-1, 1, 5), rng.integers(30, size=5), rng.random(5) < 0.3
        table.solved[0], sign = False, rng.choice([-1, 1])
        bounds = sign * table.value + 0.7 * np.sqrt(np.log(1 + table.visits.sum()) / (1 + table.visits))
        chosen = Minimax(exploration=0.7).select(SimpleNamespace(sign=sign, best_open=0), table, None)
        assert chosen == np.where(table.solved, -np.inf, bounds).argmax()


def test_one_iteration_of_descent_ends_at_a_finished_game_but_minimax_expands_one_position():
    game, evaluator = referee("diamond").game, oracle("diamond").evaluator()
    states, _ = grown(search("diamond", evaluator, descend=True), game.starts(1), 1).table()
    assert sorted(game.moves_played(states)) == [0, 1, 2, 3, 4, 5, 5, 5]
    forest = grown(search("diamond", evaluator, descend=False), game.starts(1), 1)
    assert (len(forest.table()[0]), forest.decisions().evaluations[0]) == (1, 15)


@pytest.mark.parametrize("name", ["diamond", "toy", "slow-toy"])
@pytest.mark.parametrize("descend", [True, False])
@pytest.mark.parametrize("factor", [-1.0, 0.0, 5.0])
def test_run_to_completion_it_is_exact_everywhere_whatever_the_network_says(name, descend, factor):
    exact = oracle(name)
    forest = grown(search(name, exact.evaluator(factor), descend=descend), exact.open_states, 6000)
    assert roots(forest)["solved"].all()
    assert forest.decisions().values.tolist() == exact.values(exact.open_states).tolist()
    assert not exact.regrets(exact.open_states, forest.decisions().moves).any()


def test_under_the_score_heuristic_the_completion_is_still_the_true_result():
    exact = oracle("diamond")
    forest = grown(
        search("diamond", exact.evaluator(-3), descend=True, weights=(0.0, 0.0, 1.0)), exact.open_states, 6000
    )
    assert roots(forest)["completion"].tolist() == exact.values(exact.open_states).tolist()
    assert np.abs(roots(forest)["value"]).max() > 1.5


def test_without_completion_a_stalled_search_still_ends_and_proves_nothing():
    exact = oracle("k3")
    forest = grown(search("k3", exact.evaluator(-1), descend=True, completion=False), exact.open_states, 300)
    assert not roots(forest)["solved"].any()
    assert (forest.decisions().evaluations >= 300).all()


@pytest.mark.parametrize("sign", [1, -1])
class TestRanking:
    def test_a_proven_draw_beside_an_open_move_leaves_the_node_open(self, sign):
        assert not ranked_first(BEST, sign, (0, 0, 1, True), (0, -0.5, 0, False))[1].solved
        assert ranked_first(BEST, sign, (0, 0, 1, True), (-1, -1, 0, True))[1].solved

    def test_a_proven_win_outranks_any_value(self, sign):
        best, node = ranked_first(BEST, sign, (0, 5, 9, False), (1, 1, 0, True))
        assert (best, node.completion, node.solved) == (1, sign, True)

    def test_between_equals_the_search_takes_the_less_selected_and_the_move_the_more(self, sign):
        edges = (0, 0.5, 3, False), (0, 0.5, 1, False), (0, 0.9, 0, True)
        assert ranked_first(BEST, sign, *edges)[1].best_open == 1
        assert ranked_first(BEST, sign, *edges[:2])[0] == 0

    def test_as_published_the_safe_move_prefers_a_well_searched_bad_move_to_a_proven_draw(self, sign):
        edges = (0, 0, 1, True), (0, -0.8, 7, False), (-1, -1, 9, True)
        assert ranked_first(SAFE, sign, *edges)[0] == 1
        assert ranked_first(BEST, sign, *edges)[0] == 0


def test_the_table_holds_expanded_and_finished_positions_with_their_best_childs_value():
    judge = referee("diamond")
    game = judge.game

    def evaluate(states):
        return Evaluation(np.empty((len(states), 0)), np.float32(0.9 * np.sin(states[:, 0].astype(float))))

    states, values = grown(search("diamond", evaluate, descend=True), game.starts(1), 1).table()
    known = dict(zip(map(bytes, states), values, strict=True))
    assert len(known) == len(states)
    for state, value in zip(states[:, None], values, strict=True):
        if game.is_over(state)[0]:
            assert value == judge.outcomes(state).results[0]
        else:
            children = game.children(state)[2]
            worths = [
                known.get(bytes(child), own) for child, own in zip(children, evaluate(children).values, strict=True)
            ]
            assert value == (max if game.signs(state)[0] > 0 else min)(worths)


def test_the_depth_heuristic_values_a_quicker_win_more():
    game = referee("toy").game
    state = game.starts(1)
    for move in (0, 5):
        state = game.play(state, [move])
    searcher = search("toy", oracle("toy").evaluator(), descend=False, weights=(12 / 11, 1 / 11, 0.0))
    # A second pass ends the game after three of at most eleven moves, three points up.
    assert searcher.decide(state, seeds(1), 1).move_values[0, 5] == pytest.approx(3 / 8 * (11 - 3 + 1) / 11)
