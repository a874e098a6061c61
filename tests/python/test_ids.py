"""The id dictionary against a Python dict."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from edgewise import _core
from edgewise.ids import Ids

INT64 = st.integers(-(2**63), 2**63 - 1)
IDS = st.one_of(INT64, st.integers(-5, 40), st.text("0-17a é", min_size=1), st.text(min_size=1))


def graph_of(ids):
    return ew.from_tables(pa.table({"id": ids}))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(IDS, min_size=1, unique_by=str), st.lists(IDS))
def test_lookups_agree_with_a_dict(ids, others):
    known = graph_of([str(id) for id in ids]).node_set().ids
    reference = {str(id): node for node, id in enumerate(ids)}
    assert known.find(ids + others).tolist() == [reference.get(str(id), -1) for id in ids + others]
    assert [str(id) for id in known.id_of(range(len(ids)))] == list(reference)


@pytest.mark.parametrize("spell", [int, lambda n: n * 2**40 - 2**62, "node {}".format])
def test_many_ids_survive_a_store(spell, tmp_path):
    order = np.random.default_rng(0).permutation(30_000)
    ids = [spell(n) for n in order.tolist()]
    graph_of(ids).save(tmp_path / "g.ew")
    ew.verify(tmp_path / "g.ew")
    graph = ew.open(tmp_path / "g.ew")
    assert graph.index_of([spell(n) for n in range(len(ids))]).tolist() == order.argsort().tolist()
    assert graph.node_set().ids.find([spell(-1), spell(len(ids))]).tolist() == [-1, -1]


def test_a_number_is_its_plain_spelling_only():
    numbers, mixed = graph_of(["7", "-3"]), graph_of(["007", "7", "+7", "7.0", "-0"])
    assert numbers.id_of([0, 1]).dtype == torch.int64
    assert numbers.index_of(["7", 7, -3]).tolist() == [0, 0, 1]
    assert numbers.node_set().ids.find(["007", "+7", " 7", ""]).tolist() == [-1] * 4
    assert mixed.index_of([7, "7", "007", "-0"]).tolist() == [1, 1, 0, 4]
    assert graph_of([str(2**63)]).index_of(np.array([2**63], np.uint64)).tolist() == [0]


@pytest.mark.parametrize(
    "make",
    [list, tuple, np.array, torch.tensor, pd.Series, pd.Index, lambda ids: np.array(ids, float)],
)
def test_ids_come_in_any_container(make):
    assert graph_of([10, 30, 20]).index_of(make([20, 10])).tolist() == [2, 0]


def test_shapes_are_kept():
    graph = graph_of(["a", "b"])
    assert graph.index_of("b").shape == ()
    assert graph.id_of(1).item() == "b"
    assert graph.id_of(graph.index_of([["b"], ["a"]])).tolist() == [["b"], ["a"]]
    assert graph.index_of([]).tolist() == graph.id_of([]).tolist() == []


def test_without_a_dictionary_ids_are_indices():
    ids = Ids("node", 3)
    assert ids.find([2, "1", 3, -1, "x"]).tolist() == [2, 1, -1, -1, -1]
    assert ids.id_of([2, 0]).tolist() == [2, 0]


def test_mistakes_name_the_value():
    graph = graph_of([1, 2])
    with pytest.raises(ew.NotFoundError, match="no id 9, nor 1 more"):
        graph.index_of([1, 9, 8])
    with pytest.raises(IndexError, match="no node -1"):
        graph.id_of([-1])
    for wrong in (1.5, None, True, 2.0**60):
        with pytest.raises(TypeError, match="string or an integer"):
            graph.index_of([wrong])


@pytest.mark.parametrize("filler", [0, 99, -7])
def test_a_table_with_no_empty_slot_or_wild_ones_is_survived(filler):
    numbers, text, slots, direct, base = graph_of(["a", "b"]).node_set().ids.parts
    crafted = _core.as_array(np.full(slots.shape, filler, np.int32))
    assert Ids("node", 2, (numbers, text, crafted, direct, base)).find(["b", "c"]).tolist() == [
        -1,
        -1,
    ]


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: n * 2**40,
        lambda n: "\0x"[n % 2] * (n % 3) + f"{n // 60:x}" + "\0z"[n % 4 // 2] * (n % 60),
    ],
)
@pytest.mark.parametrize("listed", [True, False])
def test_edges_find_their_nodes_among_many_similar_ids(spell, listed):
    ids = pa.array(dict.fromkeys(map(spell, range(60_000))))
    ends = np.random.default_rng(0).integers(0, len(ids), (2, 100_000))
    edges = pa.table({"src": ids.take(ends[0]), "dst": ids.take(ends[1])})
    graph = ew.from_tables(pa.table({"id": ids}) if listed else None, edges.to_reader(9_000))
    assert graph.id_of(graph.edge_index).tolist() == [end.to_pylist() for end in edges.columns]
    with pytest.raises(ValueError, match="source '-1'"):
        ew.from_tables(pa.table({"id": ids}), pa.table({"src": ["-1"], "dst": ids[:1]}))
