"""The files of a folder of shards. docs/store-format.md describes them."""

from __future__ import annotations

import dataclasses
import json
import re
from pathlib import Path

from edgewise.errors import StoreError

LAYOUT, SCHEMA, ADDRESSES = "layout.json", "schema.ew", "addresses.ew"
ADDRESS = "address"  # the column of addresses.ew
STAMP = "stamp"  # the graph column that ties each store to its layout
_FORMAT, _VERSION = "edgewise shards", 1
_OWN_FILE = re.compile(rf"{re.escape(LAYOUT)}|(schema|addresses|shard-\d+)\.ew")


def shard_file(number: int) -> str:
    return f"shard-{number}.ew"


def nodes_name(node_type: int) -> str:
    return f"nodes {node_type}"


def edges_name(relation: int) -> str:
    return f"edges {relation}"


def rows_name(relation: int, outgoing: bool) -> str:
    return f"{'out' if outgoing else 'in'} {relation}"


def column_name(part: str, name: str) -> str:
    return f"{part}/{name}"


@dataclasses.dataclass(frozen=True)
class Layout:
    stamp: str
    method: str
    node_counts: list[list[int]]  # by node type, then by shard
    edge_counts: list[list[int]]  # by relation, then by the shard of the destination
    ids: list[str]  # by node type: "index", "int64" or "text"
    edge_cut: int

    @property
    def num_shards(self) -> int:
        return len(self.node_counts[0])

    def write(self, folder: Path) -> None:
        about = {"format": _FORMAT, "version": _VERSION, **dataclasses.asdict(self)}
        (folder / LAYOUT).write_text(json.dumps(about) + "\n")

    @staticmethod
    def read(folder: Path) -> Layout:
        if not (folder / LAYOUT).is_file():
            raise FileNotFoundError(f"{folder} holds no shards: edgewise partition makes them")
        try:
            about = json.loads((folder / LAYOUT).read_text())
            if (found := (about.pop("format"), about.pop("version"))) != (_FORMAT, _VERSION):
                raise ValueError(f"it is of {found[0]} version {found[1]}")
            return Layout(**about)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise StoreError(f"{folder / LAYOUT} is not a layout of shards: {error}") from None


def id_bounds(num_edges: int, num_shards: int) -> list[int]:
    """An edge's columns and ends lie by its id, in equal stretches."""
    return [num_edges * shard // num_shards for shard in range(num_shards + 1)]


def check_target(folder: Path) -> None:
    """Raises unless writing there would lose nothing but earlier shards."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        Layout.read(folder)
        is_own = all(_OWN_FILE.fullmatch(path.name) for path in folder.iterdir())
    except (FileNotFoundError, StoreError):
        is_own = False
    if not is_own:
        raise FileExistsError(
            f"{folder} exists and holds something other than shards: choose another name"
        )
