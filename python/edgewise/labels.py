"""Which column is the label, and which features may be used to predict it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.columns import Column, Kind
from edgewise.errors import NotFoundError
from edgewise.graph import Graph
from edgewise.parts import NodeSet

# What an import leaves when the label is in doubt: a graph column with a row (node type, name) for
# each candidate, and a table's `y` under names that do not pass for a settled label.
CANDIDATES = "label_candidates"
Y_AS_LABEL = "y_candidate"
Y_AS_FEATURE = "y_coordinate"
# Rows of the same kind for the features whose gaps were filled, which would pass for labels.
FILLED = "filled_features"


class Label(NamedTuple):
    codes: NDArray[Any]  # int64: each node's class, or -1
    classes: list[str]
    features: list[str]  # for `NodeSet.features`


def label_of(graph: Graph, name: str | None = None, node_type: str | None = None) -> Label:
    """The classes in the named column or part of `x`, or without a name in the imported label.

    The features are the parts of `x` but for the label, or `["x"]` if its parts have no names. A
    coordinate `y` that the import held back follows them, as `y_coordinate`, unless it is the
    label. It is a `ValueError` if no name is given and the label is absent or in doubt.
    """
    label, stored, features = _find(graph, name, node_type)
    if label.kind != Kind.CATEGORY:
        raise ValueError(f"the label {name or stored!r} holds fractions, not classes")
    imported = graph.node_set(node_type).data.raw.get(stored) is label
    if not imported and has_stray_minus_one(label.names):
        if stored != "y":
            raise ValueError(
                f"the -1 in {stored!r} could be a class or mean unlabelled: import it with "
                "--label and --na-label missing or --na-label class, or say --task regression"
            )
        label = without_classes(label, ["-1"])  # as in every `y` that an import makes
    return Label(label.numpy().reshape(-1), label.names, features)


def numbers_of(
    graph: Graph, name: str | None, node_type: str | None, even_if_whole: bool
) -> tuple[NDArray[np.float64], list[str]] | None:
    """The label as amounts, with NaN for missing, and the features; None if it holds classes."""
    label, stored, features = _find(graph, name, node_type)
    if label.kind != Kind.CATEGORY:
        return label.numpy().reshape(-1).astype(np.float64), features
    if not even_if_whole:
        return None
    try:
        values = np.array([*label.names, "nan"], np.float64)  # the last is for the code -1
    except ValueError as error:
        word = str(error).partition(": ")[2]
        raise ValueError(f"the label {name or stored!r} has {word}, which is no number") from None
    return values[label.numpy().reshape(-1)], features


def features_of(nodes: NodeSet) -> list[str]:
    """The parts of `x`, or `["x"]` if they have no names."""
    return nodes.feature_names or ["x"] * ("x" in nodes.data.raw)


def labelled_type(graph: Graph, name: str | None, node_type: str | None) -> str:
    """The node type that was named, or else the only one that has the label."""
    if node_type is not None or len(graph.node_sets) == 1:
        return graph.node_set(node_type).node_type
    having = [
        own
        for own, nodes in graph.node_sets.items()
        if (
            _stored_name(nodes, name) is not None
            if name is not None
            else "y" in nodes.data.raw or _recorded(graph, CANDIDATES, nodes)
        )
    ]
    label = "a label" if name is None else f"the column {name!r}"
    if len(having) > 1:
        raise ValueError(f"the node types {having} all have {label}: choose one with --node-type")
    if not having:
        raise ValueError(
            f"no node type has {label}: name the column to predict with --label NAME, "
            "or say --task link"
        )
    return having[0]


def _find(graph: Graph, name: str | None, node_type: str | None) -> tuple[Column, str, list[str]]:
    """The label as classes or fractions, its name in the store, and the features."""
    nodes = graph.node_set(node_type)
    stored = _settled_label(graph, nodes) if name is None else _stored_name(nodes, name)
    if stored is None:
        raise NotFoundError(
            f"node type {nodes.node_type!r} has no column {name!r}, "
            f"only {list(nodes.data)} and the parts of x"
        )
    matrix = None if name is None else nodes.data.matrix_with(stored)
    if matrix is None:
        label = nodes.data.column(stored)
    elif stored in _recorded(graph, FILLED, nodes):
        raise ValueError(
            f"the gaps in {stored!r} were filled as a feature's: import it with --label {stored}"
        )
    else:
        label = Column(matrix.part(stored))
    if label.kind != Kind.CATEGORY:
        label = Column(*_core.column_to_label(label.parts(stored)))
    features = features_of(nodes)
    if Y_AS_FEATURE in nodes.data and stored != Y_AS_LABEL:
        features.append(Y_AS_FEATURE)
    is_feature = matrix is not None or stored == "x"
    return label, stored, [part for part in features if not is_feature or part != stored]


def has_stray_minus_one(classes: list[str]) -> bool:
    """Whether -1 stands beside classes counted from 0 or 1, and not in -1/1, -1/0/1 or -2..2."""
    others = [name for name in classes if name != "-1"]
    signs = {*others} <= {"0", "1"}
    return len(others) < len(classes) and not signs and all(map(str.isdecimal, others))


def without_classes(label: Column, markers: list[str]) -> Column:
    """The nodes of these classes become unlabelled."""
    kept = np.isin(label.names, markers, invert=True)
    codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[label.numpy()]
    _, classes = _core.encode_strings([name for name in label.names if name not in markers])
    return Column(_core.as_array(codes), Kind.CATEGORY, classes)


def _recorded(graph: Graph, record: str, nodes: NodeSet) -> list[str]:
    rows = graph.gdata.raw[record].numpy() if record in graph.gdata.raw else []
    return [name for node_type, name in rows if node_type == nodes.node_type]


def _settled_label(graph: Graph, nodes: NodeSet) -> str:
    if "y" in nodes.data.raw:
        return "y"
    candidates = [repr(name) for name in _recorded(graph, CANDIDATES, nodes)]
    if len(candidates) > 1:
        problem = f"the label could be {' or '.join(candidates)}"
    elif candidates:
        problem = f"{candidates[0]} stands beside 'x', so it could be a coordinate or the label"
    else:
        problem = f"node type {nodes.node_type!r} has no label"
    raise ValueError(f"{problem}: name the column to predict with --label NAME")


def _stored_name(nodes: NodeSet, name: str) -> str | None:
    if name.casefold() == "y" and Y_AS_LABEL in nodes.data.raw:
        return Y_AS_LABEL
    return nodes.data.spelling_of(name)
