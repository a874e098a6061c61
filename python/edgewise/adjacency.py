"""The edges of one relation: a handle on the C library's CSC."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise._core import Array
from edgewise.arrays import to_array, to_indices, to_numpy

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import Handle
    from edgewise.ops.edges import Edges

_PROBES = 4096


def edge_list(edge_index: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sources and destinations in a 2 x E array or a pair of vectors; or as DGL spells
    them, ("coo", (src, dst)), ("csr", (indptr, dst)) or ("csc", (indptr, src))."""
    if isinstance(edge_index, tuple) and edge_index and isinstance(edge_index[0], str):
        return edge_list(_decompress(*edge_index))
    if not isinstance(edge_index, tuple | list):
        edge_index = to_indices(edge_index, "edge_index")
    ends = [to_indices(end, "edge_index") for end in edge_index[:3]]
    if len(ends) != 2 or ends[0].ndim != 1 or ends[0].shape != ends[1].shape:
        shape = getattr(edge_index, "shape", [end.shape for end in ends])
        raise ValueError(f"edge_index must have shape (2, edges), not {shape}")
    src, dst = ends
    return (src, dst) if src.dtype == dst.dtype else (src.astype("int64"), dst.astype("int64"))


def _decompress(layout: str, arrays: Any) -> Any:
    if layout == "coo":
        return arrays
    if layout not in ("csr", "csc"):
        raise ValueError(f"expected the layout 'coo', 'csr' or 'csc', not {layout!r}")
    offsets, indices, *rest = (to_indices(array, layout) for array in arrays)
    if indices.size and not 0 <= indices.min() <= indices.max() < 2**31 - 1:
        raise IndexError(f"{layout} indices run from {indices.min()} to {indices.max()}")
    edge_ids = to_array(rest[0]) if rest and rest[0].size else None
    wide, narrow = to_array(offsets.astype("int64")), to_array(indices.astype("int32"))
    inner, outer = to_numpy(Adjacency.from_csc(wide, narrow, edge_ids, 2**31 - 1).to_coo())
    return (outer, inner) if layout == "csr" else (inner, outer)


class Adjacency:
    """Immutable, so graphs share it and the indexes that are cached on it."""

    edges: Edges  # as the operators take it; there once edgewise.ops has been imported
    is_served = False  # whether the edges lie elsewhere, so that it has no handle or arrays

    def __init__(self, handle: Handle):
        self.handle = handle
        self.offsets, self.indices, self.edge_ids, self.num_src = _core.adjacency_csc(handle)
        self.num_dst = self.offsets.shape[0] - 1
        self.num_edges = self.indices.shape[0]
        self.derived: dict[Any, Any] = {}  # what the operators have worked out from the edges alone
        _watch(self)

    @staticmethod
    def from_coo(src: Any, dst: Any, num_src: int, num_dst: int) -> Adjacency:
        return Adjacency(_core.adjacency_from_coo(to_array(src), to_array(dst), num_src, num_dst))

    @staticmethod
    def from_csc(offsets: Array, indices: Array, edge_ids: Array | None, num_src: int) -> Adjacency:
        return Adjacency(_core.adjacency_from_csc(offsets, indices, edge_ids, num_src))

    def check(self) -> None:
        """Verifies the arrays, for code that reads them itself."""
        _core.adjacency_check(self.handle)

    def reversed(self) -> Adjacency:
        return Adjacency(_core.adjacency_reversed(self.handle))

    def by_position(self) -> Adjacency:
        """The same edges, with their places in the CSC as ids."""
        self.check()
        return Adjacency.from_csc(self.offsets, self.indices, None, self.num_src)

    def change_loops(self, drop: bool = False, add: bool = False) -> Adjacency:
        return Adjacency(_core.adjacency_change_loops(self.handle, drop, add))

    def to_coo(self) -> Array:
        return _core.adjacency_to_coo(self.handle)

    def degrees(self, outgoing: bool) -> Array:
        return _core.adjacency_degrees(self.handle, outgoing)

    def find(self, src: Any, dst: Any) -> NDArray[Any]:
        """Every edge from `src[i]` to `dst[i]`, as two rows: the numbers i, and the edge ids."""
        ends = (to_array(to_numpy(end).astype("int64", copy=False)) for end in (src, dst))
        return to_numpy(_core.find_edges(self.handle, *ends)).T

    def first_edges(self, src: Any, dst: Any) -> NDArray[Any]:
        """The lowest id of an edge from `src[i]` to `dst[i]`, or -1."""
        pairs, edge_ids = self.find(src, dst)
        first, leads = np.full(len(src), -1), np.diff(pairs, prepend=-1) > 0
        first[pairs[leads]] = edge_ids[leads]
        return first

    def ends_of(self, edge_ids: Any) -> NDArray[Any]:
        """Their sources and destinations, as two rows."""
        if "ends" not in self.derived:
            self.derived["ends"] = to_numpy(self.to_coo())
        ends: NDArray[Any] = self.derived["ends"].take(edge_ids, axis=1)
        return ends

    def probes(self) -> NDArray[Any]:
        """The same of a few edges, spread evenly over them all."""
        self.check()
        count = min(_PROBES, self.num_edges)
        positions = np.arange(count) * self.num_edges // max(count, 1)
        dst = np.searchsorted(to_numpy(self.offsets), positions, side="right") - 1
        return np.stack([to_numpy(self.indices)[positions], dst])

    def degrees_of(self, nodes: Tensor, with_loops: bool) -> Tensor:
        """In-degrees, once edgewise.ops has been imported."""
        return self.edges.degrees_of(nodes, with_loops)

    def __reduce__(self) -> tuple[Any, ...]:
        return Adjacency.from_csc, (self.offsets, self.indices, self.edge_ids, self.num_src)


def hold_weakly(registry: dict[Any, Any], key: Any, value: object) -> None:
    """Keeps a weak reference under the key for as long as the value lives. The containers of
    `weakref` would run Python code when each batch dies, and a Ctrl-C that landed there is lost."""
    registry[key] = weakref.ref(value, functools.partial(registry.pop, key))


_unprepared: dict[int, weakref.ref[Adjacency]] = {}


def _hold_unprepared(adjacency: Adjacency) -> None:
    hold_weakly(_unprepared, id(adjacency), adjacency)


_watch: Callable[[Adjacency], None] = _hold_unprepared


def prepare_all_with(prepare: Callable[[Adjacency], None]) -> None:
    """Calls `prepare` on every adjacency, present and future. The operators' tensors cannot be
    made on first use, since that may be inside torch.compile, which cannot call C."""
    global _watch
    _watch = prepare
    for reference in _unprepared.copy().values():
        if adjacency := reference():
            prepare(adjacency)
