"""Edgewise's side of the workloads, through its public API and with default settings.

    python ours.py edgewise GRAPH TASK... [--seed N] [--threads N]

A row whose name is not "edgewise" explains the one that is, and enters no ratio.
"""

import functools
import operator
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import edgewise as ew
import graphs
import peer_pyg
import peers
import timing
import workloads
from timing import per_batch, per_call
from workloads import BATCH, FANOUT, HIDDEN, TRAIN_BATCHES

# The loader works a few batches ahead, so a group has to be long enough for that not to count.
LOADED_BATCHES = 100
STRUCTURE = ("n_id", "e_id", "edge_index")


def once(call):
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def loader_of(graph, seeds):
    return ew.NeighborLoader(graph, FANOUT, seeds, batch_size=BATCH, shuffle=True)


def molecules():
    return ew.GraphSet(
        ew.Graph(m["edge_index"], None, {"x": m["x"]}, {"edge_attr": m["edge_attr"]}, {"y": m["y"]})
        for m in graphs.molecules()
    )


def time_training(graph, seeds, fused=True):
    model = ew.nn.GraphSAGE(graph.num_features, HIDDEN, len(FANOUT), graph.num_classes)
    if not fused:  # a layer calls a linear module that has a hook, not its own kernel
        for conv in model.convs:
            conv.lin_l.register_forward_pre_hook(lambda *_: None)
    step = workloads.trainer(model, lambda b: F.cross_entropy(model(b), b.y[: b.batch_size]))
    return per_batch(loader_of(graph, seeds), step, TRAIN_BATCHES)


class Edgewise:
    def __init__(self, g):
        self.g, self.n = g, len(g["y"])
        self.graph = self._graph()

    def _graph(self):
        return ew.Graph(self.g["edge_index"], self.n, ndata={k: self.g[k] for k in ("x", "y")})

    def _read(self, *fields):
        loader = loader_of(self.graph, self.g["train"])
        return per_batch(loader, operator.attrgetter(*fields), LOADED_BATCHES)

    def build(self):
        yield "edgewise", per_call(self._graph, 3)
        ew.trim_memory()
        yield "into fresh memory", once(self._graph)

    def sizes(self):
        loader = loader_of(self.graph, self.g["train"])
        yield "edgewise", workloads.mean_sizes(loader, lambda b: (b.num_nodes, b.num_edges))

    def sample(self):
        yield (
            "set-up and first batch",
            once(lambda: next(iter(loader_of(self.graph, self.g["train"])))),
        )
        yield "edgewise", self._read(*STRUCTURE)

    def load(self):
        yield "edgewise", self._read(*STRUCTURE, "x", "y")

    def train(self):
        yield "edgewise", time_training(self.graph, self.g["train"])
        yield (
            "with PyTorch's dense products",
            time_training(self.graph, self.g["train"], fused=False),
        )

    def _read_subgraphs(self, loader):
        return per_batch(loader, operator.attrgetter(*STRUCTURE, "x", "y"), 4 * LOADED_BATCHES)

    def saint(self):
        sizes, start = (
            (workloads.SAINT_ROOTS, workloads.SAINT_STEPS, LOADED_BATCHES),
            time.perf_counter(),
        )
        loader = ew.GraphSAINTRandomWalkSampler(self.graph, *sizes)
        yield "set-up", 1e3 * (time.perf_counter() - start)
        yield "edgewise", self._read_subgraphs(loader)

    def cluster(self):
        start = time.perf_counter()
        loader = ew.ClusterLoader(
            self.graph, workloads.PARTS, workloads.PARTS_IN_BATCH, shuffle=True
        )
        yield "partitioning", 1e3 * (time.perf_counter() - start)
        np.save(workloads.parts_file(self.g), loader.parts)
        yield "edgewise", self._read_subgraphs(loader)

    def _walks(self, **options):
        graph, starts = self._graph(), workloads.walk_starts(self.n)
        graph.edata["w"] = workloads.edge_values(self.g)

        def call():
            ew.random_walk(graph, starts, workloads.WALK_STEPS, **options)

        yield "first call", once(call)
        yield "edgewise", per_call(call)

    def walk(self):
        yield from self._walks()

    def walk_weighted(self):
        yield from self._walks(weight_attr="w")

    def node2vec(self):
        yield from self._walks(**workloads.NODE2VEC)

    def spmm_sum(self):
        graph = self._graph()

        def call():
            ew.ops.copy_u_sum(graph, self.g["x"])

        yield "first call", once(call)
        yield "second call, which plans the order", once(call)
        yield "edgewise", per_call(call)

    def spmm_max(self):
        yield "edgewise", per_call(lambda: ew.ops.copy_u_max(self.graph, self.g["x"]))

    def spmm_weighted(self):
        weights = workloads.edge_values(self.g, 1)
        yield "edgewise", per_call(lambda: ew.ops.u_mul_e_sum(self.graph, self.g["x"], weights))

    def sddmm_dot(self):
        yield "edgewise", per_call(lambda: ew.ops.u_dot_v(self.graph, self.g["x"], self.g["x"]))

    def edge_softmax(self):
        scores = workloads.edge_values(self.g, workloads.HEADS)
        yield "edgewise", per_call(lambda: ew.ops.edge_softmax(self.graph, scores))

    def attention(self, with_loss=True):
        operands = workloads.attention_inputs(self.n)
        attend = functools.partial(ew.ops.gat_attention, self.graph)
        yield "edgewise", workloads.attention_step(attend, operands, with_loss, 5)
        if with_loss:
            yield "PyTorch's loss alone", per_call(lambda: operands[0].square().sum().backward())

    attention_alone = functools.partialmethod(attention, False)

    def gcn_epoch(self):
        model = ew.nn.GCN(self.graph.num_features, HIDDEN, 3, self.graph.num_classes)
        layers = torch.nn.ModuleList([model])
        yield (
            "edgewise",
            workloads.epoch_time(self.g, layers, lambda layer, h: layer(h, self.graph)),
        )

    def gat_epoch(self):
        layers = torch.nn.ModuleList(ew.nn.GATConv(*sizes) for sizes in workloads.gat_sizes(self.g))
        yield (
            "edgewise",
            workloads.epoch_time(self.g, layers, lambda layer, h: layer(h, self.graph)),
        )

    def collate(self):
        loader = ew.DataLoader(molecules(), workloads.MOLECULE_BATCH, shuffle=True)
        read = operator.attrgetter("x", "edge_index", "edge_attr", "y", "batch", "ptr")
        yield "edgewise", per_batch(loader, read, workloads.MOLECULE_BATCHES)

    def gin_epoch(self):
        loader = ew.DataLoader(molecules(), workloads.MOLECULE_BATCH, shuffle=True)
        model = ew.nn.GIN(*workloads.GIN_SIZES)
        yield (
            "edgewise",
            workloads.gin_epoch_time(
                loader, model, lambda b: (ew.nn.global_add_pool(model(b), b), b.y)
            ),
        )

    def pyg_load(self):
        from edgewise.pyg import NeighborLoader

        data, start = peer_pyg.PyG(self.g)._data("x", "y"), time.perf_counter()
        loader = NeighborLoader(data, FANOUT, self.g["train"], batch_size=BATCH, shuffle=True)
        yield "set-up", 1e3 * (time.perf_counter() - start)
        yield "edgewise", per_batch(loader, batches=LOADED_BATCHES)

    def pyg_collate(self):
        from edgewise.pyg import DataLoader

        # The list is our slower case, since each epoch looks at every graph for changes.
        for name, dataset in zip(("edgewise", "dataset"), peer_pyg.pyg_molecules(), strict=True):
            loader = DataLoader(dataset, workloads.MOLECULE_BATCH, shuffle=True)
            yield f"packing the {type(dataset).__name__}", once(functools.partial(iter, loader))
            yield name, per_batch(loader, batches=workloads.MOLECULE_BATCHES)

    def memory(self):
        """The peak of a fresh process that trains on the stored graph, mapped pages included."""
        with tempfile.TemporaryDirectory() as folder:
            graph, store = self.graph.copy(), Path(folder) / "graph.ew"
            graph.train_mask = torch.zeros(self.n, dtype=torch.bool).index_fill(
                0, self.g["train"], True
            )
            graph.save(store)
            command = [sys.executable, "-c", f"import ours; ours.train_stored({str(store)!r})"]
            kilobytes = subprocess.check_output(command, cwd=Path(__file__).parent)
        yield "edgewise", {"peak GB": round(int(kilobytes) * 1024 / 1e9, 2)}


def train_stored(path):
    graph = ew.open(path)
    time_training(graph, graph.train_mask)
    # getrusage would include the peak of the process that started this one.
    print(timing.kilobytes("VmHWM"))


if __name__ == "__main__":
    peers.main({"edgewise": Edgewise})
