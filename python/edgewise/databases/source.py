"""What Edgewise asks of a database: its schema, scans, rows by id, and writes."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

if TYPE_CHECKING:
    import pyarrow as pa

    from edgewise.parts import EdgeType

# Whatever Edgewise writes is named so. No user's data is overwritten, then, and a later snapshot
# does not take predictions for features.
OWN_PREFIX = "edgewise_"


class NodeTable(NamedTuple):
    """A tag, label or table of nodes. A property that cannot be read has the type None."""

    name: str
    id_type: pa.DataType
    properties: dict[str, pa.DataType | None]  # in the schema's order, without the id


class EdgeTable(NamedTuple):
    """Edges of one name. If the database does not declare their `ends`, any node may be one."""

    name: str
    ends: tuple[str, str] | None
    properties: dict[str, pa.DataType | None]
    ranked: bool = False  # an int64 tells parallel edges apart


class Schema(NamedTuple):
    nodes: list[NodeTable]
    edges: list[EdgeTable]


class Source(abc.ABC):
    """A database. It connects on first use, in each process and thread, and can be pickled.

    Rows are Arrow record batches of the schema's types, whose columns are known by their place.
    A failed or partial read raises `DatabaseError`: it never passes for fewer rows.
    """

    scheme: ClassVar[str]  # what its addresses start with, before the colon
    scans_in_order: ClassVar[bool] = False  # the same on every run; otherwise snapshots sort
    ids_per_fetch = 8192
    fetches_at_once = 2

    @classmethod
    @abc.abstractmethod
    def from_address(cls, address: str) -> Self: ...

    @property
    @abc.abstractmethod
    def address(self) -> str:
        """What `from_address` takes. It is stored and shown, so it holds no secret."""

    @abc.abstractmethod
    def schema(self) -> Schema: ...

    @abc.abstractmethod
    def scan_nodes(self, table: NodeTable, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Each node once: its id, then these properties."""

    @abc.abstractmethod
    def scan_edges(self, table: EdgeTable, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Each edge once: the ids of its ends, its rank if it has one, then these properties."""

    @abc.abstractmethod
    def fetch(
        self, table: NodeTable, ids: pa.Array, columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        """As `scan_nodes`, for those of the distinct `ids` that the table has, in any order."""

    @abc.abstractmethod
    def write_nodes(self, table: NodeTable, batches: Iterable[pa.RecordBatch]) -> int:
        """Stores the columns that follow the id, under `OWN_PREFIX`, and changes nothing else.
        It creates no node, and returns how many of them it found."""

    @abc.abstractmethod
    def write_edges(self, edge_type: EdgeType, batches: Iterable[pa.RecordBatch]) -> int:
        """Replaces the edges named `OWN_PREFIX` + the relation's name with these: two ids, then
        properties. It leaves out those with an end that is gone, and returns how many it wrote."""

    def close(self) -> None:  # noqa: B027
        """Ends this process's connections. A later call opens new ones."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Source {self.address}>"
