"""Trains one GraphSAGE with each kind of loader on the Facebook page graph, over several seeds.

    python facebook.py FOLDER [--loaders neighbors cluster saint] [--seeds 5] [--epochs 15]

FOLDER holds facebook_edges.csv, facebook_target.csv and facebook.json, from MUSAE (Rozemberczki,
Allen and Sarkar). The task is a page's category; 60% of pages train, 20% validate and 20% test.
"""

import argparse
import csv
import json
import statistics
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import edgewise as ew

WIDTH = 64


def read(folder):
    """The graph, whose x is each page's bag of words reduced to its 128 main components."""
    with open(folder / "facebook_target.csv", encoding="utf-8", newline="") as lines:
        categories = [row["page_type"] for row in csv.DictReader(lines)]
    words = json.loads((folder / "facebook.json").read_text())
    pairs = torch.tensor([(int(page), word) for page in words for word in set(words[page])])
    bags = torch.sparse_coo_tensor(pairs.T, torch.ones(len(pairs)), check_invariants=True)
    torch.manual_seed(0)
    x = torch.svd_lowrank(bags, 128)[0] * len(categories) ** 0.5
    share = torch.rand(len(categories))
    columns = {
        "x": x,
        "y": np.unique(categories, return_inverse=True)[1],
        "train_mask": share < 0.6,
        "val_mask": (share >= 0.6) & (share < 0.8),
        "test_mask": share >= 0.8,
    }
    edges = np.loadtxt(folder / "facebook_edges.csv", np.int64, delimiter=",", skiprows=1)
    return ew.Graph(edges.T, ndata=columns).to_undirected()


def neighbors(g):
    def loss_of(scores, batch):
        return F.cross_entropy(scores, batch.y[: batch.batch_size])

    return ew.NeighborLoader(g, [15, 10], g.train_mask, batch_size=1024, shuffle=True), loss_of


def cluster(g):
    def loss_of(scores, batch):
        return F.cross_entropy(scores[batch.train_mask], batch.y[batch.train_mask])

    return ew.ClusterLoader(g, num_parts=700, batch_size=100, shuffle=True), loss_of


def saint(g):
    def loss_of(scores, batch):
        losses = F.cross_entropy(scores, batch.y, reduction="none")
        return (losses * batch.node_norm)[batch.train_mask].sum()

    loader = ew.GraphSAINTRandomWalkSampler(
        g, 1500, walk_length=2, num_steps=14, sample_coverage=50
    )
    return loader, loss_of


def accuracy(recipe, g, seed, epochs):
    """On the test nodes of the whole graph, at the epoch with the best validation accuracy."""
    torch.manual_seed(seed)
    loader, loss_of = recipe(g)
    model = ew.nn.GraphSAGE(g.num_features, WIDTH, 2, g.num_classes, dropout=0.3)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    outcomes = []
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(model.train()(batch), batch).backward()
            optimizer.step()
        with torch.no_grad():
            right = (model.eval()(g).argmax(1) == g.y).float()
        outcomes.append((float(right[g.val_mask].mean()), float(right[g.test_mask].mean())))
    return max(outcomes, key=lambda outcome: outcome[0])[1]


def main():
    recipes = {"neighbors": neighbors, "cluster": cluster, "saint": saint}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--loaders", nargs="+", choices=recipes, default=list(recipes))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args()
    g = read(args.folder)
    for name in args.loaders:
        scores = [accuracy(recipes[name], g, seed, args.epochs) for seed in range(args.seeds)]
        print(f"{name}: {statistics.mean(scores):.1%}, from {min(scores):.1%} to {max(scores):.1%}")


if __name__ == "__main__":
    main()
