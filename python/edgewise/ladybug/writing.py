"""Results into a Ladybug database, inside the caller's transaction.

Nothing here uses the faster COPY, whose rows Ladybug does not log: a crash during the commit would
lose them, and keep the deletion of the old ones.
"""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from edgewise.databases.source import OWN_PREFIX
from edgewise.ladybug import cypher
from edgewise.ladybug.queries import Queries, Table
from edgewise.parts import EdgeType


def write_nodes(queries: Queries, node_type: str, batches: Iterable[pa.RecordBatch]) -> int:
    written = 0
    for batch in batches:
        rows = _with_known_ids(queries, pa.table(batch), [queries.table(node_type)])
        written += len(rows)
        for place, field in list(enumerate(rows.schema))[1:] if len(rows) else ():
            write = _write_vectors if pa.types.is_fixed_size_list(field.type) else _write_values
            nodes = queries.table(node_type)  # with the properties that were just added
            write(queries, nodes, field, pa.table({"c0": rows[0], "c1": rows[place]}))
    return written


def _write_values(queries: Queries, nodes: Table, field: pa.Field, rows: pa.Table) -> None:
    name, type = OWN_PREFIX + field.name, cypher.declared_type(field)
    _check_type(nodes, name, type)
    queries.run(
        f"ALTER TABLE {cypher.name(nodes.name)} ADD IF NOT EXISTS {cypher.name(name)} {type}"
    )
    match = f"MATCH {nodes.pattern('n', 'c0')}"
    queries.run(f"LOAD FROM $rows {match} SET n.{cypher.name(name)} = c1", rows=rows)


def _write_vectors(queries: Queries, nodes: Table, field: pa.Field, rows: pa.Table) -> None:
    """In a table of their own: Ladybug takes minutes to commit lists that were set on old rows."""
    name, type = f"{OWN_PREFIX}{nodes.name}_{field.name}", cypher.declared_type(field)
    _check_case(name, queries.table_names("NODE"))
    columns = f"id {nodes.id_type} PRIMARY KEY, vector {type}"
    queries.run(f"CREATE NODE TABLE IF NOT EXISTS {cypher.name(name)}({columns})")
    vectors = queries.table(name)
    _check_type(vectors, "vector", type)
    queries.run(
        f"LOAD FROM $rows MATCH {vectors.pattern('n', 'c0')} DELETE n", rows=rows.select([0])
    )
    queries.run(f"LOAD FROM $rows CREATE (:{cypher.name(name)} {{id: c0, vector: c1}})", rows=rows)


def _check_case(name: str, known: Iterable[str]) -> None:
    for other in known:
        if other != name and other.encode().lower() == name.encode().lower():
            raise ValueError(f"{name!r} would overwrite {other!r}, as Ladybug's names ignore case")


def _check_type(table: Table, name: str, type: str) -> None:
    _check_case(name, table.types)
    if (held := table.types.get(name, type)) != type:
        raise ValueError(
            f"the property {name!r} of {table.name!r} holds {held}, not {type}: drop it, or write "
            "under another name"
        )


def write_edges(queries: Queries, edge_type: EdgeType, batches: Iterable[pa.RecordBatch]) -> int:
    ends, name = [queries.table(end) for end in edge_type[::2]], OWN_PREFIX + edge_type[1]
    _check_case(name, queries.table_names("REL"))
    queries.run(f"DROP TABLE IF EXISTS {cypher.name(name)}")
    written = 0
    for batch in batches:
        columns = [f"FROM {cypher.name(edge_type[0])} TO {cypher.name(edge_type[2])}"]
        columns += [f"{cypher.name(f.name)} {cypher.declared_type(f)}" for f in batch.schema][2:]
        queries.run(f"CREATE REL TABLE IF NOT EXISTS {cypher.name(name)}({', '.join(columns)})")
        if len(rows := _with_known_ids(queries, pa.table(batch), ends)):
            _create_edges(queries, name, ends, rows)
        written += len(rows)
    return written


def _create_edges(queries: Queries, name: str, ends: list[Table], rows: pa.Table) -> None:
    values = [f"{cypher.name(own)}: c{n}" for n, own in enumerate(rows.column_names)][2:]
    queries.run(
        f"LOAD FROM $rows MATCH {ends[0].pattern('a', 'c0')} MATCH {ends[1].pattern('b', 'c1')} "
        f"CREATE (a)-[:{cypher.name(name)} {{{', '.join(values)}}}]->(b)",
        rows=rows.rename_columns([f"c{n}" for n in range(rows.num_columns)]),
    )


def _with_known_ids(queries: Queries, rows: pa.Table, ends: list[Table]) -> pa.Table:
    for place, nodes in enumerate(ends):
        if len(rows):
            query = f"LOAD FROM $ids MATCH {nodes.pattern('n', 'c0')} RETURN c0"
            known = queries.rows(query, ids=pa.table({"c0": rows[place].unique()}))
            rows = rows.filter(pc.is_in(rows[place], known[0].combine_chunks()))
    return rows.combine_chunks()
