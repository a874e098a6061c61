"""PyG's side of the workloads. peers.py runs it."""

import functools

import torch
import torch.nn.functional as F

import graphs
from timing import per_batch, per_call
from workloads import (
    BATCH,
    FANOUT,
    GIN_SIZES,
    HEADS,
    MOLECULE_BATCH,
    MOLECULE_BATCHES,
    PARTS,
    PARTS_IN_BATCH,
    SAINT_ROOTS,
    SAINT_STEPS,
    TRAIN_BATCHES,
    WALK_STEPS,
    attention_inputs,
    attention_step,
    edge_values,
    epoch_time,
    gat_sizes,
    gin_epoch_time,
    mean_sizes,
    tensors,
    trainer,
    trimmed_pyg,
    walk_starts,
    widths,
)


def pyg_molecules():
    """As a list, and as a dataset."""
    from torch_geometric.data import Data, InMemoryDataset

    items = [Data(**tensors(m)) for m in graphs.molecules()]
    stored = InMemoryDataset()
    stored.data, stored.slices = stored.collate(items)
    return items, stored


class PyG:
    """PyG with pyg-lib's sampler, and PyTorch's own and torch-sparse's kernels."""

    def __init__(self, g):
        self.g, self.n = g, len(g["y"])

    def _adjacency(self):
        from torch_sparse import SparseTensor

        src, dst = self.g["edge_index"]
        return SparseTensor(row=dst, col=src, sparse_sizes=(self.n, self.n))

    def _csr(self):
        ptr, col, _ = self._adjacency().csr()
        return torch.sparse_csr_tensor(ptr.int(), col.int(), torch.ones(len(col)), (self.n, self.n))

    def _data(self, *fields):
        from torch_geometric.data import Data

        return Data(num_nodes=self.n, **{f: self.g[f] for f in ("edge_index", *fields)})

    def _loader(self, *fields, workers=0):
        from torch_geometric.loader import NeighborLoader

        return NeighborLoader(
            self._data(*fields), FANOUT, self.g["train"], batch_size=BATCH, shuffle=True,
            num_workers=workers, persistent_workers=workers > 0,
        )  # fmt: skip

    def build(self):
        from torch_geometric.sampler.utils import to_csc

        yield "pyg", per_call(lambda: to_csc(self._data()), 3)

    def sizes(self):
        yield "pyg", mean_sizes(self._loader(), lambda batch: (batch.num_nodes, batch.num_edges))

    def sample(self):
        yield "pyg", per_batch(self._loader())
        yield "pyg workers", per_batch(self._loader(workers=torch.get_num_threads()))

    def load(self):
        yield "pyg", per_batch(self._loader("x", "y"))
        yield "pyg workers", per_batch(self._loader("x", "y", workers=torch.get_num_threads()))

    def train(self):
        from torch_geometric.nn import SAGEConv

        layers = torch.nn.ModuleList(SAGEConv(a, b) for a, b in widths(self.g))

        def loss_of(batch, sparse):
            h = trimmed_pyg(layers, batch, sparse)
            return F.cross_entropy(h, batch.y[: batch.batch_size])

        for name, sparse in [("pyg trimmed", False), ("pyg trimmed csr", True)]:
            step = trainer(layers, functools.partial(loss_of, sparse=sparse))
            yield name, per_batch(self._loader("x", "y"), step, TRAIN_BATCHES)

    def spmm_sum(self):
        csr, adjacency, x = self._csr(), self._adjacency(), self.g["x"]
        yield "torch csr", per_call(lambda: csr @ x)
        yield "torch csr reduce", per_call(lambda: torch.sparse.mm(csr, x, "sum"))
        yield "torch-sparse", per_call(lambda: adjacency.matmul(x), 3)

    def spmm_max(self):
        csr, x = self._csr(), self.g["x"]
        yield "torch csr reduce", per_call(lambda: torch.sparse.mm(csr, x, "amax"))

    def sddmm_dot(self):
        csr, x = self._csr(), self.g["x"]
        yield "torch csr", per_call(lambda: torch.sparse.sampled_addmm(csr, x, x.t(), beta=0))

    def attention(self, with_loss=True):
        from torch_geometric.utils import scatter, softmax

        src, dst = self.g["edge_index"]

        def attend(h, left, right):
            score = softmax(F.leaky_relu(left[src] + right[dst], 0.2), dst, num_nodes=self.n)
            return scatter(score * h[src], dst, dim_size=self.n)

        yield "pyg", attention_step(attend, attention_inputs(self.n), with_loss, 3)

    attention_alone = functools.partialmethod(attention, False)

    def spmm_weighted(self):
        csr, x = self._csr(), self.g["x"]  # with the weights in its own order, which favours it
        csr.values().copy_(edge_values(self.g))
        yield "torch csr", per_call(lambda: csr @ x)
        yield "torch csr reduce", per_call(lambda: torch.sparse.mm(csr, x, "sum"))

    def edge_softmax(self):
        from torch_geometric.utils import softmax

        scores, dst, ptr = (
            edge_values(self.g, HEADS),
            self.g["edge_index"][1],
            self._adjacency().csr()[0],
        )
        yield "pyg", per_call(lambda: softmax(scores, dst, num_nodes=self.n))
        yield "pyg-lib, edges sorted", per_call(lambda: softmax(scores, ptr=ptr))

    def gcn_epoch(self):
        from torch_geometric.nn import GCNConv

        sparse = self._adjacency()
        for name, edges in (
            ("pyg torch-sparse", sparse),
            ("pyg csr", sparse.to_torch_sparse_csr_tensor()),
        ):
            layers = torch.nn.ModuleList(GCNConv(a, b, cached=True) for a, b in widths(self.g))
            yield name, epoch_time(self.g, layers, lambda layer, h, edges=edges: layer(h, edges))

    def gat_epoch(self):
        from torch_geometric.nn import GATConv

        layers = torch.nn.ModuleList(GATConv(*sizes) for sizes in gat_sizes(self.g))
        yield "pyg", epoch_time(self.g, layers, lambda layer, h: layer(h, self.g["edge_index"]))

    def collate(self):
        from torch_geometric.loader import DataLoader

        items, stored = pyg_molecules()
        yield (
            "pyg list",
            per_batch(DataLoader(items, MOLECULE_BATCH, shuffle=True), batches=MOLECULE_BATCHES),
        )
        yield (
            "pyg dataset",
            per_batch(DataLoader(stored, MOLECULE_BATCH, shuffle=True), batches=MOLECULE_BATCHES),
        )

    def gin_epoch(self):
        from torch_geometric.data import Data
        from torch_geometric.loader import DataLoader
        from torch_geometric.nn import GIN, global_add_pool

        items, model = [Data(**tensors(m)) for m in graphs.molecules()], GIN(*GIN_SIZES)

        def forward(b):
            return global_add_pool(model(b.x, b.edge_index), b.batch, b.num_graphs), b.y

        for name, options in self._with_and_without_workers():
            loader = DataLoader(items, MOLECULE_BATCH, shuffle=True, **options)
            yield name, gin_epoch_time(loader, model, forward)

    def saint(self):
        from torch_geometric.loader import GraphSAINTRandomWalkSampler

        for name, options in self._with_and_without_workers():
            data = self._data("x", "y")
            loader = GraphSAINTRandomWalkSampler(data, SAINT_ROOTS, SAINT_STEPS, 100, **options)
            yield name, per_batch(loader)

    def _with_and_without_workers(self):
        yield "pyg", {}
        yield "pyg workers", {"num_workers": torch.get_num_threads(), "persistent_workers": True}

    def cluster(self):
        from torch_geometric.loader import ClusterData, ClusterLoader

        parts = ClusterData(self._data("x", "y"), PARTS, log=False)
        for name, options in self._with_and_without_workers():
            loader = ClusterLoader(parts, batch_size=PARTS_IN_BATCH, shuffle=True, **options)
            yield name, per_batch(loader, batches=len(loader))

    def walk(self):
        from pyg_lib.sampler import random_walk

        outgoing, starts = self._adjacency().t(), walk_starts(self.n)
        ptr, col, _ = outgoing.csr()
        yield "pyg-lib", per_call(lambda: random_walk(ptr, col, starts, WALK_STEPS))
        narrow = ptr.int(), col.int(), starts.int()
        yield "pyg-lib int32", per_call(lambda: random_walk(*narrow, WALK_STEPS))
        yield "torch-sparse", per_call(lambda: outgoing.random_walk(starts, WALK_STEPS))
