"""The two kinds of part in a graph: the nodes of one type, and the edges of one relation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import is_tensor, to_array, to_indices, to_numpy, to_tensor
from edgewise.columns import Column, Columns, Kind
from edgewise.devices import Move
from edgewise.ids import Ids
from edgewise.lazy import LazyColumn

if TYPE_CHECKING:
    import torch
    from torch import Tensor

type EdgeType = tuple[str, str, str]


def node_columns(node_type: str, count: int) -> Columns:
    return Columns(f"node type {node_type!r}", count)


def edge_columns(edge_type: EdgeType, count: int) -> Columns:
    return Columns(f"relation {edge_type[1]!r}", count)


class Part:
    """Its columns can be read and set as attributes."""

    data: Columns
    _FIELDS: frozenset[str]

    def __getattr__(self, name: str) -> Any:
        if name == "data" or name.startswith("__"):  # while being copied or unpickled
            raise AttributeError(name)
        try:
            return self.data[name]
        except KeyError as error:
            raise AttributeError(str(error)) from None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._FIELDS or name in vars(self):
            object.__setattr__(self, name, value)
        elif hasattr(type(self), name):
            raise AttributeError(f"{name} cannot be set")
        else:
            self.data[name] = value

    def __contains__(self, name: str) -> bool:
        return name in self.data or (name in vars(self) and name not in self._FIELDS)

    def attach(self, **values: Any) -> None:
        """Gives a batch's part attributes that have no row for each of its nodes or edges."""
        vars(self).update(values)

    def copy(self) -> Self:
        """A part with the same columns, to which others can be added separately."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.data = self.data.with_columns(self.data.raw)
        return twin

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        return self.moved(Move(device, non_blocking))

    def moved(self, move: Move) -> Self:
        moved = self.copy()
        moved.data.raw = move.columns(self.data.raw)
        for name, value in vars(self).items():
            if is_tensor(value):
                setattr(moved, name, move.attribute(value))
        return moved


class NodeSet(Part):
    """The nodes of one type. In a batch it also has `num_sampled_nodes`, and if it holds the
    seeds, `batch_size` and `input_id`."""

    _FIELDS = frozenset(["data", "_ids", "_origin"])

    def __init__(self, ids: Ids, data: Columns | None = None, origin: Column | None = None):
        """In a batch, `ids` are the whole graph's and `origin` has each node's index there."""
        self.data = node_columns(ids.node_type, ids.count) if data is None else data
        self._ids = ids
        self._origin = origin

    @property
    def node_type(self) -> str:
        return self._ids.node_type

    @property
    def num_nodes(self) -> int:
        return self._ids.count if self._origin is None else self._origin.shape[0]

    @property
    def ids(self) -> Ids:
        """The id dictionary, which needs no PyTorch."""
        if self._origin is not None:
            raise ValueError("a batch has no id dictionary: ask the graph it was drawn from")
        return self._ids

    def __getstate__(self) -> dict[str, Any]:
        """A batch takes along its own nodes' ids, not the whole graph's."""
        if self._origin is None or self._ids.are_indices:
            return vars(self)
        ids = self._ids.at(self._origin.numpy())
        return {**vars(self), "_ids": ids, "_origin": Column.of(np.arange(self.num_nodes))}

    def subset(self, indices: Column, data: Columns) -> NodeSet:
        """The nodes at these indices, with the given columns."""
        if self._origin is not None:
            indices = Column(_core.gather(to_array(self._origin.values), indices.values))
        return NodeSet(self._ids, data, indices)

    def index_of(self, ids: Any) -> Tensor:
        """The index of each id. An unknown id is an error."""
        return to_tensor(self.ids.index_of(ids))

    def id_of(self, indices: Any) -> Any:
        """The id of each index: a tensor of integers, or a NumPy array of `str`."""
        if self._origin is not None:
            local = Ids(self.node_type, self.num_nodes).id_of(to_indices(indices, "indices"))
            indices = to_numpy(self._origin.values)[local]
        ids = self._ids.id_of(indices)
        return ids if ids.dtype == object else to_tensor(ids)

    @property
    def num_features(self) -> int:
        """The width of `x`, or 0 if there is none."""
        return self.data.raw["x"].width if "x" in self.data.raw else 0

    num_node_features = num_features

    @property
    def feature_names(self) -> list[str]:
        """The table columns that `x` was made of, in order."""
        return list(self.data.raw["x"].fields) if "x" in self.data.raw else []

    def features(self, names: Sequence[str]) -> Tensor:
        """A float32 matrix of these parts of `x` or other numeric columns, in this order."""
        import torch

        parts = []
        for name in [names] if isinstance(names, str) else names:
            matrix = self.data.matrix_with(name)
            part = self.data[name] if matrix is None else matrix.read()[:, matrix.fields[name]]
            if matrix is None and self.data.column(name).kind != Kind.NUMBERS:
                raise TypeError(f"column {name!r} does not hold numbers")
            parts.append((part.flatten(1) if part.dim() > 1 else part[:, None]).float())
        return torch.cat(parts, 1) if parts else torch.empty(self.num_nodes, 0)

    @property
    def classes(self) -> list[str]:
        """The name of each class in `y`."""
        label = self.data.column("y")
        if label.kind == Kind.CATEGORY:
            return label.names
        if "int" not in label.dtype and label.dtype != "bool":
            raise TypeError(f"y holds {label.dtype}, not classes")
        return [str(number) for number in range(int(to_numpy(label.values).max(initial=-1)) + 1)]

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def __repr__(self) -> str:
        return f"NodeSet({self.node_type!r}, num_nodes={self.num_nodes}, {self.data})"


class Relation(Part):
    """The edges of one type. In a batch it also has `num_sampled_edges`."""

    _FIELDS = frozenset(
        [
            "data",
            "edge_type",
            "adjacency",
            "reverse_type",
            "_edge_index",
            "drawn_from",
            "split_from",
        ]
    )

    def __init__(
        self,
        edge_type: EdgeType,
        adjacency: Adjacency,
        data: Columns | None = None,
        reverse_type: EdgeType | None = None,
        edge_index: Column | None = None,
    ):
        """`reverse_type` is the relation, maybe this one, known to hold each edge's reverse."""
        self.data = edge_columns(edge_type, adjacency.num_edges) if data is None else data
        self.edge_type = edge_type
        self.adjacency = adjacency
        self.reverse_type = reverse_type
        self.drawn_from: Any = None  # in a neighbour batch, its loaders.origin.Origin
        self.split_from: Adjacency | None = None  # with the held-out edges, which are no negatives
        self._edge_index = edge_index

    @property
    def num_edges(self) -> int:
        return self.adjacency.num_edges

    @property
    def edge_index(self) -> Tensor:
        """Sources and destinations in edge-id order. It is a copy: editing it changes no edge."""
        if self._edge_index is None:
            self._edge_index = Column(self.adjacency.to_coo())
        edge_index: Tensor = self._edge_index.read()
        return edge_index

    def in_degrees(self) -> Tensor:
        return to_tensor(self.adjacency.degrees(outgoing=False))

    def out_degrees(self) -> Tensor:
        return to_tensor(self.adjacency.degrees(outgoing=True))

    def degree_distribution(self, outgoing: bool = False) -> tuple[NDArray[Any], NDArray[Any]]:
        """The degrees that occur and how many nodes have each, as NumPy arrays."""
        counts = np.bincount(to_numpy(self.adjacency.degrees(outgoing)))
        return counts.nonzero()[0], counts[counts > 0]

    @property
    def max_in_degree(self) -> int:
        return int(self.degree_distribution()[0].max(initial=0))

    @property
    def max_out_degree(self) -> int:
        return int(self.degree_distribution(outgoing=True)[0].max(initial=0))

    def moved(self, move: Move) -> Self:
        moved = super().moved(move)
        edge_index = self._edge_index or LazyColumn(self.adjacency.to_coo, (2, self.num_edges))
        moved._edge_index = move.edge_index(edge_index, self.adjacency)
        return moved

    def __repr__(self) -> str:
        return f"Relation({self.edge_type}, num_edges={self.num_edges}, {self.data})"
