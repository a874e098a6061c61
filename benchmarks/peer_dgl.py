"""DGL's side of the workloads. peers.py runs it."""

import functools
import pickle
import tempfile

import numpy as np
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
    NODE2VEC,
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
    parts_file,
    tensors,
    trainer,
    walk_starts,
    widths,
)


class DGL:
    """DGL with its LIBXSMM kernels, and both of its loaders: the classic one and GraphBolt."""

    def __init__(self, g):
        import dgl

        self.dgl, self.g, self.n = dgl, g, len(g["y"])
        self.graph = self._graph()

    def _graph(self):
        return self.dgl.graph(tuple(self.g["edge_index"].int()), num_nodes=self.n)

    def _classic(self, features, workers=0):
        loading, x = self.dgl.dataloading, self.g["x"]
        # The fused sampler is no faster, and with int32 ids and threads its batches shrink.
        sampler = loading.NeighborSampler(FANOUT[::-1], fused=False)
        seeds = self.g["train"].int()
        self.graph.create_formats_()
        loader = loading.DataLoader(
            self.graph, seeds, sampler, batch_size=BATCH, shuffle=True,
            num_workers=workers, persistent_workers=workers > 0,
        )  # fmt: skip
        return loader, lambda batch: x.index_select(0, batch[0]) if features else None

    def _graphbolt(self, features):
        import dgl.graphbolt as gb

        ptr, col, _ = self.graph.adj_tensors("csc")
        seeds = gb.ItemSet(self.g["train"].int(), names="seeds")
        pipe = gb.ItemSampler(seeds, batch_size=BATCH, shuffle=True)
        pipe = pipe.sample_neighbor(gb.fused_csc_sampling_graph(ptr, col), FANOUT[::-1])
        if features:
            store = gb.BasicFeatureStore({("node", None, "x"): gb.TorchBasedFeature(self.g["x"])})
            pipe = pipe.fetch_feature(store, node_feature_keys=["x"])
        return gb.DataLoader(pipe)

    def build(self):
        yield "dgl", per_call(lambda: self._graph().adj_tensors("csc"), 3)

    def sizes(self):
        loader = self._classic(False)[0]
        yield "dgl", mean_sizes(loader, lambda b: (len(b[0]), sum(k.num_edges() for k in b[2])))

    def sample(self):
        yield "dgl", per_batch(*self._classic(False))
        yield "dgl workers", per_batch(*self._classic(False, torch.get_num_threads()))
        yield "graphbolt", per_batch(self._graphbolt(False))

    def load(self):
        yield "dgl", per_batch(*self._classic(True))
        yield "dgl workers", per_batch(*self._classic(True, torch.get_num_threads()))
        yield "graphbolt", per_batch(self._graphbolt(True))

    def train(self):
        layers = torch.nn.ModuleList(self.dgl.nn.SAGEConv(a, b, "mean") for a, b in widths(self.g))

        def loss_of(h, blocks, seeds):
            for layer, block in zip(layers, blocks, strict=True):
                h = layer(block, h)
                h = h.relu() if layer is not layers[-1] else h
            return F.cross_entropy(h, self.g["y"][seeds])

        loader, gather = self._classic(True)
        step = trainer(layers, lambda b: loss_of(gather(b), b[2], b[1]))
        yield "dgl", per_batch(loader, step, TRAIN_BATCHES)
        step = trainer(layers, lambda b: loss_of(b.node_features["x"], b.blocks, b.seeds))
        yield "graphbolt", per_batch(self._graphbolt(True), step, TRAIN_BATCHES)

    def spmm_sum(self):
        yield "dgl", per_call(lambda: self.dgl.ops.copy_u_sum(self.graph, self.g["x"]))

    def spmm_max(self):
        yield "dgl", per_call(lambda: self.dgl.ops.copy_u_max(self.graph, self.g["x"]), 3)

    def sddmm_dot(self):
        yield "dgl", per_call(lambda: self.dgl.ops.u_dot_v(self.graph, self.g["x"], self.g["x"]), 3)

    def attention(self, with_loss=True):
        ops = self.dgl.ops

        def attend(h, left, right):
            score = F.leaky_relu(ops.u_add_v(self.graph, left, right), 0.2)
            return ops.u_mul_e_sum(self.graph, h, ops.edge_softmax(self.graph, score))

        yield "dgl", attention_step(attend, attention_inputs(self.n), with_loss, 3)

    attention_alone = functools.partialmethod(attention, False)

    def spmm_weighted(self):
        weights = edge_values(self.g, 1)
        yield "dgl", per_call(lambda: self.dgl.ops.u_mul_e_sum(self.graph, self.g["x"], weights), 3)

    def edge_softmax(self):
        scores = edge_values(self.g, HEADS)
        yield "dgl", per_call(lambda: self.dgl.ops.edge_softmax(self.graph, scores), 3)

    def _epoch(self, layers):
        graph, layers = self.graph.remove_self_loop().add_self_loop(), torch.nn.ModuleList(layers)
        yield "dgl", epoch_time(self.g, layers, lambda layer, h: layer(graph, h).flatten(1))

    def gcn_epoch(self):
        yield from self._epoch(self.dgl.nn.GraphConv(a, b) for a, b in widths(self.g))

    def gat_epoch(self):
        yield from self._epoch(self.dgl.nn.GATConv(*sizes) for sizes in gat_sizes(self.g))

    def _molecule_loader(self):
        items = []
        for m in map(tensors, graphs.molecules()):
            graph = self.dgl.graph(tuple(m["edge_index"]), num_nodes=len(m["x"]))
            graph.ndata["x"], graph.edata["edge_attr"] = m["x"], m["edge_attr"]
            items.append((graph, m["y"]))
        return self.dgl.dataloading.GraphDataLoader(items, batch_size=MOLECULE_BATCH, shuffle=True)

    def collate(self):
        yield "dgl", per_batch(self._molecule_loader(), batches=50)

    def gin_epoch(self):
        (inputs, width, depth), nn = GIN_SIZES, torch.nn
        layers = nn.ModuleList(
            self.dgl.nn.GINConv(
                nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width))
            )
            for size in [inputs] + [width] * (depth - 1)
        )
        pool = self.dgl.nn.SumPooling()

        def forward(batch):
            graph, labels = batch
            h = graph.ndata["x"]
            for layer in layers:
                h = layer(graph, h)
                h = h if layer is layers[-1] else h.relu()
            return pool(graph, h), labels.view(-1)

        yield "dgl", gin_epoch_time(self._molecule_loader(), layers, forward)

    def saint(self):
        graph = self.graph.long()  # this sampler takes no int32 graph
        graph.ndata["x"] = self.g["x"]
        sampler = self.dgl.dataloading.SAINTSampler("walk", (SAINT_ROOTS, SAINT_STEPS))
        yield "dgl", per_call(lambda: sampler.sample(graph, None).ndata["x"], 20)

    def cluster(self):
        # This build of DGL cannot call its METIS, so it gets the partition that ours.py left.
        parts = torch.from_numpy(np.load(parts_file(self.g)))
        groups = torch.utils.data.DataLoader(range(PARTS), PARTS_IN_BATCH, shuffle=True)
        for name, graph in self._both_widths():
            graph.ndata["x"] = self.g["x"]
            ends, nodes = F.pad(parts.bincount().cumsum(0), (1, 0)), parts.argsort(stable=True)
            with tempfile.NamedTemporaryFile(buffering=0) as cache:
                pickle.dump((ends, nodes.to(graph.idtype)), cache)
                sampler = self.dgl.dataloading.ClusterGCNSampler(graph, PARTS, cache.name)
            draw = functools.partial(sampler.sample, graph)
            yield name, per_batch(groups, lambda ids, draw=draw: draw(ids).ndata["x"], len(groups))

    def _both_widths(self):
        for name, graph in ("dgl int32", self._graph()), ("dgl", self.graph.long()):
            graph.create_formats_()
            yield name, graph

    def _walks(self, walk):
        """`walk` takes a graph with the edge column "w", and starts."""
        for name, graph in self._both_widths():
            graph.edata["w"], starts = edge_values(self.g), walk_starts(self.n).to(graph.idtype)
            yield name, per_call(functools.partial(walk, graph, starts), 3)

    def walk(self):
        yield from self._walks(functools.partial(self.dgl.sampling.random_walk, length=WALK_STEPS))

    def walk_weighted(self):
        walk = self.dgl.sampling.random_walk
        yield from self._walks(functools.partial(walk, length=WALK_STEPS, prob="w"))

    def node2vec(self):
        walk = self.dgl.sampling.node2vec_random_walk
        yield from self._walks(functools.partial(walk, walk_length=WALK_STEPS, **NODE2VEC))
