"""What each game tells the pages, checked against its notation and against plain flood fills."""

import math
import re
from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from drawn_boards import cells_in

from tangled_search.games.base import Ruling
from tangled_search.games.drawing import CELL_WIDTH
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.game.board import named_boards
from tangled_search.tangled.game.layout import layout

NEIGHBOURS = ((0, 1), (1, 0), (1, -1), (0, -1), (-1, 0), (-1, 1))  # Rows down, and columns to the right.
EVERY_SIZE = [
    *(f"hex:size={size},swap=true" for size in range(3, 20)),
    *(f"havannah:size={size},swap=true" for size in range(3, 9)),
    *(f"{name}:size={size}" for name in ("othello", "amazons") for size in (6, 8, 10)),
    *(f"breakthrough:size={size}" for size in range(5, 9)),
    *("clobber:size=2", "clobber:size=10", "clobber:rows=2,columns=9", "clobber:rows=7,columns=3", "surakarta"),
]


def random_game(game, seed):
    """The positions and the moves."""
    states, moves = [game.starts(1)], []
    while not game.is_over(states[-1])[0]:
        moves.append(game.random_moves(states[-1], np.array([seed], np.uint64)))
        states.append(game.play(states[-1], moves[-1]))
    return np.concatenate(states), np.concatenate(moves).tolist()


def endings(name, count):
    """For each of some random games: the game, its last position, the ruling and the explanation."""
    game = make_game(name)
    states, seeds = game.starts(count), np.arange(count, dtype=np.uint64)
    while len(going := np.flatnonzero(~game.is_over(states))):
        states[going] = game.play(states[going], game.random_moves(states[going], seeds[going]))
    for state in states:
        (ruling,) = Referee(game).rulings(state)
        yield game, state, ruling, game.explain_result(state, ruling)


def flood(seeds, allowed):
    reached, waiting = set(seeds), list(seeds)
    while waiting:
        row, column = waiting.pop()
        fresh = {(row + down, column + right) for down, right in NEIGHBOURS} & allowed - reached
        reached |= fresh
        waiting += fresh
    return reached


def symbols(game, state):
    return game.format_state(state).partition(":")[0].replace("/", "")


def chain_cells(game, state, ruling, explanation):
    """The rows and columns of the chain, which must be connected stones of the winner."""
    assert {symbols(game, state)[cell] for cell in explanation.chain} == {game.symbols[ruling.winner]}
    chain = {tuple(place) for place in np.argwhere(game.on_board)[list(explanation.chain)].tolist()}
    assert flood([min(chain)], chain) == chain
    return chain


@pytest.mark.parametrize("name", EVERY_SIZE)
def test_a_drawing_agrees_with_the_games_notation(name):
    game = make_game(name)
    drawing, (states, moves) = game.drawing(), random_game(game, 0)
    letters = {"black": "x", "white": "o", "empty": ".", "arrow": "*"}
    for state, contents in zip(states[::-7], drawing.contents(states[::-7]), strict=True):
        assert "".join(letters[drawing.pieces[piece].name] for piece in contents) == symbols(game, state)
    for move in moves:
        assert [drawing.cells[cell].name for cell in drawing.clicks[move].cells] == cells_in(game.move_names[move])
    left, top, width, height = drawing.box
    points = np.array([each.at for each in (*drawing.cells, *drawing.labels)])
    assert ((points > (left + 12, top + 12)) & (points < (left + width - 12, top + height - 12))).all()


@pytest.mark.parametrize("name", ["hex:size=5", "havannah:size=4"])
def test_hexagons_are_drawn_touching_just_where_they_are_neighbours(name):
    game = make_game(name)
    for (first, at), (second, to) in combinations(
        zip(game.drawing().cells, np.argwhere(game.on_board), strict=True), 2
    ):
        assert (math.dist(first.at, second.at) < 1.01 * CELL_WIDTH) == (tuple(to - at) in NEIGHBOURS)


@pytest.mark.parametrize("name", ["hex:size=3", "hex:size=7,swap=true", "hex:size=14"])
def test_the_winning_chain_of_hex_joins_the_winners_sides_with_no_stone_to_spare(name):
    def joins(stones, axis, size):
        return any(cell[axis] == size - 1 for cell in flood([cell for cell in stones if cell[axis] == 0], stones))

    for game, state, ruling, explanation in endings(name, 40):
        chain = chain_cells(game, state, ruling, explanation)
        assert joins(chain, ruling.winner, game.size)
        assert not any(joins(chain - {stone}, ruling.winner, game.size) for stone in chain)
        assert explanation.text.startswith(f"{game.seats[ruling.winner].title()} wins: a chain of {len(chain)} stones")


@pytest.mark.parametrize("size", [4, 6])
def test_the_winning_chain_of_havannah_is_the_shape_that_is_named(size):
    radius, seen = size - 1, set()
    around = {(row, column) for row in range(-1, 2 * size) for column in range(-1, 2 * size)}

    def rim_lines(row, column):
        axes = (row - radius, column - radius, 2 * radius - row - column)
        return [(axis, value) for axis, value in enumerate(axes) if abs(value) == radius]

    for game, state, ruling, explanation in endings(f"havannah:size={size}", 150):
        if ruling.result == 0:
            assert (explanation.chain, explanation.text[:17]) == ((), "Neither side wins")
            continue
        chain = chain_cells(game, state, ruling, explanation)
        lines = [rim_lines(*stone) for stone in chain]
        shapes = {
            "bridge": sum(len(each) == 2 for each in lines) >= 2,
            "fork": len({each[0] for each in lines if len(each) == 1}) >= 3,
            "ring": flood([(-1, -1)], around - chain) != around - chain,
        }
        (named,) = (shape for shape in shapes if shape in explanation.text)
        assert shapes[named]
        seen.add(named)
    assert seen == {"bridge", "fork", "ring"}


@pytest.mark.parametrize("name", ["othello:size=6", "surakarta"])
def test_the_closing_sentence_counts_the_pieces(name):
    for game, state, ruling, explanation in endings(name, 30):
        counts = Counter(symbols(game, state))
        more, fewer = (counts[game.symbols[seat]] for seat in (ruling.winner, 1 - ruling.winner))
        expected = rf"{game.seats[ruling.winner].title()} wins by {more} \w+ to {fewer},"
        assert re.match(expected if more != fewer else rf"Neither side wins.* has {more} ", explanation.text)


def test_amazons_counts_the_empty_cells_that_the_winner_can_reach_if_there_are_any():
    steps, rooms = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)], set()
    for game, state, ruling, explanation in endings("amazons:size=6", 60):
        board = np.array(list(symbols(game, state))).reshape(6, 6)
        reached = {*map(tuple, np.argwhere(board == game.symbols[ruling.winner]))}
        empty = {*map(tuple, np.argwhere(board == "."))}
        for _ in empty:
            reached |= empty & {(row + down, column + right) for row, column in reached for down, right in steps}
        rooms.add(room := len(reached & empty))
        assert re.findall(r"\d+", explanation.text) == [str(room)] * (room > 0)
    assert min(rooms) == 0 < max(rooms)


def test_surakarta_says_which_rule_ended_the_game():
    game = make_game("surakarta")
    board = "....../....../..o.../....../....../"
    for text, reason in [
        ("a2a3,a5a4,a3a2,a4a5", "a position has been repeated"),
        (f"{board}......:x", "black cannot move"),
    ]:
        assert reason in game.explain_result(game.parse_state(text), Ruling("", 1.0, 1.0)).text
    game = make_game("surakarta:repetition=false")
    assert "50 moves have passed" in game.explain_result(game.parse_state(f"{board}x.....:x:50"), Ruling("", 0, 0)).text


def test_a_surakarta_capture_is_drawn_along_free_points_and_round_a_loop():
    game, captures = make_game("surakarta"), 0
    drawing, (states, _) = game.drawing(), random_game(game, 1)
    cells = {cell.at: index for index, cell in enumerate(drawing.cells)}
    for state in states[:120:3]:
        board = symbols(game, state)
        for move in np.flatnonzero(game.legal(state[None])[0]).tolist():
            (origin, target), path = drawing.clicks[move].cells, drawing.route(state, move)
            assert (path is None) == (board[target] == ".")
            if path is not None:
                steps = [
                    (step[0], tuple(map(float, step[1:].split()[-2:]))) for step in re.findall("[MLA][^MLA]+", path)
                ]
                passed = [cells[point] for _, point in steps]
                assert (passed[0], passed[-1]) == (origin, target)
                assert all(board[cell] == "." or cell == origin for cell in passed[:-1])
                assert all(kind == "A" or math.dist(a, b) == CELL_WIDTH for (_, a), (kind, b) in pairwise(steps))
                assert "A" in path
                captures += 1
    assert captures > 20


@pytest.mark.parametrize(
    ("name", "result", "score", "expected"),
    [
        ("cube", 1, 2.0, "Red wins: the score is +2.00, which favours red by more than the draw margin of 0.5."),
        (
            "cube",
            0,
            -0.5,
            "Neither side wins: the score is \N{MINUS SIGN}0.50, which is within the draw margin of 0.5.",
        ),
        ("cube", -1, -0.5004, "Blue wins: the score is \N{MINUS SIGN}0.5004, which favours blue"),
        ("mutant-c60", 1, 0.000002, "Red wins: the score is +0.000002,"),
    ],
)
def test_tangleds_closing_sentence_shows_enough_of_the_score(name, result, score, expected):
    game = make_game(name)
    assert game.explain_result(game.start(), Ruling("a table", result, score)).text.startswith(expected)


@pytest.mark.parametrize("name", named_boards())
def test_a_named_board_is_drawn_with_no_needless_crossing(name):
    board = make_game(name).board
    points = [complex(*point) for point in layout(board)]

    def splits(line, other):
        start, end = (points[vertex] for vertex in line)
        return np.prod([((points[vertex] - start) / (end - start)).imag for vertex in other]) < -1e-6

    crossings = sum(splits(first, second) and splits(second, first) for first, second in combinations(board.edges, 2))
    assert crossings == {"petersen": 5, "mobius-kantor": 16}.get(name, 0)  # Those of their symmetric drawings.
    assert min(abs(first - second) for first, second in combinations(points, 2)) > 0.12
