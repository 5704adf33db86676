import contextlib
import csv
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st

import tangled_search
from tangled_search import InputError
from tangled_search.core.storage.delimited import Sheet, format_csv
from tangled_search.games.position_files import read_setups
from tangled_search.games.registry import make_game

FILES = Path(__file__).parents[1] / "files"
PADDLE = ((0, 1), (0, 2), (1, 2), (2, 3))
STATES = ["3223232", "0023100", "1111111"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def game_state(state, **changes):
    edges = [[*edge, int(colour)] for edge, colour in zip(make_game("barbell").board.edges, state, strict=True)]
    return {"num_nodes": 6, "edges": edges, "player1_node": 0, "player2_node": 4, **changes}


@given(st.lists(st.text("ab =+-@'\",;é", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=4))
def test_written_csv_holds_no_formula_and_reads_back(cells):
    text = format_csv([cells])
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in next(csv.reader([text])))
    assert [row.cells for row in Sheet("sep=,\n" + text.replace("\r", ""), "text").rows()] == [cells]


def test_a_decimal_comma_is_read_only_where_it_is_unambiguous():
    def first_number(text):
        sheet = Sheet(text, "text")
        return sheet.number(next(sheet.rows()), 0)

    assert first_number("1,234;0,5") == first_number("1,234 0,5") == first_number('"1,234","0,5"') == 1.234
    with pytest.raises(InputError, match=r"line 2: 1,234 could be 1\.234 or 1234"):
        first_number("\n1,234;7")


@pytest.mark.parametrize(
    "content",
    [
        "0 1\n0 2\n1 2\n2 3",
        "\ufeffSource,Target\r\n3,2\r\n2,1\r\n\r\n0,2\r\n1,0\r\n,\r\n",
        "0\t1\n0\t2\n1 2\n2\t3\n".encode("utf-16"),
        "My small graph\n\nleft;right\n1;2\n1;3\n2;3\n3;4\n",
        "Edges from 0 to 3\n% made by hand\n0 1  # first\n0 2\n1 2\n2 3\n",
        "0 1 {}\n0 2 {'weight': 3}\n1 2 {}\n2 3 {}\n",
        ",weight,source,target\n0,5,0,1\n1,5,0,2\n2,5,1,2\n3,5,2,3\n",
        "0 1 0.5\n0 2 1\n1 2 2\n2 3 1\n",
        "0.0e+00 1.0e+00\n0.0e+00 2.0e+00\n1.0e+00 2.0e+00\n2.0e+00 3.0e+00\n",
        "0-1\n0-2\n1-2\n2-3\n",
        "2 9\n2 10\n9 10\n10 100\n",
        "B a\nB b\na b\nb é\n".encode("cp1252"),
        'a,"b, c"\na,d\n"b, c",d\nd,e\n',
        "[[0, 1], [0, 2], [1, 2], [2, 3]]",
        json.dumps(nx.node_link_data(nx.Graph(PADDLE), edges="links")),
        json.dumps({"num_nodes": 4, "edges": [[*edge, 0] for edge in PADDLE], "player1_node": 0, "player2_node": 3}),
        "\n".join(nx.generate_graphml(nx.Graph(PADDLE))),
        nx.to_graph6_bytes(nx.Graph(PADDLE), header=False),
    ],
)
def test_a_graph_reads_the_same_however_it_was_saved(save, content):
    board = make_game(save(content)).board
    assert (board.edges, board.red, board.blue, board.epsilon, board.anneal_ns) == (PADDLE, 0, 3, 0.5, 40)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 1\n1 1\n", "line 2: the vertex '1' has a self-loop"),
        ("0 1\n1 2\n1 0\n", "line 3: .* is repeated, after line 1"),
        ("0,1\nNaN,2\n1,2", "line 2: NaN"),
        ("0,1\n#REF!,2\n1,2", "line 2: #REF!"),
        ('{"edges": [[0, NaN]]}', "NaN"),
        ('{"edges": [[0, 1]], "epsilon": NaN}', "epsilon=nan"),
        ('{"edges": [[0, 1]], "red": 1, "blue": 1}', "both own vertex 1"),
        ('{"vertices": 2, "edges": [[1, 2]]}', "not among its 2 vertices"),
        ('{"vertices": 1000000000000, "edges": [[0, 1]]}', "too many vertices"),
        ("~~~~~~~~", "too many vertices"),
        ("".join(f"{v} {v + 1}\n" for v in range(1024)), "too many vertices"),
        ("".join(f"{u} {v}\n" for u, v in nx.complete_graph(92).edges), "too many edges"),
        ("0 1 2\n1 2\n", "line 1: an edge is two vertices"),
        ("New York Paris\nParis Rome\nRome Oslo\n", "line 1: an edge is two vertices"),
        ("left right\na b\nb c\n", "could be a heading or an edge"),
        ("3 3\n0 1\n0 2\n1 2\n", "could be a heading, or counts"),
        ("0,0,1\n1,1,2\n2,2,3\n", "row numbers"),
        ("source,target\n", "no edges"),
        ("<graphml><graph>", "not valid GraphML"),
        ('<!DOCTYPE g [<!ENTITY a "b">]><graphml/>', "entities"),
        ("\n".join(nx.generate_graphml(nx.MultiGraph([(0, 1), (0, 1)]))), "repeated"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_or_ambiguous_graph_is_refused_by_name(save, content, message):
    with pytest.raises(InputError, match=message):
        make_game(save(content))


def test_the_sample_graphs_keep_their_meaning():
    assert make_game(FILES / "barbell.csv").board.edges == make_game("barbell").board.edges
    assert nx.is_isomorphic(nx.Graph(make_game(FILES / "petersen.g6").board.edges), nx.petersen_graph())
    kite = nx.Graph([("hub", "a"), ("hub", "b"), ("a", "b"), ("b", "c")], red="a", blue="c", epsilon=0.1)
    for game in (kite, FILES / "kite.json", FILES / "kite.graphml"):
        assert make_game(game).identity == {
            "name": "tangled",
            "vertices": 4,
            "vertex_names": ["a", "b", "c", "hub"],
            "edges": [[0, 1], [0, 3], [1, 2], [1, 3]],
            "red": 0,
            "blue": 2,
            "epsilon": 0.1,
        }


def test_owners_are_chosen_by_name_by_index_or_by_distance():
    def owners(spec):
        board = make_game(f"{FILES}/{spec}").board
        return board.vertex_names[board.red], board.vertex_names[board.blue]

    assert owners("towns.txt") == ("Bern", "St Gallen")
    assert owners("towns.txt:red=Zürich,blue=#0") == ("Zürich", "Basel")
    assert owners("towns.txt:blue=Bern") == ("St Gallen", "Bern")
    assert owners("barbell.csv:red=1,blue=#1") == ("1", "2")
    assert owners("kite.json:red=hub") == ("hub", "c")
    with pytest.raises(InputError, match="Did you mean 'Bern'"):
        owners("towns.txt:red=Berne")


@given(st.lists(st.text(" ab-:,=/#\"'\n1é", min_size=1, max_size=3), min_size=3, max_size=3, unique_by=str.strip))
def test_any_names_give_distinct_moves_and_states_that_read_back(names):
    game = make_game(nx.Graph(nx.cycle_graph([f"{name.strip()}" or "x" for name in names]).edges, vertices="free"))
    assert len(set(game.move_names)) == game.action_count
    for vertex in range(3):
        state = game.play(game.starts(1), [9 + vertex])[0]
        assert (game.parse_state(game.format_state(state)) == state).all()


def test_the_largest_board_is_scored(save):
    graph = nx.circulant_graph(1024, [1, 7, 50, 333])
    state = "".join(map(str, np.random.default_rng(0).integers(1, 4, 4096)))
    (board,) = tangled_search.score(file=save(state), game=nx.Graph(graph, red=3, blue=9), judge="sa:reads=64").results
    assert board.score == pytest.approx(board.influence[3] - board.influence[9], abs=2e-6)


@pytest.mark.parametrize(
    "state",
    [
        "3023132",
        "P-GPZPG",
        "p.gpzpg",
        "[1, 0, 0, 0, 2, 0, 3, 0, 2, 3, 1, 3, 2]",
        "[1 0 0 0 2 0 3 0 2 3 1 3 2]",
        "3,0,2,3,1,3,2",
        json.dumps(game_state("3023132", turn_count=99)),
        repr(game_state("3023132", graph_id=None)),
        game_state("3023132", edges=[[v, u, colour] for u, v, colour in game_state("3023132")["edges"][::-1]]),
    ],
)
def test_every_notation_gives_the_same_state(state):
    game = make_game("barbell")
    assert game.format_state(game.parse_state(state)) == "3023132"


def test_score_takes_python_lists_and_game_states():
    for states in (game_state("3223232"), [1, 0, 0, 0, 2, 0, 3, 2, 2, 3, 2, 3, 2], [game_state("3223232")]):
        (board,) = tangled_search.score(states, game="barbell", judge="sa:reads=64").results
        assert board.state == "3223232"


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("PGGXGPG", "Unknown symbol 'X' at place 4"),
        ("322G232", "Unknown symbol 'G'"),
        ("23100", "dropped its leading zeros"),
        ("3.22323E+06", "lost digits"),
        ("[2, 0, 0, 0, 1, 0, 3, 2, 2, 3, 2, 3, 2]", "gives red the vertex 4"),
        ("[1, 1, 0, 0, 2, 0, 3, 2, 2, 3, 2, 3, 2]", "gives red 2 vertices"),
        ("[1, 0, 3]", "needs 13"),
        (game_state("3223234"), "the colour 4"),
        (game_state("3223232", num_nodes=7), "num_nodes is 7"),
        (game_state("3223232", edges=[[0, 1, 1]]), r"lacks the edge \[0, 2\]"),
        (game_state("3223232", edges=[[0, 1, 1], [1, 0, 2]]), "repeats"),
        (game_state("3223232", edges=[[0, 5, 1]]), "which barbell lacks"),
    ],
)
def test_a_faulty_state_is_refused_by_name(state, message):
    with pytest.raises(InputError, match=message):
        make_game("barbell").parse_state(state)


@pytest.mark.parametrize(
    "content",
    [
        (FILES / "states.csv").read_text(),
        (FILES / "states.jsonl").read_text(),
        "Boards of the week\r\n\r\n3223232 # ours\r\n..GPZ..\r\n1111111\r\n",
        'id;State\n1;="3223232"\n2;\'0023100\n3;1111111\n',
        "0-1,0-2,1-2,2-5,3-4,3-5,4-5\n" + "\n".join(map(",".join, STATES)),
        "# lists\n" + "\n".join(str([1, 0, 0, 0, 2, 0, *map(int, state)]) for state in STATES),
        "\n".join(repr(game_state(state)) for state in STATES),
        format_csv([["state", "score"], *([json.dumps(game_state(state)), 0.5] for state in STATES)]),
        json.dumps(STATES),
        ",0\n" + "".join(f"{row},{state}\n" for row, state in enumerate(STATES)),
        json.dumps([game_state(state) for state in STATES], indent=2),
        json.dumps({"results": [{"state": state} for state in STATES]}),
    ],
    ids=lambda content: content[:20],
)
def test_a_file_of_states_reads_the_same_however_it_was_saved(save, content):
    game = make_game("barbell")
    assert [game.format_state(state) for state, _ in read_setups(game, save(content), 10)] == STATES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("state,note\n23100,a\n3223232,b\n", "line 2: .*leading zeros"),
        ("PGGXGPG\n3223232\n", "line 1: Unknown symbol 'X'"),
        ("3223232,1111111\n", "several states"),
        ("0-2,0-1,1-2,2-5,3-4,3-5,4-5\n3,2,2,3,2,3,2\n", "edges in order"),
        ('["3223232", "32"]', "line 1, state 2"),
        ('{"edges": [\n', "not valid JSON"),
        ("1111111\n" * 11, "limit of 10"),
    ],
)
def test_a_faulty_file_of_states_is_refused_with_its_line(save, content, message):
    with pytest.raises(InputError, match=message):
        read_setups(make_game("barbell"), save(content), 10)


@given(st.lists(st.sampled_from([*'01239 ,;\t\n\n"#[]{}:-./?~<aG', '"edges"', "state", "source,target"]), max_size=20))
def test_no_text_gives_anything_but_a_board_a_state_or_an_input_error(tmp_path_factory, pieces):
    path, game = tmp_path_factory.getbasetemp() / "any.txt", make_game("p3")
    path.write_text("".join(pieces))
    with contextlib.suppress(InputError):
        assert make_game(path).board.edges
    with contextlib.suppress(InputError):
        assert all(len(game.format_state(state)) == 2 for state, _ in read_setups(game, path, 100))
