"""Files as people have them: the clean file's graph, or a message that names the cause."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from edgewise.tables import spare

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IDS = ["007", "7", "null", "NA", "1234567890123456789"]
CLEAN = "id,label,f\n007,a,1.5\n7,b,2\nnull,a,\nNA,,-4.5\n1234567890123456789,b,5\n"


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def assert_clean(graph):
    assert graph.id_of(range(graph.num_nodes)).tolist() == IDS
    assert (graph.y.tolist(), graph.classes) == ([0, 1, 0, -1, 1], ["a", "b"])
    assert graph.x.tolist() == [[1.5], [2], [1], [-4.5], [5]]
    assert "column3" not in graph.ndata


VARIANTS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "lines of spaces": CLEAN.replace("\n7", "\n  \n7") + " \t\n",
    "title": "My nodes\n\n" + CLEAN,
    "padded title": "\ufeffMy nodes,,\r\n,,\r\n" + CLEAN.replace("\n", "\r\n"),
    "comments": '# made by me, today, "here"\n# 5 rows\n' + CLEAN,
    "commented header": "# " + CLEAN,
    "marked header": "#" + CLEAN,
    "empty rows": CLEAN.replace("\n7", "\n\n,,\n7") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace("\n7,b,2", "\n\xa07\xa0, b\xa0,2\xa0 "),
    "capitals": CLEAN.replace("id,label", "ID,Label"),
    "a delimiter at each end": CLEAN.replace("\n", ",\n"),
    "markers": CLEAN.replace("a,\n", "a,N/A\n"),
    "saved index": "".join(f"{n - 1 if n else ''},{r}\n" for n, r in enumerate(CLEAN.split())),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_graph(variant, file):
    assert_clean(ew.from_tables(file(VARIANTS[variant])))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_other_formats_give_the_clean_graph(pack, file):
    table = pa.table({"id": IDS, "label": ["a", "b", "a", None, "b"], "f": [1.5, 2, None, -4.5, 5]})
    rows = [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()]
    assert_clean(ew.from_tables(file(pack("\n".join(map(json.dumps, rows)).encode()))))
    pq.write_table(table, parquet := pa.BufferOutputStream())
    assert_clean(ew.from_tables(file(pack(parquet.getvalue().to_pybytes()))))


def test_an_id_is_the_same_in_text_and_in_parquet(file, tmp_path):
    pq.write_table(pa.table({"src": [7], "dst": [int(IDS[-1])], "tags": [["p"]]}), tmp_path / "e")
    graph = ew.from_tables(file(CLEAN), tmp_path / "e")
    assert graph.edge_index.tolist() == [[1], [4]]
    assert graph.edata["tags"].tolist() == ["[p]"]


def test_paths_and_column_names_stay_data(file):
    file("id\ndecoy\n", "k=1/it's a.csv")
    name = 'f\'); "drop" {x}'
    quoted = '"' + name.replace('"', '""') + '"'
    for path in ("k=1/it's [a].csv", "k=1/it's ?.csv", "k=1/*.csv"):
        graph = ew.from_tables(file(f"id,{quoted}\n1,2\n", path))
        assert (graph.id_of([0]).tolist(), graph.num_nodes, graph.feature_names) == ([1], 1, [name])


@pytest.mark.parametrize(
    "content",
    [
        "1,2\n2,3\n3,1\n",
        "1 2\n2 3\n3 1\n",
        "  1   2\n  2   3\n  3   1\n",
        "# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n3\t1\n",
        "ann,bob\nbob,cy\ncy,ann\n",
        "#ann,#bob\n#bob,#cy\n#cy,#ann\n",
        "id1,id2\nid2,id3\nid3,id1\n",
        "1,2,inf\n2,3,1\n3,1,2\n",
        "a,b,2020,2021\n1,2,0,0\n2,3,0,0\n3,1,0,0\n",
        "% MatrixMarket was its format\n1 2\n2 3\n3 1\n",
        "1 2 0,5\n2 3 1,5\n3 1 2,5\n",
        "1 2\t1\t99\n2 3\t1\t98\n3 1\t1\t97\n",
        "1\t2 0.5\n2\t3 0.5\n3\t1 0.5\n",
        "head,relation,tail\na,r,b\nb,r,c\nc,r,a\n",
        "day,sender,receiver\nmon,a,b\ntue,b,c\nwed,c,a\n",
        "to_account,from_account\n2,1\n3,2\n1,3\n",
        "citing,cited\n1,2\n2,3\n3,1\n",
        ",a,b\n0,1,2\n1,2,3\n2,3,1\n",
    ],
)
def test_a_first_row_is_neither_lost_nor_invented(content, file):
    assert ew.from_tables(edges=file(content)).edge_index.tolist() == [[0, 1, 2], [1, 2, 0]]


def test_a_header_that_could_be_data_is_asked_about(file):
    path = file("fan,idol\nann,bob\n")
    with pytest.raises(ValueError, match="--header or --no-header"):
        ew.from_tables(edges=path)
    assert [ew.from_tables(edges=path, header=h).num_edges for h in (True, False)] == [1, 2]


@pytest.mark.parametrize(
    "content", ["1,2,#DIV/0!\n2,3,1\n", "x1,2,0.5\n2,3,1\n", "ann,bob,oops\nbob,cy,1\n"]
)
def test_a_bad_cell_does_not_make_a_first_row_a_header(content, file):
    with pytest.raises(ValueError, match="--header or --no-header"):
        ew.from_tables(edges=file(content))


def test_a_late_change_of_type_is_not_overlooked(file):
    rows = "id,f,late\n" + "".join(f"{n},{n % 9},\n" for n in range(120_000))
    graph = ew.from_tables(file(rows + "007,0.25,3\n"))
    assert graph.id_of([7, 120_000]).tolist() == ["7", "007"]
    assert graph.x[-1].tolist() == [0.25, 3]
    with pytest.raises(ValueError, match=r"table\.csv, row 120001: column 'f' has '12kg'"):
        ew.from_tables(file(rows + "x,12kg,\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,f\n1,"1,234"\n', "'1,234'.*--decimal"),
        ("id,label\n1,a\n2,NA\n", "--na-label"),
        ("id,f\n1,2\n2,3,4\n3,4\n", "Line: 3"),
        ("id,f,f\n1,2,3\n", "2 columns named 'f'"),
        ("id,f\n\xe9,1\n".encode("latin-1"), "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read"),
        (b"PAR1 and no more", "cannot read"),
        ('{"id": 1}\n{"id": \n', "cannot read"),
        ("\n", "is empty"),
        (CLEAN.encode("utf-16-le"), "NUL bytes.*--encoding"),
        (CLEAN.encode("utf-16"), "--encoding, such as utf-16"),
        (b"PK\x03\x04\x14\xe9", "a workbook"),
        ('{"nodes": [{"id": 1}], "links": []}', "one JSON object"),
        ("id,label\n1,sport\n2,Sport\n3,sport\n", "'Sport' and also 'sport'"),
        ("ann,,\nbob,1,2\ncy,3,4\n", "a title in .* or a node"),
        ("id,f\na,2\nb,3\nTotal,5\n", "last row of .* is 'Total'"),
        ("{}\n", "no record with a key"),
        ('# 5" disks\n' + CLEAN, "unclosed quote"),
        ('id,name\n1,a\n2,"b\n3,c\n', "quote"),
        ('id\tname\n1\t"Hi" he said\n', "--no-quotes"),
        ("id,f\n" + "".join(f"{n},1\n" for n in range(200)) + " \nx,1\n", "only spaces"),
        ("f,g\n0.5,1\n0.25,2\n", "'f', may be a feature"),
        ("id  f\n1  2\n2  3 4\n3  5\n", "expected 2 fields"),
    ],
)
def test_faults_are_named_in_one_line(content, message, file):
    with pytest.raises(ValueError, match=message) as caught:
        ew.from_tables(file(content))
    assert "table.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_long_gzip_file_that_is_cut_short_is_refused(file):
    rows = "".join(f"{n},{n * 7919 % 100_003}\n" for n in range(200_000))
    whole = gzip.compress(f"src,dst\n{rows}".encode(), 1)
    for size in (len(whole) // 2, len(whole) // 2 + 1, len(whole) - 9):
        with pytest.raises(ValueError, match="cannot read"):
            ew.from_tables(edges=file(whole[:size]))


def test_options_settle_what_is_ambiguous(file):
    assert ew.from_tables(file('id,f\n1,"1,250"\n'), decimal=",").x.tolist() == [[1.25]]
    labels = file("id,label\n1,US\n2,NA\n")
    assert ew.from_tables(labels, na_label="missing").y.tolist() == [0, -1]
    assert ew.from_tables(labels, na_label="class").classes == ["NA", "US"]


@pytest.mark.parametrize(
    ("encoding", "id"), [("latin-1", "é"), ("cp1252", "€"), ("utf-16", "é"), ("shift_jis", "表")]
)
@pytest.mark.parametrize("text", ["id,f\n%s,1\n", '{"id": "%s"}'])
def test_any_encoding_can_be_named(text, encoding, id, file):
    assert ew.from_tables(file((text % id).encode(encoding)), encoding=encoding).id_of(0) == id


def test_quotes_can_be_text(file):
    graph = ew.from_tables(file('id\tname\n1\t"Hi\n2\t5" disk\n'), quotes=False)
    assert graph.ndata["name"].tolist() == ['"Hi', '5" disk']


def test_a_line_break_within_quotes_is_kept_as_it_is(file):
    graph = ew.from_tables(file('id,name\n1,"a\r\nb"\n'))
    assert graph.ndata["name"].tolist() == ["a\r\nb"]


@pytest.mark.parametrize(
    ("content", "cause", "option"),
    [
        ("src,dst\nint,int\n1,2\n2,3\n", "between its header and its numbers", {"header": True}),
        ("By,Ann\nOn,Monday\n\nsrc,dst\n1,2\n", "--skip-rows 3", {"skip_rows": 3}),
        ("0,1,2\n5,6,0.5\n6,7,1.5\n", "--header or --no-header", {"header": True}),
        ("a|1,b|1\nb|1,a|1\n", "--delimiter", {"delimiter": ","}),
        ("0 1 {'w': 4, 'c': 1}\n1 2 {}\n", "NetworkX", None),
        ("a\tr\tb\nb\tr\tc\nc\ts\ta\n", "a relation", {"dst": "column2", "edge_type": "column1"}),
        ("timestamp,a,b\n1600000000,1,2\n", "--src and --dst", {"src": "a", "dst": "b"}),
        ("1 2\n2 3\n# end\n", "a comment", {"unknown_nodes": "add"}),
        ("src,dst\na,b\n\ufeffsrc,dst\nb,c\n", "repeats its header", {"unknown_nodes": "add"}),
        ("src,dst\n1,2.0\n2,1.0\n", "both '2' and '2.0'", {"unknown_nodes": "add"}),
        ("src,dst\nJos\xe9,a\na,Jose\u0301\n", "spell them alike", {"unknown_nodes": "add"}),
        ("src,dst\n1.23457E+18,1.23457E+18\n", "rounded", {"unknown_nodes": "add"}),
    ],
)
def test_edges_that_are_hardly_meant_so_are_asked_about(content, cause, option, file):
    with pytest.raises(ValueError, match=cause):
        ew.from_tables(edges=file(content))
    assert option is None or ew.from_tables(edges=file(content), **option).num_edges


def test_words_of_the_header_can_be_ids(file):
    assert ew.from_tables(edges=file("source,target\nsource,river\naim,target\n")).num_nodes == 4


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("src,dst\n1,2\n2,null\n", "'null' among numbers"),
        ("src,dst\n1.0,2.0\n", "not the id 1"),
        ("src,dst\nann,cy\nCY,bob\n", "'cy' and 'CY' are different nodes"),
    ],
)
def test_rows_that_may_be_no_edges_are_pointed_out(content, note, file):
    with pytest.warns(UserWarning, match=note):
        ew.from_tables(edges=file(content))


def test_an_import_leaves_nothing_in_the_database_that_the_next_one_uses(file):
    for _ in range(2):
        graph = ew.from_tables(file("id,kind\n1,a\n2,b\n"), file("1,2", "e.csv"), node_type="kind")
        assert graph.edge_types == [("a", "edge", "b")]
    [idle] = spare._idle
    threads = "current_setting('threads'), current_setting('async_threads')"
    assert idle.sql(f"SELECT count(*), {threads} FROM duckdb_tables()").fetchall() == [(0, 1, 0)]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.floats(-(2.0**127), 2.0**127, width=32), min_size=1, max_size=200),
    st.sampled_from(["{!r}", "{:.9g}", "{:+.25E}", "{:.50f}"]),
)
def test_numbers_are_parsed_as_python_parses_them(tmp_path_factory, values, form):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    texts = [form.format(value) for value in values]
    path.write_text("id,f,v\n" + "".join(f'{n},{t},"[1, {t}]"\n' for n, t in enumerate(texts)))
    expected = np.float32([[float(text), 1, float(text)] for text in texts])
    np.testing.assert_array_equal(ew.from_tables(path).x, expected)
