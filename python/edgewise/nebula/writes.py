"""Writes results into tags and edge types of Edgewise's own."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from edgewise.databases.source import OWN_PREFIX, NodeTable
from edgewise.errors import DatabaseError
from edgewise.nebula import failures, ngql, queries
from edgewise.nebula.catalog import Catalog
from edgewise.nebula.graphd import STATEMENTS, Template
from edgewise.parts import EdgeType

type Properties = dict[str, pa.Array]


def _properties(batch: pa.RecordBatch, first: int) -> Properties:
    """The columns from that one on. A property holds one number, so a list becomes several."""
    pairs = []
    for name, column in zip(batch.schema.names[first:], batch.columns[first:], strict=True):
        if pa.types.is_fixed_size_list(column.type):
            places = range(column.type.list_size)
            pairs += [(f"{name}_{place}", pc.list_element(column, place)) for place in places]
        else:
            pairs.append((name, column))
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"two columns would be written as {name!r}")
    return dict(pairs)


def _declare(properties: Properties) -> dict[str, str]:
    declared = {}
    for name, column in properties.items():
        if "." in name:
            raise ValueError(f"NebulaGraph allows no dot in a property's name, as in {name!r}")
        if (kind := ngql.stored_as(column.type)) is None:
            raise ValueError(f"NebulaGraph cannot hold the column {name!r}, of {column.type}")
        declared[name] = kind
    return declared


def _definitions(declared: dict[str, str]) -> str:
    return "(" + ", ".join(f"{ngql.name(name)} {kind}" for name, kind in declared.items()) + ")"


def _create(catalog: Catalog, kind: str, name: str, declared: dict[str, str]) -> None:
    """Waits first for graphd to forget a dropped table of that name, where rows would be lost."""
    graphd, vid = catalog.graphd, "0" if catalog.space.vid_bytes is None else '"0"'
    probe = f"GO FROM {vid} OVER {ngql.name(name)} YIELD rank(edge) AS r"
    if kind == "TAG":
        probe = f"FETCH PROP ON {ngql.name(name)} {vid} YIELD id(vertex) AS v"

    def expect_unknown() -> None:
        try:
            graphd.ask_once(probe)
        except failures.UnknownName:
            return
        if kind == "EDGE" or name not in catalog.names(kind):  # else another writer has made it
            raise failures.UnknownName(f"graphd still knows the dropped {kind.lower()} {name}")

    failures.Attempts(graphd.settings, expects_names=True).run(expect_unknown)
    graphd.ask(f"CREATE {kind} IF NOT EXISTS {ngql.name(name)}{_definitions(declared)}")


def _prepare_tag(catalog: Catalog, tag: str, wanted: dict[str, str]) -> bool:
    """Gives the tag these properties, and returns whether it has others."""
    if tag not in catalog.names("TAG"):
        _create(catalog, "TAG", tag, wanted)
    found = catalog.declared("TAG", tag)
    for name, kind in wanted.items():
        if found.get(name, kind) != kind:
            raise DatabaseError(
                f"the property {name!r} of the tag {tag} is {found[name]}, and {kind} is to be "
                "written: drop the property, or write under another name"
            )
    if missing := {name: kind for name, kind in wanted.items() if name not in found}:
        try:
            catalog.graphd.ask(f"ALTER TAG {ngql.name(tag)} ADD {_definitions(missing)}")
        except DatabaseError:
            # An attempt whose reply was lost may have added them.
            if not missing.items() <= catalog.declared("TAG", tag).items():
                raise
    return bool(found.keys() - wanted.keys())


def _exists(catalog: Catalog, table: NodeTable, ids: pa.Array) -> pa.Array:
    """A write would bring a deleted vertex back, so this is asked just before each."""
    ids = ids.cast(table.id_type)
    found = [batch.column(0) for batch in queries.fetch(catalog, table, pc.unique(ids), [])]
    return pc.is_in(ids, pa.chunked_array(found, table.id_type).combine_chunks())


def _insert(catalog: Catalog, into: str, keys: pa.Array, properties: Properties) -> None:
    cells = [ngql.literals(column) for column in properties.values()]
    rows = ngql.join(keys, ":(", ngql.join(*cells, separator=",") if cells else "", ")")
    catalog.graphd.write_each(Template(f"INSERT {into}({ngql.names(properties)}) VALUES "), rows)


def _upsert(catalog: Catalog, tag: str, vids: pa.Array, properties: Properties) -> None:
    changes = [ngql.join(f"{ngql.name(n)}=", ngql.literals(v)) for n, v in properties.items()]
    start = f"UPSERT VERTEX ON {ngql.name(tag)} "
    statements = ngql.join(start, vids, " SET ", ngql.join(*changes, separator=","))
    catalog.graphd.write_each(STATEMENTS, statements)


def write_nodes(catalog: Catalog, table: NodeTable, batches: Iterable[pa.RecordBatch]) -> int:
    tag, count, prepared, has_others = OWN_PREFIX + table.name, 0, None, False
    for batch in batches:
        if batch.schema != prepared:
            has_others = _prepare_tag(catalog, tag, _declare(_properties(batch, 1)))
            prepared = batch.schema
        batch = batch.filter(_exists(catalog, table, batch.column(0)))
        vids, properties = ngql.literals(batch.column(0).cast(table.id_type)), _properties(batch, 1)
        if not has_others:
            _insert(catalog, f"VERTEX {ngql.name(tag)}", vids, properties)
        elif properties:  # an INSERT would reset the others
            _upsert(catalog, tag, vids, properties)
        count += batch.num_rows
    return count


def write_edges(catalog: Catalog, edge_type: EdgeType, batches: Iterable[pa.RecordBatch]) -> int:
    source, relation, destination = edge_type
    name, ends, count = OWN_PREFIX + relation, [catalog.tag(source), catalog.tag(destination)], 0
    # The old edges stay if the new ones cannot be made or cannot be held.
    remaining = iter(batches)
    first = list(itertools.islice(remaining, 1))
    declared = _declare(_properties(first[0], 2)) if first else {}
    # Deleting would need a scan of every edge in the space, and graphd alone cannot find them all.
    catalog.graphd.ask(f"DROP EDGE IF EXISTS {ngql.name(name)}")
    _create(catalog, "EDGE", name, declared)
    for batch in itertools.chain(first, remaining):
        exist = [_exists(catalog, table, batch.column(end)) for end, table in enumerate(ends)]
        batch = batch.filter(pc.and_(*exist))
        vids = [ngql.literals(column.cast(catalog.space.id_type)) for column in batch.columns[:2]]
        keys = ngql.join(*vids, separator="->")
        _insert(catalog, f"EDGE {ngql.name(name)}", keys, _properties(batch, 2))
        count += batch.num_rows
    return count
