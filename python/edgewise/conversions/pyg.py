"""PyG's `Data` and `HeteroData`, both ways. Tensors are shared, not copied."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgewise import _core
from edgewise.arrays import is_tensor, to_numpy
from edgewise.columns import Column, Kind, named_column, node_index
from edgewise.conversions.roles import (
    Note,
    Owner,
    Role,
    Roles,
    add_note,
    attributes_of,
    check_data,
    is_typed,
    notes_in,
)
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph, check_graph
from edgewise.ids import Ids
from edgewise.parts import Part
from edgewise.pyg_import import let_pyg_import

_IDS = "node_id"


class _UntensoredColumn(Column):
    """One that was a NumPy array or plain Python, and goes back to PyG as that."""

    def __init__(self, column: Column, given_as: type):
        super().__init__(column.values, column.kind, column.strings)
        self.given_as = given_as


def from_pyg(data: Any, roles: Roles | None = None) -> Graph:
    """The graph of a `Data` or `HeteroData`.

    Args:
        roles: "node", "edge", "graph" or "node_index" for each attribute whose name is not one of
            PyG's standard ones, or None to leave it out. A key is a name, or (type, name).
    """
    attributes = list(attributes_of(data, roles))
    rows = {
        a.owner: np.shape(a.value)[:1]
        for a in attributes
        if a.role == Role.NODE and hasattr(a.value, "shape")
    }
    graph = topology_of(data, {owner: shape[0] for owner, shape in rows.items() if shape})
    notes = {store._key: notes_in(store) for store in data.stores}
    for owner, name, value, role in attributes:
        note = notes[owner].get(name)
        column = _noted(_column(name, value), note)
        if role == Role.NODE_INDEX and column.kind != Kind.NODE_INDEX:
            column = node_index(column, _indexed_types(owner, name, column))
        if role in (Role.GRAPH, Role.NODE_INDEX):
            graph.gdata[_qualified(owner, name)] = column
            continue
        part: Any = (graph.node_set if role == Role.NODE else graph.relation)(owner)  # type: ignore[arg-type]
        try:
            part.data[name] = column
        except ValueError as error:
            raise ValueError(f"{error}; roles= can give it another role than '{role}'") from None
        if note and note.holds_ids:
            with contextlib.suppress(ValueError):  # a disjoint batch repeats ids: keep the column
                part._ids = Ids.of(part.node_type, value)
                del part.data[name]
    return graph


def to_pyg(graph: Graph) -> Any:
    """The graph as `Data`, or as `HeteroData` if its types have names of their own.

    Ids become the attribute `node_id`. `from_pyg` restores them, and each column's role and names.
    """
    data = empty_data(check_graph(graph))
    for key, part in parts_of(graph).items():
        store, role = store_of(data, key), Role.NODE if isinstance(key, str) else Role.EDGE
        if role == Role.EDGE:
            store.edge_index = part.edge_index
        for name, column in part.data.raw.items():
            _put(store, name, column, role)
        store.update(attached_to(part))
    places = {_qualified(key, ""): key for key in parts_of(graph) if is_typed(data)}
    for name, column in graph.gdata.raw.items():
        prefix = next((prefix for prefix in places if name.startswith(prefix)), "")
        _put(store_of(data, places.get(prefix)), name.removeprefix(prefix), column, Role.GRAPH)
    for node_type, nodes in graph.node_sets.items():
        store = store_of(data, node_type)
        if nodes._ids.parts is not None:
            ids = Column.of(nodes.id_of(np.arange(nodes.num_nodes)))
            _put(store, _IDS, ids, Role.NODE, holds_ids=True)
        if not is_tensor(store.get("x")) or "x" not in nodes.data.raw:
            store.num_nodes = nodes.num_nodes
    return data


def parts_of(graph: Graph) -> dict[Any, Part]:
    """The node sets and the relations, by the keys that PyG's stores have."""
    return dict([*graph.node_sets.items(), *graph.relations.items()])


def topology_of(data: Any, rows: Mapping[Owner, int] | None = None) -> Graph:
    """The nodes and edges of a `Data` or `HeteroData`, without columns. A type whose count PyG
    could only take from the edges has its `rows`, if there are any."""
    check_data(data)
    edges = {}
    for store in data.edge_stores:
        if "edge_index" in store:
            edge_index = store.edge_index
            edges[store._key or EDGE_TYPE] = getattr(edge_index, "_data", edge_index)  # EdgeIndex
        elif "adj" in store or "adj_t" in store:
            raise ValueError("the edges must be in edge_index, not in a sparse adj or adj_t")
        elif store._key is not None:
            edges[store._key] = np.empty((2, 0), np.int64)
    counts: Any = {}
    for store in data.node_stores:
        count = count_nodes(store)
        counts[store._key or NODE_TYPE] = (rows or {}).get(store._key) if count is None else count
    return Graph(edges, counts)


def empty_data(graph: Graph) -> Any:
    let_pyg_import()
    from torch_geometric.data import Data, HeteroData

    return Data() if is_plain(graph) else HeteroData()


def is_plain(graph: Graph) -> bool:
    """Whether it has only the types that a graph gets when none are named."""
    return graph.node_types == [NODE_TYPE] and graph.edge_types in ([], [EDGE_TYPE])


def store_of(data: Any, owner: Owner) -> Any:
    """Where PyG keeps that type's attributes, or for None the whole graph's."""
    if not is_typed(data):
        return data._store
    if owner is None:
        return data._global_store
    return data.get_node_store(owner) if isinstance(owner, str) else data.get_edge_store(*owner)


def attached_to(part: Part) -> dict[str, Any]:
    """What a loader has given a batch's part beside its columns."""
    return {name: value for name, value in vars(part).items() if name not in part._FIELDS}


def pyg_value(column: Column) -> Any:
    """A tensor; text, which PyG has no array for, as a list."""
    given_as = getattr(column, "given_as", None)
    if given_as is np.ndarray:
        values = column.numpy()
        return values.view("datetime64[us]") if column.kind == Kind.TIME else values
    if given_as is None and column.kind != Kind.TEXT:
        return column.read()
    values = column.numpy().tolist()
    return tuple(values) if given_as is tuple else values


def count_nodes(store: Any) -> int | None:
    """PyG's count, or None where it would warn and fall back on the edges."""
    for name in ("num_nodes", "x", "pos"):
        if name in store:
            return int(store.num_nodes if name == "num_nodes" else np.shape(store[name])[0])
    is_stated = any("node" in name or name in ("feat", "batch", "n_id", "face") for name in store)
    is_stated |= any(getattr(store.get("edge_index"), "_sparse_size", ()))
    count: int | None = store.num_nodes if is_stated else None
    return count


def _column(name: str, value: Any) -> Column:
    if is_tensor(value):
        if "strided" not in str(value.layout) or value.is_nested:
            raise TypeError(f"attribute {name!r} is a sparse or nested tensor: make it dense")
        return Column.of(getattr(value, "_data", value))
    if isinstance(value, list | tuple) and value and is_tensor(value[0]):
        raise TypeError(f"attribute {name!r} is a list of tensors: stack them, or leave it out")
    column = named_column(name, value)
    if column.dtype == "float32" and isinstance(value, list | tuple | float):
        column = Column.of(to_numpy(value))  # with all of Python's digits
    return _UntensoredColumn(column, type(value))


def _indexed_types(owner: Owner, name: str, column: Column) -> str | tuple[str, ...] | None:
    """A node type's attribute indexes that type. A relation's lists pairs, like its edges."""
    if not isinstance(owner, tuple):
        return owner
    if owner[0] == owner[2]:
        return owner[0]
    if len(column.shape) < 2 or column.shape[0] != 2:
        raise ValueError(f"node indices {name!r} of {owner} need two rows, not {column.shape}")
    return owner[::2]


def _noted(column: Column, note: Note | None) -> Column:
    """The column with its kind and names, unless it is now one that they do not fit."""
    if note is None or note.kind == Kind.TEXT or (note.kind == Kind.NUMBERS and not note.names):
        return column
    if note.kind == Kind.NODE_INDEX and column.dtype in ("int32", "int64"):
        return node_index(column, note.names)
    if note.kind == Kind.NUMBERS:
        fits = column.shape[1:] == (len(note.names),)
    else:
        fits = column.dtype == "int64" and column.kind == Kind.NUMBERS
        if fits and note.kind == Kind.CATEGORY:
            fits = column.numpy().max(initial=-1) < len(note.names)
    strings = None if note.kind == Kind.TIME else _core.encode_strings(note.names)[1]
    return Column(column.values, note.kind, strings) if fits else column


def _put(store: Any, name: str, column: Column, role: Role, holds_ids: bool = False) -> None:
    if name in store:
        raise ValueError(f"PyG has one place for {name!r}, but the graph has two things so named")
    store[name] = pyg_value(column)
    names = [] if column.strings is None else column.names
    add_note(store, name, Note(role, column.kind, names, holds_ids))


def _qualified(owner: Owner, name: str) -> str:
    """The name among the graph's columns of a type's attribute that has no row for each item."""
    if owner is None:
        return name
    return f"{owner if isinstance(owner, str) else '__'.join(owner)}.{name}"
