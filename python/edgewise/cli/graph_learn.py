"""`edgewise import` for Graph-Learn's files, whose headers give their decoders."""

from __future__ import annotations

import re
from typing import Any

from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph
from edgewise.graphlearn.catalog import Sources
from edgewise.graphlearn.decoder import Decoder
from edgewise.graphlearn.files import files_of, header_types

Files = dict[tuple[str, ...] | None, list[str]]
_HEADER_BYTES = 1 << 16


def are_graph_learns(nodes: Files, edges: Files) -> bool:
    """Whether every source has such a header. The importer of tables explains any other."""
    try:
        return all(
            re.fullmatch(
                f"(int64 ){{{id_columns}}}(float )?(int32 )?(int64 )?(string )?",
                " ".join([*_types_in(source), ""]),
            )
            for id_columns, by_type in enumerate((nodes, edges), 1)
            for sources in by_type.values()
            for source in sources
        )
    except (OSError, ValueError):
        return False


def _types_in(source: str) -> list[str]:
    path = files_of(source)[0]
    if not path.is_file():  # reading a pipe would use it up
        return []
    with path.open("rb") as file:
        return header_types(file.read(_HEADER_BYTES))


def read_graph(
    nodes: Files, edges: Files, attr_types: list[str], delimiter: str, undirected: bool
) -> Graph:
    """Each of `attr_types` is `[TYPE=]int,float,string,string:BUCKETS`."""
    listed = {name: types for name, _, types in (given.rpartition("=") for given in attr_types)}
    node_types = {key[0] if key else NODE_TYPE: files for key, files in nodes.items()}
    sole = next(iter(node_types)) if len(node_types) == 1 else NODE_TYPE
    edge_types = {key or (sole, EDGE_TYPE[1], sole): files for key, files in edges.items()}
    for name in listed.keys() - {"", *node_types, *(key[1] for key in edge_types)}:
        raise ValueError(f"--attr-types names {name!r}, which is no node type or relation")

    def decoder(files: list[str], name: str, id_columns: int) -> Decoder:
        types = _types_in(files[0])[id_columns:]
        given = listed.get(name) or (listed.get("") if "string" in types else None)
        attributes = (
            [*map(_attribute, given.split(","))] if given else ["string"] * ("string" in types)
        )
        return Decoder(
            "float" in types,
            "int32" in types,
            "int64" in types,
            attributes,
            delimiter if given else "",
        )

    sources = Sources()
    for name, files in node_types.items():
        sources.add_nodes(files, name, decoder(files, name, 1))
    for (src, name, dst), files in edge_types.items():
        sources.add_edges(files, (src, name, dst), decoder(files, name, 2), not undirected)
    return sources.load()


def _attribute(spelling: str) -> Any:
    name, colon, buckets = spelling.strip().lower().partition(":")
    if colon and not buckets.isdecimal():
        raise ValueError(f"--attr-types needs a number of buckets after the colon in {spelling!r}")
    return (name, int(buckets)) if colon else name
