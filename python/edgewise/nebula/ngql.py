"""Writes names and whole columns of values as nGQL. Vids cannot be parameters, only text."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TEXT = pa.large_string()
_NOT_FINITE = {"nan": "0/0.0", "-nan": "0/0.0", "inf": "1/0.0", "-inf": "-1/0.0"}


def _code_point(character: str) -> str:
    return f"\\u{ord(character):04x}"


def name(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"NebulaGraph cannot hold the NUL in the name {text!r}")
    escaped = re.sub(r"[\\`.]", r"\\\g<0>", text)
    return "`" + re.sub(r"[\x01-\x1f]", lambda match: _code_point(match[0]), escaped) + "`"


def names(texts: Iterable[str]) -> str:
    return ", ".join(map(name, texts))


def join(*parts: str | pa.Array, separator: str = "") -> pa.Array:
    """For each row, the parts end to end."""
    texts = [pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*parts, separator)]
    return pc.binary_join_element_wise(*texts)


def _strings(values: pa.Array) -> pa.Array:
    values = values.cast(_TEXT)
    data = values.buffers()[2]
    present = np.bincount(np.frombuffer(data or b"", np.uint8), minlength=256)
    if present[0] and pc.any(pc.match_substring(values, "\0")).as_py():
        raise ValueError("NebulaGraph cannot hold text with a NUL in it")
    escapes = {"\\": "\\\\", '"': '\\"', **{c: _code_point(c) for c in map(chr, range(1, 32))}}
    for character, escape in escapes.items():
        if present[ord(character)]:
            values = pc.replace_substring(values, character, escape)
    return join('"', values, '"')


def _doubles(values: pa.Array) -> pa.Array:
    values = values.cast(pa.float64())
    texts = values.cast(_TEXT)
    # Without a point it would be an integer, which has no -0 and may be out of range.
    texts = pc.if_else(pc.equal(values, pc.trunc(values)), _with_point(texts), texts)
    if not pc.all(pc.is_finite(values), min_count=0).as_py():
        for word, expression in _NOT_FINITE.items():
            texts = pc.if_else(pc.equal(texts, word), pa.scalar(expression, _TEXT), texts)
    return texts


def _with_point(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, r"^-?\d+$"), join(texts, ".0"), texts)


def _datetimes(values: pa.Array) -> pa.Array:
    in_utc = values.cast(pa.timestamp("us", values.type.tz), safe=False).cast(pa.timestamp("us"))
    return join('datetime("', pc.replace_substring(in_utc.cast(_TEXT), " ", "T"), '+00:00")')


def stored_as(kind: pa.DataType) -> str | None:
    """The type of the property that is written. FLOAT would refuse infinities, so it is DOUBLE."""
    if pa.types.is_dictionary(kind):
        return stored_as(kind.value_type)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return "string"
    tests = {
        "bool": pa.types.is_boolean,
        "int64": pa.types.is_integer,
        "double": pa.types.is_floating,
        "date": pa.types.is_date,
        "datetime": pa.types.is_timestamp,
    }
    return next((word for word, test in tests.items() if test(kind)), None)


_WRITERS = {
    "string": _strings,
    "bool": lambda values: values.cast(_TEXT),
    "int64": lambda values: values.cast(pa.int64()).cast(_TEXT),
    "double": _doubles,
    "date": lambda values: join('date("', values.cast(pa.date32()).cast(_TEXT), '")'),
    "datetime": _datetimes,
}


def literals(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    return _WRITERS[stored_as(values.type) or ""](values).fill_null("NULL")


class Items:
    """Texts, of which any run can be cut out already joined."""

    def __init__(self, texts: pa.Array, separator: str) -> None:
        ended = join(texts, separator)
        _, offsets, data = ended.buffers()
        self._starts = np.frombuffer(offsets, np.int64)[ended.offset :][: len(ended) + 1]
        self._data, self._gap = memoryview(data), len(separator)

    def fitting(self, start: int, size: int) -> int:
        """How many, from that one on, take at most `size` bytes."""
        end = self._starts[start] + size + self._gap
        return int(np.searchsorted(self._starts, end, side="right")) - 1 - start

    def joined(self, start: int, count: int) -> memoryview:
        return self._data[self._starts[start] : self._starts[start + count] - self._gap]
