"""An import from start to finish."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from edgewise import _core
from edgewise.columns import Column, Kind
from edgewise.errors import NotFoundError
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph, Path, from_parts, to_parts
from edgewise.labels import CANDIDATES, FILLED, has_stray_minus_one, without_classes
from edgewise.parts import NodeSet
from edgewise.tables.options import (
    EDGE_ROLES,
    NODE_ROLES,
    SHARED_ROLES,
    Fill,
    Options,
    UnknownNodes,
)
from edgewise.tables.roles import Plan, Role, find_roles
from edgewise.tables.sources import Opener, Table, is_path

TypeKey = tuple[str, ...]  # a node type alone, or a relation's triple

_OPENED_AT_ONCE = 4
_SAMPLED_IDS = 1000  # at each end of a type
_FEW_WORDS = 4
_FILL_NOTE = re.compile(r"node type '(.*?)', column '(.*)': filled ")  # of src/ingest/features.c
_NA_SPELLINGS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?")
_REMEDIES = {
    r"state machine reached an invalid state": "check its quotes, and that all lines end alike",
    r"unterminated quote": "if its quotes are only text, say --no-quotes",
    r"Original Line:; Expected": "that line holds only spaces, so remove it",
    r"is repeated$": "--repeated-ids skip keeps the first row",
    r"is not among the ids of type '.*'$": "--unknown-nodes can skip such edges or add the nodes",
    r"which is not a number$": "correct it, or --keep or --ignore the column",
    r"which is not a time$": "give its --date-format, or --keep the column as text",
    r"which is not (true or false|train, val, test or empty)$": "correct it, or --keep the column",
}


@dataclass
class Imported:
    graph: Graph
    plans: dict[TypeKey, Plan]
    notes: list[str]  # on whatever was filled, skipped, added or assumed


def import_tables(nodes: Any, edges: Any, options: Options, store: Path | None = None) -> Imported:
    """With a `store`, the graph is also saved there."""
    sources = _sources_by_type(nodes, edges)
    if store is not None:
        _core.store_check_target(os.fsencode(store))
    node_keys: list[TypeKey] = [key for key in sources if len(key) == 1]
    edge_keys: list[TypeKey] = [key for key in sources if len(key) == 3]
    edges_add_nodes = options.unknown_nodes == "add" or any(
        (node_type,) not in sources for key in edge_keys for node_type in key[::2]
    )
    any_files = any(is_path(source) for listed in sources.values() for source in listed)
    with (
        _plain_errors(),
        closing(Opener(options, any_files)) as opener,
        ThreadPoolExecutor(_OPENED_AT_ONCE) as background,
        opener.interrupted_on_error(),
    ):
        job = _Import(sources, options, opener, background)
        job.read(node_keys + edge_keys * edges_add_nodes)
        graph = job.finish_nodes()
        # The disk takes the nodes while the edges are being read.
        if store is not None:
            writer = background.submit(_core.store_begin, to_parts(graph), os.fsencode(store))
        job.read(edge_keys * (not edges_add_nodes))
        relations = from_parts(_core.importer_finish(job.importer)).relations
        graph = Graph.assemble(graph.node_sets.values(), relations.values(), graph.gdata)
        if options.undirected:
            graph = graph.to_undirected()
        if store is not None:
            _core.store_finish(writer.result(), to_parts(graph))
    return Imported(graph, job.plans, job.notes)


class _Import:
    def __init__(
        self, sources: dict[TypeKey, list[Any]], options: Options, opener: Opener, pool: Executor
    ):
        self.sources = sources
        self.options = options
        self.opener = opener
        self.notes: list[str] = []
        self.importer = _core.importer_create(
            options.repeated_ids == "skip",
            get_args(UnknownNodes).index(options.unknown_nodes),
            get_args(Fill).index(options.fill),
            self.notes,
        )
        self.firsts: dict[TypeKey, Table] = {}
        self.plans: dict[TypeKey, Plan] = {}
        # Files open side by side and at once, so that a mistake in a role waits for no long read.
        # A user's streams take turns, as they may share a connection.
        files = {k: pool.submit(self._open, k, 0) for k in sources if is_path(sources[k][0])}
        for key, opening in files.items():
            self._plan(key, opening.result())

    def _plan(self, key: TypeKey, first: Table) -> None:
        self.firsts[key] = first
        self.plans[key] = find_roles(first, self.options, len(key) == 3)
        if len(self.plans) == len(self.sources):
            _check_names_were_found(self.plans, self.options)

    def _open(self, key: TypeKey, number: int) -> Table:
        name = f"the {'edge' if len(key) == 3 else 'node'} table"
        if key not in ((NODE_TYPE,), EDGE_TYPE):
            name += f" {':'.join(key)}"
        if len(self.sources[key]) > 1:
            name += f" {number + 1}"
        return self.opener.open(self.sources[key][number], name, len(key) == 3)

    def read(self, keys: list[TypeKey]) -> None:
        for key in keys:
            if key not in self.plans:
                self._plan(key, self._open(key, 0))
            plan = self.plans[key]
            for number in range(len(self.sources[key])):
                table = self._open(key, number) if number else self.firsts[key]
                self.notes += table.notes
                _core.importer_add(
                    self.importer, table.handle, plan.uses_in(table, self.options), *key
                )
                table.close()
            self.notes += plan.notes

    def finish_nodes(self) -> Graph:
        graph = from_parts(_core.importer_finish_nodes(self.importer))
        doubts = []
        for key, plan in self.plans.items():
            if len(key) == 1:
                nodes = graph.node_set(key[0])
                self.notes += _finish_labels(nodes, plan, self.firsts[key].untyped, self.options)
                self.notes += _suspicions(nodes, plan)
                doubts += [(key[0], name) for name in plan.candidates]
        for nodes in graph.node_sets.values():
            self.notes += _odd_ids(nodes, self._id_columns(nodes.node_type))
        if any(len(key) == 1 for key in self.sources):
            tableless = [name for name in graph.node_types if (name,) not in self.sources]
            self.notes += [
                f"node type {n!r} has no table, so edges gave its ids" for n in tableless
            ]
        if doubts:
            graph.gdata[CANDIDATES] = doubts
        if filled := [note.groups() for note in map(_FILL_NOTE.match, self.notes) if note]:
            graph.gdata[FILLED] = filled
        return graph

    def _id_columns(self, node_type: str) -> list[str]:
        """The names of the columns that gave the type its ids."""
        own = (node_type,)
        plans = [p for k, p in self.plans.items() if k == own or own not in self.plans]
        return [p.columns[u.column] for p in plans for u in p.uses if u.role <= Role.DESTINATION]


def _sources_by_type(nodes: Any, edges: Any) -> dict[TypeKey, list[Any]]:
    def by_type(given: Any, default: Any) -> Mapping[Any, Any]:
        return {} if given is None else given if isinstance(given, Mapping) else {default: given}

    sources: dict[TypeKey, Any] = {}
    for node_type, given in by_type(nodes, NODE_TYPE).items():
        if not isinstance(node_type, str):
            raise TypeError(f"a node type is a string, not {node_type!r}")
        sources[node_type,] = given
    node_types = [name for (name,) in sources] or [NODE_TYPE]
    if len(node_types) > 1 and edges is not None and not isinstance(edges, Mapping):
        raise ValueError(f"with the node types {node_types}, edges need their types too")
    for triple, given in by_type(edges, (node_types[0], EDGE_TYPE[1], node_types[0])).items():
        if not (isinstance(triple, tuple) and [type(name) for name in triple] == [str] * 3):
            raise TypeError(
                f"an edge type is (source type, relation, destination type), not {triple!r}"
            )
        sources[triple] = given
    listed = {k: list(v) if isinstance(v, list | tuple) else [v] for k, v in sources.items()}
    if not listed or not all(listed.values()):
        raise ValueError("there is no table to import")
    return listed


def _check_names_were_found(plans: dict[TypeKey, Plan], options: Options) -> None:
    matched = set().union(*(plan.matched for plan in plans.values()))
    for role in (*NODE_ROLES, *EDGE_ROLES, *SHARED_ROLES):
        for name in options.names(role):
            if (role, name) not in matched:
                kind = "node " * (role in NODE_ROLES) + "edge " * (role in EDGE_ROLES)
                flag = role.replace("_", "-")
                raise NotFoundError(f"no {kind}table has the column {name!r} that --{flag} names")


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Adds the option that would help, and keeps the cause alone of DuckDB's long reports."""
    try:
        yield
    except (ValueError, NotFoundError) as error:
        if type(error) not in (ValueError, NotFoundError):
            raise
        message = str(error)
        if message.startswith("cannot read"):
            if re.search(r"KeyboardInterrupt|INTERRUPT Error|Query interrupted", message):
                raise KeyboardInterrupt from None
            message = re.split(r"Possible (fixes|Solution)|\nLINE |\n\s*file = ", message)[0]
            lines = [line.strip()[:200] for line in message.splitlines() if line.strip()]
            message = "; ".join(lines[:2] + lines[2:][-2:])
            message = message.replace("Invalid Input Error: ", "")
        for pattern, remedy in _REMEDIES.items():
            message += f"; {remedy}" * bool(re.search(pattern, message))
        raise ValueError(message) from None


def _finish_labels(nodes: NodeSet, plan: Plan, untyped: bool, options: Options) -> list[str]:
    """Returns its notes."""
    notes = []
    columns = nodes.data.raw
    for use in plan.uses:
        if use.role != Role.LABEL or columns[use.name].kind != Kind.CATEGORY:
            continue
        label = columns[use.name]
        markers = [name for name in label.names if name in _NA_SPELLINGS]
        signs = label.names == ["-1", "0", "1"]
        minus_one = ["-1"] * (signs or has_stray_minus_one(label.names))
        has = f"column {plan.columns[use.column]!r} of {plan.table} has the label"
        if options.na_label == "missing":
            columns[use.name] = without_classes(label, markers + minus_one)
        elif options.na_label == "error" and signs:
            notes.append(
                f"{has} '-1', read as a class; if it means unlabelled, say --na-label missing"
            )
        elif options.na_label == "error" and (doubtful := markers * untyped + minus_one):
            raise ValueError(f"{has} {doubtful[0]!r}: say --na-label missing or --na-label class")
    if plan.label and plan.label not in (*columns, "x"):
        label = columns["y"]
        columns[plan.label] = Column(label.values, label.kind, label.strings)
    return notes


def _suspicions(nodes: NodeSet, plan: Plan) -> Iterator[str]:
    """What is imported as it stands, but is more often a slip of the spreadsheet."""
    classes: dict[str, str] = {}
    for name in nodes.data.raw["y"].names if plan.label else ():
        twin = classes.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        if twin != name:
            yield f"{plan.table}: the labels {twin!r} and {name!r} are different classes"
    if nodes.num_nodes and nodes.ids.are_text:
        last = nodes.ids.id_of(nodes.num_nodes - 1).item()
        if last.casefold() in ("total", "totals", "grand total", "sum"):
            yield f"{plan.table}: the last row, {last!r}, is a node; remove it if it is a sum"


def _odd_ids(nodes: NodeSet, headers: list[str]) -> Iterator[str]:
    """Ids that a row of units, a second header, a closing comment or a float column has left."""
    if not nodes.ids.are_text:
        return
    about = f"node type {nodes.node_type!r}"
    first = np.arange(min(nodes.num_nodes, _SAMPLED_IDS))
    sample = nodes.ids.id_of(np.union1d(first, nodes.num_nodes - 1 - first)).tolist()
    words = [id for id in sample if not re.fullmatch(r"-?\d+", id)]
    if whole := next((id for id in words if re.fullmatch(r"-?\d+\.0", id)), None):
        yield f"{about}: ids such as {whole!r} are text, and not the id {whole[:-2]}"
    elif repeated := [name for name in headers if nodes.ids.find(name) >= 0]:
        yield f"{about} has the id {repeated[0]!r}; remove its row if that repeats the header"
    elif 0 < len(words) <= min(_FEW_WORDS, len(sample) - len(words)):
        yield (
            f"{about} has the id {words[0]!r} among numbers; "
            "remove its row if that holds units or a comment"
        )
