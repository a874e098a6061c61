"""Checks values against their columns, and encodes them in Thrift's compact protocol.

Cells are kept encoded, since the client's own encoder takes half a minute over Cora.
"""

import datetime
import struct

import numpy as np
from nebula3.common import ttypes
from nebula3.fbthrift.protocol.TCompactProtocol import TCompactProtocolFactory, getVarint
from nebula3.fbthrift.util import Serializer

from nebula_standin.faults import storage_error

_KINDS = "bool int8 int16 int32 int64 float double string fixed_string timestamp date datetime time"
TYPE_CODES = {
    kind: getattr(ttypes.PropertyType, kind.upper()) for kind in [*_KINDS.split(), "duration"]
}
_HOLDS = {
    "bool": bool,
    "string": bytes,
    "fixed_string": bytes,
    "timestamp": int,
    "date": datetime.date,
    "datetime": datetime.datetime,
    "time": datetime.time,
}

EMPTY = b"\0"
NULL = b"\x15\0\0"


def to_wire(value):
    """The client's `Value` for a Python one."""
    if value is None:
        return ttypes.Value(nVal=ttypes.NullType.__NULL__)
    if isinstance(value, datetime.datetime):
        utc = value.astimezone(datetime.UTC) if value.tzinfo else value
        return ttypes.Value(dtVal=ttypes.DateTime(*utc.timetuple()[:6], utc.microsecond))
    if isinstance(value, datetime.date):
        return ttypes.Value(dVal=ttypes.Date(value.year, value.month, value.day))
    if isinstance(value, datetime.time):
        parts = value.hour, value.minute, value.second, value.microsecond
        return ttypes.Value(tVal=ttypes.Time(*parts))
    field = {bool: "bVal", int: "iVal", float: "fVal", bytes: "sVal"}[type(value)]
    return ttypes.Value(**{field: value})


def encode(value):
    if isinstance(value, str):
        value = value.encode()
    if type(value) is bytes:
        return b"\x58" + getVarint(len(value)) + value + b"\0"
    if type(value) is int:
        return b"\x36" + getVarint((value << 1) ^ (value >> 63)) + b"\0"
    if type(value) is float:
        return b"\x47" + struct.pack(">d", value) + b"\0"
    return Serializer.serialize(TCompactProtocolFactory(), to_wire(value))


def cell(column, value):
    """The value as the column stores it."""
    kind = column.kind
    if value is None:
        if not column.nullable:
            raise storage_error("The not null field cannot be null.")
        return NULL
    if type(value) not in ([_HOLDS[kind]] if kind in _HOLDS else [int, float]):
        raise storage_error("The data type does not meet the requirements.")
    if kind.startswith("int"):
        if not np.iinfo(kind).min <= value <= np.iinfo(kind).max:
            raise storage_error("Out of range value.")
        return encode(round(value))
    if kind == "float":
        if abs(value) > float(np.finfo("float32").max):
            raise storage_error("Out of range value.")
        return encode(float(np.float32(value)))
    if kind == "fixed_string":
        return encode(value[: column.length].decode(errors="ignore"))
    return encode(float(value) if kind == "double" else value)


def _list_header(count, element_type):
    if count < 15:
        return bytes([count << 4 | element_type])
    return bytes([0xF0 | element_type]) + getVarint(count)


class DataSet:
    """Takes the place of the client's. Each row is its encoded cells, joined."""

    def __init__(self, names, rows):
        self.names, self.rows = [name.encode() for name in names], rows

    @staticmethod
    def of(names, rows):
        cells = ([EMPTY if value is ... else encode(value) for value in row] for row in rows)
        return DataSet(names, [b"".join(row) for row in cells])

    def write(self, protocol):
        out, start = protocol.trans, b"\x19" + _list_header(len(self.names), 12)
        out.write(b"\x19" + _list_header(len(self.names), 8))
        out.write(b"".join(getVarint(len(name)) + name for name in self.names))
        out.write(b"\x19" + _list_header(len(self.rows), 12))
        out.write(b"".join(start + row + b"\0" for row in self.rows) + b"\0")
