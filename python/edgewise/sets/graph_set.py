"""Any number of graphs in one store, with no Python object for each."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from edgewise import _core
from edgewise.arrays import to_tensor
from edgewise.columns import Kind
from edgewise.conversions.roles import Roles
from edgewise.errors import StoreError
from edgewise.graph import Graph, Path
from edgewise.parts import EdgeType
from edgewise.sets.batch import Batch
from edgewise.sets.items import excluded, owners_of
from edgewise.sets.packing import pack
from edgewise.sets.selection import Selection, as_vector
from edgewise.sets.union import Union, is_set

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import GraphParts


class GraphSet(Selection):
    """A sequence of graphs with the same types and columns, which it copies into one graph.

    Args:
        graphs: Any iterable of `Graph`, or of PyG's `Data` or `HeteroData`. A `GraphSet` or a
            `Batch` among them stands for its graphs.
        roles: As for `from_pyg`. For a `Graph`, "node_index" declares a column and None drops it.
        exclude_keys: Columns to leave out.
        folder: Packs in unnamed files there, so that the graphs need not fit in memory.

    A column can be read as an attribute: `graphs.y` is that of `graphs.to_batch()`.
    """

    def __init__(
        self,
        graphs: Iterable[Any] = (),
        roles: Roles | None = None,
        *,
        exclude_keys: Collection[str] = (),
        folder: Path | None = None,
    ):
        if isinstance(graphs, str | os.PathLike):
            raise TypeError("expected graphs, not a path: GraphSet.open reads a store")
        if isinstance(graphs, GraphSet | Batch):
            graphs = [graphs]
        elif isinstance(graphs, Graph) or hasattr(graphs, "edge_stores"):
            raise TypeError(f"expected an iterable of graphs, not one {type(graphs).__name__}")
        exclude = excluded(exclude_keys)
        self._union = pack(_unpacked(graphs, exclude, folder), roles, exclude, folder)

    @staticmethod
    def of(union: Union) -> GraphSet:
        graphs = GraphSet.__new__(GraphSet)
        graphs._union = union
        return graphs

    @staticmethod
    def open(path: Path) -> GraphSet:
        """Maps a store that `save` wrote, in time independent of its size."""
        return from_store(_core.store_open(os.fsencode(path)), path)

    def save(self, path: Path) -> None:
        """Writes these graphs as a store, atomically."""
        _core.store_check_target(os.fsencode(path))
        self._gathered(self._union, pathlib.Path(path).parent).save(path)

    def to_batch(self) -> Batch:
        """A copy of all these graphs as one."""
        return Batch.of(self._union.select(as_vector(self.indices())))

    def _gathered(self, union: Union, folder: Path | None = None) -> Union:
        return union if self._chosen is None else union.select(as_vector(self._chosen), folder)

    def _count(self) -> int:
        return self._union.count

    def _item(self, index: int) -> Graph:
        return self._union.get(index)

    def __add__(self, other: Any) -> GraphSet:
        return GraphSet([self, other]) if isinstance(other, GraphSet) else NotImplemented

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not any(name in c.raw for _, c in owners_of(self._union.graph)):
            raise AttributeError(f"the graphs have no column {name!r}")
        return getattr(self._gathered(self._union.keeping(name.__eq__)).graph, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"a GraphSet cannot be changed, so {name!r} cannot be set: make another of "
                "changed graphs, or of a changed to_batch()"
            )
        super().__setattr__(name, value)

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """The node types and the relations, as typed models take them."""
        return self._union.graph.metadata()

    def node_counts(self) -> Tensor:
        """Each graph's number of nodes, of all types."""
        return self._counts(slice(len(self._union.graph.node_sets)))

    def edge_counts(self) -> Tensor:
        """Each graph's number of edges, of all relations."""
        first = len(self._union.graph.node_sets)
        return self._counts(slice(first, first + len(self._union.graph.relations)))

    def _counts(self, rows: slice) -> Tensor:
        return to_tensor(self._union.sizes(rows)[as_vector(self.indices())])

    @property
    def num_features(self) -> int:
        """The width of `x`, or 0 if there is none."""
        return self._union.graph.node_set().num_features

    num_node_features = num_features

    @property
    def num_edge_features(self) -> int:
        """The width of `edge_attr`, or 0 if there is none."""
        column = self._union.graph.relation().data.raw.get("edge_attr")
        return 0 if column is None else column.width

    @property
    def num_classes(self) -> int:
        """In the whole set, so that subsets agree. If a row of `y` has several values, how many."""
        graph = self._union.graph
        label = (graph.gdata if "y" in graph.gdata.raw else graph.node_set().data).column("y")
        if label.kind == Kind.CATEGORY:
            return len(label.names)
        if (width := label.width) > 1:
            return width
        if label.kind != Kind.NUMBERS or "float" in label.dtype:
            raise TypeError(f"y holds {'text' if label.strings else label.dtype}, not classes")
        return int(label.numpy().max(initial=-1)) + 1

    def __repr__(self) -> str:
        columns = [name for _, data in owners_of(self._union.graph) for name in data.raw]
        return f"GraphSet({len(self)} graphs, columns={columns})"


def from_store(parts: GraphParts, path: Path) -> GraphSet:
    if not is_set(parts):
        raise StoreError(f"{path} holds one graph, not a set of graphs: use edgewise.open")
    try:
        _core.set_count(parts)
    except ValueError as error:
        raise StoreError(f"{path} is damaged: {error}") from None
    return GraphSet.of(Union.from_parts(parts))


def _unpacked(items: Iterable[Any], exclude: Collection[str], folder: Path | None) -> Iterator[Any]:
    for item in items:
        if isinstance(item, GraphSet):
            yield item._gathered(item._union.without(exclude), folder)
        elif isinstance(item, Batch):
            union = item._as_union().without(exclude)
            yield union.select(as_vector(range(union.count)), folder)  # a batch can be written to
        else:
            yield item
