"""Which labelled nodes train, which choose the best epoch, and which are only scored."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise.parts import NodeSet

PARTS = ("train", "val", "test")
_HELD_OUT_SHARE = 0.15  # for each part that has to be drawn


class Split(NamedTuple):
    nodes: dict[str, NDArray[Any]]  # by part: ascending indices of labelled nodes
    drawn: list[str]  # the parts that the store did not give


def split_of(nodes: NodeSet, codes: NDArray[Any], seed: int) -> Split:
    """The store's split. A validation or test part that it lacks comes out of the training part."""
    masks = {part: _mask(nodes, part) for part in PARTS}
    for one, other in itertools.combinations(PARTS, 2):
        if len(shared := np.flatnonzero(masks[one] & masks[other])):
            node = nodes.ids.id_of(shared[:1]).item()
            raise ValueError(f"node {node!r} is in both {one}_mask and {other}_mask")
    if not masks["train"].any():
        masks["train"] = ~(masks["val"] | masks["test"])
    parts = {part: np.flatnonzero(mask & (codes >= 0)) for part, mask in masks.items()}
    if not len(parts["train"]):
        raise ValueError("no training node has a label")

    # A test part counts as given even without labels, or their presence would change the training.
    lacking = {"val": not len(parts["val"]), "test": not masks["test"].any()}
    drawn = [part for part, lacks in lacking.items() if lacks]
    if drawn:
        held_out = _draw(parts["train"], codes, len(drawn), seed)
        parts["train"] = np.setdiff1d(parts["train"], held_out, assume_unique=True)
        for place, part in enumerate(drawn):
            parts[part] = np.sort(held_out[place :: len(drawn)])
    if not len(parts["val"]):
        raise ValueError(
            "no class has two labelled training nodes, so none can be held out; "
            "if the label is each node's name, choose another with --label"
        )
    return Split(parts, drawn)


def _mask(nodes: NodeSet, part: str) -> NDArray[Any]:
    name = f"{part}_mask"
    if name not in nodes.data.raw:
        return np.zeros(nodes.num_nodes, bool)
    column = nodes.data.raw[name]
    if column.shape != (nodes.num_nodes,):
        raise ValueError(f"{name} must have one value for each node, not shape {column.shape}")
    mask: NDArray[Any] = column.numpy() != 0
    return mask


def _draw(pool: NDArray[Any], codes: NDArray[Any], num_parts: int, seed: int) -> NDArray[Any]:
    """The same share of every class, grouped by class. Each class leaves a node in the pool."""
    shuffled = np.random.default_rng(seed).permutation(pool)
    grouped = shuffled[np.argsort(codes[shuffled], kind="stable")]
    sizes = np.bincount(codes[grouped])
    rank = np.arange(len(pool)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    spare = np.flatnonzero(rank > 0)
    depth = (rank[spare] + 0.5) / sizes[codes[grouped[spare]]]
    count = num_parts * max(1, round(_HELD_OUT_SHARE * len(pool)))
    held_out: NDArray[Any] = grouped[np.sort(spare[np.argsort(-depth, kind="stable")[:count]])]
    return held_out
