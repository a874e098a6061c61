"""Trains GraphSAGE with Ray Train on a graph in shards, which all the workers share.

    edgewise partition graph.ew shards --parts 2
    python ray_train.py shards [--workers 2] [--epochs 10] [--address ADDRESS] [--results FOLDER]

The store needs `x`, `y`, `train_mask` and `test_mask`.
"""

import argparse
import tempfile

import ray.train
import ray.train.torch
import torch
import torch.distributed as dist
import torch.nn.functional as F

import edgewise as ew


def work(config):
    g = config["graph"]
    torch.manual_seed(0)
    sage = ew.nn.GraphSAGE(g.num_features, 64, 2, g.num_classes, dropout=0.5)
    model = ray.train.torch.prepare_model(sage)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-3)
    loader = ew.NeighborLoader(g, [10, 10], g.train_mask, 32, shuffle=True, distributed=True)
    for _ in range(config["epochs"]):
        for batch in loader:
            loss = F.cross_entropy(model(batch), batch.y[: batch.batch_size], reduction="sum")
            optimizer.zero_grad()
            # DDP averages the workers' gradients, and this makes that the mean over all seeds.
            (loss * loader.world_size / batch.global_batch_size).backward()
            optimizer.step()

    correct = torch.zeros(())
    with torch.no_grad():
        for batch in ew.NeighborLoader(g, [-1, -1], g.test_mask, 256, distributed=True):
            correct += (sage.eval()(batch).argmax(1) == batch.y[: batch.batch_size]).sum()
    dist.all_reduce(correct)
    with tempfile.TemporaryDirectory() as folder:
        torch.save(sage.state_dict(), f"{folder}/weights.pt")
        checkpoint = ray.train.Checkpoint.from_directory(folder) if loader.rank == 0 else None
        ray.train.report({"accuracy": float(correct / g.test_mask.sum())}, checkpoint)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--address", help="of a Ray cluster; by default a local Ray starts")
    parser.add_argument("--results", help="an absolute path that every worker can write to")
    args = parser.parse_args()
    with ew.distributed.open(args.shards, args.address) as g:
        result = ray.train.torch.TorchTrainer(
            work,
            train_loop_config={"graph": g, "epochs": args.epochs},
            scaling_config=ray.train.ScalingConfig(num_workers=args.workers),
            run_config=ray.train.RunConfig(storage_path=args.results),
        ).fit()
    print(f"accuracy: {result.metrics['accuracy']:.1%}; weights in {result.checkpoint.path}")


if __name__ == "__main__":
    main()
