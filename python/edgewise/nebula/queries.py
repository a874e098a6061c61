"""Reads through graphd: rows by id, and whole tables where storaged is out of reach."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator, Sequence

import pyarrow as pa

from edgewise.databases.source import EdgeTable, NodeTable
from edgewise.errors import DatabaseError
from edgewise.nebula import ngql
from edgewise.nebula.catalog import Catalog, edge_schema, node_schema, whole
from edgewise.nebula.graphd import Template

CELLS_PER_FETCH = 1 << 22
SOURCES_PER_GO = 8192
_NO_LIMIT = 1 << 60


def _yielded(table: NodeTable | EdgeTable, first: Sequence[str], columns: Sequence[str]) -> str:
    owner = ngql.name(table.name)
    terms = [*first, *(f"{owner}.{ngql.name(column)}" for column in columns)]
    return " YIELD " + ",".join(f"{term} AS c{place}" for place, term in enumerate(terms))


def _slices(values: pa.Array, size: int) -> Iterator[pa.Array]:
    return (values.slice(start, size) for start in range(0, len(values), size))


def fetch(
    catalog: Catalog, table: NodeTable, ids: pa.Array, columns: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    schema = node_schema(table, columns)
    if not len(ids):
        return
    # A vertex that has only other tags gives a row too, in which the properties are EMPTY.
    readable = (name for name, kind in table.properties.items() if kind is not None)
    asked = list(columns) or list(itertools.islice(readable, 1))
    terms, types = ["id(vertex)"], node_schema(table, asked).types
    if not asked:
        terms.append(f"{ngql.literals(pa.array([table.name]))[0]} IN tags(vertex)")
        types.append(pa.bool_())
    template = Template(f"FETCH PROP ON {ngql.name(table.name)} ", _yielded(table, terms, asked))
    vids = ngql.literals(catalog.space.possible(ids))
    for batch, has_empty in catalog.graphd.read_each(template, vids, types):
        if not asked:
            batch = batch.filter(batch.column(1))
        elif has_empty.any():
            batch = batch.filter(~has_empty)
        yield batch.select(range(len(schema))).rename_columns(schema.names)


def _match(catalog: Catalog, pattern: str) -> pa.Array:
    statement, schema = f"MATCH ({pattern}) RETURN id(v)", pa.schema({"": catalog.space.id_type})
    try:
        rows = catalog.graphd.read(statement, schema.types)
    except DatabaseError as error:
        if "need to specify a limit" not in str(error):  # as versions before 3.5 do
            raise
        rows = catalog.graphd.read(f"{statement} LIMIT {_NO_LIMIT}", schema.types)
    return whole(rows, schema).column(0)


def scan_nodes(
    catalog: Catalog, table: NodeTable, columns: Sequence[str], reason: str
) -> Iterator[pa.RecordBatch]:
    schema = node_schema(table, columns)
    if any(row["By Tag"] == table.name for row in catalog.graphd.ask("SHOW TAG INDEXES")):
        warnings.warn(
            f"reading through graphd ({reason}), which finds the vertices of {table.name} by its "
            "index: those older than the index are missed until REBUILD TAG INDEX has run",
            stacklevel=2,
        )
    ids = _match(catalog, f"v:{ngql.name(table.name)}")
    for some in _slices(ids, max(1, CELLS_PER_FETCH // len(schema))):
        if columns:
            yield from fetch(catalog, table, some, columns)
        else:
            yield pa.record_batch([some], schema=schema)


def scan_edges(
    catalog: Catalog, table: EdgeTable, columns: Sequence[str], reason: str
) -> Iterator[pa.RecordBatch]:
    schema = edge_schema(table, catalog.space.id_type, columns)
    warnings.warn(
        f"reading through graphd ({reason}), which finds edges from their sources: dangling edges "
        "whose source is gone are not counted, and storaged's max_edge_returned_per_vertex applies",
        stacklevel=2,
    )
    terms = _yielded(table, ["src(edge)", "dst(edge)", "rank(edge)"], columns)
    template = Template("GO FROM ", f" OVER {ngql.name(table.name)}{terms}")
    for sources in _slices(_match(catalog, "v"), SOURCES_PER_GO):
        for rows in catalog.graphd.read_each(template, ngql.literals(sources), schema.types):
            yield whole(rows, schema)
