"""The extension module, built from python/binding. It is private: use the package around it."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

VERSION: str

class Array:
    """A dense C array. Exporting it checks a stored array's checksum, once."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def nbytes(self) -> int: ...
    def dlpack(self) -> Any: ...
    def unchecked_dlpack(self) -> Any: ...
    def reinterpret(self, dtype: str, shape: tuple[int, ...], /) -> Array:
        """The leading bytes, seen with another type and shape."""
    def __buffer__(self, flags: int, /) -> memoryview: ...

# An Array, a DLPack capsule or an object with the buffer protocol; contiguous.
type ArrayLike = Any
type Handle = Any
type Strings = tuple[Array, Array]  # offsets, bytes

# The structs of include/edgewise/graph.h, field by field.
type DictionaryParts = tuple[Array | None, Strings | None, Array, bool, int]
type ColumnParts = tuple[str, int, ArrayLike, Strings | None]
type Origin = tuple[Array, list[int] | None, Any] | None  # then trees, or drawn_from
type NodeSetParts = tuple[str, int, DictionaryParts | None, list[ColumnParts], Origin]
type RelationParts = tuple[int, str, int, int, Handle, list[ColumnParts], Origin]
type GraphParts = tuple[list[NodeSetParts], list[RelationParts], list[ColumnParts]]

# module.c
def configure(
    thread_count: Callable[[], int], make_exception: Callable[[int, int, bytes], Exception], /
) -> None: ...
def get_num_threads() -> int: ...
def set_thread_team(address: int, /) -> None: ...
def work_alone() -> None:
    """From now on, this thread's calls use no other."""

def trim_memory() -> None: ...

# array.c
def as_array(values: ArrayLike, /) -> Array: ...
def empty(nbytes: int, /) -> Array: ...
def checksum(values: ArrayLike, /) -> int: ...

# strings.c
def decode_strings(strings: Strings | None, codes: ArrayLike = None, /) -> list[Any]:
    """The strings at the codes, with None for -1; without codes, all of them."""

def encode_strings(texts: list[Any], /) -> tuple[Array, Strings]:
    """The inverse of decode_strings: codes and strings."""

# adjacency.c
def adjacency_from_coo(src: ArrayLike, dst: ArrayLike, num_src: int, num_dst: int, /) -> Handle: ...
def adjacency_from_csc(
    offsets: ArrayLike, indices: ArrayLike, edge_ids: ArrayLike, num_src: int, /
) -> Handle: ...
def adjacency_csc(adjacency: Handle, /) -> tuple[Array, Array, Array | None, int]: ...
def adjacency_check(adjacency: Handle, /) -> None: ...
def adjacency_reversed(adjacency: Handle, /) -> Handle: ...
def adjacency_looped(adjacency: Handle, /) -> Handle: ...
def adjacency_to_coo(adjacency: Handle, /) -> Array: ...
def adjacency_change_loops(adjacency: Handle, drop: bool, add: bool, /) -> Handle: ...
def adjacency_count_loops(adjacency: Handle, /) -> Array: ...
def adjacency_degrees(adjacency: Handle, outgoing: bool, /) -> Array: ...

# order.c
type OrderParts = tuple[Handle, Array | None, Array | None]

def edge_order(
    adjacency: Handle, weights: ArrayLike, edge_times: ArrayLike, source_times: ArrayLike, /
) -> OrderParts: ...
def find_edges(adjacency: Handle, src: ArrayLike, dst: ArrayLike, /) -> Array: ...

# queries.c
def parse_records(
    text: ArrayLike,
    kinds: ArrayLike,
    num_columns: int,
    delimiters: str,
    first_line: int,
    skip_bad_lines: bool,
    /,
) -> tuple[Array, Array, Strings, int]: ...
def query_neighbors(
    order: OrderParts | None,
    nodes: ArrayLike,
    choice: int,
    padding: int,
    count: int,
    key: int,
    remote: Any = None,
    /,
) -> tuple[Array, Array, Array]: ...
def gather_or(table: ArrayLike, rows: ArrayLike, limit: int, missing: ArrayLike, /) -> Array:
    """Rows that are negative or not below the limit are filled with `missing`."""

# batch.c
type ScalingParts = tuple[ArrayLike, ArrayLike, ArrayLike]
type FieldParts = tuple[int, int, ColumnParts] | tuple[int, int, ColumnParts, ScalingParts]

def gather(table: ArrayLike, rows: ArrayLike, /) -> Array: ...
def gather_scaled(table: ArrayLike, rows: ArrayLike, scaling: ScalingParts, /) -> Array: ...
def fetch_rows(table: ArrayLike, rows: ArrayLike, /) -> None: ...
def fits_in_memory(size: int, /) -> bool: ...
def gather_edge_ids(adjacency: Handle, positions: ArrayLike, /) -> Array: ...
def sample(
    sampler: Handle, seeds: ArrayLike, seed: int, epoch: int, batch: int, /
) -> GraphParts: ...
def epoch_start(
    *,
    sampler: Handle,
    seeds: ArrayLike,
    batch_size: int,
    shuffle: bool,
    drop_last: bool,
    seed: int,
    epoch: int,
    first_batch: int,
    fields: list[FieldParts],
    cuts: ArrayLike = None,
    threads: int = 0,
    rank: int = 0,
    world_size: int = 1,
) -> Handle: ...
def epoch_add_field(epoch: Handle, field: FieldParts, /) -> None: ...
def epoch_next(epoch: Handle, /) -> GraphParts: ...

# neighbors.c
# graph, fan-outs, orders, subgraph type, replace, outgoing, disjoint, temporal, takes last,
# remote edges
type NeighborhoodParts = tuple[
    GraphParts, ArrayLike, list[OrderParts | None], int, bool, bool, bool, bool, bool, Any
]

def neighbor_sampler(neighborhood: NeighborhoodParts, seed_type: int, /) -> Handle: ...
def link_sampler(
    neighborhood: NeighborhoodParts,
    src_type: int,
    dst_type: int,
    hides: ArrayLike,
    negatives: int,
    amount: float,
    true_edges: list[Handle],
    src_times: ArrayLike,
    dst_times: ArrayLike,
    /,
) -> Handle: ...

# remote.c
# fan-out, replace, takes first, takes last, hidden pairs, what they hide
type PickRule = tuple[int, bool, bool, bool, ArrayLike, int]
# relation, unordered, rule, nodes, streams, deadlines
type PickRequest = tuple[int, bool, PickRule, Array, Array, Array | None]
type Spread = tuple[ArrayLike, ArrayLike]  # addresses, bounds

def pick(
    order: OrderParts,
    rows: ArrayLike,
    rule: PickRule,
    nodes: ArrayLike,
    streams: ArrayLike,
    deadlines: ArrayLike,
    /,
) -> tuple[Array, Array, Array]: ...
def route_rows(spread: Spread, rows: ArrayLike, /) -> tuple[Array, Array, Array]: ...
def merge_rows(
    pieces: list[ArrayLike], places: ArrayLike, counts: ArrayLike = None, /
) -> Array: ...
def shard_edges(adjacency: Handle, key: int, spread: Spread, shard: int, /) -> Array: ...

# subgraphs.c
def induced_sampler(graph: GraphParts, /) -> Handle: ...
def simple_graph(graph: GraphParts, /) -> tuple[Array, Array, Array]: ...
def cluster_sampler(graph: GraphParts, parts: ArrayLike, num_parts: int, /) -> Handle: ...
def saint_sampler(graph: GraphParts, kind: int, draws: int, walk_length: int, /) -> Handle: ...
def saint_norms(sampler: Handle, coverage: int, /) -> GraphParts: ...

# sets.c
def set_join(items: list[GraphParts], first: int, folder: bytes = ..., /) -> GraphParts: ...
def set_select(graphs: GraphParts, indices: ArrayLike, folder: bytes = ..., /) -> GraphParts: ...
def set_count(graphs: GraphParts, /) -> int: ...
def set_membership(bounds: ArrayLike, /) -> Array: ...
def set_sampler(graphs: GraphParts, /) -> Handle: ...
def epoch_order(count: int, shuffle: bool, seed: int, epoch: int, /) -> Array: ...
def epoch_cut(order: ArrayLike, costs: ArrayLike, limits: ArrayLike, /) -> Array: ...

# walks.c
def random_walks(
    graph: GraphParts,
    starts: ArrayLike,
    path: list[tuple[int, OrderParts | None]],
    steps: int,
    p: float,
    q: float,
    seed: int,
    with_edges: bool,
    /,
) -> tuple[Array, Array | None]: ...

# kernels.c
def get_instruction_set() -> str: ...
def set_instruction_set(name: str, /) -> None: ...
def gspmm(
    adjacency: Handle, op: int, reduction: int, lhs: ArrayLike, rhs: ArrayLike, winners: bool, /
) -> tuple[Array, Array | None]: ...
def winner_gradients(
    adjacency: Handle,
    op: int,
    lhs: ArrayLike,
    rhs: ArrayLike,
    winners: ArrayLike,
    grad: ArrayLike,
    of_lhs: bool,
    of_rhs: bool,
    /,
) -> tuple[Array | None, Array | None]: ...
def gsddmm(
    adjacency: Handle, op: int, lhs: ArrayLike, lhs_target: int, rhs: ArrayLike, rhs_target: int, /
) -> Array: ...
def edge_softmax(adjacency: Handle, values: ArrayLike, grad: ArrayLike = None, /) -> Array:
    """The softmax of scores; or from a softmax and its gradient, the scores' gradient."""

# values, left, right, weights, dropout key, kind, factor, self-loops, dropout
type AttentionParts = tuple[
    ArrayLike, ArrayLike, ArrayLike, ArrayLike, int, int, float, bool, float
]

def attention_forward(adjacency: Handle, attention: AttentionParts, /) -> tuple[Array, Array]: ...
def attention_backward(
    adjacency: Handle,
    attention: AttentionParts,
    out: ArrayLike,
    log_sums: ArrayLike,
    grad: ArrayLike,
    /,
) -> tuple[Array, Array, Array, Array | None]: ...
def sage_forward(
    adjacency: Handle,
    reduction: int,
    sources: ArrayLike,
    roots: ArrayLike,
    rows: ArrayLike,
    edge_weights: ArrayLike,
    own_weights: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike,
    relu: bool,
    dropout: float,
    dropout_key: int,
    keep_inputs: bool,
    scaling: ArrayLike = None,
    /,
) -> tuple[Array, Array | None]: ...
def keep_best(
    scores: ArrayLike, first_column: int, best: ArrayLike, columns: ArrayLike, /
) -> None: ...
def linear_backward(
    grad_out: ArrayLike,
    relu_out: ArrayLike,
    scale: float,
    inputs: ArrayLike,
    weight: ArrayLike,
    of_inputs: bool,
    /,
) -> tuple[Array, Array, Array | None]: ...

# graph.c
def store_open(path: bytes, /) -> GraphParts: ...
def store_save(graph: GraphParts, path: bytes, /) -> None: ...
def store_verify(path: bytes, /) -> None: ...
def store_check_target(path: bytes, /) -> None: ...

# dictionary.c
def dictionary_create(numbers: ArrayLike, texts: Strings | None, /) -> DictionaryParts: ...
def dictionary_find(
    ids: DictionaryParts | None, count: int, numbers: ArrayLike, texts: Strings | None, /
) -> Array: ...

# ingest.c
def table_open(
    stream: Any,
    name: bytes,
    expected_rows: int,
    trim: bool,
    date_format: str | None,
    survey_by_rows: bool = ...,
    survey_only: bool = ...,
    /,
) -> Handle: ...
def table_survey(table: Handle, /) -> list[tuple[str, bool, bool, bool, list[int], int, str]]: ...
def table_to_matrix(table: Handle, uses: tuple[Any, ...], /) -> tuple[Array, bool]: ...
def limit_room(limit: int, wanted: int, /) -> int: ...

type Spill = tuple[bytes, int, int] | None

def importer_create(
    skip_repeated: bool, unknown: int, fill: int, notes: list[str], spill: Spill, /
) -> Handle: ...
def importer_add(importer: Handle, table: Handle, uses: tuple[Any, ...], /, *type: str) -> None:
    """Adds nodes if `type` is one name, and edges if it is three."""

def importer_finish(importer: Handle, /) -> GraphParts: ...
def importer_finish_nodes(importer: Handle, /) -> GraphParts: ...
def store_begin(nodes: GraphParts, path: bytes, /) -> Handle: ...
def store_finish(writer: Handle, graph: GraphParts, /) -> None:
    """Uses up the adjacencies that were spilled."""

def column_to_label(column: ColumnParts, /) -> tuple[Array, int, Strings | None]: ...
def graph_make_undirected(graph: GraphParts, drop_columns: bool, spill: Spill, /) -> GraphParts: ...

# nebula.c
def nebula_decode(
    message: ArrayLike, from_storaged: bool, types: bytes, /
) -> tuple[int, int, tuple[Handle, Handle, Array] | None]:
    """The fields of `ew_nebula_reply`, with the schema and rows as Arrow's capsules."""

# A GPU, its stream, and what makes a tensor there from the name of a type and a shape.
type Allocate = Callable[[str, tuple[int, ...]], Tensor]
type Queue = tuple[Handle, int, Allocate]
type Packed = tuple[tuple[int, ...], ArrayLike]  # an ew_cuda_adjacency's counts and bytes
type Message = tuple[Any, ...]  # the fields of an ew_cuda_message

def cuda_open(driver: bytes, compiler: bytes, cache_folder: bytes, device: int, /) -> Handle: ...
def cuda_pack(
    adjacencies: list[tuple[Handle, bool]], by_community: bool, allocate: Allocate, /
) -> tuple[list[tuple[int, ...]], Tensor]:
    """Each is reversed first if its flag is set. Gives their counts, and the bytes of them all."""

def cuda_gspmm(
    queue: Queue, adjacency: Packed, message: Message, reduction: int, winners: bool, /
) -> tuple[Tensor, Tensor | None]: ...
def cuda_sage_inputs(
    queue: Queue, adjacency: Packed, table: ArrayLike, rows: ArrayLike, reduction: int, /
) -> Tensor: ...
def cuda_sage_gradient(
    queue: Queue, adjacency: Packed, reversed: Packed, grad: ArrayLike, reduction: int, /
) -> Tensor: ...
def cuda_gsddmm(
    queue: Queue, adjacency: Packed, message: Message, lhs_target: int, rhs_target: int, /
) -> Tensor: ...
def cuda_edge_softmax(
    queue: Queue, adjacency: Packed, values: ArrayLike, probabilities: ArrayLike, /
) -> Tensor: ...
def cuda_attention_forward(
    queue: Queue, adjacency: Packed, attention: AttentionParts, /
) -> tuple[Tensor, Tensor]: ...
def cuda_attention_backward(
    queue: Queue,
    adjacency: Packed,
    reversed: Packed,
    attention: AttentionParts,
    out: ArrayLike,
    log_sums: ArrayLike,
    grad: ArrayLike,
    /,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]: ...
