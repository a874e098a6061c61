"""Typed, weighted, temporal and link sampling, on all three sides. Run it as peers.py or ours.py.

Every side gives the batch's nodes, edges and edge ids, and no features. The task `typed` ignores
GRAPH and takes one sized like ogbn-mag. A link batch is timed in the peers without hiding its links
or checking its negatives, which is their fastest way.
"""

import functools

import torch

import graphs
import peers
import workloads
from timing import per_batch
from workloads import BATCH, FANOUT

TWO_HOPS = FANOUT[:2]  # where a third would multiply the batch or cover the graph
LATEST = 10**9


def seeded():
    return torch.Generator().manual_seed(0)


class Workloads:
    """The inputs. A side has `_neighbors`, `_links` and `_typed`, which yield names and times."""

    def __init__(self, g):
        self.edge_index, self.n, self.train = g["edge_index"], len(g["y"]), g["train"]
        self.count = self.edge_index.shape[1]

    def _times(self):
        times = torch.randint(LATEST, (self.count + len(self.train),), generator=seeded())
        return times.split([self.count, len(self.train)])

    def weighted(self):
        return self._neighbors(FANOUT, weights=torch.rand(self.count, generator=seeded()))

    def temporal(self):
        return self._neighbors(TWO_HOPS, times=self._times())

    def temporal_last(self):
        return self._neighbors(TWO_HOPS, times=self._times(), strategy="last")

    def link(self):
        return self._links(torch.randperm(self.count, generator=seeded())[: 200 * BATCH])

    def typed(self):
        counts, edges = graphs.load_typed()
        return self._typed(
            counts, workloads.tensors(edges), torch.arange(counts["paper"] * 85 // 100)
        )


class Edgewise(Workloads):
    def _time(self, make):
        import ours

        def read(batch):
            for nodes in batch.node_sets.values():
                _ = nodes.n_id
            for relation in batch.relations.values():
                _ = relation.e_id, relation.edge_index

        make = functools.cache(functools.partial(make, batch_size=BATCH, shuffle=True))
        yield "set-up", ours.once(make)
        yield "edgewise", per_batch(make(), read, ours.LOADED_BATCHES)

    def _neighbors(self, fanouts, weights=None, times=None, strategy="uniform"):
        import edgewise as ew

        graph = ew.Graph(self.edge_index, self.n, edata={"key": times[0] if times else weights})
        options = {"time_attr": "key", "input_time": times[1]} if times else {"weight_attr": "key"}
        loader = functools.partial(ew.NeighborLoader, temporal_strategy=strategy, **options)
        return self._time(functools.partial(loader, graph, fanouts, self.train))

    def _links(self, ids):
        import edgewise as ew

        arguments = ew.Graph(self.edge_index, self.n), TWO_HOPS, self.edge_index[:, ids]
        return self._time(
            functools.partial(ew.LinkNeighborLoader, *arguments, neg_sampling="binary")
        )

    def _typed(self, counts, edges, seeds):
        import edgewise as ew

        graph = ew.Graph(edges, counts)
        return self._time(functools.partial(ew.NeighborLoader, graph, TWO_HOPS, ("paper", seeds)))


class PyG(Workloads):
    def _time(self, name, *arguments, **options):
        from torch_geometric import loader

        for workers in 0, torch.get_num_threads():
            batches = getattr(loader, name)(
                *arguments, batch_size=BATCH, shuffle=True, num_workers=workers,
                persistent_workers=workers > 0, **options,
            )  # fmt: skip
            yield "pyg workers" if workers else "pyg", per_batch(batches, batches=10)

    def _data(self, **columns):
        from torch_geometric.data import Data

        return Data(edge_index=self.edge_index, num_nodes=self.n, **columns)

    def _neighbors(self, fanouts, weights=None, times=None, strategy="uniform"):
        data = self._data(edge_key=times[0] if times else weights)
        options = (
            {"time_attr": "edge_key", "input_time": times[1]}
            if times
            else {"weight_attr": "edge_key"}
        )
        return self._time(
            "NeighborLoader", data, fanouts, self.train, temporal_strategy=strategy, **options
        )

    def _links(self, ids):
        links = self.edge_index[:, ids]
        return self._time(
            "LinkNeighborLoader", self._data(), TWO_HOPS, links, neg_sampling="binary"
        )

    def _typed(self, counts, edges, seeds):
        from torch_geometric.data import HeteroData

        data = HeteroData(
            {name: {"num_nodes": count} for name, count in counts.items()}
            | {name: {"edge_index": ends} for name, ends in edges.items()}
        )
        return self._time("NeighborLoader", data, TWO_HOPS, ("paper", seeds))


class DGL(Workloads):
    def __init__(self, g):
        import dgl.graphbolt

        super().__init__(g)
        self.dgl, self.gb = dgl, dgl.graphbolt
        self.graph = dgl.graph(tuple(self.edge_index.int()), num_nodes=self.n)

    def _classic(self, graph, seeds, sampler):
        graph.create_formats_()
        for workers in 0, torch.get_num_threads():
            loader = self.dgl.dataloading.DataLoader(
                graph, seeds, sampler, batch_size=BATCH, shuffle=True, num_workers=workers,
                persistent_workers=workers > 0,
            )  # fmt: skip
            yield "dgl workers" if workers else "dgl", per_batch(loader, batches=10)

    def _sampler(self, fanouts, **options):
        return self.dgl.dataloading.NeighborSampler(fanouts[::-1], fused=False, **options)

    def _graphbolt(self, items, then):
        pipe = then(self.gb.ItemSampler(items, batch_size=BATCH, shuffle=True))
        yield "graphbolt", per_batch(self.gb.DataLoader(pipe), batches=10)

    def _fused(self, key=None):
        ptr, col, ids = self.graph.adj_tensors("csc")
        columns = None if key is None else {"key": key[ids]}
        return self.gb.fused_csc_sampling_graph(ptr, col, edge_attributes=columns)

    def _neighbors(self, fanouts, weights=None, times=None, strategy="uniform"):
        seeds = self.train.int()
        if strategy == "last":  # DGL has none
            return
        if times:
            graph = self._fused(times[0])
            yield from self._graphbolt(
                self.gb.ItemSet((seeds, times[1]), names=("seeds", "timestamp")),
                lambda pipe: pipe.temporal_sample_neighbor(
                    graph, fanouts, edge_timestamp_attr_name="key"
                ),
            )
            return
        self.graph.edata["key"], graph = weights, self._fused(weights)
        yield from self._classic(self.graph, seeds, self._sampler(fanouts, prob="key"))
        yield from self._graphbolt(
            self.gb.ItemSet(seeds, names="seeds"),
            lambda pipe: pipe.sample_neighbor(graph, fanouts[::-1], prob_name="key"),
        )

    def _links(self, ids):
        loading, graph = self.dgl.dataloading, self._fused()
        sampler = loading.as_edge_prediction_sampler(
            self._sampler(TWO_HOPS), negative_sampler=loading.negative_sampler.Uniform(1)
        )
        yield from self._classic(self.graph, ids.int(), sampler)
        yield from self._graphbolt(
            self.gb.ItemSet(self.edge_index[:, ids].T.int().contiguous(), names="seeds"),
            lambda pipe: pipe.sample_uniform_negative(graph, 1).sample_neighbor(
                graph, TWO_HOPS[::-1]
            ),
        )

    def _typed(self, counts, edges, seeds):
        graph = self.dgl.heterograph({k: tuple(v.int()) for k, v in edges.items()}, counts)
        yield from self._classic(graph, {"paper": seeds.int()}, self._sampler(TWO_HOPS))
        fused = self.gb.from_dglgraph(graph.long())  # it takes no typed int32 graph
        fanouts = [torch.full((len(edges),), fanout) for fanout in TWO_HOPS[::-1]]
        yield from self._graphbolt(
            self.gb.ItemSetDict({"paper": self.gb.ItemSet(seeds, names="seeds")}),
            lambda pipe: pipe.sample_neighbor(fused, fanouts),
        )


if __name__ == "__main__":
    peers.main({"edgewise": Edgewise, "pyg": PyG, "dgl": DGL})
