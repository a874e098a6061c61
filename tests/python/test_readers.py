"""The readers of TUDataset's and OGB's files."""

import gzip
import shutil

import pytest
import torch
from torch_geometric.datasets import TUDataset

import edgewise as ew
from real_data import data_folder

TU = {
    "A": "5, 4\n2, 1\n1, 2\n2, 2\n2, 1\n4, 5\n",
    "graph_indicator": "1\n1\n2\n3\n3\n",
    "graph_labels": "1\n-1\n7\n",
    "node_labels": "1\n3\n1\n2\n2\n",
    "node_attributes": " 0.5, 1\n1e-1, 2\n3, 4\n5, 6\n7, 8\n",
    "edge_labels": "0\n1\n1\n0\n0\n1\n",
    "edge_attributes": "1\n2\n3\n4\n5\n6\n",
}
OGB = {
    "num-node-list": "2\n1\n3\n",
    "num-edge-list": "1\n0\n2\n",
    "edge": "0,1\n2,0\n1,2\n",
    "node-feat": "1,2\n3,4\n5,6\n7,8\n9,10\n11,12\n",
    "edge-feat": "1.0\n2.0\n3.0\n",
    "graph-label": "1,\n,\n0,1\n",
    "node_year": "1\n2\n3\n4\n5\n6\n",
}


def write_tu(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    for part, text in {**TU, **changes}.items():
        (folder / f"T_{part}.txt").write_bytes(text.encode())
    return folder


def write_ogb(folder, changes=()):
    (folder / "raw").mkdir(parents=True)
    for name, text in {**OGB, **dict(changes)}.items():
        (folder / f"raw/{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    return folder


def assert_read_like_pyg(root, name, attributes):
    options = {"use_node_attr": attributes, "use_edge_attr": attributes}
    ours, theirs = ew.read_tu(root / name / "raw", **options), TUDataset(root, name, **options)
    assert (ours.num_classes, ours.num_features) == (theirs.num_classes, theirs.num_features)
    for graph, data in zip(ours, theirs, strict=True):
        for key, value in data.items():
            assert getattr(graph, key).dtype == value.dtype
            assert torch.equal(getattr(graph, key), value), key


@pytest.mark.parametrize("attributes", [False, True])
def test_tu_files_are_read_as_pyg_reads_them(tmp_path, attributes):
    write_tu(tmp_path / "T/raw")
    assert_read_like_pyg(tmp_path, "T", attributes)


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS"])
def test_so_are_the_public_ones(tmp_path, name):
    raw = tmp_path / name / "raw"
    raw.mkdir(parents=True)
    for path in data_folder(name).iterdir():
        shutil.copyfile(path, raw / path.name)
    assert_read_like_pyg(tmp_path, name, True)


def test_files_saved_on_windows(tmp_path):
    saved = {part: "\ufeff" + (text + "\n").replace("\n", "\r\n") for part, text in TU.items()}
    saved["node_attributes"] = TU["node_attributes"].replace("\n", "\r\n \n", 2)
    graphs = ew.read_tu(write_tu(tmp_path / "a[1]", **saved))
    assert graphs.y.tolist() == [1, 0, 2]
    assert graphs[2].node_attributes.tolist() == [[5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n1, 4\n"}, "row 2 of .*T_A.txt joins graph 1 to graph 3"),
        ({"A": "0, 1\n"}, "has node 0, but nodes are numbered from 1 to 5"),
        ({"A": "src,dst\n1,2\n"}, "row 1 of .* is 'src,dst'"),
        ({"A": "1,2\n2,1,1\n"}, "cannot read .*T_A.txt.* Line: 2"),
        ({"A": "1,2.5\n"}, "has 2.5, not an integer"),
        ({"graph_indicator": "1\n2\n1\n3\n3\n"}, "row 3 of .* has graph 1"),
        ({"edge_attributes": "1,\n" * 6}, "no row may end with a comma"),
        ({"node_labels": "1\n2\n"}, "has 2 rows, but there are 5 nodes"),
    ],
)
def test_faults_in_tu_files_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        ew.read_tu(write_tu(tmp_path, **changes))


def test_ogb_files(tmp_path):
    graphs = ew.read_ogb(write_ogb(tmp_path))
    assert graphs.node_counts().tolist() == [2, 1, 3]
    last = graphs[2]
    assert last.edge_index.tolist() == [[2, 1], [0, 2]]
    assert (last.x.dtype, last.edge_attr.dtype) == (torch.int64, torch.float32)
    assert (last.x[0].tolist(), last.node_year.tolist()) == ([7, 8], [[4], [5], [6]])
    assert graphs.y.nan_to_num(-1).tolist() == [[1, -1], [-1, -1], [0, 1]]


def test_ogb_molecules_have_both_directions_and_a_split(tmp_path):
    folder = write_ogb(tmp_path / "ogbg_molhiv", {"graph-label": '1\n""\n0\n'})
    (folder / "split/scaffold").mkdir(parents=True)
    (folder / "split/scaffold/train.csv").write_text("2\n1\n")
    graphs = ew.read_ogb(folder)[ew.datasets.read_ogb_split(folder)["train"]]
    assert graphs[0].edge_index.tolist() == [[2, 0, 1, 2], [0, 2, 2, 1]]
    assert graphs[0].edge_attr.flatten().tolist() == [2, 2, 3, 3]
    assert graphs.y.nan_to_num(-1).tolist() == [[0], [-1]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge": "0,2\n2,0\n1,2\n"}, "row 1 of .* has node 2, but its graph has 2 nodes"),
        ({"edge": "0,1\n"}, "has 1 rows, but there are 3 edges"),
        ({"num-node-list": "2\n-1\n3\n"}, "row 2 of .* has the count -1"),
        ({"node_year": "1234567890123456789\n" * 6}, "row 1 of .* too large to read exactly"),
        ({"triplet-type-list": "a,b,c\n"}, "several types"),
    ],
)
def test_faults_in_ogb_files_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        ew.read_ogb(write_ogb(tmp_path, changes))
