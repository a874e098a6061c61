"""What could be imported as it stands, but is more often a slip of the spreadsheet.

The checks refuse what is hardly ever meant, and the rest yields notes.
"""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np

from edgewise.parts import NodeSet
from edgewise.tables.plans import Plan

_SAMPLED_IDS = 1000  # at each end of a type
_FEW_WORDS = 4
_FEW_CLASSES = 20
_FOOTER = re.compile(
    r"(Grand |GRAND )?(Totals?|TOTALS?|Sum|SUM):?|Grand total|[#%]+( .*)?|(Source|Note)s?: .*"
)
_ROUNDED = re.compile(r"\d([.,]\d{1,15})?[Ee]\+(1[1-9]|[2-9]\d)")


def near_twins(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The pairs that differ only by case, a full stop or the form of their letters."""
    firsts: dict[str, str] = {}
    for name in dict.fromkeys(names):
        twin = firsts.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        if twin != name:
            yield twin, name


def odd_labels(nodes: NodeSet, plan: Plan) -> Iterator[str]:
    classes = nodes.data.raw["y"].names if plan.label else []
    if len(classes) > max(0.9 * nodes.num_nodes, _FEW_CLASSES):  # as in Gephi's Label
        yield (
            f"{plan.table}: nearly every node has a class of its own in {plan.label!r}; "
            "if that is its name, say which column is the --label"
        )
        return
    for twin, name in near_twins(classes):
        yield f"{plan.table}: the labels {twin!r} and {name!r} are different classes"


def check_last_row(nodes: NodeSet, plan: Plan) -> None:
    if nodes.num_nodes > 1 and nodes.ids.are_text and "x" in nodes.data.raw:
        last = nodes.ids.id_of(nodes.num_nodes - 1).item()
        if _FOOTER.fullmatch(last):
            raise ValueError(
                f"the last row of {plan.table} is {last!r}: remove it if it is a sum or a remark, "
                "and move it up if it is a node"
            )


def _sampled_ids(nodes: NodeSet) -> list[str]:
    first = np.arange(min(nodes.num_nodes, _SAMPLED_IDS) * nodes.ids.are_text)
    ids: list[str] = nodes.ids.id_of(np.union1d(first, nodes.num_nodes - 1 - first)).tolist()
    return ids


def _plainly_spelled(id: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2}([,.' \xa0]\d{3})+", id):
        return re.sub(r"\D", "", id)
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", id))


def check_ends(ends: list[NodeSet | None], plan: Plan) -> None:
    """For a text file's edges. An end is None if its type has a table, which checks its ids."""
    for fault in _faults_of_ends(ends, plan.end_names):
        raise ValueError(f"{plan.table} has {fault}, or say --unknown-nodes add if those are ids")


def _faults_of_ends(ends: list[NodeSet | None], headers: list[str]) -> Iterator[str]:
    src, dst = ends
    if src is not None and dst is not None and dst.ids.are_text:
        # Nodes are in order of appearance, so those of one row are next to each other.
        first = src.ids.find([headers[0], "\ufeff" + headers[0]]).max()
        second = dst.ids.find(headers[1])
        if min(first, second) >= 0 and (src is not dst or abs(second - first) == 1):
            yield f"a row that repeats its header, {headers[0]!r} and {headers[1]!r}: remove it"
    for nodes in (own for own in ends if own is not None):
        sample = _sampled_ids(nodes)
        for id in filter(_ROUNDED.fullmatch, sample):
            yield f"ids such as {id!r}, which have been rounded: export them again as text"
        plain = {id: own for id in sample if (own := _plainly_spelled(id)) != id}
        twins = list(itertools.compress(plain, nodes.ids.find([*plain.values()]) >= 0))
        # One such number may be meant, but not the same letters in another Unicode form.
        if len(twins) > 1 or any(not id.isascii() for id in twins):
            yield f"both {plain[twins[0]]!a} and {twins[0]!a} as ids: spell them alike"
        words = [id for id in sample if not id.isdecimal()]
        for id in words if len(words) <= min(_FEW_WORDS, len(sample) - len(words)) else ():
            if _FOOTER.fullmatch(id):
                yield f"a comment or a row of sums, {id!r}, among its edges: remove it"


def odd_ids(nodes: NodeSet, headers: list[str]) -> Iterator[str]:
    """Ids that a row of units, a second header, a closing comment or a float column has left."""
    if not nodes.ids.are_text:
        return
    about = f"node type {nodes.node_type!r}"
    sample = _sampled_ids(nodes)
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
