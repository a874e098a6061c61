"""Spaces: their schemas as each daemon knows them, their rows, and their partitions."""

import struct
from collections import defaultdict
from typing import NamedTuple

from nebula_standin.faults import semantic_error, storage_error
from nebula_standin.values import cell, encode


class Column(NamedTuple):
    name: str
    kind: str
    length: int | None
    nullable: bool
    default: object

    @property
    def type(self):
        return f"{self.kind}({self.length})" if self.length else self.kind


class Table:
    """One version of a tag or an edge type. A row holds only the cells that were written."""

    def __init__(self, kind, number, name, columns, version=0):
        self.kind, self.number, self.name, self.version = kind, number, name, version
        self.columns = {column.name: column for column in columns}
        self.required = {c.name for c in columns if not c.nullable and c.default is None}
        self.defaults = {
            c.name: encode(None) if c.default is None else cell(c, c.default) for c in columns
        }

    def row(self, values, old=()):
        row = dict(old)
        for name, value in values.items():
            if name not in self.columns:
                raise storage_error(f"{self.kind.title()} prop not found.")
            row[name] = cell(self.columns[name], value)
        if not self.required <= row.keys():
            raise storage_error("The not null field doesn't have a default value.")
        return row

    def reader(self, names):
        """A function from a row, with any cells that are not properties, to those named."""
        defaults = [self.defaults.get(name) for name in names]
        return lambda row, extra: b"".join(map((row | extra).get, names, defaults))


def murmur_hash(data):
    factor, mask = 0xC6A4A7935BD1E995, 2**64 - 1
    whole = len(data) // 8 * 8
    state = 0xC70F6907 ^ (len(data) * factor & mask)
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * factor & mask
        state = (state ^ ((word ^ word >> 47) * factor & mask)) * factor & mask
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47


class Space:
    def __init__(self, number, name, parts, vid_type, now):
        self.number, self.name, self.created = number, name, now
        self.vid_type = Column("", *vid_type, False, None)
        self.leaders = {part: part % 2 for part in range(1, parts + 1)}
        self.history = [(now, {})]
        self.rows = defaultdict(dict)  # by table number, then (vid,) or (source, destination, rank)
        self.indexes = {}  # by tag: the index's name, and the vids written since it was made

    def tables(self, when=None):
        """The schema at that time, by name."""
        known = [tables for made, tables in self.history if when is None or made <= when]
        return known[-1] if known else {}

    def change(self, now, name, table):
        tables = {**self.tables(), name: table}
        self.history.append((now, {name: table for name, table in tables.items() if table}))

    def check_vids(self, vids):
        wanted = bytes if self.vid_type.length else int
        if any(type(vid) is not wanted for vid in vids):
            raise semantic_error(f"the vid should be type of {self.vid_type.kind.upper()}")
        if wanted is bytes and any(len(vid) > self.vid_type.length for vid in vids):
            raise storage_error(
                "The VID must be a 64-bit integer or a string fitting space vertex id length limit."
            )

    def part_of(self, vid):
        data = vid if self.vid_type.length else struct.pack("<q", vid)
        hashed = int.from_bytes(data, "little") if len(data) == 8 else murmur_hash(data)
        return hashed % len(self.leaders) + 1

    def key_bytes(self, key):
        length = self.vid_type.length
        ends = [vid.ljust(length, b"\0") if length else struct.pack("<q", vid) for vid in key[:2]]
        rank = [struct.pack(">Q", rank + 2**63) for rank in key[2:]]
        return b"".join([ends[0], *rank, *ends[1:]])

    def vids(self):
        tags = [table for table in self.tables().values() if table.kind == "TAG"]
        return {vid for tag in tags for (vid,) in self.rows[tag.number]}
