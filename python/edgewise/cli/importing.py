"""`edgewise import`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from edgewise.cli.inspecting import abridged, count_of
from edgewise.databases.addresses import connect
from edgewise.tables.importing import Imported, import_tables
from edgewise.tables.options import (
    Decimal,
    FeatureDtype,
    Fill,
    NaLabel,
    Options,
    RepeatedIds,
    UnknownNodes,
)
from edgewise.tables.plans import EXTRA, Plan, Role

_MOST_NOTES = 20
_NOT_TABLE_OPTIONS = (
    "store",
    "nodes",
    "edges",
    "attr_types",
    "attr_delimiter",
    "source",
    "remote",
    "columns",
)
_SIZE_OPTIONS = ("memory_limit", "scratch", "feature_dtype")
_LIST_OPTIONS = ("features", "edge_features", "time", "keep", "ignore", "columns")


def _files(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} One or more.", show_default=False)


def _role(help: str, metavar: str = "NAME") -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Roles of columns")


def _policy(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Faults in the data")


def _format(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Text files", show_default=False)


def _size(help: str, metavar: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Large graphs")


def _of_graph_learn(help: str) -> Any:
    return typer.Option(
        metavar="TEXT", help=help, rich_help_panel="Graph-Learn", show_default=False
    )


def _of_database(help: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel="Databases")


Names = list[str] | None


def import_(
    context: typer.Context,
    store: Annotated[Path, typer.Argument(help="The store to write.", show_default=False)],
    nodes: Annotated[
        Names, _files("[TYPE=]FILE", "A node table, or with --from a node type.")
    ] = None,
    edges: Annotated[
        Names, _files("[SRC:RELATION:DST=]FILE", "An edge table, or with --from an edge type.")
    ] = None,
    undirected: Annotated[
        bool, typer.Option("--undirected", help="Add the reverse edges that are missing.")
    ] = False,
    source: Annotated[
        str | None,
        _of_database("ladybug:PATH or nebula://USER@HOST:PORT/SPACE.", "--from", metavar="ADDRESS"),
    ] = None,
    remote: Annotated[
        bool, _of_database("Leave the features in the database.", "--remote")
    ] = False,
    columns: Annotated[Names, _of_database("The only properties to read.", metavar="A,B")] = None,
    node_type: Annotated[Names, _role("The column of each node's type.")] = None,
    edge_type: Annotated[Names, _role("The column of each edge's relation.")] = None,
    id: Annotated[
        Names,
        typer.Option(
            "--id", metavar="NAME", help="The nodes' ids.", rich_help_panel="Roles of columns"
        ),
    ] = None,
    src: Annotated[Names, _role("The edges' sources.")] = None,
    dst: Annotated[Names, _role("The edges' destinations.")] = None,
    label: Annotated[Names, _role("What to predict.")] = None,
    split: Annotated[Names, _role("The column of train, val and test.")] = None,
    features: Annotated[Names, _role("The only columns of x.", "A,B")] = None,
    edge_features: Annotated[Names, _role("The only columns of edge_attr.", "A,B")] = None,
    time: Annotated[Names, _role("Columns of times.", "A,B")] = None,
    keep: Annotated[Names, _role("Columns to store with no role.", "A,B")] = None,
    ignore: Annotated[Names, _role("Columns to leave out.", "A,B")] = None,
    repeated_ids: Annotated[RepeatedIds, _policy("skip keeps an id's first row.")] = "error",
    unknown_nodes: Annotated[UnknownNodes, _policy("For an edge to an unlisted node.")] = "error",
    fill: Annotated[Fill, _policy("For a missing or infinite feature value.")] = "mean",
    na_label: Annotated[NaLabel, _policy("What NA or -1 means among classes.")] = "error",
    memory_limit: Annotated[
        str | None, _size("Spill to disk to stay within 1G, 512MB...", "SIZE")
    ] = None,
    scratch: Annotated[
        Path | None, _size("Where to spill; beside the store unless given.", "FOLDER")
    ] = None,
    feature_dtype: Annotated[
        FeatureDtype, _size("How x is stored: float32, float16 or bfloat16.", "TYPE")
    ] = "float32",
    delimiter: Annotated[str | None, _format("One character, or \\t.")] = None,
    quotes: Annotated[bool, _format('Whether " encloses values.', "--quotes/--no-quotes")] = True,
    header: Annotated[
        bool | None, _format("Whether the first row names the columns.", "--header/--no-header")
    ] = None,
    skip_rows: Annotated[int | None, _format("The lines above the table.")] = None,
    decimal: Annotated[Decimal | None, _format("The decimal mark.")] = None,
    encoding: Annotated[str, _format("UTF-8 unless given: cp1252, utf-16...")] = "utf-8",
    date_format: Annotated[str | None, _format("As for strptime: %d/%m/%Y.")] = None,
    attr_types: Annotated[Names, _of_graph_learn("[TYPE=]int,float,string,string:BUCKETS.")] = None,
    attr_delimiter: Annotated[
        str, _of_graph_learn("Between attributes; a colon unless given.")
    ] = ":",
) -> None:
    """Build a store from CSV, TSV, Parquet, JSON Lines or Graph-Learn's files, or a database."""
    given: dict[str, Any] = {k: None if v == () else v for k, v in context.params.items()}
    for option in _LIST_OPTIONS:
        if given[option] is not None:
            given[option] = [name for names in given[option] for name in names.split(",") if name]
    given["delimiter"] = "\t" if delimiter == "\\t" else delimiter
    options = Options(**{k: v for k, v in given.items() if k not in _NOT_TABLE_OPTIONS})
    if source is not None and not attr_types:
        chosen = nodes or None, edges or None, given["columns"]
        _report(_snapshot(source, store, remote, chosen, options), store)
        return
    if source or remote or columns:
        raise ValueError("--remote and --columns need --from, and --attr-types needs files")
    if not nodes and not edges:
        raise ValueError("give the tables with --nodes and --edges, or a database with --from")
    from edgewise.cli.graph_learn import are_graph_learns, read_graph

    node_files, edge_files = _by_type(nodes, "TYPE"), _by_type(edges, "SRC:RELATION:DST")
    sizes = {name: given[name] for name in _SIZE_OPTIONS}
    has_no_options = options == Options(undirected=undirected, **sizes)
    if attr_types and not has_no_options:
        raise ValueError("--attr-types is for Graph-Learn's files, which take no table option")
    if attr_types or (has_no_options and are_graph_learns(node_files, edge_files)):
        if options != Options(undirected=undirected):
            raise ValueError("Graph-Learn's files take no --memory-limit or --feature-dtype")
        graph = read_graph(node_files, edge_files, attr_types or [], attr_delimiter, undirected)
        graph.save(store)
        note = "read as Graph-Learn's files, whose attributes are text unless --attr-types says"
        imported = Imported(graph, {}, [note] * (not attr_types))
    else:
        by_name = {key and key[0]: files for key, files in node_files.items()}
        imported = import_tables(by_name, edge_files, options, store)
    _report(imported, store)


def _snapshot(address: str, store: Path, remote: bool, chosen: Any, options: Options) -> Imported:
    source = connect(address)  # first, as it names the extra that brings PyArrow

    from edgewise.databases.snapshot import take_snapshot
    from edgewise.progress import display

    source.schema()  # any prompt for a password comes before the progress bar
    with display() as shown:
        return take_snapshot(source, store, remote, chosen, options, shown)


def _by_type(arguments: Names, form: str) -> dict[tuple[str, ...] | None, list[str]]:
    """The files that came without a type are under None."""
    files: dict[tuple[str, ...] | None, list[str]] = {}
    for argument in arguments or ():
        prefix, equals, path = argument.partition("=")
        key = tuple(prefix.split(":"))
        if not equals or os.path.exists(argument) or os.sep in prefix:
            files.setdefault(None, []).append(argument)
        elif len(key) == len(form.split(":")) and all(key):
            files.setdefault(key, []).append(path)
        else:
            raise ValueError(f"{argument!r} is not a file, and not of the form {form}=FILE")
    return files


def _roles(plan: Plan) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for use in sorted(plan.uses, key=lambda use: use.role):
        name, title = plan.columns[use.column] or use.name, use.role.name.lower()
        if use.role == Role.FEATURE:
            title = "kept" if use.matrix == EXTRA else "features"
        elif use.role == Role.IDENTIFIER or (use.role == Role.LABEL and name != plan.label):
            title = "kept"
        if name not in plan.candidates:
            roles.setdefault(title, []).append(name + f"[{use.length}]" * bool(use.length))
    return roles | ({"label?": plan.candidates} if plan.candidates else {})


def _report(imported: Imported, store: Path) -> None:
    graph = imported.graph
    for key, plan in imported.plans.items():
        print(f"{'Nodes' if len(key) == 1 else 'Edges'} {':'.join(key)}, from {plan.table}")
        for title, columns in _roles(plan).items():
            print(f"  {title:<12} {abridged(columns)}")
        if plan.candidates:
            print("  The label is in doubt: name it with --label, here or when you train.")
    for note in imported.notes[:_MOST_NOTES]:
        print(f"Note: {note}")
    if len(imported.notes) > _MOST_NOTES:
        print(f"Note: and {len(imported.notes) - _MOST_NOTES:,} more notes")
    sizes = f"{count_of(graph.num_nodes, 'node')} and {count_of(graph.num_edges, 'edge')}"
    print(f"Wrote {store}: {sizes}")
