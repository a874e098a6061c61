"""Edgewise's neighbour sampler for PyG's own `NodeLoader` and `LinkLoader`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch_geometric.sampler as pyg
from torch_geometric.typing import EdgeTypeStr

from edgewise.conversions.pyg import attached_to, topology_of
from edgewise.graph import Graph
from edgewise.loaders.base import Loader
from edgewise.loaders.links import LinkNeighborLoader
from edgewise.loaders.neighbors import NeighborLoader
from edgewise.pyg.keys import Keys
from edgewise.pyg.sources import Source, source_of
from edgewise.pyg.stores import remote_backend

_NONE = np.empty(0, np.int64)
_EDGE_DIRS = {"forward": "in", "backward": "out"}


class NeighborSampler(pyg.BaseSampler):  # type: ignore[misc]
    """Takes the arguments of PyG's `NeighborSampler`, and an `edgewise.Graph` as `data` too.

    PyTorch's generator governs the draws, as in PyG, until `set_epoch` is called.

    Args:
        is_sorted, share_memory: They save time in PyG, and change nothing here.
        weight_strategy, hide_links, rev_edge_types: As in Edgewise's own loaders.
        true_edges: A graph, `Data` or `HeteroData` with more edges that a negative must not be.
            By default, the links in the data's `edge_label_index`.
        seed: With the epoch, it decides every draw.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        subgraph_type: Any = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        sample_direction: str = "forward",
        *,
        weight_strategy: str = "random",
        hide_links: bool = True,
        rev_edge_types: Any = None,
        true_edges: Any = None,
        seed: int | None = None,
    ):
        if sample_direction not in _EDGE_DIRS:
            raise ValueError(
                f"sample_direction is one of {[*_EDGE_DIRS]}, not {sample_direction!r}"
            )
        data = remote_backend(data) if isinstance(data, Graph) else data
        self.source = data if isinstance(data, Source) else source_of(data, weight_attr, time_attr)
        self.keys = Keys(seed)
        if isinstance(num_neighbors, pyg.NumNeighbors):
            types = self.source.graph.edge_types if self.source.is_typed else None
            num_neighbors = num_neighbors.get_values(types)
        elif isinstance(num_neighbors, dict):
            num_neighbors = {_as_triple(key): counts for key, counts in num_neighbors.items()}
        self.drawing: dict[str, Any] = {
            "num_neighbors": num_neighbors,
            "subgraph_type": getattr(subgraph_type, "value", subgraph_type)
            if directed
            else "induced",
            "replace": replace,
            "disjoint": disjoint,
            "edge_dir": _EDGE_DIRS[sample_direction],
            "temporal_strategy": temporal_strategy,
            "time_attr": time_attr,
            "weight_attr": weight_attr,
            "weight_strategy": weight_strategy,
            "seed": self.keys.seed,
        }
        if true_edges is not None and not isinstance(true_edges, Graph):
            true_edges = topology_of(true_edges)
        self.linking: dict[str, Any] = {
            "hide_links": hide_links,
            "rev_edge_types": rev_edge_types,
            "true_edges": true_edges,
        }
        # By seed type, or by relation and negatives. Each is given a batch's seeds in turn.
        self._loaders: dict[Any, Any] = {}
        self._no_times = None if time_attr is None else _NONE
        if not isinstance(data, Source):
            # Reports a wrong argument now, and builds the indexes before the workers fork.
            self._node_loader(self.source.graph.node_types[0])

    @property
    def is_disjoint(self) -> bool:
        return bool(self.drawing["disjoint"]) or self.drawing["time_attr"] is not None

    def set_epoch(self, epoch: int) -> None:
        """From now on a batch depends on `seed`, this number and its seeds alone, whichever worker
        draws it. Call it before every epoch."""
        self.keys.set_epoch(epoch)

    def use_for_links(self, loader: LinkNeighborLoader, edge_type: Any, negatives: Any) -> None:
        """Draws these with a loader that knows all the links, so that none becomes a negative."""
        self._loaders[_link_key(edge_type, negatives)] = loader

    def sample_from_nodes(self, index: pyg.NodeSamplerInput, **kwargs: Any) -> Any:
        if kwargs:
            raise TypeError(f"sample_from_nodes takes no argument {next(iter(kwargs))!r}")
        if index.input_type is None and self.source.is_typed:
            name = self.source.graph.node_types[0]
            raise ValueError(f"the graph has named types, so give the seeds as ({name!r}, seeds)")
        loader = self._node_loader(index.input_type).with_seeds(index.node, index.time)
        batch = self._draw(loader, index.input_id, index.node)
        seeds = attached_to(batch.node_set(index.input_type))
        return self._output(batch, (index.input_id, seeds.get("seed_time")))

    def sample_from_edges(self, index: pyg.EdgeSamplerInput, neg_sampling: Any = None) -> Any:
        key = _link_key(index.input_type, pyg.NegativeSampling.cast(neg_sampling))
        if key not in self._loaders:
            self._loaders[key] = self._link_loader(index.input_type, neg_sampling)
        loader = self._loaders[key].with_links((index.row, index.col), index.label, index.time)
        batch = self._draw(loader, index.input_id, index.row, index.col)
        relation = batch.relation(index.input_type)
        links, (src, dst) = attached_to(relation), (batch[name] for name in relation.edge_type[::2])
        if "edge_label_index" in links:
            found = [links["edge_label_index"], links.get("edge_label")]
        else:
            found = [src.src_index, dst.dst_pos_index, dst.dst_neg_index]
        return self._output(batch, (index.input_id, *found, links.get("edge_label_time")))

    def _node_loader(self, node_type: str | None) -> NeighborLoader:
        node_type = self.source.graph.node_set(node_type).node_type
        if node_type not in self._loaders:
            self._loaders[node_type] = NeighborLoader(
                self.source.graph,
                input_nodes=(node_type, _NONE),
                input_time=self._no_times,
                **self.drawing,
            )
        loader: NeighborLoader = self._loaders[node_type]
        return loader

    def _link_loader(self, edge_type: Any, neg_sampling: Any) -> LinkNeighborLoader:
        edge_type = self.source.graph.relation(edge_type).edge_type
        true_edges = self.linking["true_edges"] or self.source.labelled_links(edge_type)
        return LinkNeighborLoader(
            self.source.graph,
            edge_label_index=(edge_type, (_NONE, _NONE)),
            edge_label_time=self._no_times,
            neg_sampling=neg_sampling,
            **self.drawing,
            **{**self.linking, "true_edges": true_edges},
        )

    def _draw(self, loader: Loader, *seeds: Any) -> Graph:
        return loader.draw(np.arange(len(seeds[-1])), *self.keys.of(*seeds))

    def _output(self, batch: Graph, metadata: tuple[Any, ...]) -> Any:
        nodes, edges = batch.node_sets.items(), batch.relations.items()
        fields: dict[str, dict[Any, Any]] = {
            "node": {key: part.n_id for key, part in nodes},
            "row": {key: part.edge_index[0] for key, part in edges},
            "col": {key: part.edge_index[1] for key, part in edges},
            "edge": {key: part.e_id for key, part in edges},
            "batch": {key: part.batch for key, part in nodes if self.is_disjoint},
        }
        for name, parts in (("num_sampled_nodes", nodes), ("num_sampled_edges", edges)):
            fields[name] = {key: vars(part)[name] for key, part in parts if name in vars(part)}
        if self.source.is_typed:
            given = {name: by_type or None for name, by_type in fields.items()}
            return pyg.HeteroSamplerOutput(**given, metadata=metadata)
        only = {name: next(iter(by_type.values()), None) for name, by_type in fields.items()}
        return pyg.SamplerOutput(**only, metadata=metadata)


def _as_triple(key: Any) -> Any:
    """PyG also names a relation "src__name__dst", and by its ends alone if its name is "to"."""
    is_pygs = key.count("__") == 2 if isinstance(key, str) else len(key) == 2
    return EdgeTypeStr(key).to_tuple() if is_pygs else key


def _link_key(edge_type: Any, negatives: Any) -> tuple[Any, ...]:
    return edge_type and tuple(edge_type), negatives and (negatives.mode, negatives.amount)
