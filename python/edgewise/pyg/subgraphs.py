"""PyG's loaders of induced subgraphs: Cluster-GCN's, GraphSAINT's and `RandomNodeLoader`."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, ClassVar

import numpy as np
import torch
import torch_geometric.loader as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.index import index2ptr
from torch_geometric.loader.cluster import Partition

from edgewise.conversions.pyg import parts_of, store_of
from edgewise.graph import Graph, Path
from edgewise.loaders import saint, subgraphs
from edgewise.loaders.base import Loader
from edgewise.partition import partition
from edgewise.pyg.keys import Keys
from edgewise.pyg.sources import Converter, DataSource
from edgewise.pyg.threaded import Threaded

_NORMS = ("node_norm", "edge_norm")


class _Subgraphs(Threaded):
    def _start(self, source: DataSource, loader: Loader, options: dict[str, Any]) -> None:
        self._source, self._loader, self._keys = source, loader, Keys(loader.seed)
        positions: Any = range(len(loader._seeds))
        super().__init__(positions, collate_fn=self._collate, **options)

    def _collate(self, positions: list[int]) -> Any:
        convert = self._converter()
        return convert(
            self._loader.draw(np.asarray(positions, np.int64), *self._keys.of(positions))
        )


class RandomNodeLoader(_Subgraphs):
    """PyG's `RandomNodeLoader`, with its arguments, and Edgewise's `seed`."""

    def __init__(self, data: Any, num_parts: int, *, seed: int | None = None, **kwargs: Any):
        if "batch_size" in kwargs:
            raise TypeError("num_parts decides the size of a batch, so there is no batch_size")
        self.data, self.num_parts = data, num_parts
        source, shared = _source_of(data), self._take_options(seed, kwargs)
        loader = subgraphs.RandomNodeLoader(source.graph, num_parts, **shared)
        if kwargs.get("batch_sampler") is None:
            kwargs["batch_size"] = loader.batch_size
        self._start(source, loader, kwargs)


class ClusterData(pyg.ClusterData):  # type: ignore[misc]
    """PyG's `ClusterData`, with its arguments. `parts` has each node's part.

    A partition in `save_dir` is reused only for the same edges and settings. `filename` names a
    folder within it. `HeteroData` works with `ClusterLoader`, but cannot be indexed.
    """

    def __init__(
        self,
        data: Any,
        num_parts: int,
        recursive: bool = False,
        save_dir: Path | None = None,
        filename: str | None = None,
        log: bool = True,
        keep_inter_cluster_edges: bool = False,
        sparse_format: str = "csr",
    ):
        if sparse_format not in ("csr", "csc"):
            raise ValueError(f"sparse_format must be 'csr' or 'csc', not {sparse_format!r}")
        self.num_parts, self.recursive = num_parts, recursive
        self.keep_inter_cluster_edges, self.sparse_format = keep_inter_cluster_edges, sparse_format
        self._source = _source_of(data)
        if save_dir is not None and filename is not None:
            save_dir = os.path.join(save_dir, filename)
        if log:
            print(f"Partitioning into {num_parts} parts", file=sys.stderr)
        self.parts = torch.from_numpy(partition(self._source.graph, num_parts, recursive, save_dir))

    def __len__(self) -> int:
        return self.num_parts

    # PyG sorts a copy of the whole graph for these two. Our loader needs neither.

    @functools.cached_property
    def partition(self) -> Any:
        if self._source.is_typed:
            raise TypeError("HeteroData has no single edge_index: use parts, or ClusterLoader")
        # A stable sort, unlike PyG's, so that `node_perm` is the order of the loader's nodes.
        parts, node_perm = self.parts.sort(stable=True)
        edges, by_source = (
            node_perm.argsort()[self._source.graph.edge_index],
            self.sparse_format == "csr",
        )
        outer, inner = edges if by_source else edges.flip(0)
        edge_perm = (outer << 32 | inner).argsort(stable=True)
        indptr, partptr = index2ptr(outer[edge_perm], len(parts)), index2ptr(parts, self.num_parts)
        return Partition(
            indptr, inner[edge_perm], partptr, node_perm, edge_perm, self.sparse_format
        )

    @functools.cached_property
    def data(self) -> Any:
        return self._permute_data(self._source.data, self.partition)


class ClusterLoader(_Subgraphs):
    """PyG's `ClusterLoader`, with its arguments, and Edgewise's `seed`. It skips empty parts."""

    def __init__(self, cluster_data: ClusterData, *, seed: int | None = None, **kwargs: Any):
        if not isinstance(cluster_data, ClusterData):
            raise TypeError(f"expected edgewise.pyg.ClusterData, not {type(cluster_data)}")
        self.cluster_data, source = cluster_data, cluster_data._source
        # Our batches are in order of destination, so those of the reversed graph are by source.
        self._by_source = cluster_data.sparse_format == "csr" and not source.is_typed
        graph = source.graph.copy()
        for relation in graph.relations.values() if self._by_source else ():
            relation.adjacency = relation.adjacency.reversed()
        loader = subgraphs.ClusterLoader(
            graph,
            cluster_data.num_parts,
            parts=cluster_data.parts,
            **self._take_options(seed, kwargs),
            batch_size=kwargs.get("batch_size", 1),
        )
        self._start(source, loader, kwargs)

    def _converter(self) -> Converter:
        convert = super()._converter()

        def turn_back(batch: Graph) -> Any:
            data = convert(batch)
            data.edge_index = data.edge_index.flip(0)
            return data

        return turn_back if self._by_source else convert


class GraphSAINTSampler(_Subgraphs):
    """PyG's GraphSAINT samplers, with their arguments, and Edgewise's `seed`."""

    _KIND: ClassVar[type[saint.GraphSAINTSampler]]
    _sizes: tuple[int, ...] = ()  # the kind's arguments between batch_size and num_steps

    def __init__(
        self,
        data: Any,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: Path | None = None,
        log: bool = True,
        *,
        seed: int | None = None,
        **kwargs: Any,
    ):
        self.data, self.num_steps, self.sample_coverage = data, num_steps, sample_coverage
        source = _source_of(data)
        self._take_options(seed, kwargs)
        if kwargs.get("batch_sampler") is not None:
            raise TypeError("a GraphSAINT sampler draws its own batches: it takes no batch_sampler")
        if sample_coverage and any(name in store for store in data.stores for name in _NORMS):
            raise ValueError(f"the data has one of {_NORMS}, which sample_coverage would add")
        if log and sample_coverage:
            print("Estimating GraphSAINT's normalisation", file=sys.stderr)
        sizes: Any = batch_size, *self._sizes, num_steps, sample_coverage, save_dir
        loader = self._KIND(source.graph, *sizes, seed=self._seed, distributed=self.distributed)
        self.N, self.E = source.graph.num_nodes, source.graph.num_edges
        if sample_coverage and not source.is_typed:
            self.node_norm, self.edge_norm = loader.data.node_norm, loader.data.edge_norm
        self._start(source, loader, kwargs)

    def _converter(self) -> Converter:
        convert = super()._converter()

        def describe(batch: Graph) -> Any:
            data = convert(batch)
            for key, part in parts_of(batch).items():
                store = store_of(data, key)
                store.update({name: part.data[name] for name in _NORMS if name in part.data.raw})
                if isinstance(key, str):
                    store.num_nodes = part.num_nodes
            return data

        return describe


class GraphSAINTNodeSampler(GraphSAINTSampler):
    _KIND = saint.GraphSAINTNodeSampler


class GraphSAINTEdgeSampler(GraphSAINTSampler):
    _KIND = saint.GraphSAINTEdgeSampler


class GraphSAINTRandomWalkSampler(GraphSAINTSampler):
    _KIND = saint.GraphSAINTRandomWalkSampler

    def __init__(self, data: Any, batch_size: int, walk_length: int, *args: Any, **kwargs: Any):
        self.walk_length, self._sizes = walk_length, (walk_length,)
        super().__init__(data, batch_size, *args, **kwargs)


def _source_of(data: Any) -> DataSource:
    if not isinstance(data, Data | HeteroData):
        raise TypeError(f"expected Data or HeteroData, not {type(data).__name__}")
    return DataSource(data)
