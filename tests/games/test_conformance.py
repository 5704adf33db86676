import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from toy_game import toy_game

from tangled_search import Game, Grid, InputError, SparseInputs, Symmetries, check_game, inline, random_below
from tangled_search.drawings import Cell, Clicks, Drawing, Piece
from tangled_search.games.registry import GAMES

GUIDE = Path(__file__).parents[2] / "docs" / "adding-a-game.md"
PILE = 9
(
    NO_FAULT,
    FAR_WRITE,
    HELPER_WRITE,
    STATE_WRITE,
    TWICE,
    UNKNOWN_MOVE,
    LATE_END,
    STANDSTILL,
    MEMORY,
    MEDDLING,
    THIRD_PLAYER,
    LARGE_RESULT,
    NO_RESULT,
    BIASED_PLAYOUT,
    IDLE_PLAYOUT,
    FAST_COUNT,
    EXCEPTION,
) = range(17)


@inline
def poke(array, index):
    array[index] = 1


class PileRules(NamedTuple):
    """Take one or two from a pile, and win by taking the last. One class holds every fault, so it compiles once."""

    fault: int
    calls: np.ndarray

    def legal_moves(self, state, moves):
        count = min(np.int64(state[0]), 2)
        for move in range(count):
            moves[move] = 0 if self.fault == TWICE else move + 5 * (self.fault == UNKNOWN_MOVE)
        if self.fault == FAR_WRITE:
            moves[10**12] = 0
        return count

    def play(self, state, move):
        self.calls[0] += 1
        if self.fault == EXCEPTION:
            raise ValueError("no such move")
        if self.fault == STATE_WRITE:
            poke(state, 2)
        if self.fault != STANDSTILL:
            state[0] -= np.uint64(move + 1)
            state[1] ^= np.uint64(self.calls[0] % 2 if self.fault == MEMORY else 1)

    def mover(self, state):
        return np.int64(state[1]) * (2 if self.fault == THIRD_PLAYER else 1)

    def moves_played(self, state):
        return PILE if self.fault == FAST_COUNT else (PILE - np.int64(state[0])) // 2

    def is_over(self, state):
        return state[0] == 0 and self.fault != LATE_END

    def outcome(self, state):
        result = (2.0 * state[1] - 1) * (3 if self.fault == LARGE_RESULT else 1)
        return np.nan if self.fault == NO_RESULT else result, result

    def encode(self, state, features):
        features[0], features[1] = state[0], state[1]
        if self.fault == HELPER_WRITE:
            poke(features, 50)
        if self.fault == MEDDLING:
            state[1] ^= np.uint64(1)

    def playout(self, state, rng, moves):
        while state[0] and self.fault != IDLE_PLAYOUT:
            choices = 1 if self.fault == BIASED_PLAYOUT else min(np.int64(state[0]), 2)
            state[0] -= np.uint64(1 + random_below(rng, choices))
            state[1] ^= np.uint64(1)


class Pile(Game):
    label = "pile"
    identity = "pile"
    action_count = max_branching = feature_count = opening_plies = 2
    max_length = PILE

    def __init__(self, fault=NO_FAULT, **attributes):
        self.rules = PileRules(fault, np.zeros(1, np.int64))
        vars(self).update(attributes)

    def start(self):
        return np.array([PILE, 0], np.uint64)

    def format_state(self, state):
        return f"{state[0]}/{state[1]}"

    def parse_state(self, text):
        return np.array(text.split("/"), np.uint64)

    def format_move(self, move):
        return f"take{move + 1}"


class AllocatingRules(PileRules):
    def legal_moves(self, state, moves):
        return len(np.zeros(2))


class InputRules(PileRules):
    def fill_inputs(self, state, inputs):
        inputs[0] = state[0]

    def update_inputs(self, state, move, inputs):
        inputs[0] -= np.uint64(1)


def with_inputs(bits, filled_words, actions=2):
    rows, move_rows = (np.zeros((1, 2, count), int) for count in (bits, actions))
    return {
        "sparse_inputs": lambda: {"own": SparseInputs(rows, move_rows, filled_words)},
        "rules": InputRules(0, np.zeros(1, np.int64)),
    }


class FractionalRules(PileRules):
    def moves_played(self, state):
        return (PILE - np.int64(state[0])) / 2


def with_drawing(**changes):
    parts = {"cells": [Cell("a", "square", (0, 0))], "pieces": [Piece("a", "disc")], "clicks": [Clicks()] * 2}
    parts |= {"contents": lambda states: 0 * states[:, :1], "seat_pieces": (0, 0), "box": (0, 0, 1, 1), "prompt": str}
    return {"drawing": lambda: Drawing(**parts | changes)}


def with_symmetry(features, moves):
    return lambda: Symmetries(np.array([[0, 1], features]), np.array([[0, 1], moves]))


@pytest.mark.parametrize(
    "game",
    [
        *sorted(GAMES.keys() - {"python", "openspiel"}),
        *("hex:size=3", "hex:size=5", "hex:size=13", "breakthrough:size=5", "breakthrough:size=8"),
        *("othello:size=6", "othello:size=10", "k4", toy_game(), Pile()),
        *("hex:size=14,swap=true", "havannah:size=7,swap=true", "clobber:rows=3,columns=10", "amazons:size=10"),
        *("surakarta:repetition=false", "openspiel:game=connect_four"),
    ],
    ids=lambda game: getattr(game, "label", game),
)
def test_sound_games_conform(game):
    assert check_game(game, games=8) is None


@pytest.mark.parametrize(
    ("game", "fault"),
    [
        (Pile(FAR_WRITE), "legal_moves indexes an array out of bounds"),
        (Pile(HELPER_WRITE), "encode writes out of bounds, given room for feature_count = 2"),
        (Pile(STATE_WRITE), "play writes out of bounds, given room for a state of 2 words"),
        (Pile(TWICE), "lists a move twice"),
        (Pile(UNKNOWN_MOVE), "not from 0 to action_count"),
        (Pile(LATE_END), "is_over and legal_moves disagree.* began: take"),
        (Pile(STANDSTILL), "a position repeats"),
        (Pile(MEMORY), "play is not deterministic"),
        (Pile(MEDDLING), "encode changes the state"),
        (Pile(THIRD_PLAYER), "mover is not"),
        (Pile(LARGE_RESULT), "result that is not from -1 to 1"),
        (Pile(NO_RESULT), "result that is not from -1 to 1"),
        (Pile(BIASED_PLAYOUT), "playout has a mean result of 1.00"),
        (Pile(IDLE_PLAYOUT), "playout does not finish"),
        (Pile(FAST_COUNT), "past max_length = 9"),
        (Pile(EXCEPTION), "play raises ValueError.*no such move.* began: take"),
        (Pile(rules=FractionalRules(0, np.zeros(1, np.int64))), "moves_played is 0.0, not an integer"),
        (Pile(**with_inputs(64, 1)), "update_inputs and fill_inputs disagree"),
        (Pile(**with_inputs(128, 2)), "fill_inputs does not write every word"),
        (Pile(**with_inputs(192, 0)), "64 columns for each word"),
        (Pile(**with_inputs(64, 0, actions=1)), "action_count columns"),
        (Pile(opening_plies=2.0), "opening_plies is not an int"),
        (Pile(symmetries=with_symmetry([0.0, 1.0], [0, 1])), "integer arrays"),
        (Pile(max_branching=1), "out of bounds.*max_branching = 1"),
        (Pile(feature_count=1), "out of bounds.*feature_count = 1"),
        (Pile(max_length=4), "past max_length = 4"),
        (Pile(max_positions=5), "more positions than max_positions"),
        (Pile(action_count=2.0), "action_count is 2.0"),
        (Pile(opening_plies=PILE), "opening_plies"),
        (Pile(identity={"pile": {1}}), "identity is not made of JSON"),
        (Pile(grid=Grid(1, 3, 3, 1)), "planes of grid"),
        (Pile(rules=PileRules(0, [0])), "the field calls of its rules should be an array"),
        (Pile(**with_drawing(pieces=[Piece("a", "disc", "first")])), "the colour 'first', which is none of"),
        (Pile(**with_drawing(pieces=[Piece("a", "star")])), "the figure 'star'"),
        (Pile(**with_drawing(clicks=[Clicks()])), "action_count clicks"),
        (Pile(**with_drawing(clicks=[Clicks(), Clicks((1,))])), "uses cell 1, of 1"),
        (Pile(**with_drawing(contents=lambda states: states[:, :1])), "uses piece 1, of 1"),
        (Pile(**with_drawing(contents=lambda states: states[:, 0])), "contents are not integers of the shape"),
        (Pile(rules=[]), "not a NamedTuple"),
        (Pile(rules=AllocatingRules(0, np.zeros(1))), "AllocatingRules.legal_moves does not compile: it allocates"),
        (Pile(start=lambda: np.array([PILE, 0])), "uint64 array"),
        (Pile(format_move=lambda move: "take"), "the same name"),
        (Pile(format_state=lambda state: f"{state[0]}/0"), "parse_state does not give back"),
        (Pile(format_state=lambda state: "pile"), "parse_state refuses 'pile'"),
        (Pile(symmetries=with_symmetry([0, 0], [0, 1])), "permutation"),
        (Pile(symmetries=with_symmetry([1, 0], [0, 1])), "symmetry 1 maps features wrongly"),
        (Pile(symmetries=with_symmetry([0, 1], [1, 0])), "symmetry 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_game_is_reported_with_its_fault(game, fault):
    with pytest.raises(InputError, match=f"pile breaks the game interface: .*{fault}"):
        check_game(game)


def test_the_example_in_the_guide_runs_and_prints_what_it_says(capsys):
    code, _ = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    exec(code, {"__name__": "guide"})
    assert capsys.readouterr().out.split() == re.findall(r"print\(.*# (\S+):", code) != []
