"""Trains the GCN and the GAT of their papers on Cora's public split, over several seeds.

    python cora.py FOLDER [--models gcn gat] [--seeds 10]

FOLDER holds nodes.csv.gz (id, label, split and the words) and edges.csv.
"""

import argparse
import statistics
from pathlib import Path

import torch
import torch.nn.functional as F

import edgewise as ew


class Network(torch.nn.Module):
    def __init__(self, first, activation, second, dropout):
        super().__init__()
        self.first, self.activation, self.second, self.dropout = first, activation, second, dropout

    def forward(self, words, g):
        # Dropping a zero changes nothing, and 99% of the words are zeros.
        kept = F.dropout(words.values(), self.dropout, self.training)
        x = torch.zeros(words.shape).index_put_(tuple(words.indices()), kept)
        h = self.activation(self.first(x, g))
        return self.second(F.dropout(h, self.dropout, self.training), g)


def gcn(features, classes):
    model = Network(ew.nn.GCNConv(features, 16), F.relu, ew.nn.GCNConv(16, classes), 0.5)
    groups = [
        {"params": model.first.parameters(), "weight_decay": 5e-4},
        {"params": model.second.parameters()},
    ]
    return model, torch.optim.Adam(groups, 0.01), 200


def gat(features, classes):
    first = ew.nn.GATConv(features, 8, heads=8, dropout=0.6)
    model = Network(first, F.elu, ew.nn.GATConv(64, classes, dropout=0.6), 0.6)
    return model, torch.optim.Adam(model.parameters(), 0.005, weight_decay=5e-4), 500


def accuracy(recipe, g, seed):
    """On the test nodes, at the epoch with the lowest validation loss."""
    torch.manual_seed(seed)
    words = F.normalize(g.x, p=1).to_sparse()
    model, optimizer, epochs = recipe(g.num_features, g.num_classes)
    outcomes = []
    for _ in range(epochs):
        optimizer.zero_grad()
        F.cross_entropy(model.train()(words, g)[g.train_mask], g.y[g.train_mask]).backward()
        optimizer.step()
        with torch.no_grad():
            scores = model.eval()(words, g)
        loss = F.cross_entropy(scores[g.val_mask], g.y[g.val_mask])
        outcomes.append((float(loss), float((scores.argmax(1) == g.y)[g.test_mask].float().mean())))
    return min(outcomes, key=lambda outcome: outcome[0])[1]


def main():
    recipes = {"gcn": gcn, "gat": gat}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=recipes, default=list(recipes))
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    g = ew.from_tables(args.folder / "nodes.csv.gz", args.folder / "edges.csv")
    for name in args.models:
        scores = [accuracy(recipes[name], g, seed) for seed in range(args.seeds)]
        print(f"{name}: {statistics.mean(scores):.1%}, from {min(scores):.1%} to {max(scores):.1%}")


if __name__ == "__main__":
    main()
