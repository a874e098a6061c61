"""A NebulaGraph space as a source."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, Self

import pyarrow as pa

from edgewise.databases import source
from edgewise.databases.source import EdgeTable, NodeTable, Schema
from edgewise.errors import DatabaseError
from edgewise.nebula import layout, queries, storaged, writes
from edgewise.nebula.address import parse
from edgewise.nebula.catalog import Catalog, edge_schema, node_schema
from edgewise.nebula.graphd import Graphd
from edgewise.nebula.passwords import Password
from edgewise.parts import EdgeType


class Source(source.Source):
    """The space at `nebula://USER@HOST:PORT/SPACE`. Tags are node types.

    All but `password` can also be options of the address, which the arguments override.

    Args:
        password: Otherwise `NEBULA_PASSWORD`, or else it is asked for on a terminal.
        route: Where to scan. "auto" takes storaged if it can be reached, and otherwise graphd.
        meta: Where to dial metad, as "HOST:PORT". By default graphd is asked.
        translate: From the addresses that metad and storaged advertise to those that reach them.
        timeout: Seconds of silence after which a request has failed (60).
        retries: How often a request is repeated after failures that may pass (8).
        schema_wait: Seconds allowed for a change of schema to spread (60).
        tls_ca: The authority of graphd's certificate, which turns TLS on.
        tls_cert, tls_key: The client's own certificate, if graphd asks for one.
    """

    scheme = "nebula"

    def __init__(
        self,
        address: str,
        *,
        password: str | None = None,
        route: Literal["auto", "storaged", "graphd"] | None = None,
        meta: str | Sequence[str] | None = None,
        translate: Mapping[str, str] | None = None,
        timeout: float | None = None,
        retries: int | None = None,
        schema_wait: float | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        tls_cert: str | os.PathLike[str] | None = None,
        tls_key: str | os.PathLike[str] | None = None,
    ) -> None:
        network = {"route": route, "meta": meta, "translate": translate}
        patience = {"timeout": timeout, "retries": retries, "schema_wait": schema_wait}
        tls = {"tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
        self._settings = settings = parse(address, {**network, **patience, **tls})
        self._password = Password(f"{settings.user}@{settings.graphd}", password)
        self._catalog = Catalog(Graphd(settings, self._password))
        self._why_graphd = ""
        if settings.route == "graphd":
            self._why_graphd = "as asked"
        elif settings.route == "auto" and settings.tls_ca:
            self._why_graphd = "the client has no TLS for storaged"

    @classmethod
    def from_address(cls, address: str) -> Self:
        return cls(address)

    @property
    def address(self) -> str:
        return str(self._settings)

    def schema(self) -> Schema:
        return self._catalog.schema()

    def _scan_storaged(self, kind: str, name: str, schema: pa.Schema) -> storaged.Scan | None:
        if self._why_graphd:
            return None
        try:
            found = layout.find(self._catalog, kind, name)
        except layout.Unreachable as error:
            if self._settings.route == "storaged":
                advice = "set `translate` or `meta`, or use route=graphd"
                raise DatabaseError(f"{error}; {advice}") from None
            self._why_graphd = str(error)
            return None
        return storaged.Scan(self._settings, found, kind, schema)

    def scan_nodes(self, table: NodeTable, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        scan = self._scan_storaged("TAG", table.name, node_schema(table, columns))
        yield from scan or queries.scan_nodes(self._catalog, table, columns, self._why_graphd)

    def scan_edges(self, table: EdgeTable, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        schema = edge_schema(table, self._catalog.space.id_type, columns)
        scan = self._scan_storaged("EDGE", table.name, schema)
        yield from scan or queries.scan_edges(self._catalog, table, columns, self._why_graphd)

    def fetch(
        self, table: NodeTable, ids: pa.Array, columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        return queries.fetch(self._catalog, table, ids, columns)

    def write_nodes(self, table: NodeTable, batches: Iterable[pa.RecordBatch]) -> int:
        return writes.write_nodes(self._catalog, table, batches)

    def write_edges(self, edge_type: EdgeType, batches: Iterable[pa.RecordBatch]) -> int:
        return writes.write_edges(self._catalog, edge_type, batches)

    def ask_for_secrets(self) -> None:
        self._password.reveal()

    def close(self) -> None:
        self._catalog.graphd.logins.end()
