"""The rules of Hex, Breakthrough and Othello, against independent ones."""

import numpy as np
import pyspiel
import pytest

from tangled_search import InputError, duel
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.base import Referee
from tangled_search.games.openings import random_openings
from tangled_search.games.registry import make_game

DIRECTIONS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


class OpenSpielPosition:
    def __init__(self, rival, names):
        self.state, self.names = rival.new_initial_state(), names

    def moves(self):
        actions = self.state.legal_actions()
        for action in set(actions).difference(self.names):
            self.names[action] = self.state.action_to_string(action).rstrip("*")
        self.actions = {self.names[action]: action for action in actions}
        return self.actions.keys()

    def play(self, name):
        self.state.apply_action(self.actions[name])

    def mover(self):
        return self.state.current_player()

    def result(self):
        return self.state.returns()[0]


class PlainOthello:
    def __init__(self, size):
        half = size // 2
        self.cells = {f"{'abcdefghij'[column]}{row + 1}": (row, column) for row, column in np.ndindex(size, size)}
        self.discs = {(half - 1, half - 1): 1, (half, half): 1, (half - 1, half): 0, (half, half - 1): 0}
        self.side = 0

    def turned(self, cell, side):
        turned = []
        for down, right in DIRECTIONS:
            run, at = [], (cell[0] + down, cell[1] + right)
            while self.discs.get(at) == 1 - side:
                run.append(at)
                at = (at[0] + down, at[1] + right)
            if self.discs.get(at) == side:
                turned += run
        return turned

    def places(self, side):
        return {name for name, cell in self.cells.items() if cell not in self.discs and self.turned(cell, side)}

    def moves(self):
        return self.places(self.side) or ({"pass"} if self.places(1 - self.side) else set())

    def play(self, name):
        if name != "pass":
            cell = self.cells[name]
            self.discs |= dict.fromkeys([cell, *self.turned(cell, self.side)], self.side)
        self.side = 1 - self.side

    def mover(self):
        return self.side

    def score(self):
        return len(self.discs) - 2 * sum(self.discs.values())

    def result(self):
        return np.sign(self.score())


def play_side_by_side(game, others):
    """Play a random game against each of `others`, comparing every position. Returns the scores and the moves seen."""
    states, seeds = game.starts(len(others)), draw_seeds(generator("side by side"), len(others))
    names, rows, played = np.array(game.move_names, object), np.arange(len(others)), set()
    while len(rows):
        legal = game.legal(states[rows])
        assert legal.sum(axis=1).max() <= game.max_branching
        assert (game.is_over(states[rows]) == ~legal.any(axis=1)).all()
        for row, marks in zip(rows, legal, strict=True):
            assert set(names[marks]) == others[row].moves(), game.format_state(states[row])
        rows = rows[legal.any(axis=1)]
        assert game.movers(states[rows]).tolist() == [others[row].mover() for row in rows]
        moves = game.random_moves(states[rows], seeds[rows])
        states[rows] = game.play(states[rows], moves)
        played.update(names[moves])
        for row, name in zip(rows, names[moves], strict=True):
            others[row].play(name)
    results, scores = Referee(game).outcomes(states)
    assert results.tolist() == [other.result() for other in others]
    assert {-1, 1} <= set(results)
    return scores, played


@pytest.mark.parametrize(
    ("spec", "rival_spec", "games"),
    [
        *((f"hex:size={size}", f"hex(board_size={size})", 1000 if size == 9 else 30) for size in range(3, 14)),
        *(
            (f"breakthrough:size={n}", f"breakthrough(rows={n},columns={n})", 1000 if n == 8 else 100)
            for n in range(5, 9)
        ),
        ("othello:size=8", "othello", 1000),
    ],
)
def test_moves_and_results_agree_with_openspiel(spec, rival_spec, games):
    rival, names = pyspiel.load_game(rival_spec), {}
    play_side_by_side(make_game(spec), [OpenSpielPosition(rival, names) for _ in range(games)])


@pytest.mark.parametrize(("size", "games"), [(6, 60), (8, 15), (10, 15)])
def test_othello_agrees_with_plain_python_on_passes_and_scores(size, games):
    others = [PlainOthello(size) for _ in range(games)]
    scores, played = play_side_by_side(make_game(f"othello:size={size}"), others)
    assert scores.tolist() == [other.score() for other in others]
    assert "pass" in played


@pytest.mark.parametrize(
    ("spec", "counts"), [("othello", [4, 12, 56, 244, 1396, 8200]), ("breakthrough:size=8", [22, 484, 11132])]
)
def test_move_counts_by_depth_are_the_known_ones(spec, counts):
    game = make_game(spec)
    states = game.starts(1)
    for count in counts:
        states = game.children(states)[2]
        assert len(states) == count


@pytest.mark.parametrize(
    "spec", ["hex:size=5", "hex", "breakthrough:size=5", "breakthrough", "othello:size=6", "othello"]
)
def test_default_openings_vary_and_leave_no_win_in_one(spec):
    game = make_game(spec)
    states, _ = random_openings(game, np.full(200, game.opening_plies), draw_seeds(generator("openings"), 200))
    assert len(np.unique(states, axis=0)) > 150
    assert not game.is_over(game.children(states)[2]).any()


def test_hex_planes_show_the_stones_the_turn_and_the_edges():
    game = make_game("hex:size=3")
    planes = game.encode(game.parse_state("c1 b2 a2")[None]).reshape(game.grid.planes, -1)
    assert ["".join(str(int(cell)) for cell in plane) for plane in planes] == [
        *("001100000", "000010000", "110001111"),
        *("111111111", "111000111", "101101101"),
    ]


@pytest.mark.parametrize(
    "spec", ["hex:size=2", "hex:size=14", "breakthrough:size=4", "breakthrough:size=9", "othello:size=7"]
)
def test_a_size_out_of_range_is_refused(spec):
    with pytest.raises(InputError, match=r"size=\d+ is not allowed: it should be"):
        make_game(spec)


def test_a_judge_is_refused():
    with pytest.raises(InputError, match="takes no judge"):
        duel("random", "random", game="hex", judge="sa")
