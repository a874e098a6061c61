"""Roles, types and policies, on tables in memory."""

import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import edgewise as ew
from edgewise.labels import label_of

EDGES = pa.table({"src": ["a", "b"], "dst": ["b", "c"]})


def nodes(**columns):
    return pa.table({"id": ["a", "b", "c"], **columns})


def pairs(graph):
    return list(zip(*(graph.id_of(end).tolist() for end in graph.edge_index), strict=True))


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_pandas(),
        pl.from_arrow,
        duckdb.from_arrow,
        lambda table: table.to_reader(max_chunksize=700),
        lambda table: pa.concat_tables([table, table]).combine_chunks().slice(len(table)),
    ],
)
def test_every_library_gives_the_same_graph(convert):
    rng = np.random.default_rng(0)
    ids = np.array([f"a rather long id {n}" for n in rng.permutation(3_001)])
    x, ends = rng.normal(size=(len(ids), 40)), rng.integers(0, len(ids), (2, 20_000))
    label, weight = rng.integers(-2, 12, len(ids)), rng.random(ends.shape[1], np.float32)
    columns = {f"f{n}": x[:, n] for n in range(37)} | {"v": x[:, 37:].tolist()}
    graph = ew.from_tables(
        convert(pa.table({"ID": ids, "Label": label, **columns})),
        convert(pa.table({"w": weight, "To": ids[ends[1]], "From": ids[ends[0]]})),
    )
    assert graph.id_of(range(len(ids))).tolist() == ids.tolist()
    assert np.array_equal(graph.edge_index, ends)
    assert np.array_equal(graph.x, x.astype(np.float32))
    assert graph.feature_names == list(columns)
    assert graph.classes == [str(n) for n in range(-2, 12)]
    assert np.array_equal(graph.y, label + 2)
    assert np.array_equal(graph.ndata["Label"], graph.y)
    assert np.array_equal(graph.edata["w"], weight)


@pytest.mark.parametrize(
    "values",
    [
        *(
            pa.array([9, 1, None, 0], f"{u}int{bits}")
            for u in ("", "u")
            for bits in (8, 16, 32, 64)
        ),
        *(pa.array([9, 1, None, 0], f"float{bits}") for bits in (16, 32, 64)),
        *(
            pa.array([Decimal(9), Decimal(1), None, Decimal(0)], type)
            for type in (pa.decimal32(5, 2), pa.decimal64(12, 0), pa.decimal128(30, 9))
        ),
        *(
            pa.array([[9], [1], None, [0]], type)
            for type in (pa.list_(pa.int8()), pa.large_list(pa.float64()), pa.list_(pa.int64(), 1))
        ),
        pa.array([True, True, None, False]),
        pa.array([9, 1, float("inf"), 0]),
        pa.array([9, 1, None, 0]).dictionary_encode(),
        pa.array([9, 1, None, 0], pa.duration("s")),
    ],
    ids=lambda values: str(values.type),
)
def test_numbers_of_every_type_are_features(values):
    with pytest.warns(UserWarning, match="'v': filled 1 missing or infinite value with the mean"):
        graph = ew.from_tables(nodes(v=values[1:]))
    assert graph.x.tolist() == [[1], [0.5], [0]]


@pytest.mark.parametrize(
    "type",
    [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
)
def test_text_of_every_type_is_kept(type):
    texts = ["1", None, " more than twelve bytes "]
    graph = ew.from_tables(nodes(name=pa.array(["-", *texts], type)[1:], void=pa.nulls(3)))
    assert graph.ndata["name"].tolist() == texts
    assert graph.ndata["void"].tolist() == [None] * 3
    assert graph.num_features == 0


@pytest.mark.parametrize(
    "type", [pa.date32(), pa.date64(), *(pa.timestamp(unit, "UTC") for unit in ("s", "ms", "ns"))]
)
def test_times_of_every_type_are_microseconds(type):
    days = pa.array([dt.date(1970, 1, 2), None, dt.date(1969, 12, 31)])
    graph = ew.from_tables(nodes(seen=days.cast(type)))
    assert graph.ndata["seen"].tolist() == [86_400_000_000, -(2**63), -86_400_000_000]


def test_identifiers_masks_and_row_numbers_stay_out_of_x():
    big = [2**62 + 1, 5, 6]
    plain = {"h_index": [1, 2, 3], "paid": [0, 1, 0]}
    table = nodes(facebook_id=big, userId=[1, None, 2], Train_Mask=[1, 0, 1], **plain)
    graph = ew.from_tables(table.add_column(0, "Unnamed: 0", [[0, 1, 2]]))
    assert graph.feature_names == list(plain)
    assert graph.ndata["facebook_id"].tolist() == big
    assert graph.ndata["userId"].tolist() == ["1", None, "2"]
    assert graph.train_mask.tolist() == [True, False, True]


def test_a_split_becomes_masks():
    graph = ew.from_tables(nodes(Split=["Training", None, "DEV"]))
    masks = [graph.ndata[f"{name}_mask"].tolist() for name in ("train", "val", "test")]
    assert masks == [[True, False, False], [False, False, True], [False] * 3]
    with pytest.raises(ValueError, match="row 2: column 'split' has 'tset'"):
        ew.from_tables(nodes(split=["train", "tset", "test"]))


@pytest.mark.parametrize(
    ("values", "codes", "classes"),
    [
        (["b", None, "a"], [1, -1, 0], ["a", "b"]),
        ([10.0, float("nan"), 9.0], [1, -1, 0], ["9", "10"]),
        (["10", "9", "9.0"], [1, 0, 0], ["9", "10"]),
        (["07", "7", "7"], [0, 1, 1], ["07", "7"]),
        ([True, False, None], [1, 0, -1], ["false", "true"]),
    ],
)
def test_labels_become_sorted_classes(values, codes, classes):
    graph = ew.from_tables(nodes(target=values))
    assert (graph.y.tolist(), graph.classes) == (codes, classes)


def test_a_fractional_label_stays_a_number():
    graph = ew.from_tables(nodes(y=[0.1, None, 2.0]))
    np.testing.assert_array_equal(graph.y, np.float32([0.1, np.nan, 2]))
    with pytest.raises(ValueError, match="fractions"):
        label_of(graph)


def test_of_two_candidates_neither_is_a_feature(tmp_path):
    ew.from_tables(nodes(label=[1, 0, 1], target=[5, 6, 7], f=[2, 2, 1]), store=tmp_path / "g.ew")
    graph = ew.open(tmp_path / "g.ew")
    assert "y" not in graph.ndata
    with pytest.raises(ValueError, match=r"'label' or 'target'.*--label NAME"):
        label_of(graph)
    codes, classes, features = label_of(graph, "Target")
    assert (codes.tolist(), classes, features) == ([0, 1, 2], ["5", "6", "7"], ["f"])
    codes, classes, features = label_of(graph, "f")
    assert (codes.tolist(), classes, features) == ([1, 1, 0], ["1", "2"], [])


def test_y_beside_x_is_a_feature_only_once_another_label_is_chosen():
    table = nodes(x=[1.5, 2, 3], y=[4, 5, 4], kind=["p", "q", "p"])
    graph = ew.from_tables(table)
    assert "y" not in graph.ndata
    with pytest.raises(ValueError, match="coordinate"):
        label_of(graph)
    assert label_of(graph, "y")[1:] == (["4", "5"], ["x"])
    expected = [[1.5, 4], [2, 5], [3, 4]]
    assert graph.features(label_of(graph, "kind").features).tolist() == expected
    settled = ew.from_tables(table, label="kind")
    assert settled.features(label_of(settled).features).tolist() == expected
    assert label_of(settled).classes == ["p", "q"]


def test_roles_can_be_overridden():
    table = nodes(key=[3, 2, 1], f=[1, 2, 3], g=[0.5, 1, 2], y=[7, 8, 9], junk=[{"a": 1}] * 3)
    edges = pa.table({"p": [1], "q": [3]})
    roles = {"id": "KEY", "src": "q", "dst": "p", "features": "f", "keep": "y"}
    graph = ew.from_tables(table, edges, ignore="junk", **roles)
    assert (pairs(graph), graph.feature_names) == ([(3, 1)], ["f"])
    assert graph.ndata["g"].tolist() == [0.5, 1, 2]
    assert graph.ndata["y_column"].tolist() == [7, 8, 9]
    with pytest.raises(ValueError, match=r"'junk'.*--ignore"):
        ew.from_tables(table)
    with pytest.raises(ValueError, match="no node table has the column 'lable'"):
        ew.from_tables(nodes(), label="lable")


@pytest.mark.filterwarnings("ignore:.*among numbers")
def test_without_a_node_table_nodes_come_from_the_edges():
    graph = ew.from_tables(
        edges=[pa.table({"a": [5, 6], "b": [4, 5]}), pa.table({"B": ["x"], "A": ["4"]})]
    )
    assert graph.id_of(range(4)).tolist() == ["5", "4", "6", "x"]
    assert pairs(graph) == [("5", "4"), ("6", "5"), ("4", "x")]


def test_repeated_ids():
    table = pa.table({"id": [1, 2, 1, 3], "f": [1, 2, 9, 3]})
    with pytest.raises(ValueError, match="node table, row 3: id '1' is repeated; --repeated-ids"):
        ew.from_tables(table)
    with pytest.warns(UserWarning, match="skipped 1 row"):
        assert ew.from_tables(table, repeated_ids="skip").x.tolist() == [[1], [2], [3]]


def test_unknown_nodes():
    table = nodes(f=[1, 2, 6], label=[0, 1, 0], split=["train"] * 3)
    edges = pa.table({"src": ["a", "b", "c"], "dst": ["b", "z", "a"], "w": [1, 2, 3]})
    with pytest.raises(ValueError, match="edge table, row 2: the destination 'z'"):
        ew.from_tables(table, edges)
    with pytest.warns(UserWarning, match="skipped 1 row"):
        graph = ew.from_tables(table, edges, unknown_nodes="skip")
    assert (pairs(graph), graph.edge_attr.tolist()) == ([("a", "b"), ("c", "a")], [[1], [3]])
    with pytest.warns(UserWarning, match="added 1 node"):
        graph = ew.from_tables(table, edges, unknown_nodes="add")
    assert (graph.x[3].item(), graph.y[3].item(), graph.train_mask[3].item()) == (3, -1, False)


def test_fill_rules():
    table = nodes(f=[1, None, 2])
    with pytest.warns(UserWarning, match="with 0"):
        assert ew.from_tables(table, fill="zero").x.tolist() == [[1], [0], [2]]
    with pytest.raises(ValueError, match="row 2: column 'f'"):
        ew.from_tables(table, fill="error")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (nodes(v=[[1, 2], [3], [4, 5]]), "row 2: column 'v'.*list of 2"),
        (pa.table({"id": [1.0, 2.5]}), "row 2: column 'id' has '2.5'"),
        (pa.table({"id": [2.0**60]}), "not an id"),
        (pa.table({"id": [1, None], "f": [1, 2]}), "row 2: column 'id' has no id"),
        ([nodes(f=[1, 2, 3]), nodes(g=[1, 2, 3])], "only one of them has a column 'f'"),
        (pa.chunked_array([[1]]), "not a table"),
    ],
)
def test_bad_tables_are_refused_by_cause(table, message):
    with pytest.raises(ValueError, match=message):
        ew.from_tables(table)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_float_is_an_id_only_while_it_cannot_have_been_rounded(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    ids = [1 - limit, limit - 1, limit]
    exact, rounded = np.array(ids[:2], dtype), np.array([limit - 1, limit + 1], dtype)
    known = pa.table({"id": ids})
    g = ew.from_tables(known, pa.table({"src": exact, "dst": exact}))
    assert g.edge_index[0].tolist() == g.index_of(exact).tolist() == [0, 1]
    edges = pa.table({"src": exact, "dst": rounded})
    for tables in (pa.table({"id": rounded}), None), (None, edges), (known, edges):
        with pytest.raises(ValueError, match=rf"row 2: .*{limit}.*{dtype} may have rounded"):
            ew.from_tables(*tables)
    with pytest.raises(TypeError, match=rf"{limit}.*{dtype} may have rounded"):
        g.index_of(rounded)


def test_a_failing_stream_is_not_taken_for_a_short_one(tmp_path):
    def batches():
        yield from EDGES.to_batches() * 600
        raise RuntimeError("the connection dropped")

    stream = pa.RecordBatchReader.from_batches(EDGES.schema, batches())
    with pytest.raises(ValueError, match="the connection dropped"):
        ew.from_tables(nodes(), stream, store=tmp_path / "g.ew")
    assert not list(tmp_path.iterdir())


def test_types_have_ids_of_their_own():
    buys = pd.DataFrame({"user": [2, 1], "item": [1, 1]})
    with pytest.warns(UserWarning, match="'item' has no table"):
        graph = ew.from_tables(
            {"user": pl.DataFrame({"id": [1, 2]})}, {("user", "buys", "item"): buys}
        )
    assert graph["buys"].edge_index.tolist() == [[1, 0], [0, 0]]
    assert graph.types_of([1, 2]) == [["user", "item"], ["user"]]


def numbered(labels, name="label"):
    return pa.table({"id": range(len(labels)), name: labels})


def test_minus_one_beside_counted_classes_is_asked_about():
    table = numbered([0, 1, -1, 2])
    with pytest.raises(ValueError, match="'-1': say --na-label"):
        ew.from_tables(table)
    assert ew.from_tables(table, na_label="missing").y.tolist() == [0, 1, -1, 2]
    assert ew.from_tables(table, na_label="class").classes == ["-1", "0", "1", "2"]
    with pytest.raises(ValueError, match="-1 in 'topic' could be a class"):
        label_of(ew.from_tables(numbered([0, 1, -1, 2], "topic")), "topic")
    label = label_of(ew.Graph([[0], [3]], ndata={"y": np.array([0, 1, -1, 2])}))
    assert (label.codes.tolist(), label.classes) == ([0, 1, -1, 2], ["0", "1", "2"])


def test_signs_are_classes():
    assert ew.from_tables(numbered([1, -1]), na_label="missing").classes == ["-1", "1"]
    assert ew.from_tables(numbered([-2, -1, 0, 1, 2])).y.tolist() == [0, 1, 2, 3, 4]
    with pytest.warns(UserWarning, match="'-1', read as a class"):
        assert ew.from_tables(numbered([1, 0, -1])).y.tolist() == [2, 1, 0]
    assert ew.from_tables(numbered([1, 0, -1]), na_label="missing").y.tolist() == [1, 0, -1]


def test_a_feature_is_not_silently_taken_for_the_id():
    frame = pd.DataFrame({"age": [30, 41]}, index=pd.Index([5, 9], name="user_id"))
    with pytest.raises(ValueError, match="--id, such as 'user_id'"):
        ew.from_tables(frame)
    assert ew.from_tables(frame, id="user_id").feature_names == ["age"]
    with pytest.warns(UserWarning, match="the ids are the first column, 'age'"):
        ew.from_tables(frame.reset_index(drop=True))


@pytest.mark.parametrize("last", ["target", "source"])
def test_an_attribute_is_not_taken_for_an_end(last):
    table = pa.table({"buyer": ["a"], "shop": ["b"], last: ["c"]})
    with pytest.raises(ValueError, match="--src and --dst"):
        ew.from_tables(edges=table)
    assert pairs(ew.from_tables(edges=table, src="buyer", dst="shop")) == [("a", "b")]


def test_triples_join_head_and_tail():
    table = pa.table({"head": ["a"], "relation": ["likes"], "tail": ["b"]})
    assert pairs(ew.from_tables(edges=table)) == [("a", "b")]


def test_recoded_labels_and_split_flags_are_no_features():
    flags = {"train": [1, 1, 0], "test": [0, 0, 1]}
    graph = ew.from_tables(
        nodes(label=["p", "q", "p"], label_encoded=[0, 1, 0], f=[1, 2, 3], **flags)
    )
    assert graph.feature_names == ["f"]
    assert graph.ndata["label_encoded"].tolist() == [0, 1, 0]
    assert graph.test_mask.tolist() == [False, False, True]


def test_a_filled_feature_cannot_become_the_label():
    with pytest.warns(UserWarning, match="with the mean, 1"):
        graph = ew.from_tables(numbered([0, 1, 2, None], "topic"))
    with pytest.raises(ValueError, match="gaps in 'topic' were filled"):
        label_of(graph, "topic")
