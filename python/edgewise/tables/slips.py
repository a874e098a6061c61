"""Notes on what is imported as it stands, but is more often a slip of the spreadsheet."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np

from edgewise.parts import NodeSet
from edgewise.tables.roles import Plan

_SAMPLED_IDS = 1000  # at each end of a type
_FEW_WORDS = 4


def near_twins(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The pairs that differ only by case, a full stop or the form of their letters."""
    firsts: dict[str, str] = {}
    for name in dict.fromkeys(names):
        twin = firsts.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        if twin != name:
            yield twin, name


def suspicions(nodes: NodeSet, plan: Plan) -> Iterator[str]:
    """Classes that are spelled nearly alike, and a last row of totals."""
    for twin, name in near_twins(nodes.data.raw["y"].names if plan.label else ()):
        yield f"{plan.table}: the labels {twin!r} and {name!r} are different classes"
    if nodes.num_nodes and nodes.ids.are_text:
        last = nodes.ids.id_of(nodes.num_nodes - 1).item()
        if last.casefold() in ("total", "totals", "grand total", "sum"):
            yield f"{plan.table}: the last row, {last!r}, is a node; remove it if it is a sum"


def odd_ids(nodes: NodeSet, headers: list[str]) -> Iterator[str]:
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
    for twin, name in itertools.islice(near_twins(words), 1):
        yield f"{about}: the ids {twin!r} and {name!r} are different nodes"
