"""An Edgewise graph from Graph-Learn's files."""

from __future__ import annotations

import dataclasses
import enum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import to_array
from edgewise.columns import Column, Columns, Kind
from edgewise.graph import Graph
from edgewise.graphlearn.decoder import Decoder
from edgewise.graphlearn.files import Rows, read_rows
from edgewise.ids import Ids
from edgewise.parts import EdgeType, NodeSet, Relation, edge_columns, node_columns

LISTED = "listed"  # the column that is false for the nodes that only edges name, which come last
REVERSE = "_reverse"


class Mask(enum.Enum):
    NONE = 0
    TRAIN = 1
    TEST = 2
    VAL = 3


def mask_of(mask: Any) -> Mask:
    try:
        return Mask[mask.upper()] if isinstance(mask, str) else Mask(mask)
    except (KeyError, ValueError):
        raise ValueError(f"a mask is one of {[m.name for m in Mask]}, not {mask!r}") from None


def get_mask_type(raw_type: str, mask: Any = Mask.NONE) -> str:
    """The name of the table that holds a type's masked rows."""
    stars = "*" * mask_of(mask).value
    return f"MASK{stars}{raw_type}" if stars else raw_type


@dataclasses.dataclass
class Source:
    paths: list[Path]
    decoder: Decoder
    directed: bool = True


def build(nodes: dict[str, Source], edges: dict[EdgeType, Source]) -> Graph:
    listed = {name: _first_of_each(read_rows(s.paths, s.decoder, 1)) for name, s in nodes.items()}
    tables = {key: read_rows(source.paths, source.decoder, 2) for key, source in edges.items()}
    node_sets = {}
    for name in dict.fromkeys([*nodes, *(name for key in edges for name in key[::2])]):
        ends = [
            t.ids[:, side] for key, t in tables.items() for side in (0, 1) if key[2 * side] == name
        ]
        node_sets[name] = _node_set(name, listed.get(name), ends)
    relations = [
        relation
        for key, table in tables.items()
        for relation in _relations(key, table, edges[key].directed, node_sets)
    ]
    return Graph.assemble(node_sets.values(), relations, Columns("the graph", None))


def first_places(values: NDArray[Any]) -> NDArray[Any]:
    """Where each distinct value first occurs, in rising order."""
    return np.sort(np.unique(values, return_index=True)[1])


def _first_of_each(rows: Rows) -> Rows:
    kept = first_places(rows.ids[:, 0])
    return rows if len(kept) == len(rows.ids) else rows.take(kept)


def _node_set(name: str, rows: Rows | None, ends: list[NDArray[Any]]) -> NodeSet:
    own, columns = (np.empty(0, np.int64), {}) if rows is None else (rows.ids[:, 0], rows.columns)
    ids = Ids.of(name, own)
    others = np.concatenate([own[:0], *(named[ids.find(named) < 0] for named in ends)])
    if len(others):
        ids = Ids.of(name, np.concatenate([own, others[first_places(others)]]))
        columns = {key: _padded(key, column, ids.count) for key, column in columns.items()}
        columns[LISTED] = Column(to_array(np.arange(ids.count) < len(own)))
    data = node_columns(name, ids.count)
    data.update(columns)
    return NodeSet(ids, data)


def _padded(name: str, column: Column, count: int) -> Column:
    is_missing = name in ("y", "timestamp") or column.kind == Kind.TEXT
    filler = np.array(-1 if is_missing else 0, column.dtype)
    values = _core.gather_or(column.values, np.arange(count), count, filler)
    return column.holding(values)


def _relations(
    key: EdgeType, rows: Rows, directed: bool, node_sets: dict[str, NodeSet]
) -> list[Relation]:
    def relation(triple: EdgeType, ends: Any, table: Rows, reverse: EdgeType | None) -> Relation:
        sizes = (node_sets[name].num_nodes for name in triple[::2])
        data = edge_columns(triple, len(table.ids))
        data.update(table.columns)
        return Relation(triple, Adjacency.from_coo(ends[0], ends[1], *sizes), data, reverse)

    ends = [node_sets[name].ids.find(rows.ids[:, side]) for side, name in enumerate(key[::2])]
    if directed:
        return [relation(key, ends, rows, None)]
    if key[0] == key[2]:
        twice = rows.take(np.tile(np.arange(len(rows.ids)), 2))
        return [relation(key, np.concatenate([ends, ends[::-1]], axis=1), twice, key)]
    back = key[2], key[1] + REVERSE, key[0]
    return [relation(key, ends, rows, back), relation(back, ends[::-1], rows, key)]
