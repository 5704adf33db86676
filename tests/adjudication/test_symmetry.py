import itertools

import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import BOARDS, COUNTS, board_of, coloured_boards, couplings, every_colouring
from hypothesis import given

from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR
from tangled_search.tangled.adjudicators.classes.classifier import classifier_for, gauge_classes
from tangled_search.tangled.adjudicators.tables.table import count_unique
from tangled_search.tangled.game.symmetry import Adjacency, automorphisms, find_generators


def networkx_group(board):
    graph = nx.empty_graph(board.vertices)
    graph.add_edges_from(board.edges)
    return sorted([image[v] for v in range(board.vertices)] for image in nx.vf2pp_all_isomorphisms(graph, graph))


def check_group(board):
    expected = networkx_group(board)
    assert automorphisms(board, fix_owners=False).tolist() == expected
    fixing = [image for image in expected if (image[board.red], image[board.blue]) == (board.red, board.blue)]
    assert automorphisms(board, fix_owners=True).tolist() == fixing


@pytest.mark.parametrize("name", BOARDS)
def test_named_boards_have_the_automorphisms_that_networkx_finds(name):
    check_group(BOARDS[name])


@given(coloured_boards())
def test_any_graph_has_the_automorphisms_that_networkx_finds(case):
    check_group(case[0])


@given(coloured_boards(most=5))
def test_generators_make_exactly_the_symmetries_of_a_signed_graph(case):
    board, colouring = case
    matrix = np.zeros((board.vertices, board.vertices), int)
    for (u, v), coupling in couplings(board, colouring).items():
        matrix[u, v] = matrix[v, u] = coupling
    gauges = [np.outer(signs, signs) for signs in itertools.product((1, -1), repeat=board.vertices)]
    expected = {
        image
        for image in itertools.permutations(range(board.vertices))
        if (matrix[np.ix_(image, image)] == matrix * gauges).all(axis=(1, 2)).any()
    }
    generators = find_generators(Adjacency(board).signed(COUPLING_OF_COLOUR[colouring]))
    for image, signs in zip(generators.images, generators.signs, strict=True):
        assert (matrix[np.ix_(image, image)] == matrix * np.outer(signs, signs)).all()
    group = {tuple(range(board.vertices))}
    while products := {tuple(image[list(known)]) for image in generators.images for known in group} - group:
        group |= products
    assert group == expected


@pytest.mark.parametrize("name", COUNTS)
def test_numbers_of_classes_match_the_reference(name):
    board = BOARDS[name]
    forms, flippable = gauge_classes(board)
    assert len(forms) == COUNTS[name]["gauge_classes"]
    assert (2 ** flippable.sum(axis=1)).sum() == COUNTS[name]["states"]
    assert len(classifier_for(board).classify(forms).members) == COUNTS[name]["classes"]
    assert count_unique(board) == COUNTS[name]["unique"]


def test_classes_without_gauge_are_the_unique_boards():
    board = BOARDS["k4"]
    classes = classifier_for(board, False).classify(COUPLING_OF_COLOUR[every_colouring(board)])
    assert len(classes.members) == COUNTS["k4"]["unique"]


def test_a_huge_group_falls_back_to_gauge_classes():
    board = board_of(nx.complete_graph(20))
    assert automorphisms(board, fix_owners=False) is None
    assert classifier_for(board).kind == "gauge"
    assert classifier_for(BOARDS["cube"]).kind == "gauge+automorphism"


def test_a_search_that_cannot_tell_vertices_apart_gives_up():
    board = board_of(nx.random_regular_graph(8, 1024, seed=1))
    assert automorphisms(board, fix_owners=False).tolist() == [list(range(1024))]
