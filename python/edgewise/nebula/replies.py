"""Calls to graphd and storaged whose rows are decoded in C, straight to Arrow columns.

A fault of the transport raises `TTransportException` or the socket's `OSError`, and leaves the
connection unusable. A reply that arrives whole but cannot be decoded raises `DatabaseError`.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from nebula3.fbthrift.protocol.TCompactProtocol import TCompactProtocol
from nebula3.fbthrift.Thrift import TApplicationException, TMessageType
from nebula3.fbthrift.transport import THeaderTransport as header
from nebula3.fbthrift.transport.TTransport import TMemoryBuffer, TTransportException
from nebula3.graph.GraphService import executeWithParameter_result
from nebula3.storage.GraphStorageService import scanEdge_result, scanVertex_result
from nebula3.storage.ttypes import ScanEdgeRequest, ScanResponse, ScanVertexRequest
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_numpy
from edgewise.errors import DatabaseError

if TYPE_CHECKING:
    from socket import socket

    from nebula3.gclient.net.Connection import Connection
    from nebula3.graph.ttypes import ExecutionResponse
    from nebula3.sclient.net import GraphStorageConnection

# In the order of ew_nebula_type, which starts with the column that is skipped.
_TYPES = [None, pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64()]
_TYPES += [pa.float32(), pa.float64(), pa.string(), pa.date32(), pa.timestamp("us")]
_CODES = {kind.id: code for code, kind in enumerate(_TYPES) if kind is not None}

_RESULTS = {
    b"executeWithParameter": executeWithParameter_result,
    b"scanVertex": scanVertex_result,
    b"scanEdge": scanEdge_result,
}

# A frame starts with its size, a magic number, flags, a sequence number and its header's words.
_FRAME_START = struct.Struct("!I2s6xH")
_SIZE_BYTES = 4
_COMPACT_AND_UNTRANSFORMED = bytes([header.T_COMPACT_PROTOCOL, 0])
_EMPTY_STRUCT = b"\0"


class Rows(NamedTuple):
    batch: pa.RecordBatch  # the columns whose type is not None
    has_empty: NDArray[np.bool_]  # for each row: one of those was EMPTY, not merely NULL


def execute(
    connection: Connection, session_id: int, statement: bytes, types: Sequence[pa.DataType | None]
) -> tuple[ExecutionResponse, Rows | None]:
    """The response without its `data`, and the rows unless it has none or reports a failure."""
    client, codes = connection._connection, _type_codes(types)
    client.send_executeWithParameter(session_id, statement, None)
    response, rows = _receive(client, b"executeWithParameter", codes)
    response.data = None
    return response, rows


def scan(
    connection: GraphStorageConnection,
    request: ScanVertexRequest | ScanEdgeRequest,
    types: Sequence[pa.DataType | None],
) -> tuple[ScanResponse, Rows | None]:
    """The response without its `props`, and the rows unless it has none or some part failed."""
    client, codes = connection._connection, _type_codes(types)
    method = "scanEdge" if isinstance(request, ScanEdgeRequest) else "scanVertex"
    getattr(client, f"send_{method}")(request)
    response, rows = _receive(client, method.encode(), codes)
    response.props = None
    return response, rows


def _type_codes(types: Sequence[pa.DataType | None]) -> bytes:
    codes = bytes(0 if kind is None else _CODES.get(kind.id, 0) for kind in types)
    for kind, code in zip(types, codes, strict=True):
        if kind is not None and not (code and kind.equals(_TYPES[code])):
            raise TypeError(f"NebulaGraph's values cannot be read as {kind}")
    return codes


def _receive(client: Any, method: bytes, codes: bytes) -> tuple[Any, Rows | None]:
    # Through the client's three layers of transport, a reply would be copied four times over.
    message = _read_message(client._iprot.trans.getTransport().getTransport().handle)
    try:
        begin, end, decoded = _core.nebula_decode(message, method.startswith(b"scan"), codes)
    except ValueError as error:
        raise DatabaseError(str(error)) from None
    rest = b"".join([message[:begin], _EMPTY_STRUCT, message[end:]]) if end else bytes(message)
    response = _read_response(rest, method, client._seqid)
    if decoded is None:
        return response, None
    return response, Rows(pa.record_batch(_Exported(decoded[:2])), to_numpy(decoded[2]))


def _fill(connected: socket, space: memoryview) -> None:
    while space:
        received = connected.recv_into(space)
        if not received:
            raise TTransportException(
                TTransportException.END_OF_FILE, "the server closed the connection"
            )
        space = space[received:]


def _read_message(connected: socket) -> memoryview:
    """What the next frame carries, in pooled memory."""
    start = bytearray(_FRAME_START.size)
    _fill(connected, memoryview(start))
    size, magic, header_words = _FRAME_START.unpack(start)
    size -= _FRAME_START.size - _SIZE_BYTES
    if magic != header.PACKED_HEADER_MAGIC or not 4 * header_words <= size <= header.MAX_FRAME_SIZE:
        raise TTransportException(
            TTransportException.INVALID_FRAME_SIZE, "the reply is not a Thrift frame of under 1 GB"
        )
    frame = memoryview(_core.empty(size))
    _fill(connected, frame)
    if frame[: len(_COMPACT_AND_UNTRANSFORMED)] == _COMPACT_AND_UNTRANSFORMED:
        return frame[4 * header_words :]
    # A server compresses only if it is set up to. The client knows the methods.
    transport = header.THeaderTransport(TMemoryBuffer(b"".join([start, frame])))
    try:
        transport.readFrame(0)
    except MemoryError:
        raise
    except Exception as error:
        raise DatabaseError(f"the reply cannot be unpacked: {error}") from error
    return memoryview(transport.cstringio_buf.getvalue())


def _read_response(message: bytes, method: bytes, sequence: int) -> Any:
    protocol = TCompactProtocol(TMemoryBuffer(message))
    name, kind, number = protocol.readMessageBegin()
    result = TApplicationException() if kind == TMessageType.EXCEPTION else _RESULTS[method]()
    try:
        result.read(protocol)
    except Exception as error:  # generated code raises whatever a strange field leads it to
        raise DatabaseError(f"the reply cannot be decoded: {error!r}") from error
    if kind == TMessageType.EXCEPTION:
        raise DatabaseError(f"the server could not run {method.decode()}: {result}")
    if (name, number) != (method, sequence):
        raise DatabaseError(
            f"the reply is to call {number} of {name!r}, not {sequence} of {method!r}"
        )
    if result.success is None:
        raise DatabaseError(f"the reply to {method.decode()} has no result")
    return result.success


@dataclass
class _Exported:
    """A schema and an array, offered as Arrow's PyCapsule interface asks."""

    capsules: tuple[Any, Any]

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[Any, Any]:
        return self.capsules
