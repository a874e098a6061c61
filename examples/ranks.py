"""GraphSAGE on a store with features, labels and a split, in one process or in several.

python examples/ranks.py graph.ew
torchrun --nproc-per-node 2 examples/ranks.py graph.ew
"""

import argparse

import torch
import torch.distributed as dist
import torch.distributed.nn  # if DDP imported it, the process group would never be freed
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel

import edgewise as ew


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    if dist.is_torchelastic_launched():
        dist.init_process_group("gloo")

    g = ew.open(options.store)
    training = ew.NeighborLoader(g, [10, 10], g.train_mask, 32, shuffle=True, distributed=True)
    testing = ew.NeighborLoader(g, [-1, -1], g.test_mask, 256, distributed=True)
    torch.manual_seed(training.rank)  # for dropout: DDP gives every rank the first one's weights
    model = ew.nn.GraphSAGE(g.num_features, 64, 2, g.num_classes, dropout=0.5)
    replica = DistributedDataParallel(model) if dist.is_initialized() else model
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    for _ in range(options.epochs):
        for batch in training:
            total = F.cross_entropy(replica(batch), batch.y[: batch.batch_size], reduction="sum")
            optimizer.zero_grad()
            # DDP divides the gradients by the number of ranks.
            (total * training.world_size / batch.global_batch_size).backward()
            optimizer.step()

    del replica  # if it outlived the process group, freeing it could deadlock with gloo's threads
    model.eval()
    counts = torch.zeros(2, dtype=torch.int64)
    with torch.no_grad():
        for batch in testing:
            hits = model(batch).argmax(1) == batch.y[: batch.batch_size]
            counts += torch.tensor([hits.sum(), len(hits)])
    if dist.is_initialized():
        dist.all_reduce(counts)
        dist.destroy_process_group()
    if testing.rank == 0:
        print(f"Test accuracy: {counts[0] / counts[1]:.1%} of {counts[1]} nodes")


if __name__ == "__main__":
    main()
