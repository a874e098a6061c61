"""A reader written from docs/store-format.md alone, which keeps that page true."""

import io
import math
import struct

import numpy as np
import pyarrow as pa
import pytest
from xxhash import xxh64_intdigest

import edgewise as ew

DTYPES = ["?", "u1", "i1", "<i2", "<i4", "<i8", "<f2", "<u2", "<f4", "<f8"]
PAGE, MIB, WORD = 2**12, 2**20, 2**64


def hashes(data, block):
    return [
        xxh64_intdigest(data[at : at + block], at // block) for at in range(0, len(data), block)
    ]


def checksum(data):
    return sum(hashes(data, MIB)) % WORD


class Reader:
    def __init__(self, content):
        magic, version, offset, size, expected, *reserved, own = struct.unpack_from("8s7Q", content)
        assert (magic, version, reserved, own) == (b"EDGEWISE", 2, [0, 0], checksum(content[:56]))
        assert (offset + size, expected) == (len(content), checksum(content[offset:]))
        self.content, self.catalogue, self.end = content, io.BytesIO(content[offset:]), 64
        self.node_sets = [self.node_set() for _ in range(self.number())]
        self.relations = [self.relation() for _ in range(self.number())]
        self.graph_columns = self.columns()
        assert (self.end, self.catalogue.read()) == (offset, b"")

    def number(self):
        return struct.unpack("<q", self.catalogue.read(8))[0]

    def name(self):
        return b"".join(iter(lambda: self.catalogue.read(1), b"\0")).decode()

    def data(self, size, alignment):
        start = -(-self.end // alignment) * alignment
        assert not any(self.content[self.end : start])
        self.end = start + size
        return self.content[start : self.end]

    def array(self):
        if (dtype := self.number()) == -1:
            return None
        shape = [self.number() for _ in range(self.number())]
        size = math.prod(shape) * np.dtype(DTYPES[dtype]).itemsize
        data = self.data(size, PAGE if size > PAGE else 64)
        pages = hashes(data, PAGE)
        if size > PAGE:
            assert np.frombuffer(self.data(8 * len(pages), 64), "<u8").tolist() == pages
        assert sum(pages) % WORD == self.number() % WORD
        return np.frombuffer(data, DTYPES[dtype]).reshape(shape)

    def strings(self):
        offsets, data = self.array(), self.array()
        if offsets is None:
            return None
        return [bytes(data[offsets[n] : offsets[n + 1]]).decode() for n in range(len(offsets) - 1)]

    def columns(self):
        count = self.number()
        return {self.name(): (self.number(), self.array(), self.strings()) for _ in range(count)}

    def node_set(self):
        head = self.name(), self.number()
        ids = self.array(), self.strings(), self.array(), self.number(), self.number()
        return *head, ids, self.columns()

    def relation(self):
        head = self.name(), self.number(), self.number(), self.number()
        return *head, (self.array(), self.array(), self.array()), self.columns()


def mix(value):
    value %= WORD
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % WORD
    value = (value ^ value >> 27) * 0x94D049BB133111EB % WORD
    return value ^ value >> 31


def hash_id(id):
    if isinstance(id, int):
        return mix(id)
    data = id.encode()
    if not 4 <= len(data) <= 16:
        return xxh64_intdigest(data)
    size = 4 if len(data) < 8 else 8
    first, last = (int.from_bytes(part, "little") for part in (data[:size], data[-size:]))
    return mix(mix(first) + last + len(data) * 0x9E3779B97F4A7C15)


def find(id, numbers, text, slots, direct, base):
    if direct:
        return slots[id - base]
    slot = hash_id(id) * len(slots) // WORD
    while slots[slot] >= 0 and (text or numbers)[slots[slot]] != id:
        slot = (slot + 1) % len(slots)
    return slots[slot]


@pytest.mark.parametrize(
    "spell", [lambda n: 50 - n, lambda n: -(n**7), lambda n: f"{n}é" + "x" * (n % 40)]
)
def test_the_documented_format_is_the_one_written(spell, tmp_path):
    rng = np.random.default_rng(0)
    ids = [spell(n) for n in range(300)]
    x, ends = rng.random((300, 1000), np.float32), rng.integers(0, 300, (2, 900))
    nodes = pa.table({"id": ids, "label": ["b", None, "a"] * 100, "v": list(x)})
    edges = pa.table({"src": pa.array(ids).take(ends[0]), "dst": pa.array(ids).take(ends[1])})
    graph = ew.from_tables(nodes, edges)
    graph.gdata["note"] = ["hello"]
    graph.save(tmp_path / "g.ew")

    store = Reader((tmp_path / "g.ew").read_bytes())
    [(name, count, table, columns)] = store.node_sets
    assert (name, count) == ("node", 300)
    assert [find(id, *table) for id in ids] == list(range(300))
    assert (columns["x"][0], columns["x"][2]) == (0, ["v"] * 1000)
    assert np.array_equal(columns["x"][1], x)
    kind, codes, classes = columns["y"]
    assert (kind, codes[:3].tolist(), classes) == (1, [1, -1, 0], ["a", "b"])
    [(*head, (offsets, indices, edge_ids), _)] = store.relations
    assert head == ["edge", 0, 0, -1]
    assert np.array_equal(edge_ids, ends[1].argsort(kind="stable"))
    assert np.array_equal([indices, np.arange(300).repeat(np.diff(offsets))], ends[:, edge_ids])
    assert store.graph_columns["note"][::2] == (2, ["hello"])
