"""What Edgewise asks of a database: its schema, scans, rows by id, and writes."""

from __future__ import annotations

import abc
import pathlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from edgewise.errors import NotFoundError

if TYPE_CHECKING:
    import pyarrow as pa

    from edgewise.databases.choosing import ColumnNames
    from edgewise.databases.remote import Deleted
    from edgewise.graph import Graph, Path
    from edgewise.parts import EdgeType
    from edgewise.tables.options import Names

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
    by_scheme: ClassVar[dict[str, type[Source]]] = {}

    def __init_subclass__(cls) -> None:
        if "scheme" in vars(cls):
            Source.by_scheme[cls.scheme] = cls

    # What each database provides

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

    def ask_for_secrets(self) -> None:  # noqa: B027
        """Prompts for whatever a connection will need, before other threads open any."""

    def close(self) -> None:  # noqa: B027
        """Ends this process's connections. A later call opens new ones."""

    # What is built on that

    def node_table(self, name: str | None = None) -> NodeTable:
        """The name may be left out if there is only one."""
        tables = self.schema().nodes
        own = [table for table in tables if not table.name.startswith(OWN_PREFIX)]
        found = own if name is None else [table for table in tables if table.name == name]
        if len(found) != 1:
            problem = "say which" if name is None else f"none is {name!r}"
            names = [table.name for table in own]
            raise NotFoundError(f"{self.address} has the node types {names}: {problem}")
        return found[0]

    def snapshot(
        self,
        path: Path,
        features: Literal["local", "remote"] = "local",
        *,
        nodes: Names = None,
        edges: Names = None,
        columns: ColumnNames = None,
        node_features: Names = None,
        cache_size: int | None = None,
        deleted: Deleted = "error",
        progress: bool = True,
        **options: Any,
    ) -> Graph:
        """Writes a store atomically, and opens it. One warning lists what was left out or filled.

        Args:
            features: "local" copies `x` into the store, and "remote" leaves it in the database.
            nodes, edges: The names of the node and edge types to read; by default all.
            columns: The properties to read, or a dict of them by type; by default all.
            node_features: The only columns of `x`: what `from_tables` calls `features`.
            cache_size, deleted: As for `edgewise.open`.
            progress: Shows it, on a terminal.
            options: Those of `from_tables`, such as `label`, `undirected` and `memory_limit`.
        """
        from edgewise.databases import remote
        from edgewise.databases.snapshot import take_snapshot
        from edgewise.progress import display
        from edgewise.stores.opening import open_one
        from edgewise.tables.options import Options

        if features not in ("local", "remote"):
            raise ValueError(
                f"features is 'local' or 'remote', not {features!r}; node_features names columns"
            )
        cache_size = remote.CACHE_SIZE if cache_size is None else cache_size
        remote.check_options(cache_size, deleted)
        rules, chosen = Options(features=node_features, **options), (nodes, edges, columns)
        self.ask_for_secrets()
        with display(progress) as shown:
            store, is_remote = pathlib.Path(path), features == "remote"
            notes = take_snapshot(self, store, is_remote, chosen, rules, shown).notes
        if notes:
            warnings.warn("\n".join(notes), stacklevel=2)
        return open_one(path, source=self, cache_size=cache_size, deleted=deleted)

    def write_back(self, ids: Any, values: Mapping[str, Any], node_type: str | None = None) -> int:
        """Writes a number, text or vector under each name for each of these ids, which are the
        database's own. Returns the count of nodes written, and warns of those that are gone."""
        from edgewise.databases.writing import to_batches

        if not values:
            raise ValueError("there are no values to write")
        table = self.node_table(node_type)
        batches = list(to_batches([([ids], values)], [table]))
        written = self.write_nodes(table, batches) if batches else 0
        if absent := len(ids) - written:
            warnings.warn(f"{table.name!r} has no node for {absent:,} of the ids", stacklevel=2)
        return written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Source {self.address}>"
