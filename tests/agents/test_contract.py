"""What every agent promises, in both seats."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from brute_force import seeds
from small_games import oracle, referee, tiny_training

import tangled_search as ts
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS, make_agent
from tangled_search.agents.seat import consult
from tangled_search.core.errors import InputError
from tangled_search.games.openings import NO_MOVE

VARIANTS = {
    name: tiny_training(name) if issubclass(kind, LearnedAgent) else f"{name}:"
    for name, kind in AGENTS.items()
    if name != "python" and not kind.is_outside
} | {
    "gumbel": tiny_training("alphazero", search="gumbel"),
    "mlp": tiny_training("descent", network="mlp"),
    "tower": tiny_training("alphazero", 8, network="tower", **{"train.budget": 4}),
    "best": tiny_training("descent", move="best", heuristic="score"),
    "tricky": "perfect:ties=tricky",
}
NO_SEARCH = {"random", "reinforce"}
GAMES = ["diamond", "toy"]
DEFINITIONS = sorted(path for path in (Path(__file__).parents[2] / "agents").rglob("*.toml") if path.stem != "together")


@cache
def agent(variant, game, budget):
    return make_agent(f"{VARIANTS[variant]},budget={budget}", referee(game))


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("variant", VARIANTS)
class TestEveryAgent:
    @pytest.mark.parametrize("budget", [1, 30])
    def test_it_plays_legal_moves_and_lines_within_its_budget(self, variant, game, budget):
        rules, states = referee(game).game, oracle(game).open_states
        decisions = consult(agent(variant, game, budget), states, seeds(len(states)))
        if "perfect" not in VARIANTS[variant]:
            assert decisions.evaluations.max() < budget + rules.max_branching + (budget == 1)
        assert (decisions.lines[:, 0] == decisions.moves).all()
        states = states.copy()
        for moves in decisions.lines.T:
            going = np.flatnonzero(moves != NO_MOVE)
            assert rules.legal(states[going])[np.arange(len(going)), moves[going]].all()
            states[going] = rules.play(states[going], moves[going])

    def test_its_move_depends_on_the_position_and_the_seed_alone(self, variant, game):
        player, states = agent(variant, game, 30), oracle(game).open_states
        together = player.decide(states, seeds(len(states), 5))
        rows = np.random.default_rng(0).permutation(len(states))[:9]
        for part in (rows, rows[:1]):
            apart = player.decide(states[part], seeds(len(part), 5))
            for whole, piece in zip(together, apart, strict=True):
                np.testing.assert_array_equal(whole[part], piece)


@pytest.mark.parametrize("game", ["diamond", "k4"])  # Red moves last on one, and blue on the other.
@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - NO_SEARCH))
def test_an_agent_that_searches_takes_a_win_in_one(variant, game):
    rules, exact = referee(game).game, oracle(game)
    states = exact.open_states[rules.moves_played(exact.open_states) == rules.max_length - 1]
    states = states[rules.signs(states) * exact.values(states) == 1]
    assert len(states) > 20
    assert not exact.regrets(states, agent(variant, game, 300).decide(states, seeds(len(states))).moves).any()


@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - NO_SEARCH - {"gumbel", "tower", "tricky", "perfect"}))
def test_a_timed_agent_plays_and_does_not_claim_to_repeat(variant):
    timed = make_agent(f"{VARIANTS[variant]},seconds=0.002", referee("diamond"))
    assert consult(timed, referee("diamond").game.starts(2), seeds(2)).evaluations.min() > 0
    assert not timed.repeatable


@pytest.mark.parametrize("path", DEFINITIONS, ids=lambda path: path.stem)
def test_each_ready_definition_is_a_valid_spec(path):
    assert make_agent(path, referee("cube")).name in AGENTS


def test_a_repeated_label_is_numbered():
    specs = ["random", "random", "mcts:label=random", "mcts:label=random #2"]
    agents = ts.tournament(specs, game="k3", games=2).agents
    assert [each.label for each in agents] == ["random", "random #2", "random #3", "random #2 #2"]


def test_a_search_tree_that_could_not_fit_is_refused():
    with pytest.raises(InputError, match=r"could need .* GB .* smaller budget"):
        make_agent("mcts:budget=10000000", referee("mutant-c60")).decide(referee("mutant-c60").game.starts(1), seeds(1))


@pytest.mark.parametrize("spec", ["mcts:exploration", "alphazero:exploration", "alphazero:value_scale"])
def test_a_constant_that_would_overflow_in_a_search_is_refused(spec):
    with pytest.raises(InputError, match=spec.partition(":")[2]):
        make_agent(f"{spec}=1e308", referee("k3"))


def test_random_is_uniform():
    game = referee("k3").game
    moves = make_agent("random", referee("k3")).decide(game.starts(9000), np.arange(9000, dtype=np.uint64)).moves
    assert np.bincount(moves) == pytest.approx(1000, abs=110)


def test_perfect_never_errs_and_its_tricky_moves_leave_the_most_ways_to_err():
    exact, game = oracle("diamond"), referee("diamond").game
    states = exact.open_states[game.moves_played(exact.open_states) < 3]

    def traps(after):
        own = game.signs(after)[:, None] * exact.move_values(after)
        return (own < np.nanmax(own, axis=1, keepdims=True)).sum(axis=1)

    chosen = [agent(name, "diamond", 1).decide(states, seeds(len(states))).moves for name in ("perfect", "tricky")]
    assert not any(exact.regrets(states, moves).any() for moves in chosen)
    rows, moves, children = game.children(states)
    most = np.zeros(len(states), int)
    np.maximum.at(most, rows, traps(children) * (exact.regrets(states[rows], moves) == 0))
    assert traps(game.play(states, chosen[1])).tolist() == most.tolist()
    assert traps(game.play(states, chosen[0])).sum() < most.sum()
