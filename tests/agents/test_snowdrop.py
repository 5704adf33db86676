import subprocess
import sys

import numpy as np
import pytest
from snowdrop_adjudicators import Adjudicator, SimulatedAnnealingAdjudicator
from snowdrop_tangled_game_engine import Game, GameAgentBase, GraphProperties, LocalGamePlayer

import tangled_search as ts

DIAMOND = 20
RESIGNING_ENGINE = r"import sys; [print('= ' + 'resign' * ('genmove' in line) + '\n') for line in sys.stdin]"


class Last(GameAgentBase):
    """Plays the last legal move, through the engine's own checks."""

    def make_move(self, game):
        assert game.is_my_turn(self.id)
        known = GraphProperties().graph_database[game.graph_id]
        assert [edge.vertices for edge in game.edges] == known["edge_list"]
        assert (game.get_player_node(1), game.get_player_node(2)) == (known["player1_node"], known["player2_node"])
        move = game.get_legal_moves(self.id)[-2]
        game.make_move(self.id, *move)
        return move


def new_game(number=DIAMOND):
    graph, game = GraphProperties().graph_database[number], Game()
    owners = graph["player1_node"], graph["player2_node"]
    game.create_game(graph["num_nodes"], list(graph["edge_list"]), graph_id=number, vertex_ownership=owners)
    return game


def test_a_snowdrop_agent_plays_in_matches_audits_and_exploits():
    assert [each.move for each in ts.analyze(Last, ["00000", "00002"], game="diamond").results] == [
        "2-3:purple",
        "1-3:purple",
    ]
    match = ts.duel(Last("last"), "perfect", game="diamond", games=40, opening_plies=0)
    assert match.wins == 0 < match.losses
    assert ts.audit(Last, game="diamond", positions=100).errors > 0
    assert "beaten" in {seat.verdict for seat in ts.exploit(Last, game="diamond").verdicts.values()}


@pytest.mark.parametrize(
    ("answer", "shown"), [((1, 0, 0), "QUIT"), (None, "None"), ((0, -1, 2), r"\(0, -1, 2\)"), ((0, 0, 2), "0-1:green")]
)
def test_quitting_or_an_illegal_move_stops_the_run(answer, shown):
    class Stubborn(GameAgentBase):
        def make_move(self, game):
            return answer

    with pytest.raises(ts.AgentError, match=f"Stubborn played the illegal move {shown} in 10000"):
        ts.analyze(Stubborn, "10000", game="diamond")


def test_a_snowdrop_agent_is_refused_a_game_that_it_cannot_know():
    with pytest.raises(ts.InputError, match="only Tangled with fixed owners"):
        ts.duel(Last, "random", game="k4:vertices=free")


@pytest.mark.parametrize("seat", ["red", "blue"])
def test_our_perfect_agent_never_loses_in_snowdrops_own_player(seat):
    ours, other, judge = (
        ts.snowdrop_agent("perfect"),
        ts.snowdrop_agent("random"),
        ts.snowdrop_adjudicator("schrodinger"),
    )
    assert isinstance(ours, GameAgentBase)
    players = (ours, other) if seat == "red" else (other, ours)
    finals = [LocalGamePlayer(*players, new_game()).play_game() for _ in range(20)]
    assert {judge.adjudicate(final)["winner"] for final in finals} == {seat, "draw"}
    assert len({str(final["edges"]) for final in finals}) > 10


def test_two_agents_with_one_spec_play_a_board_that_has_no_name():
    game = Game()
    game.create_game(4, [(0, 1), (1, 2), (2, 3)], vertex_ownership=(1, 3))
    final = LocalGamePlayer(ts.snowdrop_agent("random"), ts.snowdrop_agent("random"), game).play_game()
    assert final["turn_count"] == 3
    final["edges"] = [(0, 1, 2), (1, 2, 2), (2, 3, 1)]
    assert ts.snowdrop_adjudicator("schrodinger").adjudicate(final)["score"] == pytest.approx(2, abs=0.02)


def test_an_engine_that_resigns_quits_snowdrops_game():
    ours = ts.snowdrop_agent({"name": "gtp", "command": [sys.executable, "-uc", RESIGNING_ENGINE]})
    try:
        assert ours.make_move(new_game()) == (Game.MoveType.QUIT.value, 0, 0)
    finally:
        for agent in ours._agents.values():
            agent.close()


def test_there_and_back_is_the_same_agent():
    assert ts.audit(ts.snowdrop_agent("perfect"), game="diamond", positions=100).errors == 0


def test_our_adjudicator_stands_in_for_snowdrops():
    ours, theirs = ts.snowdrop_adjudicator("sa-exact"), SimulatedAnnealingAdjudicator()
    assert isinstance(ours, Adjudicator)
    for adjudicator in (ours, theirs):
        adjudicator.setup(epsilon=0.25, num_reads=20_000)
    state = new_game().get_game_state()
    for colours in ((1, 2, 2, 2, 3), (2, 3, 1, 1, 1), (3, 3, 1, 2, 2)):
        state["edges"] = [(*edge[:2], colour) for edge, colour in zip(state["edges"], colours, strict=True)]
        found, expected = ours.adjudicate(state), theirs.adjudicate(state)
        assert found.keys() == expected.keys()
        assert (found["winner"], found["parameters"]["epsilon"]) == (expected["winner"], 0.25)
        for key in ("score", "influence_vector", "correlation_matrix"):
            np.testing.assert_allclose(found[key], expected[key], atol=0.12)
    with pytest.raises(ts.InputError, match="Did you mean 'epsilon'"):
        ours.setup(epsilom=1)


def test_snowdrop_is_not_imported_until_it_is_used():
    code = (
        "import sys, tangled_search.tangled.snowdrop.api; print([m for m in sys.modules if m.startswith('snowdrop')])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_an_agent_that_remembers_its_game_starts_each_game_and_position_afresh():
    from snowdrop_tangled_game_engine import Game, GameAgentBase

    class Remembering(GameAgentBase):
        def __init__(self, player_id=None, **options):
            super().__init__(player_id)
            self.moves = 0

        def make_move(self, game):
            self.moves += 1
            blank = [number for number, edge in enumerate(game.get_game_state()["edges"]) if not edge[2]]
            return Game.MoveType.EDGE.value, blank[self.moves % len(blank)], 1 + self.moves % 3

    class Fresh(Remembering):
        per_game = True

    first, second = (ts.duel(kind, "random", game="diamond", games=40, positions=30) for kind in (Remembering, Fresh))
    assert (first.by_seat, first.accuracy.error_rates) == (second.by_seat, second.accuracy.error_rates)


def test_a_bot_that_forgets_only_when_a_game_begins_sees_one_game_at_a_time():
    class Bot(GameAgentBase):
        def __init__(self, player_id=None, **options):
            super().__init__(player_id)
            self.closed = set()

        def make_move(self, game):
            edges = game.get_game_state()["edges"]
            coloured = {number for number, edge in enumerate(edges) if edge[2]}
            self.closed = coloured | (self.closed if len(coloured) >= 2 else set())
            return Game.MoveType.EDGE.value, min(set(range(len(edges))) - self.closed), 2

    result = ts.duel(Bot, "random", game="barbell", games=100, opening_plies=0, positions=0)
    assert (result.wins, result.draws, result.losses) == (32, 34, 34)
