import io
import re
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import edgewise as ew
from database_cases import assert_same_batches, neighbors
from real_data import data_folder

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, dataset, *options):
    """What the script prints. It runs in this process, as most of its time would be imports."""
    words = EXAMPLES / example, data_folder(dataset), *options
    with mock.patch.object(sys, "argv", [*map(str, words)]), redirect_stdout(io.StringIO()) as out:
        runpy.run_path(sys.argv[0], run_name="__main__")
    return out.getvalue()


def test_gcn_and_gat_learn_cora():
    output = run("cora.py", "cora", "--seeds", "1")
    scores = dict(re.findall(r"(\w+): ([\d.]+)%", output))
    assert float(scores["gcn"]) > 79.5
    assert float(scores["gat"]) > 80.5


def test_subgraph_loaders_come_within_two_points_of_neighbor_sampling():
    output = run("facebook.py", "musae-facebook", "--seeds", "1")
    scores = {name: float(score) for name, score in re.findall(r"(\w+): ([\d.]+)%", output)}
    assert scores["neighbors"] > 92
    assert min(scores["cluster"], scores["saint"]) > scores["neighbors"] - 2


def test_movielens_beside_popularity():
    output = run("movielens.py", "ml-latest-small", "--epochs", "2")
    everyone, returning = re.findall(
        r"on ([\d,]+) .* model ([\d.]+)%, popularity ([\d.]+)%", output
    )
    assert 9_900 < int(everyone[0].replace(",", "")) < 10_100
    for _, model, popularity in (everyone, returning):
        assert 0.5 < float(model) / float(popularity) < 3


def test_air_routes_from_its_files_to_new_routes(tmp_path):
    output = run("air_routes.py", "air-routes", tmp_path, "--epochs", "6")
    assert "3,749 nodes and 57,645 edges" in output
    assert float(re.search(r"R2: .* test ([\d.]+)", output)[1]) > 0.2
    model, popularity = re.search(r"Hits@10: .* test ([\d.]+)%;.* test ([\d.]+)%", output).groups()
    assert float(model) > 2 * float(popularity)
    assert re.search(r"New routes from Austin: (\w{3}, ){4}\w{3}\n", output)


def test_gin_learns_mutag():
    output = run("gin.py", "MUTAG", "--epochs", "20", "--folds", "4")
    assert float(re.search(r"edgewise: ([\d.]+)%", output)[1]) > 72  # the larger class has 66%


def test_movielens_through_graph_learns_interface():
    output = run("movielens_queries.py", "ml-latest-small")
    assert "{'movie': [9125], 'user': [671], 'rates': [100004]," in output
    assert len(set(re.findall(r"^ +(\d+)  .*\(\d{4}\)", output, re.MULTILINE))) == 10
    assert output.endswith("(512,) (512, 10) (5120, 5) (512, 4)\n")


def test_cora_in_ladybug_learns_and_gives_the_batches_of_the_csv_import(tmp_path):
    assert (
        float(re.findall(r"([\d.]+)%", run("ladybug_cora.py", "cora", "--keep", tmp_path))[0]) > 77
    )
    folder = data_folder("cora")
    graphs = (
        ew.open(tmp_path / "cora.ew"),
        ew.from_tables(folder / "nodes.csv.gz", folder / "edges.csv"),
    )
    assert_same_batches(
        *map(neighbors, graphs), ("n_id", "e_id", "edge_index", "x", "y", "val_mask")
    )
