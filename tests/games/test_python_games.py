"""Games whose rules are plain Python: OpenSpiel's, and a user's own."""

from functools import cache

import numpy as np
import pyspiel
import pytest

import tangled_search as ts
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game


class Pile(ts.PythonGame):
    """Take one to three, and win by taking the last. A position is the pile and the mover."""

    action_count = 3

    def __init__(self, size: int = 9, fault: str = ""):
        self.size, self.fault, self.max_length = size, fault, 3 if fault == "length" else size

    @property
    def identity(self):
        return {"name": "pile", "size": self.size}

    def first_position(self):
        return self.size, 0

    def legal_moves(self, position):
        return [7] if self.fault == "move" and position[0] < 6 else range(min(position[0], 3))

    def after(self, position, move):
        if self.fault == "exception" and position[0] < 4:
            raise KeyError("the pile is lost")
        return position[0] - move - 1, 1 - position[1]

    def mover(self, position):
        return 2 if self.fault == "mover" else position[1]

    def outcome(self, position):
        return (5 if self.fault == "result" else 2.0 * position[1] - 1), 0.0

    def features(self, position):
        return [*(position[0] == size for size in range(self.size + 1)), position[1]]


@pytest.mark.parametrize("size", range(4, 10))
def test_a_pile_is_lost_exactly_when_four_divides_it(size):
    assert ts.solve(game=Pile(size)).value == (1 if size % 4 else -1)


def test_a_class_is_named_like_any_other_and_learned():
    game = f"python:class={__name__}.Pile,options.size=10"
    assert ts.audit("descent:train.games=1500,search=none", game=game).error_rate == 0


def test_threads_change_no_game():
    results = [ts.duel("mcts:budget=30", "random", game=Pile(21), games=40, workers=workers) for workers in (1, 2)]
    assert results[0].wins == results[1].wins > 30


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        *(("move", "from 0 to 2, but has 1, from 7"), ("length", "past max_length = 3")),
        *(("mover", "is 2, not 0 or 1"), ("result", "ends with the result 5")),
    ],
)
def test_rules_that_could_crash_a_kernel_are_refused(fault, message):
    with pytest.raises(ts.InputError, match=message):
        ts.check_game(Pile(fault=fault))


def test_a_game_with_arguments_needs_an_identity_that_tells_its_models_apart():
    class Nameless(Pile):
        identity = ts.PythonGame.identity

    with pytest.raises(ts.InputError, match="Nameless takes arguments"):
        ts.duel("descent", "random", game=Nameless(5))


def test_an_exception_comes_out_through_the_search():
    with pytest.raises(KeyError, match="the pile is lost"):
        ts.analyze("mcts", "start", game=Pile(fault="exception"))


@pytest.mark.parametrize("name", ["connect_four", "dots_and_boxes", "mancala"])
def test_the_bridge_follows_openspiel_through_whole_games(name):
    """In the last two, a player may move twice running."""
    game, rival = make_game(f"openspiel:game={name}"), pyspiel.load_game(name)
    for seed in np.arange(10, dtype=np.uint64):
        states, position = game.starts(1), rival.new_initial_state()
        while not position.is_terminal():
            assert np.flatnonzero(game.legal(states)[0]).tolist() == position.legal_actions()
            assert game.movers(states)[0] == position.current_player()
            assert game.encode(states)[0, :-1].tolist() == pytest.approx(position.observation_tensor(0))
            states = game.play(states, moves := game.random_moves(states, seed[None]))
            position.apply_action(moves[0])
        assert game.is_over(states)[0]
        assert Referee(game).outcomes(states).results[0] == position.returns()[0]


def test_tic_tac_toe_has_the_values_of_plain_minimax():
    @cache
    def value(line):
        position = pyspiel.load_game("tic_tac_toe").new_initial_state()
        for move in line:
            position.apply_action(move)
        if position.is_terminal():
            return position.returns()[0]
        return (min if position.current_player() else max)(value((*line, move)) for move in position.legal_actions())

    expected = {str(move): value((0, 1, 4, move)) for move in (2, 3, 5, 6, 7, 8)}
    assert ts.solve("0,1,4", game="openspiel:game=tic_tac_toe").moves == expected


def test_options_reach_openspiel_and_a_run_opens_again(tmp_path):
    result = ts.duel("random", "random", game="openspiel:game=hex,options.board_size=3", games=4, out=tmp_path)
    assert make_game("openspiel:game=hex,options.board_size=3").action_count == 9
    assert len(ts.read_match(tmp_path).games.openings) == result.games


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("game=backgammon", "backgammon has chance"),
        ("game=phantom_ttt", "phantom_ttt has hidden information"),
        ("game=quoridor,options.players=3", "quoridor has 3 players"),
        ("game=oshi_zumo", "simultaneous moves"),
        ("game=conect_four", "Did you mean 'connect_four'"),
        ("game=hex,options.size=3", "Unknown option 'size'"),
        ("game=hex,options.board_size=big", "cannot make hex"),
        ("game=go,options.board_size=25", "cannot make go"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused_by_name(keys, message):
    with pytest.raises(ts.InputError, match=message):
        make_game(f"openspiel:{keys}")


def test_descent_is_refused_on_a_game_too_long_for_one_descent_and_told_what_works(tmp_path):
    with pytest.raises(ts.InputError, match=r"1,000 moves with 8,192 choices.*train\.search=minimax"):
        ts.train("descent:train.games=1", game="openspiel:game=lines_of_action", out=tmp_path, measures=0, workers=1)


def test_a_forced_pass_may_be_left_out_whatever_it_is_called():
    class Passing(Pile):
        action_count, pass_move = 4, 3

        def legal_moves(self, position):
            return [self.pass_move] if position[0] == 8 else super().legal_moves(position)

    assert Passing().read_line("0,1") == [0, 3, 1]
