"""Trains GIN on a TUDataset, such as MUTAG or PROTEINS, over ten stratified folds.

    python gin.py FOLDER [--sides edgewise pyg] [--epochs 50] [--folds 10] [--seed 0]

FOLDER holds NAME_A.txt and the files beside it. The side "pyg" trains PyG's model on the same
folds with the same recipe. A fold's score is its mean test accuracy over the last ten epochs.
"""

import argparse
import statistics
import time
from itertools import compress
from pathlib import Path

import torch
import torch.nn.functional as F

import edgewise as ew

FOLDS, BATCH, WIDTH, LAYERS, SCORED_EPOCHS = 10, 32, 32, 3, 10


class Classifier(torch.nn.Module):
    def __init__(self, nn, features, classes):
        super().__init__()
        self.gin = nn.GIN(features, WIDTH, LAYERS, norm="batch_norm")
        self.pool, self.head = nn.global_add_pool, torch.nn.Linear(WIDTH, classes)

    def forward(self, batch):
        if isinstance(batch, ew.Batch):
            return self.head(self.pool(self.gin(batch).relu(), batch))
        return self.head(self.pool(self.gin(batch.x, batch.edge_index).relu(), batch.batch))


def edgewise_side(graphs):
    return ew.nn, lambda mask, **options: ew.DataLoader(graphs[mask], **options)


def pyg_side(graphs):
    items = [ew.to_pyg(graph) for graph in graphs]  # first, as PyG may not import by itself
    from torch_geometric import loader, nn

    return nn, lambda mask, **options: loader.DataLoader([*compress(items, mask)], **options)


SIDES = {"edgewise": edgewise_side, "pyg": pyg_side}


def deal(labels):
    """Each graph's fold. Every fold has its share of each class."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    return order[labels[order].argsort(stable=True)].argsort() % FOLDS


def score(model, training, testing, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    (test,), accuracies = testing, []
    for _ in range(epochs):
        model.train()
        for batch in training:
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
        schedule.step()
        with torch.no_grad():
            accuracies.append(100 * (model.eval()(test).argmax(1) == test.y).double().mean().item())
    return statistics.mean(accuracies[-SCORED_EPOCHS:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["edgewise"])
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--folds", type=int, choices=range(1, FOLDS + 1), default=FOLDS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    graphs = ew.read_tu(args.folder)
    fold_of = deal(graphs.y)
    for side in args.sides:
        (nn, load), scores, start = SIDES[side](graphs), [], time.perf_counter()
        for fold in range(args.folds):
            torch.manual_seed(FOLDS * args.seed + fold)
            model = Classifier(nn, graphs.num_features, graphs.num_classes)
            training = load(fold_of != fold, batch_size=BATCH, shuffle=True)
            testing = load(fold_of == fold, batch_size=len(graphs))
            scores.append(score(model, training, testing, args.epochs))
        spread, seconds = statistics.pstdev(scores), time.perf_counter() - start
        print(f"{side}: {statistics.mean(scores):.1f}% (deviation {spread:.1f}) in {seconds:.0f} s")


if __name__ == "__main__":
    main()
