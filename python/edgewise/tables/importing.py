"""An import from start to finish."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from edgewise import _core
from edgewise.columns import Column, Kind
from edgewise.errors import NotFoundError
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph, from_parts
from edgewise.labels import CANDIDATES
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
from edgewise.tables.sources import open_table

TypeKey = tuple[str, ...]  # a node type alone, or a relation's triple

_NA_SPELLINGS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?")
_REMEDIES = {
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


def import_tables(nodes: Any, edges: Any, options: Options) -> Imported:
    sources = _sources_by_type(nodes, edges)
    notes: list[str] = []
    importer = _core.importer_create(
        options.repeated_ids == "skip",
        get_args(UnknownNodes).index(options.unknown_nodes),
        get_args(Fill).index(options.fill),
        notes,
    )
    with _plain_errors(), ExitStack() as everything:

        def start(key: TypeKey, number: int) -> tuple[ExitStack, Any]:
            name = f"the {'edge' if len(key) == 3 else 'node'} table"
            name += f" {':'.join(key)}" * (key not in ((NODE_TYPE,), EDGE_TYPE))
            name += f" {number + 1}" * (len(sources[key]) > 1)
            own = everything.enter_context(ExitStack())
            opening = open_table(sources[key][number], name, options, len(key) == 3)
            return own, own.enter_context(opening)

        # Every type's roles come first, so that a mistake in them does not wait for a long read.
        firsts = {key: start(key, 0) for key in sources}
        plans = {key: find_roles(firsts[key][1], options, len(key) == 3) for key in sources}
        _check_names_were_found(plans, options)
        for key, plan in plans.items():
            for number in range(len(sources[key])):
                resources, table = start(key, number) if number else firsts[key]
                notes += table.notes
                with resources:
                    _core.importer_add(importer, table.handle, plan.uses_in(table, options), *key)
            notes += plan.notes
        graph = from_parts(_core.importer_finish(importer))

    node_plans = {key[0]: plan for key, plan in plans.items() if len(key) == 1}
    for node_type, plan in node_plans.items():
        _finish_labels(graph.node_set(node_type), plan, firsts[node_type,][1].untyped, options)
    if doubts := [(key, name) for key, plan in node_plans.items() for name in plan.candidates]:
        graph.gdata[CANDIDATES] = doubts
    return Imported(graph.to_undirected() if options.undirected else graph, plans, notes)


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
            message = re.split(r"Possible (fixes|Solution)|\n\n|\nLINE ", message)[0]
            message = "; ".join(line[:200] for line in message.splitlines() if line.strip())
            message = message.replace("Invalid Input Error: ", "")
        for pattern, remedy in _REMEDIES.items():
            message += f"; {remedy}" * bool(re.search(pattern, message))
        raise ValueError(message) from None


def _finish_labels(nodes: NodeSet, plan: Plan, untyped: bool, options: Options) -> None:
    columns = nodes.data.raw
    for use in plan.uses:
        if use.role != Role.LABEL or columns[use.name].kind != Kind.CATEGORY:
            continue
        label = columns[use.name]
        markers = [name for name in label.names if name in _NA_SPELLINGS]
        if markers and options.na_label == "missing":
            kept = np.isin(label.names, markers, invert=True)
            codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[label.numpy()]
            _, classes = _core.encode_strings([name for name in label.names if name not in markers])
            columns[use.name] = Column(_core.as_array(codes), Kind.CATEGORY, classes)
        elif markers and options.na_label == "error" and untyped:
            raise ValueError(
                f"column {plan.columns[use.column]!r} of {plan.table} has the label "
                f"{markers[0]!r}: say --na-label missing or --na-label class"
            )
    if plan.label and plan.label not in (*columns, "x"):
        label = columns["y"]
        columns[plan.label] = Column(label.values, label.kind, label.strings)
