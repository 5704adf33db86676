import importlib
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import chisquare

from tangled_search.core.compiled.kernels import kernel
from tangled_search.games import batch
from tangled_search.games.openings import random_openings
from tangled_search.games.registry import make_game
from tangled_search.games.rules import playout
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import table_indices
from tangled_search.tangled.game.board import named_boards

BOARDS = list(named_boards())


@kernel
def _finish_each(rules, states, rng, moves):
    for row in range(len(states)):
        playout(rules, states[row], rng, moves)


def finished(game, state, count):
    states = np.tile(state, (count, 1))
    _finish_each(game.rules, states, np.array([1], np.uint64), game.move_buffer())
    return states


def path_game(edges, **settings):
    return make_game(nx.Graph(nx.path_graph(edges + 1).edges, **settings))


@pytest.fixture
def engine():
    if sys.version_info >= (3, 14):
        pytest.skip("snowdrop's packages stop at Python 3.13")
    return importlib.import_module("snowdrop_tangled_game_engine")


@pytest.mark.parametrize("name", BOARDS)
def test_random_games_agree_with_snowdrop_move_by_move(name, engine):
    game, rng = make_game(name), np.random.default_rng(0)
    board = game.board
    for _ in range(5):
        peer = engine.Game()
        peer.create_game(board.vertices, list(board.edges), "red", "blue", 0, (board.red, board.blue))
        states = game.starts(1)
        while True:
            snapshot = peer.get_game_state()
            seat = game.seats[game.movers(states)[0]]
            theirs = [move for move in peer.get_legal_moves(seat) if move[0] == engine.Game.MoveType.EDGE]
            assert peer.is_my_turn(seat)
            assert np.flatnonzero(game.legal(states)[0]).tolist() == [3 * e + colour - 1 for _, e, colour in theirs]
            assert game.format_state(states[0]) == "".join(str(colour) for *_, colour in snapshot["edges"])
            assert (game.parse_state(snapshot) == states[0]).all()
            assert game.moves_played(states)[0] == snapshot["turn_count"]
            assert game.is_over(states)[0] == peer.is_game_over()
            if peer.is_game_over():
                break
            kind, edge, colour = theirs[rng.integers(len(theirs))]
            peer.make_move(seat, kind, edge, colour)
            states = game.play(states, [3 * edge + colour - 1])


@pytest.mark.parametrize("name", [name for name in BOARDS if name not in ("cube", "moser-fast", "mobius-kantor")])
def test_named_boards_are_snowdrops(name, engine):
    board, peer = named_boards()[name], engine.GraphProperties()
    graph = peer.graph_database[board.snowdrop_id]
    assert (board.vertices, list(board.edges)) == (graph["num_nodes"], sorted(graph["edge_list"]))
    assert (board.red, board.blue) == (graph["player1_node"], graph["player2_node"])
    assert make_game(str(board.snowdrop_id)).board == board
    if name != "k4":  # Snowdrop has its graph, but no margin or anneal time.
        place = peer.allowed_graphs.index(board.snowdrop_id)
        assert (board.epsilon, board.anneal_ns) == (peer.epsilon_values[place], peer.anneal_times[place])


def test_the_cube_has_its_owners_at_opposite_corners():
    board = named_boards()["cube"]
    graph = nx.Graph(board.edges)
    assert nx.is_isomorphic(graph, nx.cubical_graph())
    assert nx.shortest_path_length(graph, board.red, board.blue) == 3


@pytest.mark.parametrize(
    ("spec", "maps", "has_rotation"),
    [
        ("cube", 6, True),
        ("petersen", 2, False),
        ("k4", 2, False),
        ("cube:vertices=free", 48, True),
        ("k3:vertices=free", 6, True),
    ],
)
def test_every_symmetry_commutes_with_play_and_keeps_the_score(spec, maps, has_rotation):
    game = make_game(spec)
    symmetries, adjudicator = game.symmetries(), make_adjudicator("sa:reads=64", game.board)
    assert len(np.unique(symmetries.moves, axis=0)) == maps
    assert (symmetries.moves[0] == np.arange(game.action_count)).all()
    # A mirror is its own inverse, so only a rotation shows a map that is the wrong way round.
    assert any((moves[moves] != symmetries.moves[0]).any() for moves in symmetries.moves) == has_rotation
    seeds = np.arange(20, dtype=np.uint64)
    for features, moves in zip(*symmetries, strict=True):
        states = images = game.starts(len(seeds))
        for _ in range(game.max_length):
            chosen = game.random_moves(states, seeds)
            states, images = game.play(states, chosen), game.play(images, np.argsort(moves)[chosen])
            assert (game.encode(images) == game.encode(states)[:, features]).all()
            assert (game.legal(images) == game.legal(states)[:, moves]).all()
        before, after = (adjudicator.scores(game.colourings(s), game.owners(s)).scores for s in (states, images))
        assert before.any()
        assert (before == after).all()


def test_a_huge_symmetry_group_is_given_up_on():
    assert len(make_game(nx.complete_graph(20)).symmetries().moves) == 1


def test_playouts_are_uniform_across_word_boundaries_and_keep_what_is_coloured():
    game, open_edges = path_game(70), [0, 31, 32, 69]
    colouring = np.full(70, 2, np.uint8)
    colouring[open_edges] = 0
    states = finished(game, game.states(colouring[None])[0], 40_000)
    colourings = game.colourings(states)
    assert game.is_over(states).all()
    assert colourings.all()
    assert (np.delete(colourings, open_edges, axis=1) == 2).all()
    assert chisquare(np.bincount(table_indices(colourings[:, open_edges]), minlength=81)).pvalue > 0.001


def test_free_vertex_playouts_match_uniformly_random_play():
    game = make_game("p3:vertices=free")
    states, chances = game.starts(1), np.ones(1)
    for _ in range(game.max_length):
        rows, _, states = game.children(states)
        chances = chances[rows] / np.bincount(rows)[rows]
    endings, ending = np.unique(states, axis=0, return_inverse=True)
    seen, counts = np.unique(finished(game, game.start(), 40_000), axis=0, return_counts=True)
    assert np.array_equal(seen, endings)
    assert chisquare(counts, 40_000 * np.bincount(ending.ravel(), chances)).pvalue > 0.001


@pytest.mark.parametrize("edges", [1, 31, 32, 33, 63, 64, 65, 130])
def test_states_of_any_length_hold_every_move(edges):
    game, rng = path_game(edges), np.random.default_rng(edges)
    states, colours = game.starts(1), [0] * edges
    for played, edge in enumerate(rng.permutation(edges).tolist()):
        assert game.legal(states)[0].tolist() == [colour == 0 for colour in colours for _ in range(3)]
        assert game.movers(states)[0] == played % 2
        colours[edge] = int(rng.integers(1, 4))
        states = game.play(states, [3 * edge + colours[edge] - 1])
        text = "".join(map(str, colours))
        assert game.format_state(states[0]) == text
        assert (game.parse_state(text) == states[0]).all()
        assert game.encode(states)[0].tolist() == [*np.eye(4)[colours].ravel(), (played + 1) % 2]
    assert game.is_over(states)[0]


@given(st.lists(st.integers(1, 3), min_size=1, max_size=16))
def test_kernels_read_the_table_where_python_integers_say(colours):
    game, colouring = path_game(len(colours)), np.array([colours], np.uint8)
    index = sum((colour - 1) * 3**edge for edge, colour in enumerate(colours))
    table = np.zeros(3 ** len(colours), np.int32)  # Untouched pages cost nothing.
    table[index] = -1_250_000
    results, scores = np.empty(1), np.empty(1)
    batch.read_outcomes(game.rules_with(table), game.states(colouring), results, scores)
    assert (table_indices(colouring)[0], results[0], scores[0]) == (index, -1, -1.25)


def test_a_score_on_the_draw_line_is_a_draw():
    game = make_game("p3:epsilon=0.29")
    assert game.results(np.array([290_001, 290_000, -290_000, -290_001])).tolist() == [1, 0, 0, -1]


def test_the_picture_shows_owners_turn_and_every_edge():
    game = make_game("p3")
    assert game.picture(game.parse_state("20")).split("\n") == [
        "red owns 0, blue owns 2; blue to move",
        "",
        "   0  1  2",
        "0     G     red",
        "1  G     .",
        "2     .     blue",
        "",
        "G green      0-1",
        "P purple     none",
        "Z grey       none",
        ". uncoloured 1-2",
    ]
    large = make_game("mutant-c60:vertices=free")
    (state,), _ = random_openings(large, np.array([40]), np.zeros(1, np.uint64))
    assert set(large.board.edge_labels) <= set(large.picture(state).replace(",", " ").split())
