"""Several graphs as one graph, which knows where each of them lies."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise import _core
from edgewise.arrays import is_tensor, to_array, to_numpy, to_tensor
from edgewise.columns import Column, Kind
from edgewise.conversions.roles import Owner, Roles
from edgewise.devices import Move
from edgewise.errors import NotFoundError
from edgewise.graph import Graph, Path
from edgewise.ids import Ids
from edgewise.parts import NodeSet
from edgewise.sets.items import IDS, columns_of, excluded, key_names, owners_of
from edgewise.sets.packing import read
from edgewise.sets.selection import choose, choose_one, is_single
from edgewise.sets.union import Union

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import Array


class Batch(Graph):
    """The disjoint union of `num_graphs` graphs. Each node type has `batch`, each node's graph,
    and `ptr`, where each graph's nodes start. Columns that are set later are split like the others.
    """

    num_graphs: int
    _bounds: Array
    _scalars: Array
    _joined: tuple[str, ...]  # the graph columns that the bounds describe

    def __init__(self, *args: Any, **kwargs: Any):
        raise TypeError("make a Batch with Batch.from_data_list or a DataLoader")

    @staticmethod
    def from_data_list(
        data_list: Sequence[Any],
        follow_batch: Collection[str] | None = None,
        exclude_keys: Collection[str] | None = None,
        *,
        roles: Roles | None = None,
    ) -> Batch:
        """Joins `Graph`s, or PyG's `Data` or `HeteroData`, that have the same types and columns.

        Args:
            follow_batch: Columns that get `NAME_batch` and `NAME_ptr`.
            exclude_keys: Columns to leave out.
            roles: As for `GraphSet`.
        """
        items = list(data_list)
        if not items:
            raise ValueError("a batch needs at least one graph")
        exclude = excluded(exclude_keys)
        graphs = read(items, roles, exclude)
        batch = Batch.of(Union.join(graphs))
        batch._follow(key_names(follow_batch))
        # C made a copy in host memory, which has neither the gradient nor the device.
        if held := {key for g in graphs if isinstance(g, Graph) for key in _held_by_torch(g)}:
            import torch

            whole: list[Any] = read(items, roles, exclude, joins=False)
            for owner, name in held:
                pieces = [torch.atleast_1d(columns_of(graph, owner)[name]) for graph in whole]
                _restore(columns_of(batch, owner).raw, name, pieces, torch.cat)
        return batch

    @staticmethod
    def of(union: Union, members: Sequence[Array] = ()) -> Batch:
        """Takes over the union's graph. `members` has each node type's `batch`, if it is ready."""
        batch, graph = Batch.__new__(Batch), union.graph
        vars(batch).update(
            vars(graph),
            num_graphs=union.count,
            _bounds=union.bounds,
            _scalars=union.scalars,
            _joined=tuple(graph.gdata.raw),
        )
        for _, columns in owners_of(graph):
            for column in columns.raw.values():
                if column.kind != Kind.TEXT:
                    column.read()  # a compiled model cannot call C to make it a tensor
        for row, nodes in enumerate(graph.node_sets.values()):
            ptr = batch._row(row)
            member = members[row] if members else _core.set_membership(ptr)
            nodes.attach(batch=to_tensor(member), ptr=to_tensor(ptr))
            if IDS in nodes.data.raw:
                _answer_ids(nodes)
        return batch

    def _row(self, row: int) -> Any:
        """A copy, so that a user who writes to `ptr` does not change how the batch is undone."""
        return to_numpy(self._bounds)[row].copy()

    def ptr_of(self, owner: Owner, name: str = "") -> Tensor:
        """Where each graph starts among a type's nodes or edges, or with None for the owner, in the
        graph column of that name. The last entry is the end."""
        keys: list[Owner] = [*self.node_sets, *self.relations]
        if name not in self._joined if owner is None else owner not in keys:
            raise NotFoundError(f"the batch was made with no {owner or name!r}")
        row = len(keys) + self._joined.index(name) if owner is None else keys.index(owner)
        return to_tensor(self._row(row))

    def _follow(self, names: Collection[str]) -> None:
        for name in names:
            owners = [owner for owner, columns in owners_of(self) if name in columns.raw]
            if not (owners := list(self.relations) if name == "edge_index" else owners):
                raise NotFoundError(f"follow_batch names {name!r}, which the graphs do not have")
            for owner in owners:
                ptr = self.ptr_of(owner, name)
                member = to_tensor(_core.set_membership(to_array(ptr)))
                holder = self if owner is None else self[owner]
                vars(holder).update({f"{name}_batch": member, f"{name}_ptr": ptr})

    @property
    def batch_size(self) -> int:
        return self.num_graphs

    @property
    def batch_dict(self) -> dict[str, Tensor]:
        return {name: nodes.batch for name, nodes in self.node_sets.items()}

    @property
    def ptr_dict(self) -> dict[str, Tensor]:
        return {name: nodes.ptr for name, nodes in self.node_sets.items()}

    # Undoing it

    def __len__(self) -> int:
        return self.num_graphs

    def __iter__(self) -> Iterator[Graph]:
        return self._graphs_at(range(self.num_graphs))

    def __getitem__(self, key: Any) -> Any:
        """A type, as in any graph; the graph at an index; or a list of those at several."""
        if isinstance(key, str) or (isinstance(key, tuple) and key and isinstance(key[0], str)):
            return super().__getitem__(key)
        return self.get_example(key) if is_single(key) else self.index_select(key)

    def get_example(self, index: int) -> Graph:
        return next(self._graphs_at([choose_one(range(self.num_graphs), index)]))

    def index_select(self, key: Any) -> list[Graph]:
        return list(self._graphs_at(choose(range(self.num_graphs), key)))

    def to_data_list(self) -> list[Graph]:
        """The graphs that it was made of."""
        return list(self)

    def _graphs_at(self, indices: Any) -> Iterator[Graph]:
        union = self._as_union()
        held = [(*key, union.row_of(*key)) for key in _held_by_torch(self)]
        for index in map(int, indices):
            graph = union.get(index)
            for owner, name, row in held:
                begin, end = to_numpy(union.bounds)[row, index : index + 2].tolist()
                raw, piece = columns_of(graph, owner).raw, columns_of(self, owner)[name][begin:end]
                _restore(raw, name, [piece], lambda pieces: pieces[0])
            yield graph

    def _as_union(self) -> Union:
        """With the columns as they are now."""
        bounds, scalars = to_numpy(self._bounds), to_numpy(self._scalars)
        types = len(self.node_sets) + len(self.relations)
        rows, are_scalars = list(bounds[:types]), []
        for name, column in self.gdata.raw.items():
            shape = column.shape or (-1,)
            length = shape[-1 if column.kind == Kind.NODE_INDEX else 0]
            place = self._joined.index(name) if name in self._joined else None
            if place is not None and bounds[types + place, -1] == length:
                rows.append(bounds[types + place])
                are_scalars.append(scalars[place] and len(shape) == 1)
            elif length == self.num_graphs:
                rows.append(np.arange(length + 1))
                are_scalars.append(False)
            else:
                raise ValueError(
                    f"graph column {name!r} has shape {column.shape}, "
                    f"which is not one row for each of the {self.num_graphs} graphs"
                )
        graph = Graph.assemble(self.node_sets.values(), self.relations.values(), self.gdata)
        return (
            Union.of(graph, rows, are_scalars)
            if rows
            else Union(graph, self._bounds, self._scalars)
        )

    # As a graph

    def _with_parts_of(self, graph: Graph) -> Batch:
        twin = Batch.__new__(Batch)
        vars(twin).update({**vars(self), **vars(graph)})
        return twin

    def _with_edges_of(self, graph: Graph) -> Batch:
        """For a graph with these nodes, whose edges are in the order of their graphs."""
        twin, old = self._with_parts_of(graph), to_numpy(self._bounds)
        ptrs = dict(zip(self.node_sets, old, strict=False))
        edges = [to_numpy(r.adjacency.offsets)[ptrs[key[2]]] for key, r in graph.relations.items()]
        rest = old[len(ptrs) + len(self.relations) :]
        vars(twin)["_bounds"] = to_array(np.stack([*ptrs.values(), *edges, *rest]))
        return twin

    def copy(self) -> Batch:
        return self._with_parts_of(super().copy())

    __copy__ = copy

    def moved(self, move: Move) -> Batch:
        moved = self._with_parts_of(super().moved(move))
        vars(moved).update({n: move.attribute(v) for n, v in vars(self).items() if is_tensor(v)})
        return moved

    def save(self, path: Path) -> None:
        """Writes the store of a `GraphSet`."""
        self._as_union().save(path)

    def __repr__(self) -> str:
        return f"Batch({self.num_graphs} graphs, {super().__repr__().removeprefix('Graph(')}"


def _held_by_torch(graph: Graph) -> list[tuple[Owner, str]]:
    """The columns that need a gradient or are on another device."""
    return [
        (owner, name)
        for owner, columns in owners_of(graph)
        for name, column in columns.raw.items()
        if not column.in_host_memory
    ]


def _restore(raw: dict[str, Column], name: str, pieces: list[Tensor], join: Any) -> None:
    """Replaces a column that C made by the same values as PyTorch has them."""
    made = raw[name]
    if made.kind == Kind.NODE_INDEX:
        raw[name] = Move(pieces[0].device).column(name, made)
    else:
        raw[name] = made.holding(join(pieces).reshape(made.shape))


def _answer_ids(nodes: NodeSet) -> None:
    """Makes `id_of` read the column of ids. They may repeat, so there is no way back from them."""
    column, unused = nodes.data.raw[IDS], _core.empty(0)
    numbers = None if column.kind == Kind.TEXT else to_array(column.values)
    nodes._ids = Ids(nodes.node_type, nodes.num_nodes, (numbers, column.strings, unused, False, 0))
    nodes._origin = Column(to_array(np.arange(nodes.num_nodes)))
