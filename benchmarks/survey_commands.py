"""What a user of PyG would write in place of the commands, with the same model and batches.

python survey_commands.py {import,train,predict,links} SOURCE... TARGET
"""

import sys

import pandas as pd
import torch

HIDDEN, FANOUTS, BATCH, TOP_K = 128, [10, 10], 512, 10


def import_(nodes, edges, target):
    nodes, edges = (pd.read_csv(path, engine="pyarrow") for path in (nodes, edges))
    index = pd.Index(nodes["id"])
    ends = [torch.from_numpy(index.get_indexer(edges[end])) for end in ("src", "dst")]
    x = torch.tensor(nodes.filter(like="feat").to_numpy("float32"))
    torch.save({"x": x, "y": torch.tensor(nodes["label"]), "edge_index": torch.stack(ends)}, target)


def model_and_edges(g, outputs):
    from torch_geometric.nn import GraphSAGE
    from torch_sparse import SparseTensor

    size = len(g["x"]), len(g["x"])
    edges = SparseTensor.from_edge_index(g["edge_index"].flip(0), sparse_sizes=size)
    return GraphSAGE(g["x"].shape[1], HIDDEN, len(FANOUTS), outputs, dropout=0.5), edges


def train(source, epochs, target):
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader

    g = torch.load(source, mmap=True)
    model, edges = model_and_edges(g, int(g["y"].max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    data, held = Data(g["x"], g["edge_index"], y=g["y"]), len(g["train"]) * 15 // 100
    parts = g["train"][held:], g["train"][:held]
    loaders = [NeighborLoader(data, FANOUTS, part, batch_size=BATCH) for part in parts]
    for training in [True, False] * int(epochs):
        torch.set_grad_enabled(model.train(training).training)
        for b in loaders[not training]:
            out = model(
                b.x,
                b.edge_index,
                num_sampled_nodes_per_hop=b.num_sampled_nodes,
                num_sampled_edges_per_hop=b.num_sampled_edges,
            )[: b.batch_size]
            loss = torch.nn.functional.cross_entropy(out, b.y[: b.batch_size])
            if training:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    print((model(g["x"], edges).argmax(1) == g["y"]).float().mean())
    torch.save(model.state_dict(), target)


@torch.no_grad()
def predict(source, target):
    g = torch.load(source, mmap=True)
    model, edges = model_and_edges(g, int(g["y"].max()) + 1)
    probability, prediction = model.eval()(g["x"], edges).softmax(1).max(1)
    columns = {"id": g["id"], "prediction": prediction, "probability": probability}
    pd.DataFrame(columns).to_parquet(target)


@torch.no_grad()
def links(source, target):
    g = torch.load(source, mmap=True)
    model, edges = model_and_edges(g, HIDDEN)
    vectors, found = model.eval()(g["x"], edges), []
    for first in range(0, len(vectors), 256):
        scores = vectors[first : first + 256] @ vectors.T
        scores[edges.narrow(0, first, len(scores)).coo()[:2]] = -torch.inf
        found.append(scores.topk(TOP_K))
    scores, dst = (torch.cat(part).ravel() for part in zip(*found, strict=True))
    columns = {"src": g["id"].repeat_interleave(TOP_K), "dst": g["id"][dst], "score": scores}
    pd.DataFrame(columns).to_parquet(target)


if __name__ == "__main__":
    {"import": import_, "train": train, "predict": predict, "links": links}[sys.argv[1]](
        *sys.argv[2:]
    )
