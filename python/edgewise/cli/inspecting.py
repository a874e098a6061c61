"""`edgewise info` and `edgewise verify`."""

import collections
import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import edgewise
from edgewise.columns import Columns, Kind
from edgewise.databases.remote import description_of
from edgewise.parts import NodeSet, Relation

Store = Annotated[Path, typer.Argument(help="A store.", show_default=False)]


def info(
    store: Store,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, in full.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also draw the schema and the degrees.")
    ] = None,
) -> None:
    """Show a store's types, counts, columns and degrees."""
    graph, graphs = edgewise.open(store), {}
    if isinstance(graph, edgewise.GraphSet):
        graph, graphs = graph._union.graph, {"num_graphs": len(graph)}
    about: dict[str, Any] = {
        "bytes": store.stat().st_size,
        **graphs,
        "num_nodes": graph.num_nodes,
        "num_edges": graph.num_edges,
        "node_types": [_describe_nodes(nodes) for nodes in graph.node_sets.values()],
        "relations": [_describe_relation(relation) for relation in graph.relations.values()],
        "columns": _describe_columns(graph.gdata),
    }
    if plot is not None:
        from edgewise.cli.picture import check_picture_target, save_picture

        check_picture_target(plot)
        save_picture(about, plot)
    if as_json:
        print(json.dumps(about, indent=2))
        return
    nouns = (noun for noun in ("graph", "node", "edge") if f"num_{noun}s" in about)
    sizes = [count_of(about[f"num_{noun}s"], noun) for noun in nouns]
    print(f"{store}: {', '.join(sizes)}, {count_of(about['bytes'], 'byte')}")
    for nodes in about["node_types"]:
        print(f"Nodes {nodes['name']}: {nodes['num_nodes']:,}, with {nodes['ids']} ids")
        _print_columns(nodes["columns"])
    for edges in about["relations"]:
        reverse = f", reversed in {edges['reverse'][1]}" if edges["reverse"] else ""
        print(
            f"Edges {edges['src']}:{edges['name']}:{edges['dst']}: {edges['num_edges']:,}{reverse}"
        )
        for side in ("in", "out"):
            text = (
                "min {min:,}, median {median:,g}, mean {mean:,.2f}, max {max:,}, zero for {zero:,}"
            )
            print(f"  {side + '-degree':<14} {text.format(**edges[side + '_degree'])}")
            print(f"  {'':<14} {_in_ranges(edges[side + '_degree']['distribution'])}".rstrip())
        _print_columns(edges["columns"])
    if about["columns"]:
        print("Graph")
        _print_columns(about["columns"])


def verify(store: Store) -> None:
    """Check every byte of a store."""
    edgewise.verify(store)
    print(f"{store} is intact")


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abridged(names: list[str], most: int = 12) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 2])}, ..., {names[-1]} ({len(names):,} in all)"


def _describe_nodes(nodes: NodeSet) -> dict[str, Any]:
    return {
        "name": nodes.node_type,
        "num_nodes": nodes.num_nodes,
        "ids": "text" if nodes.ids.are_text else "int64",
        "columns": _describe_columns(nodes.data),
    }


def _describe_relation(relation: Relation) -> dict[str, Any]:
    return {
        **dict(zip(("src", "name", "dst"), relation.edge_type, strict=True)),
        "num_edges": relation.num_edges,
        "reverse": relation.reverse_type,
        "in_degree": _describe_degrees(relation, outgoing=False),
        "out_degree": _describe_degrees(relation, outgoing=True),
        "columns": _describe_columns(relation.data),
    }


def _describe_degrees(relation: Relation, outgoing: bool) -> dict[str, Any]:
    degrees, counts = relation.degree_distribution(outgoing)
    if not degrees.size:
        return {**dict.fromkeys(("min", "median", "mean", "max", "zero"), 0), "distribution": []}
    nodes = int(counts.sum())
    middle = degrees[counts.cumsum().searchsorted([(nodes - 1) // 2, nodes // 2], side="right")]
    return {
        "min": int(degrees[0]),
        "median": float(middle.mean()),
        "mean": relation.num_edges / nodes,
        "max": int(degrees[-1]),
        "zero": int(counts[degrees == 0].sum()),
        "distribution": np.column_stack([degrees, counts]).tolist(),
    }


def _in_ranges(distribution: list[list[int]]) -> str:
    """The nodes with 1, 2-3, 4-7 edges and so on."""
    totals: collections.Counter[int] = collections.Counter()
    for degree, count in distribution:
        totals[degree.bit_length()] += count
    del totals[0]
    ranges = {bits: f"{2 ** (bits - 1):,}-{2**bits - 1:,}" for bits in totals} | {1: "1"}
    return "; ".join(f"{ranges[bits]}: {count:,}" for bits, count in totals.items())


def _describe_columns(columns: Columns) -> list[dict[str, Any]]:
    described = []
    for name, column in columns.raw.items():
        kind = column.dtype if column.kind == Kind.NUMBERS else Kind(column.kind).name.lower()
        about: dict[str, Any] = {"name": name, "type": kind, "shape": list(column.shape)}
        if remote := description_of(column):
            about["remote"] = remote.address
        if column.kind == Kind.CATEGORY:
            about |= {"classes": column.names, "missing": int((column.numpy() < 0).sum())}
        elif column.fields:
            about["parts"] = list(column.fields)
        elif column.dtype == "bool":
            about["true"] = int(np.count_nonzero(column.numpy()))
        described.append(about)
    return described


def _print_columns(columns: list[dict[str, Any]]) -> None:
    for about in columns:
        details = abridged(about.get("parts", []), 6)
        if "classes" in about:
            details = f"{abridged(about['classes'], 8)}; {about['missing']:,} unlabelled"
        elif "remote" in about:
            details += f"; left in {about['remote']}"
        elif "true" in about:
            details = f"{about['true']:,} true"
        print(f"  {about['name']:<14} {about['type']} {about['shape']}  {details}".rstrip())
