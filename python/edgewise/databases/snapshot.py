"""From a source to a store, through the importer."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from edgewise import _core
from edgewise.databases.choosing import ColumnNames, choose
from edgewise.databases.measuring import Measurer
from edgewise.databases.remote import RECORD
from edgewise.databases.source import EdgeTable, NodeTable, Schema, Source
from edgewise.databases.staging import Stage, Staged
from edgewise.drafts import workspace_beside
from edgewise.progress import Display
from edgewise.tables.budget import budget_of
from edgewise.tables.importing import Imported, Prepared, import_tables
from edgewise.tables.options import Names, Options
from edgewise.tables.plans import Plan
from edgewise.tables.roles import find_roles
from edgewise.tables.sources import Opener
from edgewise.tables.splitting import TypeKey
from edgewise.tables.sql import connect, plain_duckdb_errors
from edgewise.tables.streams import Stream
from edgewise.tables.surveys import Survey

_CHUNK_BYTES = 32 << 20
_ROLES_OF_KEYS = {"~id": "id", "~from": "src", "~to": "dst", "rank": "keep", "~rank": "keep"}
_FOR_FILES = (
    *("id", "src", "dst", "node_type", "edge_type", "delimiter", "quotes", "header", "skip_rows"),
    *("decimal", "encoding"),
)


def take_snapshot(
    source: Source,
    store: Path,
    remote: bool,
    chosen: tuple[Names, Names, ColumnNames],
    options: Options,
    display: Display,
) -> Imported:
    """`chosen` has the node types, the edge types and the columns."""
    for name in _FOR_FILES:
        if getattr(options, name) != getattr(Options, name):
            raise ValueError(f"--{name.replace('_', '-')} is for files, not for a database")
    if options.unknown_nodes == "add":
        raise ValueError("a snapshot adds no nodes: an edge to an unknown one is counted, and left")
    if remote and options.feature_dtype != "float32":
        raise ValueError("--feature-dtype is for stored features, and --remote stores none")
    _core.store_check_target(os.fsencode(store))
    with (
        source,
        workspace_beside(store) as workspace,
        plain_duckdb_errors(f"cannot write {store}"),
        budget_of(options, store) as budget,
        connect(workspace / "spill", budget) as database,
    ):
        job = _Snapshot(source, Stage(database, budget), remote, options, display)
        job.read(choose(source.schema(), *chosen, job.notes))
        display.stage("Building the store")
        nodes = {key[0]: stream for key, stream in job.streams.items() if len(key) == 1}
        edges = {key: stream for key, stream in job.streams.items() if len(key) == 3}
        gdata = {RECORD: job.records} if job.records else {}
        prepared = Prepared(job.stored_plans, job.notes, gdata)
        skipping = dataclasses.replace(options, unknown_nodes="skip")
        imported = import_tables(nodes, edges, skipping, store, prepared)
    return dataclasses.replace(imported, plans=job.plans)


class _Snapshot:
    def __init__(
        self, source: Source, stage: Stage, remote: bool, options: Options, shown: Display
    ):
        self._source, self._stage, self._remote = source, stage, remote
        self._options, self._display = options, shown
        self.streams: dict[TypeKey, Stream] = {}
        self.plans: dict[TypeKey, Plan] = {}
        self.stored_plans: dict[TypeKey, Plan] = {}  # without the features that stay behind
        self.notes: list[str] = []
        self.records: list[str] = []

    def read(self, schema: Schema) -> None:
        nodes = [self._read_nodes(table) for table in schema.nodes]
        for table in schema.edges:
            if table.ends is None:
                self._stage.list_owners(nodes)
            self._read_edges(table, schema.nodes)

    def _read_nodes(self, table: NodeTable) -> Staged:
        key, about = (table.name,), f"the node type {table.name!r}"
        scan = self._source.scan_nodes(table, list(table.properties))
        plan, chunks = self._planned(scan, {"~id": table.id_type}, table, about)
        self.plans[key] = self.stored_plans[key] = plan
        measurer = Measurer(table.name, plan, self._options.fill)
        if self._remote and measurer.places:
            self.stored_plans[key] = plan.without(measurer.places)
            chunks = self._measured(chunks, measurer, table.name)
        staged = self._stage.add(_with_ids(rows, about) for rows in chunks)
        self.streams[key] = self._stage.stream(staged, about, int(not self._source.scans_in_order))
        return staged

    def _measured(
        self, chunks: Iterable[pa.Table], measurer: Measurer, node_type: str
    ) -> Iterator[pa.Table]:
        for rows in chunks:
            measurer.add(rows)
            yield rows.select(sorted({*range(rows.num_columns)} - {*measurer.places}))
        self.records.append(measurer.description(self._source.address).record(node_type))
        rule = "the mean" if self._options.fill == "mean" else "0"
        self.notes += [
            f"node type '{node_type}', column '{name}': filled {count} missing or infinite "
            f"value{'s' * (count > 1)} with {rule}"
            for name, count in measurer.gaps().items()
        ]

    def _read_edges(self, table: EdgeTable, nodes: list[NodeTable]) -> None:
        about, id_types = f"the edge type {table.name!r}", {n.name: n.id_type for n in nodes}
        ends = table.ends or (nodes[0].name,) * 2
        keys = {"~from": id_types[ends[0]], "~to": id_types[ends[1]]}
        if table.ranked:
            keys["~rank" if "rank" in table.properties else "rank"] = pa.int64()
        scan = self._source.scan_edges(table, list(table.properties))
        plan, chunks = self._planned(scan, keys, table, about)
        staged = self._stage.add(chunks)
        found = {ends: (staged, "true")}
        if table.ends is None:
            self._report_dangling(staged, about)
            pairs = self._stage.by_end_types(staged)
            found = {(nodes[a].name, nodes[b].name): (own, where) for a, b, own, where in pairs}
        if not found:
            self.notes.append(f"{about} has no edge between the chosen node types")
        # Parallel edges without ranks differ only in their properties.
        sort_keys = 0 if self._source.scans_in_order else 3 if table.ranked else len(staged.columns)
        for (src, dst), (own, where) in found.items():
            key = src, table.name, dst
            self.plans[key] = self.stored_plans[key] = plan
            self.streams[key] = self._stage.stream(own, about, sort_keys, where)

    def _report_dangling(self, staged: Staged, about: str) -> None:
        count, example = self._stage.dangling(staged)
        if count:
            self.notes.append(
                f"{about}: left out {count:,} dangling edge{'s' * (count > 1)}, with an end that "
                f"no chosen node type has, such as {example[0]!r} -> {example[1]!r}"
            )

    def _planned(
        self,
        scan: Iterable[pa.RecordBatch],
        keys: dict[str, Any],
        table: NodeTable | EdgeTable,
        about: str,
    ) -> tuple[Plan, Iterator[pa.Table]]:
        """The roles that the first rows show, and all the rows."""
        schema = pa.schema([*keys.items(), *table.properties.items()])
        chunks = _in_chunks(self._display.count(scan, f"Reading {table.name}"), schema)
        first = next(chunks)
        given = {place: _ROLES_OF_KEYS[name] for place, name in enumerate(keys)}
        with closing(Opener(self._options, any_files=False)) as opener:
            head = opener.start(Stream(first, name=about, typed_headers=False))
            head.columns = list(map(_by_declared_type, head.columns, schema))
            for place, (column, field) in enumerate(zip(head.columns, schema, strict=True)):
                if pa.types.is_list(field.type) and not column.list_length:
                    given[place] = "ignore"
                    self.notes.append(
                        f"{about}: left out {field.name!r}, whose first lists are empty"
                    )
            plan = find_roles(head, self._options, isinstance(table, EdgeTable), given)
        return plan, itertools.chain([first], chunks)


def _with_ids(rows: pa.Table, about: str) -> pa.Table:
    """The importer would take a row with nothing in it for a blank line."""
    ids = rows.column(0)
    if ids.null_count or ("string" in str(ids.type) and pc.index(ids, "").as_py() >= 0):
        raise ValueError(f"{about} has a node whose id is empty: give it one, or remove it")
    return rows


def _by_declared_type(column: Survey, field: pa.Field) -> Survey:
    """No row need show the length of such a list."""
    if not pa.types.is_fixed_size_list(field.type):
        return column
    seen = column.seen._replace(lists=max(column.seen.lists, 1))
    return column._replace(list_length=field.type.list_size, seen=seen)


def _in_chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """At least one, and few, as each costs a query."""
    held, size = [schema.empty_table()], 0
    for batch in batches:
        held.append(pa.Table.from_arrays(batch.columns, schema=schema))
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.concat_tables(held).combine_chunks()
            held, size = held[:1], 0
    yield pa.concat_tables(held).combine_chunks()
