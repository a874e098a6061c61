"""A relation's edges as plain tensors, which is how the operators take them."""

from __future__ import annotations

import collections
import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import torch
from torch import Tensor

from edgewise import _core
from edgewise.adjacency import Adjacency, hold_weakly, prepare_all_with
from edgewise.arrays import unwrapped
from edgewise.devices import STREAMED, sent
from edgewise.graph import Graph
from edgewise.mirrors import mirror_of, mirrored
from edgewise.ops.bridge import Operator, adopt, is_eager, lend
from edgewise.parts import Relation

if TYPE_CHECKING:
    from edgewise._core import Handle

# The leading arguments of every operator: the fields of Edges.
SCHEMA = "Tensor offsets, Tensor indices, Tensor? edge_ids, SymInt columns, bool flipped"
NO_GRADIENTS = (None,) * 5


class Edges(NamedTuple):
    """A CSC. If `flipped`, it stands for the same edges pointing the other way."""

    offsets: Tensor
    indices: Tensor
    edge_ids: Tensor | None
    columns: int
    flipped: bool = False

    # Not properties, which PyTorch 2.7 cannot compile on a named tuple.
    def num_src(self) -> int:
        return self.offsets.shape[0] - 1 if self.flipped else self.columns

    def num_dst(self) -> int:
        return self.columns if self.flipped else self.offsets.shape[0] - 1

    def num_edges(self) -> int:
        return self.indices.shape[0]

    def flip(self) -> Edges:
        return Edges(self.offsets, self.indices, self.edge_ids, self.columns, not self.flipped)

    def prefix(self, num_src: int, num_dst: int, num_edges: int) -> Edges:
        """The block of a hop-ordered batch that one layer reads."""
        return Edges(self.offsets[: num_dst + 1], self.indices[:num_edges], None, num_src)

    def subset(self, ids: Tensor) -> Edges:
        """The edges with these ids, which become 0, 1, 2 and so on."""
        ids = on_cpu(torch.as_tensor(ids))
        for bad in ids[(ids < 0) | (ids >= self.num_edges())][:1].tolist():
            raise IndexError(f"there is no edge {bad} among {self.num_edges()}")
        return edges_of(_to_coo(*self)[:, ids], self.num_src(), self.num_dst())

    def in_degrees(self) -> Tensor:
        return self.degrees_of(None, with_loops=True)

    def degrees_of(self, nodes: Tensor | None, with_loops: bool) -> Tensor:
        """The in-degrees of some nodes, or of all, from counts that are made once for a graph."""
        degrees: Tensor = _degrees(*self, nodes, with_loops)
        return degrees

    def ends(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Each edge's source and destination, in edge-id order."""
        if device.type == "cpu":
            edge_index = _to_coo(*self)
        else:
            edge_index = remembered(self, ("ends", device), lambda: sent(_to_coo(*self), device))
        return edge_index[0], edge_index[1]

    def save_in(self, ctx: Any, *tensors: Tensor | None) -> None:
        ctx.save_for_backward(self.offsets, self.indices, self.edge_ids, *tensors)
        ctx.columns, ctx.flipped = self.columns, self.flipped

    @staticmethod
    def saved_in(ctx: Any) -> tuple[Any, ...]:
        """The edges and the other tensors that `save_in` was given."""
        offsets, indices, edge_ids, *tensors = ctx.saved_tensors
        return Edges(offsets, indices, edge_ids, ctx.columns, ctx.flipped), *tensors


# By where their arrays lie, so that an operator finds the checks and plans already made.
_known: dict[tuple[int, ...], weakref.ref[Adjacency]] = {}


def _address(offsets: Tensor, indices: Tensor, ids: Tensor | None, columns: int) -> tuple[int, ...]:
    ids_at = 0 if ids is None else ids.data_ptr()
    return offsets.data_ptr(), offsets.numel(), indices.data_ptr(), indices.numel(), ids_at, columns


def _find(address: tuple[int, ...]) -> Adjacency | None:
    reference = _known.get(address)
    return None if reference is None else reference()


def _tensors_of(adjacency: Adjacency) -> list[Any]:
    """Their checksums are verified when a kernel reads them."""
    arrays = adjacency.offsets, adjacency.indices, adjacency.edge_ids
    with torch.inference_mode(False):  # they may be saved for a backward pass later
        return [array and torch._C._from_dlpack(array.unchecked_dlpack()) for array in arrays]


def _prepare(adjacency: Adjacency) -> None:
    offsets, indices, edge_ids = _tensors_of(adjacency)
    adjacency.edges = Edges(offsets, indices, edge_ids, adjacency.num_src)
    address = _address(offsets, indices, edge_ids, adjacency.num_src)
    if twin := _find(address):
        adjacency.derived["twin"] = twin  # whose entry serves both, so it has to last
    else:
        hold_weakly(_known, address, adjacency)


prepare_all_with(_prepare)


def handle_of(
    offsets: Tensor, indices: Tensor, edge_ids: Tensor | None, columns: int, flipped: bool
) -> Handle:
    """The C adjacency of an operator's leading arguments."""
    if known := _find(_address(offsets, indices, edge_ids, columns)):
        handle = known.handle
    else:
        handle = _core.adjacency_from_csc(lend(offsets), lend(indices), lend(edge_ids), columns)
    return _core.adjacency_reversed(handle) if flipped else handle


_to_coo = Operator(
    f"to_coo({SCHEMA}) -> Tensor",
    lambda *edges: adopt(_core.adjacency_to_coo(handle_of(*edges))),
    lambda offsets, indices, *_: offsets.new_empty(2, indices.shape[0]),
)


def remembered[T](edges: Edges, key: Any, make: Callable[[], T]) -> T:
    """Something that depends on the edges alone, made once if they are a graph's."""
    known = None if torch.compiler.is_compiling() else _find(_address(*edges[:4]))
    if known is None:
        return make()
    memory, key = known.derived, (key, edges.flipped)
    if key not in memory:
        with torch.inference_mode(False):
            memory[key] = make()
    result: T = memory[key]
    return result


def remember(edges: Edges, key: Any, made: object) -> None:
    """Gives `remembered` its answer ahead of time."""
    if known := _find(_address(*edges[:4])):
        known.derived[key, edges.flipped] = made


def looped(edges: Edges) -> Edges | None:
    """A graph's edges with one loop for each node in place of its own, and with positions for
    ids. None unless they are a graph's, which keeps the result."""
    if torch.compiler.is_compiling() or _find(_address(*edges[:4])) is None:
        return None
    return looped_adjacency(edges).edges


def looped_adjacency(edges: Edges) -> Adjacency:
    return remembered(edges, "looped", lambda: Adjacency(_core.adjacency_looped(handle_of(*edges))))


def _degrees_kernel(*args: Any) -> Tensor:
    edges, (nodes, with_loops) = Edges(*args[:5]), args[5:]

    def count() -> Tensor:
        handle = handle_of(*edges)
        degrees = adopt(_core.adjacency_degrees(handle, False))
        return degrees if with_loops else degrees - adopt(_core.adjacency_count_loops(handle))

    degrees = remembered(edges, ("degrees", with_loops), count)
    return degrees.clone() if nodes is None else degrees[nodes]


def _degrees_fake(*args: Any) -> Tensor:
    edges, nodes = Edges(*args[:5]), args[5]
    return edges.offsets.new_empty(edges.num_dst() if nodes is None else nodes.shape)


_degrees = Operator(
    f"degrees({SCHEMA}, Tensor? nodes, bool with_loops) -> Tensor", _degrees_kernel, _degrees_fake
)

_read_back = Operator(
    "read_back(Tensor indices) -> Tensor",
    lambda indices: mirrored(indices).clone(),
    lambda indices: indices.new_empty(indices.shape, device="cpu"),
)


def on_cpu(indices: Tensor) -> Tensor:
    """To be read only. The host waits for a GPU at most once for each tensor."""
    if indices.device.type not in STREAMED:
        return indices.cpu()
    return mirrored(indices) if is_eager() else cast("Tensor", _read_back(indices))


# Layers are often handed the same edge_index or lengths again. Its content is the key: a tensor can
# change without its identity or version showing it.
_recent: collections.OrderedDict[tuple[Any, ...], tuple[Adjacency, object]] = (
    collections.OrderedDict()
)
_MOST_RECENT = 8


def made_from(given: Tensor, make: Callable[..., Adjacency], *counts: int) -> Edges:
    """`make(given on the CPU, *counts)`, or what it recently made of the same."""
    if given.device.type in STREAMED:
        known = mirror_of(given).adjacencies
        if counts not in known:
            known[counts] = make(mirrored(given), *counts)
        return known[counts].edges
    values = given.cpu()
    key = (_core.checksum(lend(values)), given.shape, given.dtype, make, *counts)
    if found := _recent.get(key):
        return found[0].edges
    adjacency = make(values, *counts)
    # The entry goes with the tensor, by a callback that runs no Python, as in hold_weakly.
    _recent[key] = adjacency, weakref.ref(given, functools.partial(_recent.pop, key))
    if len(_recent) > _MOST_RECENT:
        _recent.popitem(last=False)
    return adjacency.edges


def _adjacency_of(edge_index: Tensor, num_src: int, num_dst: int) -> Adjacency:
    return Adjacency.from_coo(edge_index[0], edge_index[1], num_src, num_dst)


def _from_coo_kernel(edge_index: Tensor, num_src: int, num_dst: int) -> tuple[Tensor, ...]:
    # Compiled code may overwrite an operator's results, so these cannot be the cached arrays.
    return tuple(_tensors_of(_adjacency_of(edge_index, num_src, num_dst)))


def _from_coo_fake(edge_index: Tensor, num_src: int, num_dst: int) -> tuple[Tensor, ...]:
    count = edge_index.shape[1]
    indices = edge_index.new_empty(count, dtype=torch.int32)
    return edge_index.new_empty(num_dst + 1, dtype=torch.int64), indices, torch.empty_like(indices)


_from_coo = Operator(
    "from_coo(Tensor edge_index, SymInt num_src, SymInt num_dst) -> (Tensor, Tensor, Tensor)",
    _from_coo_kernel,
    _from_coo_fake,
)


def edges_of(graph: Any, num_src: int | None = None, num_dst: int | None = None) -> Edges:
    """The edges of a graph, a relation or an `edge_index`, which alone needs the counts.
    One count stands for both, and with neither the highest index decides."""
    if isinstance(graph, Edges):
        return graph
    if isinstance(graph, Graph):
        return graph.relation().adjacency.edges
    if isinstance(graph, Relation):
        return graph.adjacency.edges
    if not isinstance(graph, Tensor):
        raise TypeError(
            f"expected a Graph, a relation or an edge_index, not {type(graph).__name__}"
        )
    graph = unwrapped(graph)
    if graph.layout != torch.strided:
        raise TypeError(
            "for a sparse matrix, pass ew.Graph(('csr', (indptr, indices))) or the like"
        )
    if graph.dim() != 2 or graph.shape[0] != 2 or graph.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            "expected an edge_index of int32 or int64 with shape (2, edges), "
            f"not {graph.dtype} with shape {tuple(graph.shape)}"
        )
    if num_src is None or num_dst is None:
        count = num_dst if num_src is None else num_src
        if count is None:
            count = int(on_cpu(graph).max()) + 1 if graph.numel() else 0
        num_src = num_dst = count
    if torch.compiler.is_compiling():
        offsets, indices, edge_ids = _from_coo(on_cpu(graph), num_src, num_dst)
        return Edges(offsets, indices, edge_ids, num_src)
    return made_from(graph, _adjacency_of, num_src, num_dst)
