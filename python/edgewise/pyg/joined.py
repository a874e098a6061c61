"""The attributes of many PyG graphs, each laid end to end with no offset, as PyG's datasets do."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset, HeteroData, InMemoryDataset
from torch_geometric.data.storage import N_KEYS, NodeStorage

from edgewise.conversions.roles import Owner

_DTYPE = operator.attrgetter("dtype")


class Rows(NamedTuple):
    """Graph i has those from `bounds[i]` up to `bounds[i + 1]`, along `axis`."""

    values: Tensor
    axis: int
    bounds: NDArray[np.int64]


class Store(NamedTuple):
    """One of PyG's stores, over all the graphs."""

    # Rows; or a list with each graph's value, if a batch holds these as they are; or else None.
    attributes: dict[str, Rows | list[Any] | None]
    node_counts: NDArray[np.int64] | None  # if a batch has `batch` and `ptr`
    states_count: bool  # as the attribute `num_nodes`


class Joined(NamedTuple):
    first: Any
    num_graphs: int
    stores: dict[Owner, Store]
    item: Callable[[int], Any]


class Unalike(ValueError):
    """The graphs differ in their types or attributes."""


def is_graph(item: Any) -> bool:
    return isinstance(item, Data | HeteroData) and not isinstance(item, Batch)


def is_looked_up(dataset: Any) -> bool:
    """Whether reading an item only slices an `InMemoryDataset`'s tensors."""
    methods = {InMemoryDataset: ("get", "len"), Dataset: ("__getitem__", "__len__", "indices")}
    return (
        isinstance(dataset, InMemoryDataset)
        and dataset.transform is None
        and all(
            getattr(type(dataset), name) is getattr(base, name)
            for base, names in methods.items()
            for name in names
        )
    )


def join_items(items: Sequence[Any], exclude: Collection[str]) -> Joined:
    first = items[0]
    if isinstance(first, Data):
        by_owner = {None: [item._store for item in items]}
    else:
        found = [{store._key: store for store in item.stores} for item in items]
        check_alike(found, "type", ())
        by_owner = {owner: [stores[owner] for stores in found] for owner in found[0]}
    stores: dict[Owner, Store] = {}
    for owner, all_stores in by_owner.items():
        mappings = [store._mapping for store in all_stores]
        check_alike(mappings, "attribute", exclude)
        attributes = {
            name: _join([own[name] for own in mappings], first, all_stores[0], name)
            for name in _collated_names(all_stores[0], exclude)
        }
        counts = _counts_in(all_stores[0], attributes)
        if counts is None and _has_nodes(all_stores[0]):
            counts = np.array([store.num_nodes or 0 for store in all_stores], np.int64)
        stores[owner] = Store(attributes, counts, _states_count(all_stores[0], exclude))
    return Joined(first, len(items), stores, items.__getitem__)


def join_dataset(dataset: Any, exclude: Collection[str]) -> Joined:
    """All the graphs behind an `InMemoryDataset`, with no Python for each if that can be."""
    count, first, stores = dataset.len(), dataset.get(0), {}
    for own, whole in zip(first.stores, dataset._data.stores, strict=True) if count > 1 else ():
        slices = dataset.slices if own._key is None else dataset.slices.get(own._key, {})
        attributes: dict[str, Rows | list[Any] | None] = {}
        for name in _collated_names(own, exclude):
            values = whole[name]
            if _is_dense(values) and isinstance(slices[name], Tensor):
                axis = first.__cat_dim__(name, own[name], own) if own[name].dim() else None
                attributes[name] = Rows(values, axis or 0, slices[name].long().numpy())
            else:
                is_list = isinstance(values, list) and isinstance(slices[name], Tensor)
                attributes[name] = values if is_list and _stays_in_list(values[0]) else None
        stated = vars(whole).get("_num_nodes")
        counts = _counts_in(own, attributes) if stated is None else np.array(stated, np.int64)
        if counts is None and _has_nodes(own):
            break
        stores[own._key] = Store(attributes, counts, _states_count(own, exclude))
    if len(stores) < len(first.stores):
        return join_items([dataset.get(index) for index in range(count)], exclude)
    return Joined(first, count, stores, dataset.get)


def check_alike(mappings: Sequence[Any], what: str, exclude: Collection[str]) -> None:
    """PyG would drop whatever the first graph lacks."""
    names = mappings[0].keys()
    for number, own in enumerate(mappings):
        if own.keys() != names:
            for name in (own.keys() ^ names) - {*exclude, "num_nodes"}:
                has, lacks = (number, 0) if name in own else (0, number)
                raise Unalike(f"graph {has} has the {what} {name!r}, but graph {lacks} does not")


def _collated_names(store: Any, exclude: Collection[str]) -> list[str]:
    return [name for name in store if name not in exclude and name not in ("num_nodes", "ptr")]


def _has_nodes(store: Any) -> bool:
    return isinstance(store, NodeStorage) and store.can_infer_num_nodes


def _states_count(store: Any, exclude: Collection[str]) -> bool:
    return "num_nodes" in store and "num_nodes" not in exclude


def _counts_in(store: Any, attributes: dict[str, Any]) -> NDArray[np.int64] | None:
    """Each graph's nodes, if PyG counts them by an attribute that has been joined."""
    rows = attributes.get(next((name for name in store if name in N_KEYS), ""))
    if "num_nodes" in store or not (_has_nodes(store) and isinstance(rows, Rows)):
        return None
    return np.diff(rows.bounds)


def _is_dense(value: Any) -> bool:
    return (
        type(value) is Tensor
        and value.layout == torch.strided
        and value.is_cpu
        and not (value.requires_grad or value.is_nested or value.is_complex())
    )


def _stays_in_list(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not value or isinstance(value[0], str | int | float | list | tuple)
    return isinstance(value, str | np.ndarray)


def _join(values: list[Any], first: Any, store: Any, name: str) -> Rows | list[Any] | None:
    model, kinds = values[0], set(map(type, values))
    if len(kinds) > 1:
        return None
    if kinds <= {int, float, bool}:
        return Rows(torch.tensor(values), 0, np.arange(len(values) + 1))
    if not _is_dense(model):
        return values if all(map(_stays_in_list, values)) else None
    if len(set(map(_DTYPE, values))) > 1:
        return None
    axis = first.__cat_dim__(name, model, store) if model.dim() else None
    try:
        joined = torch.stack(values) if axis is None else torch.cat(values, axis)
        lengths = [1] * len(values) if axis is None else [value.shape[axis] for value in values]
    except (RuntimeError, IndexError):  # the shapes may yet agree within each batch
        return None
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    return Rows(joined, axis or 0, bounds) if _is_dense(joined) else None
