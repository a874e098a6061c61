"""DGL's `apply_edges` and `update_all`, as views of the operators."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise.adjacency import Adjacency
from edgewise.arrays import to_numpy, to_tensor
from edgewise.function import Message, Reducer
from edgewise.ops.edges import Edges
from edgewise.ops.named import gsddmm, gspmm
from edgewise.parts import EdgeType

if TYPE_CHECKING:
    from edgewise.graph import Graph

type Fields = Mapping[str, Tensor]

_CROSS_REDUCERS: dict[str, Callable[[Tensor], Tensor]] = {
    "sum": lambda stacked: stacked.sum(1),
    "mean": lambda stacked: stacked.mean(1),
    "max": lambda stacked: stacked.max(1)[0],
    "min": lambda stacked: stacked.min(1)[0],
    "stack": lambda stacked: stacked,
}


class _Rows(Mapping[str, Tensor]):
    """Some rows of each field, gathered when they are read."""

    def __init__(self, fields: Fields, rows: Tensor):
        self._fields, self._rows = fields, rows

    def __getitem__(self, name: str) -> Tensor:
        return self._fields[name][self._rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


class EdgeBatch:
    """What a user's message function is given."""

    def __init__(self, view: _View):
        src, dst = view.edges.ends(torch.device("cpu"))
        self._edges = src, dst, torch.arange(len(src)) if view.ids is None else view.ids
        self.src, self.dst, self.data = _Rows(view.u, src), _Rows(view.v, dst), view.e
        self.canonical_etype = view.edge_type

    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._edges

    def batch_size(self) -> int:
        return len(self._edges[0])

    __len__ = batch_size


class NodeBatch:
    """What a user's reduce function is given: nodes of one degree, and in `mailbox` their messages
    as nodes x degree x ..., in edge-id order."""

    def __init__(self, nodes: Tensor, data: Fields, mailbox: Fields | None = None):
        self._nodes, self.data, self.mailbox = nodes, data, mailbox

    def nodes(self) -> Tensor:
        return self._nodes

    def batch_size(self) -> int:
        return len(self._nodes)

    __len__ = batch_size


class _View(NamedTuple):
    """A relation, or the edges `ids` of it, with the fields of its three targets."""

    edge_type: EdgeType
    edges: Edges
    u: Fields
    e: Fields
    v: Fields
    ids: Tensor | None = None

    def operands(self, message: Message) -> list[Any]:
        given = [getattr(self, t)[f] for t, f in zip(message.targets, message.fields, strict=True)]
        return given if len(given) == 2 else [*given, None]

    def messages(self, function: Any) -> Fields:
        if not isinstance(function, Message):
            return _returned(function(EdgeBatch(self)), self.edges.num_edges())
        lhs, rhs = self.operands(function)
        return {function.out_field: gsddmm(self.edges, function.op, lhs, rhs, *function.targets)}


def _view(graph: Graph, etype: Any) -> _View:
    relation = graph.relation(etype)
    src, _, dst = relation.edge_type
    sides = graph.node_sets[src].data, relation.data, graph.node_sets[dst].data
    return _View(relation.edge_type, relation.adjacency.edges, *sides)


def _returned(fields: Any, rows: int) -> Fields:
    if not isinstance(fields, Mapping):
        raise TypeError(f"expected the function to return a dict, not {type(fields).__name__}")
    for name, values in fields.items():
        if values.shape[:1] != (rows,):
            raise ValueError(f"expected {rows} rows of {name!r}, not shape {tuple(values.shape)}")
    return fields


def _chosen_edges(adjacency: Adjacency, chosen: Any) -> Tensor:
    if not isinstance(chosen, tuple):
        ids = torch.as_tensor(chosen).reshape(-1)
        return ids.nonzero()[:, 0] if ids.dtype == torch.bool else ids.long()
    src, dst = (ends.flatten() for ends in np.broadcast_arrays(*map(to_numpy, chosen)))
    pairs, found = adjacency.find(src, dst)
    if len(absent := np.setdiff1d(np.arange(len(src)), pairs)):
        raise ValueError(f"there is no edge from {src[absent[0]]} to {dst[absent[0]]}")
    return torch.from_numpy(np.unique(found))


def apply_edges(graph: Graph, function: Any, chosen: Any, etype: Any) -> None:
    view, data = _view(graph, etype), graph.relation(etype).data
    if chosen is None:
        data.update(view.messages(function))
        return
    ids = _chosen_edges(graph.relation(etype).adjacency, chosen)
    subset = view._replace(edges=view.edges.subset(ids), e=_Rows(data, ids), ids=ids)
    for name, values in subset.messages(function).items():
        old = (
            data[name]
            if name in data
            else values.new_zeros(view.edges.num_edges(), *values.shape[1:])
        )
        data[name] = old.index_copy(0, ids.to(values.device), values)


def _fused(view: _View, message: Message, reduce: str) -> Tensor | None:
    lhs, rhs = view.operands(message)
    if message.targets == "e":
        return gspmm(view.edges, "copy_rhs", reduce, None, lhs)
    if message.targets in ("u", "ue") and message.op != "dot":
        return gspmm(view.edges, message.op, reduce, lhs, rhs)
    if message.targets == "eu" and message.op in ("add", "mul"):
        return gspmm(view.edges, message.op, reduce, rhs, lhs)
    return None


def _reduce_by_degree(view: _View, messages: Fields, function: Any) -> Fields:
    edges, degrees = view.edges, view.edges.in_degrees()
    # Sorted anew, because a mailbox is in the order of edge ids and a stored row need not be.
    by_id = Adjacency.from_coo(*edges.ends(torch.device("cpu")), edges.num_src(), edges.num_dst())
    ids = to_tensor(by_id.edge_ids)
    degrees, order = degrees.sort(stable=True)
    distinct, counts = degrees[degrees > 0].unique_consecutive(return_counts=True)
    order = order[degrees > 0]
    results: list[Fields] = []
    for degree, nodes in zip(distinct.tolist(), order.split(counts.tolist()), strict=True):
        mailbox = _Rows(messages, ids[edges.offsets[nodes, None] + torch.arange(degree)])
        results.append(
            _returned(function(NodeBatch(nodes, _Rows(view.v, nodes), mailbox)), len(nodes))
        )
    reduced = {}
    for name in results[0] if results else ():
        values = torch.cat([result[name] for result in results])
        zeros = values.new_zeros(edges.num_dst(), *values.shape[1:])
        reduced[name] = zeros.index_copy(0, order.to(values.device), values)
    return reduced


def _applied(function: Any, data: Fields, reduced: Fields, count: int) -> Fields:
    if function is None:
        return reduced
    batch = NodeBatch(torch.arange(count), ChainMap(dict(reduced), data))  # type: ignore[arg-type]
    return {**reduced, **_returned(function(batch), count)}


def _passed(view: _View, message: Any, reducer: Any, apply: Any = None) -> Fields:
    if not isinstance(reducer, Reducer):
        reduced = _reduce_by_degree(view, view.messages(message), reducer)
        return _applied(apply, view.v, reduced, view.edges.num_dst())
    fusable = isinstance(message, Message) and message.out_field == reducer.msg_field
    out = _fused(view, message, reducer.name) if fusable else None
    if out is None:
        messages = view.messages(message)
        if reducer.msg_field not in messages:
            raise ValueError(
                f"the reducer reads {reducer.msg_field!r}, but the messages are {list(messages)}"
            )
        out = gspmm(view.edges, "copy_rhs", reducer.name, None, messages[reducer.msg_field])
    return _applied(apply, view.v, {reducer.out_field: out}, view.edges.num_dst())


def update_all(graph: Graph, message: Any, reducer: Any, apply: Any, etype: Any) -> None:
    view = _view(graph, etype)
    graph.node_sets[view.edge_type[2]].data.update(_passed(view, message, reducer, apply))


def multi_update_all(
    graph: Graph, functions: Mapping[Any, Any], cross_reducer: Any, apply: Any
) -> None:
    if not callable(cross_reducer) and cross_reducer not in _CROSS_REDUCERS:
        raise ValueError(
            f"expected a function or one of {list(_CROSS_REDUCERS)}, not {cross_reducer!r}"
        )
    by_relation = {graph.relation(etype).edge_type: steps for etype, steps in functions.items()}
    gathered: dict[str, dict[str, list[Tensor]]] = {}
    for edge_type in sorted(by_relation):  # the order in which DGL stacks them
        fields = gathered.setdefault(edge_type[2], {})
        for name, values in _passed(_view(graph, edge_type), *by_relation[edge_type]).items():
            fields.setdefault(name, []).append(values)

    def combine(results: list[Tensor]) -> Any:
        if callable(cross_reducer):
            return cross_reducer(results)
        return _CROSS_REDUCERS[cross_reducer](torch.stack(results, 1))

    for node_type, fields in gathered.items():
        nodes = graph.node_sets[node_type]
        reduced = {name: combine(results) for name, results in fields.items()}
        nodes.data.update(_applied(apply, nodes.data, reduced, nodes.num_nodes))
