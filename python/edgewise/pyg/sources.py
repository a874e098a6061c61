"""What PyG hands to a loader as a graph to sample, and that graph's batches as PyG's objects."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg
from torch_geometric.loader.utils import index_select
from torch_geometric.utils import select

from edgewise.conversions.pyg import count_nodes, is_plain, parts_of, store_of, topology_of
from edgewise.conversions.roles import is_typed
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph
from edgewise.parts import EdgeType
from edgewise.pyg.stores import FeatureStore, GraphStore

type Converter = Callable[[Graph], Any]

# Keeps PyG's attributes apart from the columns that a sampler reads or adds, such as `n_id`.
_PREFIX = "pyg:"
_LABELS = ("y", "train_mask", "val_mask", "test_mask")


class Source:
    """`graph` has the edges, and the columns of weights and times under their own names."""

    graph: Graph
    is_typed: bool
    runs_python = False  # to fetch a batch's attributes, so that worker processes would help

    def labelled_links(self, edge_type: EdgeType) -> Graph | None:
        """A graph of the links that the data holds for prediction, as `RandomLinkSplit` leaves."""
        return None

    def converter(self, graph: Graph) -> Converter:
        """Gives a copy of `self.graph` the attributes as they are now, for its threads to gather,
        and returns what turns its batches into PyG's."""
        raise NotImplementedError

    def filled(self, data: Any, fill: Callable[[Any], Any]) -> Any:
        """The batch that `fill`, which is PyG's own code, makes of a loader's data."""
        return fill(data)


def source_of(
    data: Any, weight_attr: str | None = None, time_attr: str | None = None, custom_cls: Any = None
) -> Source:
    if isinstance(data, pyg.Data | pyg.HeteroData):
        if custom_cls is not None:
            raise ValueError("custom_cls is for stores: a batch has the class of its data")
        return DataSource(data, weight_attr, time_attr)
    kinds = pyg.FeatureStore, pyg.GraphStore
    if isinstance(data, tuple | list) and len(data) == 2 and all(map(isinstance, data, kinds)):
        return _StoreSource(data[0], data[1], weight_attr, time_attr, custom_cls)
    hint = ": pass remote_backend(graph) or to_pyg(graph)" if isinstance(data, Graph) else ""
    raise TypeError(
        f"expected Data, HeteroData or (FeatureStore, GraphStore), not {type(data).__name__}{hint}"
    )


class DataSource(Source):
    """An attribute follows the nodes or the edges if PyG says that it is theirs."""

    def __init__(self, data: Any, weight_attr: str | None = None, time_attr: str | None = None):
        self.data, self.graph, self.is_typed = data, topology_of(data), is_typed(data)
        self._positions = torch.arange(0)  # kept, so that a batch does not cost the graph's size
        for node_type, nodes in self.graph.node_sets.items():
            _check_count(store_of(data, node_type), node_type, nodes.num_nodes)
        for key, part in parts_of(self.graph).items():
            store = store_of(data, key)
            if weight_attr in store and isinstance(key, tuple):
                part.data[weight_attr or ""] = store[weight_attr]
            if time_attr in store and _follows(store, key, time_attr or ""):
                part.data[time_attr or ""] = store[time_attr]

    def labelled_links(self, edge_type: EdgeType) -> Graph | None:
        links = store_of(self.data, edge_type).get("edge_label_index")
        counts = {name: self.graph[name].num_nodes for name in edge_type[::2]}
        return None if links is None else Graph({edge_type: links}, counts)

    def converter(self, graph: Graph) -> Converter:
        whole = copy.copy(self.data)
        axes: dict[Any, dict[str, int]] = {}
        for key, part in parts_of(graph).items():
            store = store_of(whole, key)
            part.data.raw = {n: c for n, c in part.data.raw.items() if not n.startswith(_PREFIX)}
            axes[key] = {
                name: whole.__cat_dim__(name, value, store)
                for name, value in store.items()
                if name != "edge_index" and _follows(store, key, name)
            }
            for name, axis in axes[key].items():
                if axis == 0 and _is_dense(store[name]):
                    part.data[_PREFIX + name] = store[name]

        def convert(batch: Graph) -> Any:
            out = copy.copy(whole)
            for key, part in parts_of(batch).items():
                store, columns = store_of(out, key), part.data.raw
                if isinstance(key, str):
                    rows, count = columns["n_id"], "num_nodes"
                else:
                    rows, count = columns["e_id"], "num_edges"
                    if "edge_index" in store:
                        store.edge_index = part.edge_index.to(store.edge_index.device)
                if count in store or (count == "num_nodes" and _hides_count(store)):
                    store[count] = rows.shape[0]
                for name, axis in axes[key].items():
                    ready = columns.get(_PREFIX + name)
                    store[name] = ready.read() if ready else _take(store[name], rows.read(), axis)
            return out

        return convert

    def filled(self, data: Any, fill: Callable[[Any], Any]) -> Any:
        """PyG refuses lists and text, so it gets their positions in their place."""
        numbered, listed = copy.copy(data), []
        for key in parts_of(self.graph):
            store = store_of(numbered, key)
            for name, value in list(store.items()):
                if _is_listed(value) and _follows(store, key, name):
                    if len(positions := self._positions) < len(value):
                        positions = self._positions = torch.arange(len(value))
                    store[name] = positions[: len(value)]
                    listed.append((key, name, value))
        batch = fill(numbered)
        for key, name, value in listed:
            store = store_of(batch, key)
            store[name] = _take(value, store[name], 0)
        return batch


class _StoreSource(Source):
    """A batch gets every node attribute that the feature store lists, as in PyG."""

    def __init__(
        self, features: Any, edges: Any, weight_attr: str | None, time_attr: str | None, cls: Any
    ):
        self._features, self._cls = features, cls
        is_ours = type(edges) is GraphStore
        self.runs_python = not (
            is_ours and type(features) is FeatureStore and features.graph is edges.graph
        )
        self.graph = edges.graph.copy() if is_ours else _topology_in(features, edges)
        self.is_typed = not is_plain(self.graph)
        for attr in features.get_all_tensor_attrs() if self.runs_python else ():
            if attr.attr_name in (weight_attr, time_attr):
                attr = copy.copy(attr)
                attr.index = None
                # Without types, PyG takes "time" for the nodes' and any other name for the edges'.
                key = attr.group_name or (NODE_TYPE if attr.attr_name == "time" else EDGE_TYPE)
                self.graph[key].data[attr.attr_name] = features.get_tensor(attr)

    def converter(self, graph: Graph) -> Converter:
        if not self.runs_python:
            for node_type, nodes in graph.node_sets.items():
                nodes.data.raw.update(self._features.graph[node_type].data.raw)
        return self._convert

    def _convert(self, batch: Graph) -> Any:
        out = (self._cls or (pyg.HeteroData if self.is_typed else pyg.Data))()
        for edge_type, relation in batch.relations.items():
            store_of(out, edge_type).edge_index = relation.edge_index
        for node_type, nodes in batch.node_sets.items():
            store = store_of(out, node_type)
            store.num_nodes = nodes.num_nodes
            if not self.runs_python:
                store.update(self._features.listed_values(node_type, nodes.data))
        if self.runs_python:
            self._fetch(batch, out)
        return out

    def _fetch(self, batch: Graph, out: Any) -> None:
        attrs = [
            copy.copy(attr)
            for attr in self._features.get_all_tensor_attrs()
            if _node_type_of(attr, self.is_typed) in batch.node_sets
        ]
        for attr in attrs:
            attr.index = batch.node_sets[_node_type_of(attr, self.is_typed)].n_id
        for attr, values in zip(attrs, self._features.multi_get_tensor(attrs), strict=True):
            store_of(out, attr.group_name)[attr.attr_name] = values


def _node_type_of(attr: Any, typed: bool) -> Any:
    return attr.group_name if typed or isinstance(attr.group_name, tuple) else NODE_TYPE


def _topology_in(features: Any, store: Any) -> Graph:
    attrs = store.get_all_edge_attrs()
    typed = all(attr.edge_type is not None for attr in attrs)
    edges, counts = {}, dict[str, int]()
    for attr in attrs:
        edge_type, layout = tuple(attr.edge_type or EDGE_TYPE), attr.layout.value
        if edge_type not in edges:
            ends = tuple(store.get_edge_index(attr))
            edges[edge_type] = layout, ends[::-1] if layout == "csc" else ends
        _count(counts, zip(edge_type[::2], attr.size or (), strict=False))
    for attr in features.get_all_tensor_attrs():
        node_type = _node_type_of(attr, typed)
        if isinstance(node_type, str) and node_type not in counts:
            size = features.get_tensor_size(copy.copy(attr))
            _count(counts, zip([node_type], size or (), strict=False))
    return Graph(edges, counts)


def _count(counts: dict[str, int], sizes: Iterable[tuple[str, int | None]]) -> None:
    for node_type, size in sizes:
        if size is not None:
            counts[node_type] = max(size, counts.get(node_type, 0))


def _check_count(store: Any, node_type: str, count: int) -> None:
    """Where PyG miscounts the nodes, it takes their labels for the graph's and gathers none."""
    if count_nodes(store) is not None:
        return
    labels = (name for name in _LABELS if len(getattr(store.get(name), "shape", ())))
    if (len(store) and store._key) or any(
        len(store[name]) > count and not store.is_edge_attr(name) for name in labels
    ):
        raise ValueError(f"PyG cannot count the nodes of type {node_type!r}: set num_nodes")


def _follows(store: Any, key: Any, name: str) -> bool:
    return bool(store.is_node_attr(name) if isinstance(key, str) else store.is_edge_attr(name))


def _hides_count(store: Any) -> bool:
    """Whether PyG would count the nodes by their edges, and so miss those that have none."""
    return "x" not in store and "pos" not in store


def _is_dense(value: Any) -> bool:
    """Whether it can be a column without a copy."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf" and value.flags.carray
    is_plain_tensor = type(value) in (torch.Tensor, torch.nn.Parameter)
    is_strided = is_plain_tensor and value.layout == torch.strided
    return is_strided and value.is_contiguous() and not value.is_complex()


def _is_listed(value: Any) -> bool:
    """Whether no tensor could hold it."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "biufc"
    return isinstance(value, list | tuple)


def _take(value: Any, rows: torch.Tensor, axis: int) -> Any:
    if isinstance(value, list | tuple):
        return select(value, rows, axis)
    if _is_listed(value):
        return value.take(rows.numpy(), axis)
    return index_select(value, rows.to(getattr(value, "device", "cpu")), axis)
