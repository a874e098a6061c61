"""PyG's `NeighborLoader` and `LinkNeighborLoader`."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from typing import Any

import torch
import torch_geometric.loader as pyg

from edgewise.arrays import to_tensor
from edgewise.conversions.pyg import attached_to, parts_of, store_of
from edgewise.graph import Graph
from edgewise.loaders import links, neighbors
from edgewise.pyg.sampler import NeighborSampler
from edgewise.pyg.sources import Converter, DataSource, source_of
from edgewise.pyg.threaded import Threaded

_LINK_FIELDS = ("edge_label_index", "edge_label", "edge_label_time")


class _Neighborhoods(Threaded):
    _sampler: NeighborSampler
    data: Any
    input_data: Any
    transform: Any
    transform_sampler_output: Any

    def _prepare(
        self,
        data: Any,
        given_sampler: Any,
        seed: int | None,
        options: dict[str, Any],
        **drawing: Any,
    ) -> dict[str, Any]:
        """Makes the sampler, and returns the arguments for Edgewise's loader."""
        shared = self._take_options(seed, options)
        defaults = inspect.signature(NeighborSampler).parameters
        for name, value in drawing.items() if given_sampler is not None else ():
            # PyG demands these two even beside a sampler.
            is_demanded = name in ("num_neighbors", "time_attr")
            if not is_demanded and getattr(value, "value", value) != defaults[name].default:
                raise ValueError(f"neighbor_sampler does the drawing, so give {name} to it")
        self._source = source_of(
            data, drawing["weight_attr"], drawing["time_attr"], options.get("custom_cls")
        )
        self._sampler = NeighborSampler(self._source, seed=shared["seed"], **drawing)
        self._keys, self._given_sampler = self._sampler.keys, given_sampler
        batch_size = options.get("batch_size", 1)
        graph = self._source.graph.copy()
        return {**self._sampler.drawing, **shared, "data": graph, "batch_size": batch_size}

    def _typed(self, key: Any, seeds: torch.Tensor) -> Any:
        """Seeds as PyG's loaders take them."""
        return (key, seeds) if self._source.is_typed else seeds

    def _needs_torch(self) -> bool:
        has_hook = self._given_sampler is not None or self.transform_sampler_output is not None
        return has_hook or super()._needs_torch()

    def filter_fn(self, out: Any) -> Any:
        """PyG's name for what fills a batch that PyTorch's iterator has drawn."""

        def fill(data: Any) -> Any:
            plain = copy.copy(self)
            vars(plain).update(data=data, transform=None)
            pygs: Any = super(_Neighborhoods, plain)
            return pygs.filter_fn(out)

        batch = self._source.filled(self.data, fill)
        return batch if self.transform is None else self.transform(batch)

    def _converter(self) -> Converter:
        if isinstance(self._source, DataSource):
            self._source.data = self.data  # which may have been replaced, for other attributes
        convert, is_disjoint = super()._converter(), self._sampler.is_disjoint
        input_ids = self.input_data.input_id

        def describe(batch: Graph) -> Any:
            data = convert(batch)
            for key, part in parts_of(batch).items():
                store, name = store_of(data, key), "n_id" if isinstance(key, str) else "e_id"
                if name not in store:  # PyG keeps the data's own
                    store[name] = part.data[name]
                if is_disjoint and isinstance(key, str):
                    store.batch = part.batch
                store.update(attached := attached_to(part))
                if "input_id" in attached and input_ids is not None:
                    store.input_id = input_ids[part.input_id]
            self._adjust(batch, data)
            return data

        return describe

    def _adjust(self, batch: Graph, data: Any) -> None:
        """Changes what PyG's kind of batch has in another way."""


class NeighborLoader(_Neighborhoods, pyg.NodeLoader):  # type: ignore[misc]
    """PyG's `NeighborLoader`, with its arguments. `seed` and `weight_strategy` are Edgewise's."""

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        weight_strategy: str = "random",
        seed: int | None = None,
        **kwargs: Any,
    ):
        arguments = self._prepare(
            data, neighbor_sampler, seed, kwargs, num_neighbors=num_neighbors, replace=replace,
            subgraph_type=subgraph_type, disjoint=disjoint, temporal_strategy=temporal_strategy,
            time_attr=time_attr, weight_attr=weight_attr, weight_strategy=weight_strategy,
            directed=directed,
        )  # fmt: skip
        if isinstance(input_nodes, list) and input_nodes and isinstance(input_nodes[0], str):
            input_nodes = tuple(input_nodes)
        nodes, indices, is_mask = neighbors.read_seeds(self._source.graph, input_nodes)
        seeds = to_tensor(indices)
        if is_mask and kwargs.get("input_id") is None:
            kwargs["input_id"] = seeds
        if is_mask and input_time is not None and len(input_time) == nodes.num_nodes:
            input_time = input_time[indices]
        if neighbor_sampler is None:
            self._loader = neighbors.NeighborLoader(
                input_nodes=(nodes.node_type, seeds), input_time=input_time, **arguments
            )
            input_time = self._loader._times
        pyg.NodeLoader.__init__(
            self,
            data,
            neighbor_sampler or self._sampler,
            self._typed(nodes.node_type, seeds),
            input_time,
            transform,
            transform_sampler_output,
            filter_per_worker,
            **kwargs,
        )


class LinkNeighborLoader(_Neighborhoods, pyg.LinkLoader):  # type: ignore[misc]
    """PyG's `LinkNeighborLoader`, with its arguments. The keyword-only ones are Edgewise's.

    Unlike PyG's, it hides a batch's links from its edges, and never draws an edge as a negative.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        hide_links: bool = True,
        rev_edge_types: Any = None,
        true_edges: Any = None,
        weight_strategy: str = "random",
        seed: int | None = None,
        **kwargs: Any,
    ):
        arguments = self._prepare(
            data, neighbor_sampler, seed, kwargs, hide_links=hide_links, true_edges=true_edges,
            rev_edge_types=rev_edge_types, directed=directed, weight_strategy=weight_strategy,
            weight_attr=weight_attr, time_attr=time_attr, temporal_strategy=temporal_strategy,
            disjoint=disjoint, subgraph_type=subgraph_type, replace=replace,
            num_neighbors=num_neighbors,
        )  # fmt: skip
        edge_label_index = _with_triple(data, edge_label_index)
        relation, given = links.read_links(self._source.graph, edge_label_index)
        self._edge_type = edge_type = relation.edge_type
        if neighbor_sampler is None:
            self._loader = loader = links.LinkNeighborLoader(
                edge_label_index=(edge_type, given),
                edge_label=edge_label,
                edge_label_time=edge_label_time,
                neg_sampling=neg_sampling,
                neg_sampling_ratio=neg_sampling_ratio or None,
                **arguments,
                **self._sampler.linking,
            )
            edge_label_time = loader._times
        seeds = to_tensor(relation.adjacency.to_coo() if given is None else given)
        is_stores = not self._source.is_typed and isinstance(data, tuple | list)
        pyg.LinkLoader.__init__(
            self,
            data,
            neighbor_sampler or self._sampler,
            (None, seeds) if is_stores else self._typed(edge_type, seeds),
            None if edge_label is None else torch.as_tensor(edge_label),
            edge_label_time,
            neg_sampling,
            neg_sampling_ratio,
            transform,
            transform_sampler_output,
            filter_per_worker,
            **kwargs,
        )
        if neighbor_sampler is None:
            self._sampler.use_for_links(loader, self.input_data.input_type, self.neg_sampling)

    def _adjust(self, batch: Graph, data: Any) -> None:
        store, found = store_of(data, self._edge_type), attached_to(batch[self._edge_type])
        if "edge_label_index" not in found:  # triplets
            times = found.pop("edge_label_time", None)
            for node_type in self._edge_type[::2]:
                store_of(data, node_type).seed_time = times
        for name in _LINK_FIELDS:  # the whole data's would not match the batch's links
            store[name] = found.get(name)


def _with_triple(data: Any, given: Any) -> Any:
    """`edge_label_index` with its relation as a triple, where PyG also takes lists and pairs."""

    def triple(name: Any) -> Any:
        if isinstance(name, tuple | list) and len(name) == 2 and hasattr(data, "edge_types"):
            return data._to_canonical(*name)
        return tuple(name) if isinstance(name, list) else name

    def is_name(value: Any) -> bool:
        return isinstance(value, tuple | list) and {*map(type, value)} == {str}

    if is_name(given):
        return triple(given)
    if isinstance(given, tuple | list) and len(given) == 2:
        if given[0] is None:
            return given[1]
        if is_name(given[0]) or isinstance(given[0], str):
            return triple(given[0]), given[1]
    return given
