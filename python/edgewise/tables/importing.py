"""An import from start to finish."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, get_args

from edgewise import _core
from edgewise.derived.undirected import add_reverses
from edgewise.errors import NotFoundError
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph, Path, from_parts, to_parts
from edgewise.graph import open as open_store
from edgewise.labels import CANDIDATES, FILLED
from edgewise.tables.budget import Budget, budget_of
from edgewise.tables.classes import finish_labels
from edgewise.tables.implied import check_one_type, end_types_in, is_undirected
from edgewise.tables.matrix_market import with_matrices_read
from edgewise.tables.messages import plain_errors
from edgewise.tables.names import place_of
from edgewise.tables.options import (
    EDGE_ROLES,
    NODE_ROLES,
    SHARED_ROLES,
    Fill,
    Options,
    UnknownNodes,
)
from edgewise.tables.plans import Plan, spellings_for
from edgewise.tables.roles import find_roles
from edgewise.tables.slips import check_ends, check_last_row, odd_ids, odd_labels
from edgewise.tables.sources import Opener, Table
from edgewise.tables.splitting import Splitter, TypeKey, type_column
from edgewise.tables.streams import Stream, is_path

_UNTYPED_NODES: TypeKey = ("",)
_UNTYPED_EDGES: TypeKey = ("", "", "")
_OPENED_AT_ONCE = 4
_FILL_NOTE = re.compile(r"node type '(.*?)', column '(.*)': filled ")  # of src/ingest/features.c


@dataclass
class Imported:
    graph: Graph
    plans: dict[TypeKey, Plan]
    notes: list[str]  # on whatever was filled, skipped, added or assumed


@dataclass
class Prepared:
    """What a caller has settled already."""

    plans: dict[TypeKey, Plan] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    gdata: dict[str, Any] = field(default_factory=dict)


def import_tables(
    nodes: Any,
    edges: Any,
    options: Options,
    store: Path | None = None,
    prepared: Prepared | None = None,
) -> Imported:
    """With a `store`, the graph is also saved there."""
    given = _sources_by_type(nodes, edges)
    if store is not None:
        _core.store_check_target(os.fsencode(store))
    any_files = any(is_path(source) for listed in given.values() for source in listed)
    with (
        plain_errors(),
        budget_of(options, store) as budget,
        closing(Opener(options, any_files, budget)) as opener,
        ThreadPoolExecutor(_OPENED_AT_ONCE) as background,
        opener.interrupted_on_error(),
    ):
        given = with_matrices_read(given, opener)
        job = _Import(given, options, opener, background, prepared or Prepared(), budget)
        node_keys: list[TypeKey] = [key for key in job.sources if len(key) == 1]
        edge_keys: list[TypeKey] = [key for key in job.sources if len(key) == 3]
        edges_add_nodes = options.unknown_nodes == "add" or any(
            (node_type,) not in node_keys for key in edge_keys for node_type in key[::2]
        )
        job.read(node_keys + edge_keys * edges_add_nodes)
        graph = job.finish_nodes()
        # The disk takes the nodes while the edges are being read.
        if store is not None:
            writer = background.submit(_core.store_begin, to_parts(graph), os.fsencode(store))
        job.read(edge_keys * (not edges_add_nodes))
        job.read_edges_by_their_ids(graph)
        relations = from_parts(_core.importer_finish(job.importer)).relations
        graph = Graph.assemble(graph.node_sets.values(), relations.values(), graph.gdata)
        if job.of_assumed_type:
            check_one_type(graph.relation(job.of_assumed_type), job.plans[job.of_assumed_type])
        if options.undirected or job.finds_undirected(graph):
            graph = add_reverses(graph, True, budget.spill if budget else None)
        if store is not None:
            _core.store_finish(writer.result(), to_parts(graph))
            graph = open_store(store) if budget else graph
    return Imported(graph, job.plans, job.notes)


class _Import:
    def __init__(
        self,
        given: dict[TypeKey, list[Any]],
        options: Options,
        opener: Opener,
        pool: Executor,
        prepared: Prepared,
        budget: Budget | None,
    ):
        self.budget = budget
        self.options = options
        self.opener = opener
        self.prepared = prepared
        self.notes = list(prepared.notes)
        self.importer = _core.importer_create(
            options.repeated_ids == "skip",
            get_args(UnknownNodes).index(options.unknown_nodes),
            get_args(Fill).index(options.fill),
            self.notes,
            budget.spill if budget else None,
        )
        self.firsts: dict[TypeKey, Table] = {}
        self.plans: dict[TypeKey, Plan] = {}
        self.splitter = Splitter(opener, options, self.notes)
        # Files open side by side and at once, so that a mistake in a role waits for no long read.
        # A user's streams take turns, as they may share a connection, and so do all under a limit.
        early = {key: listed for key, listed in given.items() if is_path(listed[0]) and not budget}
        files = {key: pool.submit(self._prepare, key, listed, 0) for key, listed in early.items()}
        for key, listed in given.items():
            listed[0] = files[key].result() if key in files else self._prepare(key, listed, 0)
        from_files = [given[key][0] for key in files]
        self.sources: dict[TypeKey, list[Any]] = {}
        self.edges_of_unknown_types: list[Stream] = []
        self.of_assumed_type: tuple[str, str, str] | None = None
        self._settle_types(given)
        firsts = {k: v[0] for k, v in self.sources.items() if v[0] in from_files}
        for key, first in zip(firsts, pool.map(opener.start, firsts.values()), strict=True):
            self._plan(key, first)

    def _prepare(self, key: TypeKey, listed: list[Any], number: int) -> Stream:
        name = f"the {'edge' if len(key) == 3 else 'node'} table"
        if key not in ((NODE_TYPE,), EDGE_TYPE, _UNTYPED_NODES, _UNTYPED_EDGES):
            name += f" {':'.join(key)}"
        if len(listed) > 1:
            name += f" {number + 1}"
        return self.opener.prepare(listed[number], name, len(key) == 3)

    def _settle_types(self, given: dict[TypeKey, list[Any]]) -> None:
        """Finds the types of the tables that came without, as far as that needs no ids."""

        def streams(key: TypeKey) -> list[Stream]:
            return [self._prepare(key, given[key], number) for number in range(len(given[key]))]

        splits_nodes, splits_edges = (
            _has_type_column(given.get(key), self.options, len(key) == 3)
            for key in (_UNTYPED_NODES, _UNTYPED_EDGES)
        )
        typed_edges = [key for key in given if len(key) == 3 and key != _UNTYPED_EDGES]
        for key, listed in given.items():
            found = {key: listed}
            if key == _UNTYPED_NODES:
                found = (
                    self.splitter.nodes(streams(key)) if splits_nodes else {(NODE_TYPE,): listed}
                )
            elif key == _UNTYPED_EDGES:
                ends = _sole_end_type([k[0] for k in self.sources if len(k) == 1], typed_edges)
                if ends is None:
                    found, self.edges_of_unknown_types = {}, streams(key)
                elif splits_edges:
                    found = self.splitter.edges(streams(key), ends)
                else:
                    implied = len(given) == 1 and end_types_in(listed[0].header, self.options)
                    src, dst = implied or (ends, ends)
                    found = {(src, EDGE_TYPE[1], dst): listed}
                    self.of_assumed_type = None if implied else (src, EDGE_TYPE[1], dst)
            for own, tables in found.items():
                self.sources.setdefault(own, []).extend(tables)

    def _plan(self, key: TypeKey, first: Table) -> None:
        self.firsts[key] = first
        planned = self.prepared.plans.get(key)
        self.plans[key] = planned or find_roles(first, self.options, len(key) == 3)
        if len(self.plans) == len(self.sources) and not self.edges_of_unknown_types:
            _check_names_were_found(self.plans, self.options)

    def read(self, keys: list[TypeKey]) -> None:
        for key in keys:
            listed = self.sources[key]
            for number in range(len(listed)):
                is_open = key in self.firsts and self.firsts[key].handle is not None
                table = (
                    self.firsts[key]
                    if is_open
                    else self.opener.start(self._prepare(key, listed, number), self.firsts.get(key))
                )
                if key not in self.plans:
                    self._plan(key, table)
                self._add(key, table)
            self.notes += [note for note in self.plans[key].notes if note not in self.notes]

    def _add(self, key: TypeKey, table: Table) -> None:
        uses = self.plans[key].uses_in(table, self.options)
        self.opener.respell(table, spellings_for(uses, table))
        self.notes += table.notes
        try:
            _core.importer_add(self.importer, table.handle, uses, *key)
        except (ValueError, NotFoundError) as error:
            table.close()
            message = self.splitter.with_source_rows(str(error))
            if key in self.prepared.plans:  # whose streams number their columns
                names = self.plans[key].columns
                message = re.sub(
                    r"column 'c(\d+)'", lambda n: f"column {names[int(n[1])]!r}", message, count=1
                )
            raise type(error)(message) from None
        table.close()

    def read_edges_by_their_ids(self, nodes: Graph) -> None:
        if streams := self.edges_of_unknown_types:
            found = self.splitter.edges(streams, nodes)
            self.sources |= found
            self.read(list(found))
            _check_names_were_found(self.plans, self.options)

    def finish_nodes(self) -> Graph:
        graph = from_parts(_core.importer_finish_nodes(self.importer))
        doubts = []
        for key in self.sources:
            if len(key) == 1:
                nodes, plan = graph.node_set(key[0]), self.plans[key]
                if self.budget and self.options.na_label == "missing":
                    self.budget.room(16 * nodes.num_nodes, "to renumber the labels")
                self.notes += finish_labels(nodes, plan, self.firsts[key].untyped, self.options)
                self.notes += odd_labels(nodes, plan)
                if self.firsts[key].untyped:
                    check_last_row(nodes, plan)
                doubts += [(key[0], name) for name in plan.candidates]
        for key, plan in self.plans.items() if self.options.unknown_nodes != "add" else ():
            if len(key) == 3 and self.firsts[key].untyped:
                check_ends(
                    [None if (n,) in self.sources else graph.node_set(n) for n in key[::2]], plan
                )
        for nodes in () if self.prepared.plans else graph.node_sets.values():  # slips of files
            self.notes += odd_ids(nodes, self._id_columns(nodes.node_type))
        if any(len(key) == 1 for key in self.sources):
            tableless = [name for name in graph.node_types if (name,) not in self.sources]
            self.notes += [
                f"node type {n!r} has no table, so edges gave its ids" for n in tableless
            ]
        graph.gdata.update(self.prepared.gdata)
        if doubts:
            graph.gdata[CANDIDATES] = doubts
        if filled := [note.groups() for note in map(_FILL_NOTE.match, self.notes) if note]:
            graph.gdata[FILLED] = filled
        return graph

    def finds_undirected(self, graph: Graph) -> bool:
        found = not self.prepared.plans and is_undirected(graph)
        self.notes += ["the edges have the Type Undirected, so they are stored both ways"] * found
        return found

    def _id_columns(self, node_type: str) -> list[str]:
        """The names of the columns that gave the type its ids."""
        own = (node_type,)
        plans = [p for k, p in self.plans.items() if k == own or own not in self.plans]
        return [name for plan in plans for name in plan.end_names]


def _sources_by_type(nodes: Any, edges: Any) -> dict[TypeKey, list[Any]]:
    def by_type(given: Any) -> Mapping[Any, Any]:
        return {} if given is None else given if isinstance(given, Mapping) else {None: given}

    sources: dict[TypeKey, Any] = {}
    for node_type, given in by_type(nodes).items():
        if node_type is not None and not (isinstance(node_type, str) and node_type):
            raise TypeError(f"a node type is a string, not {node_type!r}")
        sources[(node_type,) if node_type else _UNTYPED_NODES] = given
    for triple, given in by_type(edges).items():
        if triple is not None and not (
            isinstance(triple, tuple) and [type(name) for name in triple] == [str] * 3
        ):
            raise TypeError(
                f"an edge type is (source type, relation, destination type), not {triple!r}"
            )
        sources[triple or _UNTYPED_EDGES] = given
    listed = {k: list(v) if isinstance(v, list | tuple) else [v] for k, v in sources.items()}
    if not listed or not all(listed.values()):
        raise ValueError("there is no table to import")
    return listed


def _has_type_column(listed: list[Any] | None, options: Options, edges: bool) -> bool:
    """Going by the first of the tables that came without a type."""
    kind = "edge" if edges else "node"
    header, named = listed[0].header if listed else [], options.names(f"{kind}_type")
    # A stream that does not show its names is searched when it is read.
    found = bool(listed and named and not header) or any(
        place_of(name, header) is not None for name in named
    )
    if named and not found:
        raise NotFoundError(
            f"no {kind} table without a type of its own has the column {named[0]!r} that "
            f"--{kind}-type names"
        )
    return found or type_column(header, options, edges) is not None


def _sole_end_type(with_tables: list[str], typed_edges: Sequence[TypeKey]) -> str | None:
    """The node type at both ends of the edges that came without types, unless ids must show it."""
    if not with_tables or (typed_edges and NODE_TYPE in with_tables):
        return NODE_TYPE
    others = {*with_tables, *(name for key in typed_edges for name in key[::2])}
    return with_tables[0] if len(others) == 1 else None


def _check_names_were_found(plans: dict[TypeKey, Plan], options: Options) -> None:
    matched = set().union(*(plan.matched for plan in plans.values()))
    for role in (*NODE_ROLES, *EDGE_ROLES, *SHARED_ROLES):
        for name in options.names(role):
            if (role, name) not in matched:
                kind = "node " * (role in NODE_ROLES) + "edge " * (role in EDGE_ROLES)
                flag = role.replace("_", "-")
                raise NotFoundError(f"no {kind}table has the column {name!r} that --{flag} names")
