"""The rules of the board games, against independent ones."""

import json
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from scipy.ndimage import binary_propagation

from tangled_search import InputError, duel, solve
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.openings import random_openings
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game

DIRECTIONS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "games.json").read_text())


class OpenSpielPosition:
    def __init__(self, rival, names):
        self.state, self.names, self.game = rival.new_initial_state(), names, rival.get_type().short_name

    def moves(self):
        actions, part = self.state.legal_actions(), self.state.move_number() % 3 * (self.game == "amazons")
        names = self.names.setdefault(part, {})
        for action in set(actions).difference(names):
            names[action] = self.name(action, part)
        self.actions = {names[action]: action for action in actions}
        if self.game == "havannah" and self.state.move_number() == 1 and names[self.state.history()[0]] in self.actions:
            self.actions["swap"] = self.actions.pop(names[self.state.history()[0]])
        return self.actions.keys()

    def name(self, action, part):
        if self.game != "amazons":
            return self.state.action_to_string(action).rstrip("*")
        size = self.state.get_game().get_parameters()["board_size"]
        return f"{['', '-', '/'][part]}{'abcdefghij'[action % size]}{size - action // size}"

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


class PlainSurakarta:
    """It walks the lines and the arcs as the rules describe them. A point is (column, row), from (1, 1) at a1."""

    ARCS = ("a2 b1", "e1 f2", "f5 e6", "b6 a5", "a3 c1", "d1 f3", "f4 d6", "c6 a4")

    def __init__(self, repetition):
        self.pieces = {(column, row): int(row > 2) for column in range(1, 7) for row in (1, 2, 5, 6)}
        self.side, self.repetition, self.quiet, self.repeated = 0, repetition, 0, False
        self.seen = {(0, frozenset(self.pieces.items()))}
        ends = [[self.point(name) for name in arc.split()] for arc in self.ARCS]
        self.arcs = dict(ends) | {second: first for first, second in ends}

    def point(self, name):
        return ord(name[0]) - 96, int(name[1])

    def victim(self, origin, step):
        at, looped = origin, False
        for _ in range(30):
            ahead = (at[0] + step[0], at[1] + step[1])
            if not 1 <= min(ahead) <= max(ahead) <= 6:
                if at not in self.arcs:
                    return None
                ahead, looped = self.arcs[at], True
                step = tuple((each == 1) - (each == 6) for each in ahead)
            at = ahead
            if at != origin and at in self.pieces:
                return at if looped and self.pieces[at] != self.side else None
        return None

    def moves(self):
        pairs = set()
        for origin in [point for point, side in self.pieces.items() if side == self.side]:
            for step in DIRECTIONS:
                ahead = (origin[0] + step[0], origin[1] + step[1])
                if 1 <= min(ahead) <= max(ahead) <= 6 and ahead not in self.pieces:
                    pairs.add((origin, ahead))
                if 0 in step and (victim := self.victim(origin, step)):
                    pairs.add((origin, victim))
        names = {"".join(f"{chr(96 + column)}{row}" for column, row in pair) for pair in pairs}
        return set() if self.quiet == 50 or self.repeated else names

    def play(self, name):
        target = self.point(name[2:])
        self.quiet = 0 if target in self.pieces else self.quiet + 1
        self.pieces[target], self.side = self.pieces.pop(self.point(name[:2])), 1 - self.side
        position = (self.side, frozenset(self.pieces.items()))
        self.repeated = self.repetition and position in self.seen
        self.seen.add(position)

    def mover(self):
        return self.side

    def score(self):
        return len(self.pieces) - 2 * sum(self.pieces.values())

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
        *((f"hex:size={size}", f"hex(board_size={size})", 1000 if size == 9 else 20) for size in range(3, 20)),
        *((f"hex:size={n},swap=true", f"hex(board_size={n},swap=true)", games) for n, games in [(5, 1000), (14, 600)]),
        *(
            (f"breakthrough:size={n}", f"breakthrough(rows={n},columns={n})", 1000 if n == 8 else 100)
            for n in range(5, 9)
        ),
        ("othello:size=8", "othello", 1000),
        *(
            (f"clobber:rows={rows},columns={columns}", f"clobber(rows={rows},columns={columns})", games)
            for rows, columns, games in [(5, 6, 1000), (10, 10, 100), (2, 9, 50), (7, 3, 50)]
        ),
        *((f"amazons:size={n}", f"amazons(board_size={n})", games) for n, games in [(6, 1000), (8, 50), (10, 100)]),
        *(
            (f"havannah:size={n},swap={swap}", f"havannah(board_size={n},swap={swap})", games)
            for n, swap, games in [
                (3, "true", 1000),
                (4, "false", 300),
                (5, "true", 1000),
                (6, "true", 200),
                (8, "false", 200),
            ]
        ),
    ],
)
def test_moves_and_results_agree_with_openspiel(spec, rival_spec, games):
    rival, names = pyspiel.load_game(rival_spec), {}
    _, played = play_side_by_side(make_game(spec), [OpenSpielPosition(rival, names) for _ in range(games)])
    assert ("swap" in played) == ("swap=true" in spec)


def test_the_score_of_amazons_counts_the_cells_that_the_winner_can_walk_to():
    game = make_game("amazons:size=10")
    states = random_openings(game, np.full(30, game.max_length), seeds := np.arange(30, dtype=np.uint64))[0]
    states = game.play(states, game.random_moves(states, seeds))
    states = states[game.is_over(states)]
    assert len(states) > 20
    for state, result, score in zip(states, *Referee(game).outcomes(states), strict=True):
        board = np.array([list(row) for row in game.format_state(state)[:-2].split("/")])
        queens = board == ("o" if result > 0 else "x")
        assert score == result * (1 + binary_propagation(queens, np.ones((3, 3)), queens | (board == ".")).sum() - 4)


@pytest.mark.parametrize("repetition", [True, False])
def test_surakarta_agrees_with_plain_python(repetition):
    others = [PlainSurakarta(repetition) for _ in range(40)]
    scores, _ = play_side_by_side(make_game(f"surakarta:repetition={repetition}"), others)
    assert scores.tolist() == [other.score() for other in others]
    assert any(other.quiet == 50 for other in others)
    assert any(other.repeated for other in others) == repetition


@pytest.mark.parametrize(("size", "games"), [(6, 60), (8, 15), (10, 15)])
def test_othello_agrees_with_plain_python_on_passes_and_scores(size, games):
    others = [PlainOthello(size) for _ in range(games)]
    scores, played = play_side_by_side(make_game(f"othello:size={size}"), others)
    assert scores.tolist() == [other.score() for other in others]
    assert "pass" in played


@pytest.mark.parametrize(
    ("spec", "name", "depth"),
    [
        *(("othello", "othello-8x8", 6), ("breakthrough:size=8", "breakthrough-8x8", 3)),
        *(("clobber:rows=5,columns=6", "clobber-5x6", 3), ("clobber:size=10", "clobber-10x10", 3)),
        *(("amazons:size=10", "amazons-10x10", 2), ("surakarta:repetition=false", "surakarta", 5)),
    ],
)
def test_move_counts_by_depth_are_the_known_ones(spec, name, depth):
    game = make_game(spec)
    states, counts = game.starts(1), []
    for _ in range(depth * game.turn_parts - 1):
        states = game.children(states)[2]
        counts.append(len(states))
    counts.append(sum(int(game.legal(part).sum()) for part in np.array_split(states, 50)))
    assert counts[game.turn_parts - 1 :: game.turn_parts] == REFERENCE["move_counts"][name][:depth]


@pytest.mark.parametrize(("outcome", "value"), [("wins", 1), ("loses", -1)])
def test_clobber_is_solved_to_its_published_winners(outcome, value):
    shapes = [tuple(map(int, shape.split("x"))) for shape in REFERENCE["clobber_first_player"][outcome].split()]
    for rows, columns in (shape for shape in shapes if shape[0] * shape[1] <= 20):
        assert solve(game=f"clobber:rows={rows},columns={columns}").value == value


def test_othello_can_give_the_empty_cells_to_the_winner():
    wipe_out = "d3 c3 b3 d2 e1 d6 d7 e3 f4"
    games = [make_game(spec) for spec in ("othello", "othello:empties=winner")]
    assert [Referee(game).outcomes(game.parse_state(wipe_out)[None]).scores[0] for game in games] == [13, 64]
    assert games[0].identity == {"name": "othello", "size": 8} != games[1].identity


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
    "spec",
    [
        "hex:size=2",
        "hex:size=20",
        "clobber:size=11",
        "amazons:size=7",
        "havannah:size=9",
        "breakthrough:size=4",
        "breakthrough:size=9",
        "othello:size=7",
    ],
)
def test_a_size_out_of_range_is_refused(spec):
    with pytest.raises(InputError, match=r"size=\d+ is not allowed: it should be"):
        make_game(spec)


def test_a_judge_is_refused():
    with pytest.raises(InputError, match="takes no judge"):
        duel("random", "random", game="hex", judge="sa")
