"""The sizes, inputs and training steps that every side shares."""

import functools
import itertools
import os
import statistics
import tempfile

import torch
import torch.nn.functional as F

from timing import per_batch, per_call, time_and_peak

FANOUT = [15, 10, 5]  # hop 1 first
BATCH = 1024
HIDDEN = 256
TRAIN_BATCHES = 10  # in each timed group
HEADS, HEAD_WIDTH = 4, 32
SAINT_ROOTS, SAINT_STEPS = 6000, 2
PARTS, PARTS_IN_BATCH = 500, 32
MOLECULE_BATCH, MOLECULE_BATCHES = 128, 322  # in an epoch
GIN_SIZES = 9, 64, 3  # inputs, width and layers
WALKS, WALK_STEPS = 50_000, 40
NODE2VEC = {"p": 0.5, "q": 2.0}


def mean_sizes(loader, count):
    """`count` gives a batch's nodes and edges."""
    nodes, edges = zip(*map(count, itertools.islice(loader, 10)), strict=True)
    return {"nodes": round(statistics.mean(nodes)), "edges": round(statistics.mean(edges))}


def trainer(layers, loss_of):
    on_gpu = {"fused": True} if next(layers.parameters()).is_cuda else {}
    optimizer = torch.optim.Adam(layers.parameters(), lr=3e-3, **on_gpu)

    def step(batch):
        optimizer.zero_grad()
        loss_of(batch).backward()
        optimizer.step()

    return step


def trimmed_pyg(layers, batch, sparse=False):
    """PyG's layers, each on only the rows that later ones read."""
    h = batch.x
    for hops, layer in zip(range(len(layers), 0, -1), layers, strict=True):
        rows = sum(batch.num_sampled_nodes[:hops])
        edges = batch.edge_index[:, : sum(batch.num_sampled_edges[:hops])]
        if sparse:
            ptr = torch._convert_indices_from_coo_to_csr(edges[1], rows)
            ones = h.new_ones(edges.shape[1])
            edges = torch.sparse_csr_tensor(ptr, edges[0], ones, (rows, len(h)))
        h = layer((h, h[:rows]), edges)
        h = h.relu() if hops > 1 else h
    return h


def widths(g):
    sizes = [g["x"].shape[1], HIDDEN, HIDDEN, int(g["y"].max()) + 1]
    return list(itertools.pairwise(sizes))


def attention_inputs(nodes):
    shapes = [(HEADS, HEAD_WIDTH), (HEADS, 1), (HEADS, 1)]
    return [torch.randn(nodes, *shape, requires_grad=True) for shape in shapes]


def attention_step(attend, operands, with_loss, repeats):
    """Forward and backward: from a loss, or from a gradient that is already there."""
    grad = None if with_loss else torch.randn_like(operands[0])

    def both_ways():
        if with_loss:
            attend(*operands).square().sum().backward()
        else:
            torch.autograd.grad(attend(*operands), operands, grad)

    return time_and_peak(both_ways, repeats)


def edge_values(g, *shape):
    return torch.rand(g["edge_index"].shape[1], *shape)


def parts_file(g):
    return os.path.join(tempfile.gettempdir(), f"yardstick-parts-{g['edge_index'].shape[1]}.npy")


def walk_starts(nodes):
    return torch.randint(nodes, (WALKS,), generator=torch.Generator().manual_seed(0))


def epoch_time(g, layers, call):
    """A step on the whole graph. `call` applies a layer to features."""

    def loss_of(_):
        h = g["x"]
        for layer in layers:
            h = call(layer, h)
            h = h if layer is layers[-1] else h.relu()
        return F.cross_entropy(h[g["train"]], g["y"][g["train"]])

    return per_call(functools.partial(trainer(layers, loss_of), None), 3)


def gin_epoch_time(loader, layers, pooled_and_labels):
    """An epoch of GIN, sum pooling and a linear classifier, loading included."""
    head = torch.nn.Linear(GIN_SIZES[1], 2)

    def loss_of(batch):
        pooled, labels = pooled_and_labels(batch)
        return F.cross_entropy(head(pooled), labels)

    step = trainer(torch.nn.ModuleList([layers, head]), loss_of)
    return MOLECULE_BATCHES * per_batch(loader, step, batches=100)


def gat_sizes(g):
    """Each layer's inputs, width of a head, and heads."""
    hidden = HEADS * HEAD_WIDTH
    return [(g["x"].shape[1], HEAD_WIDTH, HEADS), (hidden, int(g["y"].max()) + 1, 1)]


def tensors(arrays):
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
