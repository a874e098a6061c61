"""Loads Cora into Ladybug, trains with the features left there, and writes predictions back.

    python ladybug_cora.py FOLDER [--keep FOLDER]

FOLDER holds nodes.csv.gz (id, label, split and the words) and edges.csv.
"""

import argparse
import tempfile
from pathlib import Path

import ladybug
import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
import torch.nn.functional as F

import edgewise as ew


def load(folder, path):
    papers, citations = (pa.csv.read_csv(folder / name) for name in ("nodes.csv.gz", "edges.csv"))
    words = np.column_stack(papers.columns[3:]).astype(np.float32)
    lists = pa.FixedSizeListArray.from_arrays(words.ravel(), words.shape[1])
    papers = papers.select(["id", "label", "split"]).append_column("words", lists)
    with ladybug.Database(path) as database, ladybug.Connection(database, 1) as connection:
        connection.execute(
            "CREATE NODE TABLE paper(id INT64 PRIMARY KEY, label STRING, split STRING, "
            f"words FLOAT[{words.shape[1]}]); CREATE REL TABLE cites(FROM paper TO paper)"
        )
        connection.execute("COPY paper FROM $rows", {"rows": papers})
        connection.execute("COPY cites FROM $rows", {"rows": citations})


def train(g):
    torch.manual_seed(0)
    model = ew.nn.GraphSAGE(g.num_features, 64, 2, g.num_classes, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-3)
    loader = ew.NeighborLoader(g, [10, 10], g.train_mask, batch_size=70, shuffle=True)
    for _ in range(20):
        for batch in loader:  # reading a batch's x fetches its nodes' words
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y[: batch.batch_size]).backward()
            optimizer.step()
    return model.eval()


@torch.no_grad()
def write_back(source, g, model):
    scores = torch.cat([model(batch) for batch in ew.NeighborLoader(g, [-1, -1], batch_size=512)])
    probabilities, classes = scores.softmax(1).max(1)
    values = {"prediction": np.array(g.classes)[classes], "probability": probabilities}
    source.write_back(g.id_of(torch.arange(g.num_nodes)), values)


def accuracy_in(path):
    query = (
        "MATCH (p:paper) WHERE p.split = 'test' "
        "RETURN avg(CASE WHEN p.edgewise_prediction = p.label THEN 1.0 ELSE 0.0 END)"
    )
    with ladybug.Database(path, read_only=True) as database, ladybug.Connection(database) as asking:
        return asking.execute(query).get_next()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="an empty folder for the database and the store")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = args.keep or Path(temporary)
        load(args.folder, work / "cora.lbug")
        with ew.ladybug.Source(work / "cora.lbug") as source:
            g = source.snapshot(work / "cora.ew", features="remote")
            write_back(source, g, train(g))
        print(f"accuracy: {accuracy_in(work / 'cora.lbug'):.1%}")


if __name__ == "__main__":
    main()
