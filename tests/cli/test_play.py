import pytest
from hypothesis import given, strategies as st
from small_games import oracle, referee
from toy_game import toy_game
from typer.testing import CliRunner

from tangled_search.cli.dialogue import find_move
from tangled_search.cli.main import app
from tangled_search.core.errors import InputError
from tangled_search.matches.context import Context
from tangled_search.tools.session import Session


def play(*words, typed=""):
    return CliRunner().invoke(app, ["play", *words], input=typed, catch_exceptions=False)


def test_a_game_with_a_slip_a_hint_and_an_undo():
    shown = play(
        "perfect:label=[red]=1+1", "--game", "p3", typed="0-2:green\nhint\n1 0 P\nundo\n0-1:green\nquit\n"
    ).stdout
    assert "0-2:green is not a legal move here" in shown
    assert "[red]=1+1 would play" in shown
    assert "The game: 0-1:purple" in shown
    assert "The game: 0-1:green" in shown
    assert "red's influence is" in shown
    assert all(judge in shown.split("The game: 0-1:purple")[1] for judge in ("schrodinger ", "sa "))


def test_the_agent_opens_when_the_person_is_second():
    shown = play("random", "--game", "hex:size=3", "--seat", "second", typed="undo\nmoves\nrules\n")
    assert shown.exit_code == 0
    assert shown.stdout.count("random plays") == 1
    assert "no move to take back" in shown.stdout
    assert "Stones never move" in shown.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [("--seat green", "Unknown seat 'green'"), ("--port 80", "is for --web")],
)
def test_bad_options_are_explained(words, message):
    shown = play("random", *words.split())
    assert (shown.exit_code, message in shown.stderr) == (2, True)


def test_a_move_may_be_typed_loosely_unless_that_is_ambiguous():
    legal = ["A-b:green", "a-b:green", "0-3:grey", "0-3:green", "a2a3"]
    typed = ["a-b:green", "3 0 g", "0-3 Gray", "A2-A3"]
    assert [find_move(text, legal) for text in typed] == ["a-b:green", "0-3:green", "0-3:grey", "a2a3"]
    with pytest.raises(InputError):
        find_move("a b green", legal)


@given(st.sampled_from(["diamond", "toy"]), st.sampled_from(["first", "second"]), st.randoms(use_true_random=False))
def test_hints_are_exact_and_undo_returns_to_the_persons_last_turn(name, seat, random):
    session = Session(Context(toy_game() if name == "toy" else name, None, 0, 1), "random", seat)
    session.reply()
    turns, numbers = [], referee(name).game.move_numbers
    while not session.is_over:
        exact = (1 - 2 * session.seat) * oracle(name).move_values(session.state[None])[0]
        if session.solution is not None:
            expected = {move: exact[numbers[move]] for move in session.legal_moves}
            assert session.exact_values() == pytest.approx(expected, abs=1e-6)
        turns.append((session.state.tolist(), list(session.moves)))
        session.play(random.choice(session.legal_moves))
        session.reply()
    for turn in reversed(turns):
        session.undo()
        assert (session.state.tolist(), session.moves) == turn
    assert not session.can_undo


@pytest.mark.parametrize("game", ["k3", "k3:vertices=free"])
def test_no_costly_call_is_made_before_the_first_move(empty_home, game):
    context = Context(game, "hybrid:costly=sa,costly.reads=64,band=all", 0, 1)
    Session(context, "mcts", "first").prepare()
    assert context.judge.usage["calls"] == 0


def test_a_turn_of_amazons_may_be_typed_whole_and_is_taken_back_whole():
    shown = play("random", "--game", "amazons:size=6", typed="b1-b4/d4\nundo\nb1\nmoves\n").stdout
    assert " 4 . o . * . ." in shown
    assert "random plays a5-d5/b3" in shown
    assert "the queen on b1 is to move" in shown


@pytest.mark.parametrize("typo", ["b1-b4/e6", "b1-b4/d4/a5"])
def test_no_part_of_a_turn_with_a_typo_is_played(typo):
    shown = play("random", "--game", "amazons:size=6", typed=f"{typo}\nb1-b4/d4\n").stdout
    assert f"{typo} is not a legal move here" in shown
    assert "random plays a5-d5/b3" in shown


def test_swap_is_a_move_where_the_rules_allow_it():
    shown = play("random", "--game", "hex:size=4,swap=true", "--seat", "second", typed="swap\nswap\n").stdout
    assert "swap is not a legal move here" in shown
    assert shown.count("random plays") == 2
    assert shown.count("You are") == 1
