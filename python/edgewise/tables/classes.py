"""The classes of a label that may not be any: markers of a gap, slips, words among numbers."""

import re
from collections.abc import Iterator

from edgewise.columns import Column, Kind
from edgewise.labels import has_stray_minus_one, without_classes
from edgewise.parts import NodeSet
from edgewise.tables.options import Options
from edgewise.tables.plans import Plan, Role
from edgewise.tables.slips import near_twins

_NA_SPELLINGS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?")
_FAILED_FORMULAS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_LONGEST_CODE = 2  # such as a letter, whose case may count
_SAMPLED_CLASSES = 500  # at each end, which is where sorting puts the words


def finish_labels(nodes: NodeSet, plan: Plan, untyped: bool, options: Options) -> list[str]:
    """Returns its notes."""
    notes = []
    columns = nodes.data.raw
    for use in plan.uses:
        if use.role != Role.LABEL or columns[use.name].kind != Kind.CATEGORY:
            continue
        label = columns[use.name]
        markers = [name for name in label.names if name in _NA_SPELLINGS + _FAILED_FORMULAS]
        signs = label.names == ["-1", "0", "1"]
        minus_one = ["-1"] * (signs or has_stray_minus_one(label.names))
        has = f"column {plan.columns[use.column]!r} of {plan.table} has the label"
        if untyped and options.na_label != "class":
            for fault in _slips(label.names, nodes.num_nodes if use.name == "y" else 0):
                raise ValueError(f"{has} {fault}, or say --na-label class if they are all classes")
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


def _slips(names: list[str], num_nodes: int) -> Iterator[str]:
    sample = dict.fromkeys(names[:_SAMPLED_CLASSES] + names[-_SAMPLED_CLASSES:])
    words = [name for name in sample if not re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", name)]
    fractions = sum(bool(re.fullmatch(r"[-+]?\d*\.\d+", name)) for name in sample)
    if words and fractions > 2 * len(words):  # one would turn each number to predict into a class
        yield f"{words[0]!r} among fractions: correct or empty it"
    for twin, name in near_twins(words if len(names) < num_nodes else ()):
        if len(name) > _LONGEST_CODE and len(names) <= _SAMPLED_CLASSES:
            yield f"{twin!r} and also {name!r}: spell them alike"
