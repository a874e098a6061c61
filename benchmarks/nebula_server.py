"""Just enough of graphd to serve one tag of doubles on loopback. Each distinct FETCH is encoded
once, so after a warm-up the server only sends bytes."""

import contextlib
import functools
import multiprocessing
import re
import socket
import threading

import numpy as np
from nebula3.common.ttypes import DataSet, ErrorCode, Row, Value
from nebula3.fbthrift.protocol.TCompactProtocol import TCompactProtocol, getVarint
from nebula3.fbthrift.protocol.THeaderProtocol import THeaderProtocol
from nebula3.fbthrift.Thrift import TMessageType
from nebula3.fbthrift.transport.THeaderTransport import THeaderTransport
from nebula3.fbthrift.transport.TSocket import TSocket
from nebula3.fbthrift.transport.TTransport import TMemoryBuffer, TTransportException
from nebula3.graph import GraphService
from nebula3.graph.ttypes import AuthResponse, ExecutionResponse, VerifyClientVersionResp

TAG, VID_BYTES = "paper", 8


def vid(number):
    return f"p{number:0{VID_BYTES - 1}}"


def features(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def encode(method, response):
    written = TMemoryBuffer()
    protocol = TCompactProtocol(written)
    protocol.writeMessageBegin(method, TMessageType.REPLY, 0)
    getattr(GraphService, f"{method}_result")(response).write(protocol)
    return written.getvalue()


def frame(message):
    written = TMemoryBuffer()
    transport = THeaderTransport(written)
    transport.write(message)
    transport.flush()
    return written.getvalue()


def encode_table(names, rows):
    def value(cell):
        return Value(iVal=cell) if isinstance(cell, int) else Value(sVal=cell.encode())

    data = DataSet([name.encode() for name in names], [Row(list(map(value, row))) for row in rows])
    response = ExecutionResponse(ErrorCode.SUCCEEDED, 0, data if names else None)
    return encode("executeWithParameter", response)


def list_of_structs(count):
    """The field that follows the previous one, up to its first element."""
    return b"\x19" + (bytes([count << 4 | 0x0C]) if count < 15 else b"\xfc" + getVarint(count))


def encode_fetched(vids, values):
    """As the client would encode it, which would take a minute. Its decoder checks the result."""
    start = list_of_structs(1 + values.shape[1]) + bytes([0x58, VID_BYTES])
    cell = [("header", "u1"), ("value", ">f8"), ("stop", "u1")]
    layout = [("start", f"S{len(start)}"), ("vid", f"S{VID_BYTES}"), ("vid_stop", "u1")]
    rows = np.zeros(len(vids), [*layout, ("cells", cell, values.shape[1:]), ("stop", "u1")])
    rows["start"], rows["vid"] = start, vids
    rows["cells"]["header"], rows["cells"]["value"] = 0x47, values
    without_rows = encode_table([f"c{at}" for at in range(1 + values.shape[1])], [])
    before, _, after = without_rows.rpartition(list_of_structs(0))
    return before + list_of_structs(len(rows)) + rows.tobytes() + after


def run(statement, table):
    if statement.startswith("FETCH"):
        vids = np.random.default_rng(0).permutation(re.findall(r'"(p\d+)"', statement))
        columns = [int(at) for at in re.findall(r"\.`f(\d+)`", statement)]
        return encode_fetched(vids, table[[int(vid[1:]) for vid in vids]][:, columns])
    if statement.startswith("MATCH"):
        vids = [vid(number) for number in range(len(table))]
        return encode_fetched(vids, table[:, :0])
    if statement.startswith("DESCRIBE SPACE"):
        return encode_table(["ID", "Vid Type"], [[1, f"FIXED_STRING({VID_BYTES})"]])
    if statement.startswith("DESCRIBE TAG"):
        return encode_table(["Field", "Type"], [[f"f{at}", "double"] for at in range(len(table.T))])
    return encode_table(["Name"], [[TAG]]) if statement == "SHOW TAGS" else encode_table([], [])


def converse(connected, reply_to):
    greetings = {
        "verifyClientVersion": VerifyClientVersionResp(ErrorCode.SUCCEEDED),
        "authenticate": AuthResponse(ErrorCode.SUCCEEDED, None, 1, 0, b"UTC"),
    }
    transport = TSocket()
    transport.setHandle(connected)
    protocol = THeaderProtocol(transport)
    with connected, contextlib.suppress(TTransportException):
        while True:
            method = protocol.readMessageBegin()[0].decode()
            arguments = getattr(GraphService, f"{method}_args")()
            arguments.read(protocol)
            if method in greetings:
                connected.sendall(frame(encode(method, greetings[method])))
            elif method != "signout":
                connected.sendall(reply_to(arguments.stmt))


def serve(listener, rows, columns):
    table = features(rows, columns)
    reply_to = functools.cache(lambda statement: frame(run(statement.decode(), table)))
    while True:
        connected, _ = listener.accept()
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=converse, args=(connected, reply_to), daemon=True).start()


@contextlib.contextmanager
def running(rows, columns):
    """The port of a server in a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("spawn").Process(
            target=serve, args=(listener, rows, columns), daemon=True
        )
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()
            server.join()
