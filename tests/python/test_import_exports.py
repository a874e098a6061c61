"""Other programs' exports, and the public tables as they were published."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import edgewise as ew
from real_data import data_folder
from training_cases import refusal

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]


def written(name, text):
    Path(name).write_text(text)
    return name


def pairs(graph, key=None):
    relation = graph.relation(key)
    ends = zip(relation.edge_index, relation.edge_type[::2], strict=True)
    return list(zip(*(graph.id_of(*end).tolist() for end in ends), strict=True))


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("field", ["real", "integer", "pattern"])
def test_a_matrix_market_file_is_the_matrix_that_scipy_reads(field, symmetry):
    dense = np.random.default_rng(0).integers(-3, 4, (9, 9)) * (
        np.arange(81).reshape(9, 9) % 4 == 0
    )
    dense = dense + {"general": 0, "symmetric": 1, "skew-symmetric": -1}[symmetry] * dense.T
    dense[8], dense[:, 8] = 0, 0
    scipy.io.mmwrite("m.mtx", scipy.sparse.coo_array(dense), "a\ncomment", field, symmetry=symmetry)
    Path("m.mtx.gz").write_bytes(gzip.compress(Path("m.mtx").read_bytes()))
    expected = scipy.io.mmread("m.mtx").toarray()
    for name in ("m.mtx", "m.mtx.gz"):
        graph, found = ew.from_tables(edges=name), np.zeros((9, 9))
        np.add.at(
            found, tuple(graph.edge_index), 1 if field == "pattern" else graph.edge_attr[:, 0]
        )
        assert np.array_equal(found, abs(expected) if field == "pattern" else expected)
        assert graph.id_of(range(graph.num_nodes)).tolist() == list(range(1, 10))


BANNER = "%%MatrixMarket matrix coordinate real general\r\n"


def test_a_rectangular_matrix_joins_two_types():
    matrix = written("m.mtx", BANNER + "%\r\n\r\n 2  3 2\r\n 1  3  0.5\r\n2\t1 -1e1\r\n\r\n")
    items = written("items.csv", "id,price\n3,1\n1,2\n")
    graph = ew.from_tables({"item": items}, {("user", "rates", "item"): matrix})
    assert (pairs(graph), graph.edge_attr.tolist()) == ([(1, 3), (2, 1)], [[0.5], [-10]])
    assert (graph["user"].num_nodes, graph["item"].num_nodes) == (2, 2)


@pytest.mark.parametrize("ends", ["\r\r\r", "\n\r\n"])
def test_a_matrix_can_have_any_line_ends(ends):
    lines = ["\ufeff" + BANNER.strip(), "2 2 2", "1 2 0.5"]
    text = "".join(map(str.__add__, lines, ends)) + "2 2 1\r\n"
    assert pairs(ew.from_tables(edges=written("m.mtx", text))) == [(1, 2), (2, 2)]


@pytest.mark.parametrize("banner", [BANNER[1:], "\n" + BANNER])
def test_a_loose_banner_does_not_make_an_edge_of_the_sizes(banner):
    assert pairs(ew.from_tables(edges=written("m.mtx", banner + "3 3 1\n1 2 1\n"))) == [(1, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BANNER + "2 3 1\r\n1 1 1\r\n", "is not square"),
        (BANNER + "2 2 3\r\n1 1 1\r\n", "declares 3 entries, but has 1"),
        (BANNER + "2 2 1\r\n1 3 1\r\n", "'3' is not among the ids"),
        (BANNER + "2 2 1\r\n1 1\r\n", "expected 3 fields"),
        (BANNER + "2 2 1\r\n1 1 one\r\n", "one"),
        (BANNER + "2 2\r\n", "line 2: expected the rows"),
        (BANNER + "3000000000 3000000000 0\r\n", "at most 2^31 - 1"),
        (BANNER, "ends before"),
        (BANNER.replace("coordinate", "array") + "1 1\r\n1\r\n", "is a matrix array real general"),
    ],
)
def test_a_faulty_matrix_is_named(content, cause):
    message = refusal("import", "g.ew", "--edges", written("m.mtx", content))
    assert "m.mtx" in message
    assert cause in message


def test_neo4j_admin_s_files():
    people = "personId:ID,name,born:int,note:IGNORE,:LABEL\n"
    people += "k,Keanu,1964,7,Actor\nl,Lana,1965,8,Director\n"
    films = "movieId:ID,title,year:int,:LABEL\ntt01,The Matrix,1999,Movie\n"
    roles = ":START_ID,role,:END_ID,:TYPE\nk,Neo,tt01,ACTED_IN\nl,,tt01,DIRECTED\n"
    graph = ew.from_tables(
        [written("p.csv", people), written("f.csv", films)], written("r.csv", roles)
    )
    assert graph.edge_types == [("Actor", "ACTED_IN", "Movie"), ("Director", "DIRECTED", "Movie")]
    assert (pairs(graph, "ACTED_IN"), graph["ACTED_IN"].role[0]) == ([("k", "tt01")], "Neo")
    assert (graph["Actor"].feature_names, graph["Movie"].x.tolist()) == (["born"], [[1999]])


def test_gephi_s_files():
    nodes = written(
        "n.csv",
        "Id,Label,timeset,modularity_class,pageranks\n0,Myriel,,1,0.04\n1,Napoleon,,0,0.01\n",
    )
    edges = written("e.csv", "Source,Target,Type,Id,Label,timeset,Weight\n1,0,Undirected,7,,,2.0\n")
    graph = ew.from_tables(nodes, edges, label="modularity_class")
    assert (pairs(graph), graph.edge_attr.tolist()) == ([(1, 0), (0, 1)], [[2], [2]])
    assert (graph.feature_names, graph.y.tolist()) == (["pageranks"], [1, 0])


def test_edges_of_both_directions_need_a_choice():
    edges = written("e.csv", "Source,Target,Type\n1,2,Directed\n2,3,undirected\n")
    assert "only some edges have the Type Undirected" in refusal("import", "g.ew", "--edges", edges)
    assert pairs(ew.from_tables(edges=edges, ignore="Type")) == [(1, 2), (2, 3)]
    assert ew.from_tables(edges=edges, undirected=True).num_edges == 4


def test_users_and_items_that_share_ids_stay_apart():
    ratings = written("r.csv", "rating,userId,movie_id\n5,1,2\n3,2,1\n")
    graph = ew.from_tables(edges=ratings, src="userId", dst="movie_id")
    assert (graph.edge_types, pairs(graph)) == ([("user", "edge", "movie")], [(1, 2), (2, 1)])
    edges, nodes = written("e.csv", "item,user\n1,2\n2,1\n"), written("n.csv", "id\n1\n2\n")
    assert ew.from_tables(edges=edges).edge_types == [("item", "edge", "user")]
    assert "would be one node" in refusal("import", "g.ew", "--nodes", nodes, "--edges", edges)
    assert ew.from_tables(nodes, {("node", "edge", "node"): edges}).num_nodes == 2
    assert ew.from_tables(nodes, written("apart.csv", "user,item\n1,2\n")).num_nodes == 2


def test_gephi_s_names_are_pointed_out_as_no_classes():
    nodes = written("n.csv", "Id,Label\n" + "".join(f"{n},Name {n}\n" for n in range(30)))
    with pytest.warns(UserWarning, match="a class of its own in 'Label'"):
        ew.from_tables(nodes)


def test_a_header_in_a_file_of_its_own_is_named():
    files = written("h.csv", ":START_ID,:END_ID\n"), written("r.csv", "1,2\n")
    assert "only one of them has a header" in refusal("import", "g.ew", "--edges", *files)


def test_stray_quotes_in_a_tsv_join_no_rows():
    stray = written("n.tsv", 'id\tsize\tf\n1\t"5 inch\t1\n2\tsmall\t2\n3\t6 inch"\t3\n')
    message = refusal("import", "g.ew", "--nodes", stray)
    assert "joins several rows" in message
    assert "--no-quotes" in message
    assert ew.from_tables(stray, quotes=False).num_nodes == 3
    quoted = written("q.tsv", 'id\tnote\tf\n1\t"two\nlines,\ta tab"\t1\n')
    assert ew.from_tables(quoted).note.tolist() == ["two\nlines,\ta tab"]


NBA_EDGES = {"like": 1, "teammate": 2, "serve": 2}
PUBLISHED = {
    **{f"nba/{name}.csv": "nodes" for name in ("player", "null", "team", "bachelor")},
    **{f"nba/{name}.csv": "edges" for name in NBA_EDGES},
    **{f"ml-latest-small/{name}.csv": "nodes" for name in ("movies", "links")},
    **{f"ml-latest-small/{name}.csv": "edges" for name in ("ratings", "tags")},
    **{f"cora/{name}.csv": "edges" for name in ("edges", "citations_directed")},
    "cora/nodes.csv.gz": "nodes",
    "air-routes/air-routes-latest-nodes.csv": "nodes",
    "air-routes/air-routes-latest-edges.csv": "edges",
    "musae-facebook/facebook_target.csv": "nodes",
    "musae-facebook/facebook_edges.csv": "edges",
    "soc-Slashdot0902/soc-Slashdot0902.txt.gz": "edges",
    "MUTAG/MUTAG_A.txt": "edges",
    "PROTEINS/PROTEINS_A.txt": "edges",
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_public_table_imports_as_published(name):
    path, kind = data_folder(Path(name).parent) / Path(name).name, PUBLISHED[name]
    with (gzip.open if name.endswith(".gz") else open)(path, "rt", newline="") as file:
        rows = [row for row in csv.reader(file) if row and not row[0].startswith("#")]
    graph = ew.from_tables(**{kind: path})
    assert getattr(graph, f"num_{kind}") == len(rows) - (".txt" not in name)
    if path.stem in NBA_EDGES:
        assert pairs(graph) == [tuple(row[:2]) for row in rows[1:]]
        assert graph.edge_attr.shape[1] == NBA_EDGES[path.stem]
    if path.stem == "null":
        assert graph.ndata["player.name"].tolist() == [row[1] for row in rows[1:]]
