"""Our GTP server, spoken to as HexGui, GoGui and benzene's tools do."""

import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.agents.seat import consult
from tangled_search.games.base import outcomes_by
from tangled_search.games.registry import make_game
from tangled_search.matches.context import Context
from tangled_search.tools.gtp.clock import clock_of


def talk(agent, game, *commands):
    answers = io.StringIO()
    ts.serve_gtp(agent, game=game, commands=commands, answers=answers)
    return answers.getvalue().split("\n\n")[:-1]


def shown(game, state):
    game = make_game(game)
    return "= \n" + game.picture(game.parse_state(state))


def test_the_server_follows_the_protocol_and_survives_bad_commands():
    talk = {
        "1 protocol_version # why": "=1 2",
        "known_command GENMOVE": "= true",
        "frobnicate": "? unknown command",
        "boardsize 99": "? unacceptable size",
        "boardsize 3 3": "= ",
        "undo": "? cannot undo",
        "play B": "? syntax error",
        "play BLACK B1": "= ",
        "play w b1": "? illegal move",
        "play w a1 ": "= ",
        "play b b2": "= ",
        "final_score": "? cannot score",
        "play w a2": "= ",
        "genmove b": ("= a3", "= b3"),
        "2 final_score": "=2 B+1",
        "genmove w": "= resign",
        "showboard": "= \n   a b c",
        "quit": "= ",
    }
    answers = io.StringIO()
    result = ts.serve_gtp("mcts:solver=true", game="hex", commands=[*talk, "name"], answers=answers)
    for answer, expected in zip(answers.getvalue().split("\n\n")[:-1], talk.values(), strict=True):
        assert answer.startswith(expected)
    assert result.moves == 1


def test_the_server_lets_white_begin_where_the_rules_do():
    talk, answers = ["boardsize 2", "play b a1a2", "play w a1a2", "play b b1b2", "final_score"], io.StringIO()
    ts.serve_gtp("random", game="clobber", commands=talk, answers=answers)
    assert answers.getvalue().split("\n\n")[:-1] == [
        "= ",
        "? illegal move: it is not black's turn",
        "= ",
        "= ",
        "? cannot score",
    ]


def test_the_server_takes_a_whole_turn_of_amazons_or_none_of_it():
    answers = io.StringIO()
    talk = ["play w b1-b4/e6", "play w b1-b4/d4", "play b a5", "play b -a4/a5"]
    ts.serve_gtp("random", game="amazons:size=6", commands=talk, answers=answers)
    assert answers.getvalue().split("\n\n") == ["? illegal move", "= ", "= ", "= ", ""]


def test_the_server_swaps_in_the_words_of_hexgui():
    answers = io.StringIO()
    ts.serve_gtp("perfect", game="hex:size=3,swap=true", commands=["play b b2", "genmove w"], answers=answers)
    assert "= swap-pieces" in answers.getvalue()


def test_hexgui_sends_a_swap_as_a_lone_white_stone():
    commands = "boardsize 7 7", "clear_board", "play black a2", "clear_board", "play white b1", "genmove black"
    *answers, move, board = talk("random", "hex", *commands, "showboard")
    assert answers == ["= "] * 5
    game = make_game("hex")
    stones = [(1, game.read_move("b1")), (0, game.read_move(move[2:]))]
    assert board == "= \n" + game.picture(game.with_stones(stones, 1))


@pytest.mark.parametrize("spec", ["hex:size=4", "hex:size=4,swap=true", "havannah:size=3"])
def test_the_stones_of_a_finished_game_may_come_in_any_order_and_be_taken_back(spec):
    game, rng = make_game(spec), np.random.default_rng(0)
    for seed in range(5):
        states = game.starts(1)
        while not game.is_over(states)[0]:
            states = game.play(states, game.random_moves(states, np.array([seed], np.uint64)))
        stones = rng.permutation(game.stones(states[0]))
        plays = [f"play {game.seats[seat]} {game.move_names[cell]}" for seat, cell in stones]
        answers = talk(
            "random", spec, *plays, "showboard", "final_score", plays[0], *["undo"] * len(plays), "showboard"
        )
        result = float(outcomes_by(game.rules, states).results[0])
        score = f"= {game.seats[result < 0][0].upper()}+1" if result else "= 0"
        end = ["= \n" + game.picture(states[0]), score, "? illegal move"]
        assert answers == [*["= "] * len(plays), *end, *["= "] * len(plays), "= \n" + game.picture(game.start())]


def test_either_colour_may_be_asked_to_move_on_an_edited_board():
    stones = "play w a2", "play w c2", "play b b1", "play b b3", "play b a1"
    answers = talk(
        "mcts:solver=true", "hex:size=3", *stones, "genmove w", "final_score", "undo", "genmove b", "final_score"
    )
    assert answers[5:] == ["= b2", "= W+1", "= ", "= b2", "= B+1"]


@pytest.mark.parametrize(
    ("commands", "state"),
    [
        (["play w swap-pieces", "play b c3"], ".../o../..x:o"),
        (["play w swap", "play b c3"], ".../o../..x:o"),
        (["play w swap-sides", "play w c3"], ".x./.../..o:x"),
        (["play w swap-pieces", "play w c3"], ".x./.../..o:x"),  # As benzene's twogtp means it.
        (["play w swap-sides", "undo", "play w swap-pieces"], ".../o../...:x"),
    ],
)
def test_both_kinds_of_swap(commands, state):
    game = "hex:size=3,swap=true"
    assert talk("random", game, "play b b1", *commands, "showboard") == [
        *["= "] * (len(commands) + 1),
        shown(game, state),
    ]


@pytest.mark.parametrize("swap", ["swap-sides", "swap-pieces"])
def test_after_an_exchange_of_sides_white_plays_the_best_move_on_the_board_as_it_is(swap):
    game = make_game("hex:size=3")
    for cell in game.move_names:
        answers = talk("perfect", "hex:size=3,swap=true", f"play b {cell}", f"play w {swap}", "genmove w")
        assert ts.solve(f"{cell},{answers[-1][2:]}", game="hex:size=3").value == ts.solve(cell, game="hex:size=3").value
    assert talk("random", "hex:swap=true", "play b a1", f"play w {swap}", "play w swap-pieces")[-1].startswith(
        "? illegal"
    )


@pytest.mark.parametrize("greeting", ["gogui-rules_game_id", "gogui-interrupt"])
def test_gogui_has_no_column_i(greeting):
    commands = "play b J1", "play w K1", "play b I2", "showboard", "gogui-rules_legal_moves", *["genmove b"] * 12
    _, *answers = talk("random", "hex:size=10", greeting, *commands)
    assert answers[:3] == ["= ", "= ", "? illegal move: GoGui has no column I"]
    assert (
        answers[3]
        == shown("hex:size=10", "i1,j1")
        == talk("random", "hex:size=10", "play b i1", "play w j1", "showboard")[2]
    )
    cells = {f"{column}{row}" for column in "ABCDEFGHJK" for row in range(1, 11)} - {"J1", "K1"}
    assert set(answers[4][2:].split()) == cells >= {answer[2:].upper() for answer in answers[5:]}


def test_gogui_can_take_the_rules_from_the_server():
    names = ["game_id", "board_size", "side_to_move", "legal_moves", "final_result", "board"]
    _, *answers = talk("random", "othello:size=8", "play b D3", *(f"gogui-rules_{name}" for name in names))
    assert answers[:5] == ["= Othello", "= 8", "= white", "= C3 E3 C5", "= The game is not over."]
    rows_from_the_eighth = ["........"] * 3 + ["...XO...", "...XX...", "...X....", "........", "........"]
    assert answers[5][2:].replace(" ", "").split() == rows_from_the_eighth
    shortest = zip("bwbwbwbwb", ["e6", "f4", "e3", "f6", "g5", "d6", "e7", "f5", "c5"], strict=True)
    plays = [f"play {colour} {cell}" for colour, cell in shortest]
    answers = talk("random", "othello:size=8", *plays, "gogui-rules_legal_moves", "gogui-rules_final_result")
    assert answers[-2:] == ["= ", "= Black wins by 13."]


def test_undo_takes_back_what_one_command_played():
    game = "amazons:size=6"
    answers = talk("random", game, "play w b1-b4/d4", "play b a5", "undo", "showboard", "undo", "showboard", "undo")
    assert answers[3:] == [
        shown(game, "b1-b4/d4"),
        "= ",
        "= \n" + make_game(game).picture(make_game(game).start()),
        "? cannot undo",
    ]


@pytest.mark.parametrize("start", ["7 komi ", "7 name # ", "7 quit "])
@pytest.mark.parametrize("length", [9_993, 10_000, 10_002, 30_002])
def test_an_overlong_line_is_refused_and_its_tail_is_not_run(monkeypatch, start, length):
    monkeypatch.setattr(sys, "stdin", io.StringIO(start.ljust(length) + "play b a1\nundo"))
    ts.serve_gtp("random", game="hex", answers=(answers := io.StringIO()))
    assert answers.getvalue() == "?7 line too long: the limit is 10,000 characters\n\n? cannot undo\n\n"


@pytest.mark.parametrize("control", [(60, 0, 0), (0, 2, 1), (0, 30, 10), (10, 5, 5), (1, 1, 1)])
def test_a_player_that_takes_its_share_never_loses_on_time_and_uses_much_of_it(control):
    clock, (main, period, moves), used = clock_of(*map(str, control)), control, 0
    period_left, moves_left = period, moves
    for ahead in range(40, 0, -1):
        clock.spend(taken := 1.05 * clock.share(ahead))
        used, main = used + taken, main - taken
        if main < 0:
            period_left, moves_left, main = period_left + main, moves_left - 1, 0
            assert period_left > 0
            if not moves_left:
                period_left, moves_left = period, moves
    assert used > 0.7 * (control[0] + 40 * period / max(moves, 1))


@pytest.mark.parametrize(
    ("limit", "commands", "seconds"),
    [
        ({}, [], None),
        ({}, ["time_settings 0 2 1"], 1.75),
        ({}, ["time_settings 0 2 1", "time_settings 0 1 0"], None),
        ({}, ["time_settings 300 0 0", "time_left b 30 0", "time_left w 1 0"], 1.03),
        ({}, ["time_left b 10 5"], 1.75),
        ({}, ["time_settings 0 2 1", "time_left b 1 1", "clear_board"], 1.75),
        ({"seconds": 0.5}, ["time_settings 0 2 1"], 0.5),
        ({"seconds": 60}, ["time_settings 0 2 1"], 1.75),
    ],
)
def test_the_clock_reaches_the_agent(limit, commands, seconds):
    given = []

    class Listener(ts.Player):
        def choose(self, position):
            given.append(position.seconds)
            return position.moves[0]

    assert talk({"name": "python", "class": Listener, **limit}, "hex", *commands, "genmove b") == [
        *["= "] * len(commands),
        "= a1",
    ]
    assert given == [pytest.approx(seconds)]


def test_a_search_stops_at_its_budget_or_at_the_clock_whichever_comes_first():
    game = make_game("hex")
    leaves = []
    for budget, seconds in ((50, 3000.0), (10_000_000, 0.002), (50, None)):
        agent = make_agent(f"mcts:budget={budget}", Context(game, None, 0, 1).judge)
        agent.follow_clock(seconds)
        leaves.append(consult(agent, game.starts(1), np.zeros(1, np.uint64)).evaluations[0])
    assert leaves[0] == leaves[2] == 50
    assert leaves[1] < 10_000_000


def test_a_bad_time_is_refused():
    answers = talk(
        "random", "hex", "time_settings a 0 0", "time_settings -1 0 0", "time_left b nan 0", "time_left r 1 0"
    )
    assert all(answer.startswith("? syntax error") for answer in answers)


def test_goguis_size_of_havannah_is_the_width_of_its_board():
    commands = (
        "gogui-rules_board_size",
        "boardsize 5",
        "gogui-rules_board_size",
        "boardsize 7",
        "gogui-rules_board_size",
    )
    *answers, even = talk("random", "havannah:size=3", *commands, "boardsize 6")
    assert answers == ["= 5", "= ", "= 5", "= ", "= 7"]
    assert even.startswith("? unacceptable size")


def test_gogui_is_never_sent_a_swap():
    answers = talk("perfect", "hex:size=3,swap=true", "gogui-interrupt", "play b b2", "genmove w")
    assert answers[-1] == "? GoGui has no swap, so serve the game without swap=true"


def test_an_agent_that_needs_the_moves_refuses_an_edited_board_and_the_server_goes_on():
    class Historian(ts.Player):
        def choose(self, position):
            return position.moves[len(position.history)]

    answers = talk({"name": "python", "class": Historian}, "hex", "genmove b", "genmove b", "undo")
    assert (answers[0], answers[2]) == ("= a1", "= ")
    assert "No moves lead to" in answers[1]


def test_the_clock_reaches_a_uci_engine(tmp_path):
    fairy = shutil.which("fairy-stockfish") or "/usr/games/fairy-stockfish"
    engine = {"name": "uci", "command": ["sh", "-c", f"tee '{tmp_path}/log' | {fairy}"], "nodes": 10}
    talk(engine, "breakthrough", "time_settings 0 1 1", "genmove b")
    assert (tmp_path / "log").read_text().count("go nodes 10 movetime 850") == 1


def test_an_engine_that_has_crashed_is_started_again():
    command = [sys.executable, str(Path(__file__).parents[1] / "fake_engine.py"), "crash", "3"]
    answers = talk({"name": "gtp", "command": command}, "hex", "genmove b", "genmove w", "genmove b", "genmove b")
    assert [answer[0] for answer in answers].count("?") == 1
    assert answers[-1] == "= c1"
