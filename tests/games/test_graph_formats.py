"""Graph files in the formats of other programs, and the slips that once gave a wrong board with no complaint."""

import contextlib
import json
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings, strategies as st
from scipy.io import mmwrite
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.quantum.schedule import load_schedule

SLIPS = Path(__file__).parents[1] / "files" / "slips"
TREE = "ash-elm elm-fir elm-oak fir-oak"


def edges(spec):
    board = make_game(spec).board
    return " ".join(f"{board.vertex_names[u]}-{board.vertex_names[v]}" for u, v in board.edges)


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.txt"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "nx-attributes.edgelist": "0-1 1-2 1-3 2-3",
        "tuple-names.edgelist": "(0, 0)-(0, 1) (0, 0)-(1, 0) (0, 1)-(1, 1) (1, 0)-(1, 1)",
        "tuples.txt": "0-1 0-2 1-2",
        "counts-line.txt:format=gset": "1-2 1-3 3-4 3-5",
        "gset.txt": "1-2 1-3 2-3 2-4 3-4",
        "pattern.mtx": "1-2 2-3 2-4 3-4",
        "dimacs.col": "1-2 1-4 2-3 3-4",
        "adjacency-list.lst": "1-2 1-5 2-3 3-4 4-5",
        "both-directions.txt": "0-1 1-2 1-3 2-3",
        "links-by-index.json": "ash-elm elm-fir",
        "markdown.md": "a-b b-c",
        "hash-in-name.csv": "Hall-Room #1 Hall-Yard Room #2-Yard",
    }.items(),
)
def test_a_sample_has_its_edges(name, expected):
    assert edges(f"{SLIPS}/{name}") == expected


@pytest.mark.parametrize(
    ("name", "message"),
    {
        "r-row-names.txt": "line 2: .* more cells than its header",
        "counts-line.txt": "line 1: '5 4' could be a heading, or counts",
        "nested.graphml": "lists 4 vertices and 3 edges.* nested",
        "pandas-header.csv": "line 1: '0,1' could be a heading",
        "odd-header.csv": "line 1: 'City A,City B' could be a heading",
        "owners.txt": "line 4: 'red 0' could be",
        "typo.json": "'anneal_time'.*'eps'.*'red_vertex'",
    }.items(),
)
def test_a_doubtful_sample_is_refused_by_cause(name, message):
    with pytest.raises(ts.InputError, match=message):
        make_game(SLIPS / name)


@pytest.mark.parametrize(
    ("judge", "message"),
    {
        "table:path={}/decimal-comma-table.csv": "line 2: .* more cells than its header",
        "table:path={}/short-first-row-typo.csv": "line 2: Unknown symbol 'O'",
        "table:path={}/schedule.xlsx": "as CSV",
        "schrodinger:schedule={}/extra-cell-schedule.csv": "line 2: .* more cells than its header",
        "schrodinger:schedule={}/schedule.xlsx": "as CSV",
    }.items(),
)
def test_a_faulty_table_or_schedule_is_refused(judge, message):
    with pytest.raises(ts.InputError, match=message):
        ts.score("22", game="p3", judge=judge.format(SLIPS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2O,0.9\n22,0.25\n", "line 1: Unknown symbol 'O'"),
        ("Mine\nxx,0.9\n22,0.25\n", "line 2: Unknown symbol 'x'"),
        ("state,score\nxx,high\n22,0.25\n", "line 2: Unknown symbol 'x'"),
        ("state,score,\n22,0,5\n", "more cells"),
        ("state,error\n22,0.1\n", "no column is headed score"),
        ("state,score\n-,n/a\n23,1\n", "line 2"),
        ("state,score,error\n22,0,25,0,01\n", "more cells"),
        ("state,score (sa),score (qpu)\n22,0,1\n", "two columns are headed score"),
    ],
)
def test_no_row_or_cell_of_a_table_is_dropped(save, text, message):
    with pytest.raises(ts.InputError, match=message):
        ts.score("22", game="p3", judge=f"table:path={save(text)},fallback=sa")


def test_no_cell_of_a_schedule_is_dropped_but_a_row_of_units_is_read(save):
    with pytest.raises(ts.InputError, match=r"line 1: .*more cells"):
        load_schedule(save("0,6,0,2\n0.5,1,3\n1,0,9\n"))
    with pytest.raises(ts.InputError, match="mentions MHz"):
        load_schedule(save("s,A,B\n-,MHz,MHz\n0,6,0\n1,0,9\n"))
    with pytest.raises(ts.InputError, match="mentions MHz"):
        load_schedule(save("s A (MHz) B (MHz)\n0 6 0\n1 0 9\n"))
    assert load_schedule(save("s,B,A,\n-,GHz,GHz\n0,0,6,start\n1,9,0\n")).a_ghz == (6, 0)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "('ash', 'elm'),\n('elm', 'fir'),\n('elm', 'oak'),\n('fir', 'oak')\n", TREE),
        ("a.txt", "[0, 1]\n[1, 2]\n", "0-1 1-2"),
        ("a.adjlist", "ash: elm\nelm: ash, fir, oak\nfir: oak\noak:\n", TREE),
        ("a.txt", "# weight source target\n0.5 ash elm\n1 elm fir\n1 elm oak\n2 fir oak\n", TREE),
        ("a.csv", 'source,target,tags\nash,elm,a;b\nelm,fir,c;d\nelm,oak,e;f\nfir,oak,"{""a"": 1}"\n', TREE),
        ("a.csv", "0,1,{'weight': np.float64(1.0), 'kind': 'road'}\n1,2,{}\n", "0-1 1-2"),
        ("a.csv", "Hall,Room #1\nYard,Room # 2\nHall,Yard # the gate\n", "Hall-Room #1 Hall-Yard Room # 2-Yard"),
        ("a.csv", "Id,Source,Target\n,ash,elm\n,elm,fir\n7,elm,oak\n8,fir,oak\n", TREE),
        ("a.csv", 'source,target\n"(a, x)","(b, x)"\n"(b, x)",c\n', "(a, x)-(b, x) (b, x)-c"),
        ("a.csv", "i,j,J\n0,1,-1\n1,2,1\n", "0-1 1-2"),
        ("a.csv", "a,b,weight\n0,1,5\n0,2,7\n1,2,9\n", "0-1 0-2 1-2"),
        ("a.txt", "from to\n------ ----\na b\nb c\n", "a-b b-c"),
        ("a.txt", "0: [1, 2]\n1: {0, 2}\n2: [0, 1]\n", "0-1 0-2 1-2"),
        ("a.adjlist", "New York\tSt Gallen\tBern\nBern\n", "Bern-New York New York-St Gallen"),
        ("a.adjlist", "Bern: St Gallen, Basel\n", "Basel-Bern Bern-St Gallen"),
        ("a.edgelist", "n1 n2\nn3 n4\n", "n1-n2 n3-n4"),
        ("a.txt", "a 1\nb 1\nc 1\n", "1-a 1-b 1-c"),
        ("a.txt", "red green\ngreen blue\n", "blue-green green-red"),
        ("a.txt", "red green\ngreen blue\nblue red\n", "blue-green blue-red green-red"),
        ("a.txt", "0 1 0.5\n1 2 1.5\n2 3 2\n", "0-1 1-2 2-3"),
        ("a.txt", "p tw 3 2\n1 2\n2 3\n", "1-2 2-3"),
        ("a.gr", "c roads\np sp 2 2\na 1 2 7\na 2 1 7\n", "1-2"),
        ("a.net", "*Vertices 3\n*Arcs\n1 2\n2 1\n2 3\n", "1-2 2-3"),
        ("a.net", '*Vertices 2\n1 "St Gallen"\n2 "Bern"\n*Matrix\n0 1\n1 0\n', "Bern-St Gallen"),
        ("a.net", "0 1\n1 2\n", "0-1 1-2"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 3\n1 2 1\n1 3 0\n3 2 -1", "1-2 2-3"),
        ("a.json", '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0}]}', "a-b"),
    ],
    ids=lambda value: value[:20],
)
def test_other_files_of_the_same_kinds_are_read(save, name, text, expected):
    assert edges(save(text, name)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ash elm\nelm fir\nred ash\nblue fir\n", "line 3: .*setting"),
        ("ash elm\nelm fir\nepsilon 0.1\n", "line 3: .*setting"),
        ("source,target\n0,1\n1,2\nTotal,3\n", "line 4: .*total"),
        ("0 1\n1 2\nplayer1 0\n", "line 3: .*note"),
        ("(0, 1) 0.5\n(1, 2) 0.5\n(0, 2) 2\n", "line 1: .*could be"),
        ("(0, 1): -1\n(1, 2): -1\n", "could be|an edge is two"),
        ("ash,elm #note\nelm,fir\nash,fir\n", "line 1: .*comment"),
        (",a,b\n5,1,2\n7,2,3\n8,3,4\n", "line 1: an edge is two"),
        ('"a" "b"\n"5" 1 2\n"7" 2 3\n"8" 3 4\n', "line 2: an edge is two"),
        ("- 0-1\n- 1-2\n- 2-0\n", "another notation"),
        ("1 Alice\n2 Bob\n#\n1 2\n", "line 1: .*could be"),
        ("a b\nb c\nred=a blue=c\n", "line 3: .*could be"),
        ("a b\nb c\nred a\n", "line 3: .*setting"),
        ("red: 0\nblue: 2\n0: 1\n1: 2\n", "line 1: .*could be"),
        ('a,b\nb,"c\nc,d\n', "line 2: a quotation mark is left open"),
        ("source,target\nann,#ml\n#ml,#ai\nbob,#ai\n", "comment"),
        ("hall lobby {}\nhall Room 1 {}\n", "line 2: an edge is two"),
        ("e 1 2\ne 2 3\n", "DIMACS"),
        ("%%MatrixMarket matrix array real general\n0 0\n", "not empty"),
        ("%%MatrixMarket matrix array real symmetric\n3 3\n0\n1\n", "6 lines"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 0,5\n", "plain numbers"),
        ("6 3\n1 2\n2 3\n3 4\n", "count"),
        ("4 4 3\n1 2 1\n2 3 1\n3 4 1\n", "count"),
        ("ash;elm\nelm,fir\nelm,oak\nfir,oak\n", "line 1: an edge is two"),
        ("4 5\n1 2 1\n2 3 1\n", "promises 5 edges, but 2 follow"),
        ("p edge 3 1\ne 1 4\n", "line 2: .*up to 3"),
        ("p edge 99999999999 1\ne 1 2\n", "too many vertices"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n", "square"),
        ("%%MatrixMarket matrix array real general\n99999999 99999999\n", "too many vertices"),
        ("*Vertices 3\n*Edgeslist\n1 2 3\n", "Edgeslist"),
        ('*Vertices 3\n1 "a"\n2 "a"\n3 "b"\n*Edges\n1 3\n', "lists 3 vertices"),
        ("*Vertices 2\n*Edges\n1 2\n2 3\n", "lists 2 vertices"),
        ('<graphml><graph><node id="a"/><node id="b"/><edge source="a" target="B"/></graph></graphml>', "not listed"),
        ('{"edges": [[0, 1]], "edges": [[1, 2]]}', "'edges' is given twice"),
        ('{"edges": [[0, 1]], "vertices": "many"}', "not a count or a list"),
        ('{"edges": [[0, 1]], "epsilon": true}', "wrong type"),
        ("graph [ " + "a [ " * 5000, "not valid GML"),
    ],
    ids=lambda value: value[:20],
)
def test_other_files_of_the_same_kinds_are_refused(save, text, message):
    with pytest.raises(ts.InputError, match=message):
        make_game(save(text))


def test_the_remedies_that_a_refusal_names_work(save):
    text = (SLIPS / "odd-header.csv").read_text()
    assert edges(save("#" + text)) == "Basel-Bern Basel-Sion Pisa-Rome"
    assert edges(save(text) + ":format=edgelist") == "Basel-Bern Basel-Sion City A-City B Pisa-Rome"


def test_a_graphml_keys_default_counts(save):
    key = '<key id="{0}" for="graph" attr.name="{0}" attr.type="{1}"><default>{2}</default></key>'
    keys = key.format("epsilon", "double", 0.125) + key.format("red", "string", "a")
    graph = '<graph><edge source="a" target="b"/><edge source="b" target="c"/><data key="red">b</data></graph>'
    board = make_game(save(f"<graphml>{keys}{graph}</graphml>")).board
    assert (board.epsilon, board.red) == (0.125, 1)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ((SLIPS / "both-directions.txt").read_text(), "4 of its edges in both directions"),
        ("My towns\nash,elm\nelm,fir\n", "taken for titles: 'My towns'"),
        ("ash,elm\nElm,fir\nfir,ash\n", "'Elm' and 'elm' are read as two vertices"),
        ('{"edges": [[0, 1]], "margin": 0.1}', "'margin'"),
        ("graph [ eps 0.1 node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 ] ]", "'eps'"),
    ],
    ids=lambda value: value[:20],
)
def test_whatever_is_left_out_or_merged_is_told(save, caplog, text, told):
    make_game(save(text))
    assert told in caplog.text


def test_a_command_says_in_one_line_what_it_read(save):
    path = save("0 1\n1 2\n3 4\n")
    result = CliRunner().invoke(app, ["score", "222", "--game", f"{path}:epsilon=0.1", "--judge", "sa", "--json"])
    line = f"Read {path} as an edge list: 5 vertices, 3 edges, 2 components; red owns 0, blue owns 2; ε = 0.1."
    assert result.stderr.splitlines() == [f"Notice: {line}"]
    assert json.loads(result.stdout)["edges"] == ["0-1", "1-2", "3-4"]


def as_json(convert, **options):
    return lambda graph, path: path.write_text(json.dumps(convert(graph, **options)))


# By file name: the writer, whether it keeps isolated vertices, and whether it keeps their names.
WRITERS = {
    "default.edgelist": (nx.write_edgelist, False, True),
    "default.txt": (nx.write_edgelist, False, True),
    "commas.csv": (lambda graph, path: nx.write_edgelist(graph, path, delimiter=","), False, True),
    "bare.edgelist": (lambda graph, path: nx.write_edgelist(graph, path, data=False), False, True),
    "columns.edgelist": (lambda graph, path: nx.write_edgelist(graph, path, data=["weight", "kind"]), False, True),
    "weighted.edgelist": (nx.write_weighted_edgelist, False, True),
    "g.adjlist": (nx.write_adjlist, True, True),
    "multiline.adjlist": (nx.write_multiline_adjlist, True, True),
    "g.graphml": (nx.write_graphml, True, True),
    "g.gexf": (nx.write_gexf, True, True),
    "g.gml": (lambda graph, path: nx.write_gml(graph, path, str), True, True),
    "g.net": (nx.write_pajek, True, True),
    "g.g6": (nx.write_graph6, True, False),
    "g.s6": (nx.write_sparse6, True, False),
    "g.mtx": (lambda graph, path: mmwrite(path, nx.to_scipy_sparse_array(graph)), True, False),
    "links.json": (as_json(nx.node_link_data), True, True),
    "adjacency.json": (as_json(nx.adjacency_data), True, True),
    "cytoscape.json": (as_json(nx.cytoscape_data), True, True),
}
NAMINGS = [int, lambda v: v + 1, lambda v: 7 * v + 3, "abcdefghé".__getitem__, "n{}".format, lambda v: divmod(v, 3)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=100)
@given(
    st.lists(st.sets(st.integers(0, 8), min_size=2, max_size=2).map(tuple), min_size=1, max_size=20),
    st.sampled_from(NAMINGS),
    st.sampled_from([None, 1, 0.25, -2.0]),
)
def test_what_networkx_writes_is_read_back(tmp_path_factory, name, pairs, naming, weight):
    write, keeps_isolated, keeps_names = WRITERS[name]
    graph = nx.empty_graph(9 if keeps_isolated else 0)
    graph.add_edges_from(pairs, **({} if weight is None else {"weight": weight, "kind": "road"}))
    if keeps_names:
        graph = nx.relabel_nodes(graph, naming)
    write(graph, path := tmp_path_factory.getbasetemp() / name)
    assert make_game(path).board.edges == make_game(graph).board.edges
    assert make_game(path).board.vertices == len(graph)
    if keeps_names and not isinstance(naming(0), tuple):
        assert edges(path) == edges(graph)


@pytest.mark.parametrize("name", ["g.adjlist", "g.gexf", "g.gml", "g.net", "g.mtx", "cytoscape.json", "g.graphml"])
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.text('019 -."[]<>*%\n', max_size=3)), max_size=3))
def test_a_damaged_file_gives_a_board_or_an_input_error(tmp_path_factory, name, damage):
    WRITERS[name][0](nx.path_graph(3), path := tmp_path_factory.getbasetemp() / name)
    text = path.read_text()
    for share, length, new in damage:
        text = text[: (at := int(share * len(text)))] + new + text[at + length :]
    path.write_text(text)
    with contextlib.suppress(ts.InputError):
        assert make_game(path).board.edges
