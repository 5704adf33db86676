from dataclasses import replace
from functools import cache
from itertools import permutations, product

import numpy as np
import pytest

import tangled_search
from tangled_search import InputError
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.registry import make_adjudicator

JUDGE = "sa:reads=64"


def successors(position, vertices):
    """The rules, in the words of the rule book. A position is (colours, red's vertex, blue's vertex, mover)."""
    colours, *owners, mover = position
    open_edges = [edge for edge, colour in enumerate(colours) if colour == "0"]
    moves = {}
    if owners[mover] != "-" or len(open_edges) > 1:
        for edge, colour in product(open_edges, range(3)):
            moves[3 * edge + colour] = (f"{colours[:edge]}{colour + 1}{colours[edge + 1 :]}", *owners, 1 - mover)
    if owners[mover] == "-":
        for vertex in set(map(str, range(vertices))) - set(owners):
            claimed = (vertex, owners[1]) if mover == 0 else (owners[0], vertex)
            moves[3 * len(colours) + int(vertex)] = (colours, *claimed, 1 - mover)
    return moves


def text_of(position):
    return "/".join(position[:3])


@pytest.mark.parametrize("name", ["p3", "k3"])
def test_exactly_the_positions_of_the_rule_book_are_reached_and_read(name):
    game = make_game(f"{name}:vertices=free")
    edges = len(game.board.edges)
    level, reached = {("0" * edges, "-", "-", 0)}, set()
    for played in range(edges + 3):
        following = set()
        for position in level:
            states, moves = game.parse_state(text_of(position))[None], successors(position, 3)
            assert np.flatnonzero(game.legal(states)[0]).tolist() == sorted(moves)
            assert (game.movers(states)[0], game.moves_played(states)[0]) == (position[3], played)
            assert game.is_over(states)[0] == (not moves) == (played == edges + 2)
            for move, child in moves.items():
                assert game.format_state(game.play(states, [move])[0]) == text_of(child)
            following |= set(moves.values())
        reached |= set(map(text_of, level))
        level = following
    assert len(reached) <= game.max_positions
    for colours, red, blue in product(product("0123", repeat=edges), "-012", "-012"):
        if (text := f"{''.join(colours)}/{red}/{blue}") not in reached:
            with pytest.raises(InputError, match=r"No game reaches|same vertex"):
                game.parse_state(text)


def test_claims_are_written_and_read_in_every_notation():
    game = make_game("p3:vertices=free")
    assert [game.format_move(move) for move in (5, 6, 8)] == ["1-2:purple", "0:claim", "2:claim"]
    game_state = {"num_nodes": 3, "edges": [[0, 1, 2], [1, 2, 0]], "player1_node": -1, "player2_node": 1}
    for state in ("20/-/1", "G./-/#1", "[0, 2, 0, 2, 0]", game_state):
        assert game.format_state(game.parse_state(state)) == "20/-/1"
    assert (game.parse_state("00") == game.start()).all()


@pytest.mark.parametrize(
    ("name", "judge", "dense"),
    [
        ("barbell", JUDGE, True),
        ("diamond", "sa-exact", True),
        ("k4", "schrodinger", True),
        ("diamond", "hybrid:cheap=sa,cheap.reads=64,costly=sa-exact", False),
        ("diamond", "hybrid:cheap=sa,cheap.reads=64,costly=sa-exact,share=automorphism", False),
        ("petersen", JUDGE, False),
        ("mutant-c60", JUDGE, False),
    ],
)
def test_outcomes_are_the_scores_of_the_board_with_the_claimed_owners(name, judge, dense):
    game = make_game(f"{name}:vertices=free")
    referee, board = make_referee(game, judge, workers=1), game.board
    assert bool(len(referee.rules.influences)) == dense
    colourings = np.random.default_rng(0).integers(1, 4, (200 if dense else 12, len(board.edges)), np.uint8)
    for red, blue in permutations((0, 1, board.vertices - 1), 2):
        texts = [f"{''.join(map(str, colouring))}/{red}/{blue}" for colouring in colourings]
        outcomes = referee.outcomes(np.array([game.parse_state(text) for text in texts]))
        expected = make_adjudicator(judge, replace(board, red=red, blue=blue)).scores(colourings).scores
        assert outcomes.scores.tolist() == expected.tolist()
        assert outcomes.results.tolist() == (np.sign(expected) * (abs(expected) > board.epsilon)).tolist()


def test_score_gives_the_same_verdict_for_claimed_and_fixed_owners():
    (free,) = tangled_search.score("3223232/5/1", game="barbell:vertices=free", judge=JUDGE).results
    (fixed,) = tangled_search.score("3223232", game="barbell:red=5,blue=1", judge=JUDGE).results
    assert free == replace(fixed, state="3223232/5/1")


def test_solve_agrees_with_plain_minimax_over_fixed_owner_scores():
    @cache
    def value(position):
        if moves := successors(position, 3):
            return (min if position[3] else max)(map(value, moves.values()))
        result = tangled_search.score(position[0], game=f"k3:red={position[1]},blue={position[2]}", judge=JUDGE)
        return {"red": 1, "draw": 0, "blue": -1}[result.results[0].winner]

    game, values = make_game("k3:vertices=free"), set()
    for position in [("000", "-", "-", 0), ("200", "-", "-", 1), ("230", "-", "-", 0), ("300", "0", "-", 0)]:
        solved = tangled_search.solve(text_of(position), game=game, judge=JUDGE, workers=1)
        assert solved.moves == {game.format_move(m): value(child) for m, child in successors(position, 3).items()}
        values |= set(solved.moves.values())
    assert values == {-1, 0, 1}


def test_a_cap_on_calls_covers_every_pair_of_owners(empty_store):
    game = make_game("p3:vertices=free")
    referee = make_referee(game, "hybrid:costly=sa,costly.reads=64,band=all,max_calls=2")
    texts = [f"{a}{b}/{red}/{blue}" for a, b in product("123", repeat=2) for red, blue in permutations(range(3), 2)]
    referee.outcomes(np.array([game.parse_state(text) for text in texts]))
    assert referee.usage["calls"] == 2


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: make_game("k4:vertices=free,red=1"), "red and blue cannot be set"),
        (lambda: tangled_search.score("200/0/-", game="k3:vertices=free"), "until both players own"),
        (lambda: tangled_search.build_table(game="k3:vertices=free"), "fixed owners"),
        (lambda: make_referee(make_game("k3:vertices=free"), "hybrid:costly=sa,cover=class"), "cannot judge"),
    ],
)
def test_what_needs_fixed_owners_is_refused(work, message):
    with pytest.raises(InputError, match=message):
        work()
