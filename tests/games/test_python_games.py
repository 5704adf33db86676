"""Games whose rules are plain Python: OpenSpiel's, and a user's own."""

import json
import random
from contextlib import suppress
from functools import cache

import numpy as np
import pyspiel
import pytest

import tangled_search as ts
from tangled_search.games.notation import parse_setup
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.learning.state import Replay

SWAP = "options.board_size=2,options.swap=true"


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


def playable_games():
    """OpenSpiel's games that are accepted with no options, and some whose options change the seats or the length."""
    for kind in pyspiel.registered_games():
        if kind.default_loadable and kind.information == pyspiel.GameType.Information.PERFECT_INFORMATION:
            with suppress(ts.InputError):
                yield make_game(f"openspiel:game={kind.short_name}")
    for keys in ["go,options.handicap=2", "dots_and_boxes,options.utility_margin=true", f"hex,{SWAP}"]:
        yield make_game(f"openspiel:game={keys}")


def test_the_first_player_is_whoever_opens_in_each_of_openspiels_games():
    rng, openers = random.Random(0), []
    for game in playable_games():
        rival = pyspiel.load_game(game.dialects.openspiel)
        position, line = rival.new_initial_state(), []
        openers.append(opener := position.current_player())
        while not position.is_terminal():
            if len(line) < 6:
                state = game.parse_state(",".join(map(str, line)) or "start")[None]
                assert np.flatnonzero(game.legal(state)[0]).tolist() == position.legal_actions(), game.label
                assert game.movers(state)[0] == (position.current_player() != opener), game.label
                assert game.encode(state)[0].tolist() == [*position.observation_tensor(opener), game.movers(state)[0]]
            line.append(rng.choice(position.legal_actions()))
            position.apply_action(line[-1])
        ending = game.facts(position, len(line))
        assert not ending.moves and ending.result == position.returns()[opener] / rival.max_utility(), game.label
    assert openers.count(0) > 20 and openers.count(1) > 2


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


def test_white_is_the_first_player_in_chess():
    game, position = make_game("openspiel:game=chess"), pyspiel.load_game("chess").new_initial_state()
    for move in ["e4", "e5", "Bc4", "Nc6", "Qh5", "Nf6", "Qxf7#"]:
        position.apply_action(position.string_to_action(move))
    mate = game.parse_state(",".join(map(str, position.history())))
    assert Referee(game).outcomes(mate[None]).results[0] == 1
    found = ts.analyze("mcts:budget=60,solver=true", "2426 2426 1799 656 2975 3572", game=game).results[0]
    assert (found.to_move, found.value) == ("first", 1)


def test_a_tournament_of_hex_with_a_swap_may_fill_the_board():
    game = "openspiel:game=hex,options.board_size=5,options.swap=true"
    assert ts.tournament(["mcts:budget=10", "random"], game=game, games=20, opening_plies=0).games == 20


def test_hex_with_a_swap_is_played_to_its_end():
    def value(position):
        if position.is_terminal():
            return position.returns()[0]
        return (min if position.current_player() else max)(map(value, map(position.child, position.legal_actions())))

    start = pyspiel.load_game("hex(board_size=2,swap=true)").new_initial_state()
    expected = {str(move): value(start.child(move)) for move in start.legal_actions()}
    assert ts.solve(game=f"openspiel:game=hex,{SWAP}").moves == expected


def test_a_game_that_outlasts_openspiels_limit_is_a_draw_and_says_so(caplog):
    game = make_game("openspiel:game=cursor_go,options.board_size=2,options.max_cursor_moves=2")
    rng = random.Random(0)
    ends = [game.finish(game.first_position(), 0, lambda moves: rng.choice(moves[:-1] or moves)) for _ in range(50)]
    cut = [game.facts(position, len(line)) for position, line in ends if not position.is_terminal()]
    assert cut and all(not facts.moves and facts.result == 0 for facts in cut)
    assert caplog.text.count("limit of 24 moves is a draw") == 1


def test_records_that_hold_player_0s_results_open_and_are_not_mixed_with_whites(tmp_path):
    """Such records have no `first_player`."""
    white = "openspiel:game=antichess,options.fen=8/p7/8/8/8/8/7P/8 w - - 0 1"
    black, run = f"{white},first_player=0", tmp_path / "duel"
    ts.duel("random", "random", game=black, games=4, out=run)
    stored = json.loads((run / "run.json").read_text())
    del stored["game_definition"]["first_player"]
    assert "first_player" not in stored["identity"]["game"]
    (run / "run.json").write_text(json.dumps(stored))
    game = ts.read_match(run).game
    assert game.seats == ("player0", "player1") and game.movers(game.starts(1))[0] == 1
    with pytest.raises(ts.InputError, match="first_player"):
        ts.duel("random", "random", game=white, games=8, out=run)
    assert ts.duel("random", "random", game=black, games=8, out=run).games == 8


def test_a_checkpoint_whose_states_are_a_word_shorter_is_restored():
    game = make_game(f"openspiel:game=hex,{SWAP}")
    states, replay = game.play(game.starts(2), [0, 1]), Replay(game, 10, with_policy=False)
    replay.restore({"added": [2], "states": states[:, :-1], "values": np.zeros(2), "policies": np.zeros((2, 0))})
    np.testing.assert_array_equal(replay.arrays()["states"], states)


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
        ("game=chess,options.chess960=true", "chess has chance"),
        ("game=checkers,options.rows=4,options.columns=4", "over before its first move"),
        ("game=hex,options.num_rows=2,options.swap=true", "only on a square board"),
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

    assert parse_setup(Passing(), "0,1").line == [0, 3, 1]
