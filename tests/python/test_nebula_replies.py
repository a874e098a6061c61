"""The C decoder of NebulaGraph's replies, against nebula3-python's own encoder."""

import contextlib
import datetime
import math
import socket
import struct
import threading

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nebula3.common.ttypes import (
    DataSet,
    Date,
    DateTime,
    Duration,
    ErrorCode,
    HostAddr,
    NList,
    NMap,
    NullType,
    Row,
    Time,
    Value,
)
from nebula3.fbthrift.protocol.TCompactProtocol import TCompactProtocol
from nebula3.fbthrift.protocol.THeaderProtocol import THeaderProtocol
from nebula3.fbthrift.Thrift import TApplicationException, TMessageType, TType
from nebula3.fbthrift.transport.THeaderTransport import TRANSFORM, THeaderTransport
from nebula3.fbthrift.transport.TSocket import TSocket
from nebula3.fbthrift.transport.TTransport import (
    TBufferedTransport,
    TMemoryBuffer,
    TTransportException,
)
from nebula3.gclient.net.Connection import Connection
from nebula3.graph import GraphService
from nebula3.graph.ttypes import ExecutionResponse
from nebula3.sclient.net import GraphStorageConnection
from nebula3.storage import GraphStorageService
from nebula3.storage.ttypes import (
    PartitionResult,
    ResponseCommon,
    ScanCursor,
    ScanEdgeRequest,
    ScanResponse,
    ScanVertexRequest,
)

from edgewise import DatabaseError
from edgewise.nebula import replies

NULL, EMPTY = Value(nVal=NullType.__NULL__), Value()
INSTANT = pa.timestamp("us")


def encode(body, method="executeWithParameter", kind=TMessageType.REPLY, sequence=0, version=2):
    written = TMemoryBuffer()
    protocol = type("Versioned", (TCompactProtocol,), {"VERSION": version})(written)
    protocol.writeMessageBegin(method, kind, sequence)
    body.write(protocol)
    return written.getvalue()


def frame(message, transform=None):
    written = TMemoryBuffer()
    transport = THeaderTransport(written)
    transport.set_header("load", "7")
    if transform:
        transport.add_transform(transform)
    transport.write(message)
    transport.flush()
    return written.getvalue()


def data_set(rows, width):
    return DataSet([f"c{at}".encode() for at in range(width)], [Row(list(row)) for row in rows])


def result_of(data, code=ErrorCode.SUCCEEDED, **fields):
    return GraphService.executeWithParameter_result(ExecutionResponse(code, 5, data, **fields))


@contextlib.contextmanager
def answered_with(sent, service=GraphService, hang_up=True):
    """A generated client whose peer sends these bytes, and that peer's socket."""
    ours, theirs = socket.socketpair()

    def answer():
        theirs.sendall(sent)
        if hang_up:
            theirs.shutdown(socket.SHUT_WR)

    with ours, theirs:
        ours.settimeout(10 if hang_up else 0.05)
        theirs.settimeout(10)
        transport = TSocket()
        transport.setHandle(ours)
        sender = threading.Thread(target=answer)
        sender.start()
        try:
            yield service.Client(THeaderProtocol(TBufferedTransport(transport))), theirs
        finally:
            sender.join()


def execute(sent, types, **options):
    connection = Connection()
    with answered_with(sent, **options) as (connection._connection, _):
        return replies.execute(connection, 1, b"YIELD 1", types)


def decode(rows, types, **options):
    return execute(frame(encode(result_of(data_set(rows, len(types))), **options)), types)[1]


def scan(response, types, request=None, method="scanVertex"):
    connection = GraphStorageConnection(HostAddr("127.0.0.1", 0), 0, None)
    request = request or ScanVertexRequest()
    request.username = request.password = request.need_authenticate = None  # __init__ omits these
    sent = frame(encode(GraphStorageService.scanVertex_result(response), method))
    with answered_with(sent, GraphStorageService) as (connection._connection, server):
        answer = replies.scan(connection, request, types)
        assert method.encode() in server.recv(4096)
        return answer


def as_date(day):
    return Value(dVal=Date(day.year, day.month, day.day))


def as_instant(moment):
    return Value(dtVal=DateTime(*moment.timetuple()[:6], moment.microsecond))


def integers(bits):
    limit = 2 ** (bits - 1)
    return st.integers(-limit, limit - 1) | st.sampled_from([-limit, limit - 1])


def cells(values, wrap):
    """Pairs of what is sent and what it should become."""
    return values.map(lambda value: (wrap(value), value))


MOST_SECONDS = (2**63 - 1) // 10**6
ANYTHING = st.recursive(
    st.sampled_from(
        [
            Value(bVal=True),
            Value(fVal=1.5),
            Value(sVal=b"\xff"),
            Value(nVal=NullType.BAD_DATA),
            Value(tVal=Time(1, 2, 3, 4)),
            Value(duVal=Duration(-1, 2, 3)),
        ]
    ),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: Value(lVal=NList(items)))
        | st.dictionaries(st.binary(), inner, max_size=3).map(lambda kvs: Value(mVal=NMap(kvs)))
    ),
    max_leaves=5,
)
CELLS = {
    None: ANYTHING.map(lambda value: (value, None)),
    pa.bool_(): cells(st.booleans(), lambda value: Value(bVal=value)),
    **{
        kind: cells(integers(kind.bit_width), lambda value: Value(iVal=value))
        for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64())
    },
    **{
        kind: cells(st.floats(width=kind.bit_width), lambda value: Value(fVal=value))
        for kind in (pa.float32(), pa.float64())
    },
    pa.string(): cells(st.text() | st.just("图数据库"), lambda text: Value(sVal=text.encode())),
    pa.date32(): cells(st.dates(), as_date),
    INSTANT: cells(st.datetimes(), as_instant)
    | st.integers(-MOST_SECONDS, MOST_SECONDS).map(lambda at: (Value(iVal=at), at * 10**6)),
}
ABSENT = st.sampled_from([(NULL, None), (EMPTY, None)])


@st.composite
def tables(draw):
    types = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=18))
    row = st.tuples(*(st.one_of(CELLS[kind], CELLS[kind], ABSENT) for kind in types))
    return types, draw(st.lists(row, max_size=18))


def comparable(column):
    """Equal only if NaN, the sign of zero and nulls all agree."""
    return column.type, column.cast(pa.string()) if pa.types.is_floating(column.type) else column


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(tables(), st.sampled_from([1, 2]))
def test_what_the_client_encodes_is_decoded(table, version):
    types, rows = table
    batch, has_empty = decode([[sent for sent, _ in row] for row in rows], types, version=version)
    batch.validate(full=True)
    kept = [at for at, kind in enumerate(types) if kind is not None]
    assert batch.num_rows == len(rows)
    assert batch.schema.names == [f"c{at}" for at in kept]
    for at, column in zip(kept, batch.columns, strict=True):
        assert comparable(column) == comparable(pa.array([row[at][1] for row in rows], types[at]))
    assert has_empty.dtype == bool
    assert has_empty.tolist() == [any(row[at][0] is EMPTY for at in kept) for row in rows]


def test_a_reply_larger_than_the_sockets_buffer():
    numbers = np.random.default_rng(0).normal(size=(1500, 20))
    numbers[3, 4:7] = math.nan, math.inf, -math.inf
    ids = [f"顶点{row}" * 20 for row in range(len(numbers))]
    rows = [
        [Value(sVal=vid.encode()), *(Value(fVal=number) for number in row)]
        for vid, row in zip(ids, numbers.tolist(), strict=True)
    ]
    batch = decode(rows, [pa.string(), *[pa.float32()] * 20]).batch
    assert batch[0].to_pylist() == ids
    np.testing.assert_array_equal(np.stack(batch.columns[1:], 1), numbers.astype(np.float32))


@pytest.mark.parametrize("year", [-32768, -401, -1, 0, 1900, 2000, 32767])
def test_years_beyond_pythons(year):
    row = [Value(dVal=Date(year, 3, 1)), Value(dtVal=DateTime(year, 12, 31, 23, 59, 59, 999999))]
    day, instant = decode([row], [pa.date32(), INSTANT]).batch.columns
    assert day.to_numpy(False)[0] == np.datetime64(f"{year}-03-01")
    assert instant.to_numpy()[0] == np.datetime64(f"{year}-12-31T23:59:59.999999")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xf0\xf4\xf5"), max_size=4)
)
def test_utf8_is_what_python_takes_it_to_be(content):
    text, row = bytes(content).decode(errors="replace"), [Value(sVal=bytes(content))]
    if text.encode() == bytes(content):
        assert decode([row], [pa.string()]).batch[0].to_pylist() == [text]
    else:
        with pytest.raises(DatabaseError, match=r"column 'c0'.*not UTF-8"):
            decode([row], [pa.string()])


@pytest.mark.parametrize(
    ("value", "kind", "words"),
    [
        *(
            (Value(nVal=code), pa.float64(), name)
            for code, name in NullType._VALUES_TO_NAMES.items()
            if code
        ),
        (Value(nVal=8), pa.int8(), "error value 8"),
        (Value(iVal=128), pa.int8(), "128 is out of range for int8"),
        (Value(iVal=-(2**15) - 1), pa.int16(), "out of range for int16"),
        (Value(iVal=2**31), pa.int32(), "out of range for int32"),
        (Value(iVal=MOST_SECONDS + 1), INSTANT, "out of range for timestamp"),
        (Value(fVal=-1e39), pa.float32(), "out of range for float32"),
        (Value(iVal=1), pa.float64(), "expected float64, but found an integer"),
        (Value(fVal=1.0), pa.int64(), "expected int64, but found a real number"),
        (Value(sVal=b"true"), pa.bool_(), "expected bool, but found a string"),
        (Value(duVal=Duration(1, 1, 1)), pa.string(), "found a duration"),
        (Value(dVal=Date(2020, 1, 1)), INSTANT, "found a date"),
        (Value(dVal=Date(1900, 2, 29)), pa.date32(), "no day 1900-02-29"),
        (Value(dVal=Date(2020, 13, 1)), pa.date32(), "no month 13"),
        (Value(dtVal=DateTime(2020, 1, 1, 24, 0, 0, 0)), INSTANT, "no hour 24"),
        *(
            (Value(sVal=text), pa.string(), "not UTF-8")
            for text in (b"\xed\xa0\x80", b"\xe0\x9f\xbf", b"\xf4\x90\x80\x80", b"\xe5\x9b")
        ),
    ],
)
def test_a_bad_value_is_an_error_that_names_its_place(value, kind, words):
    with pytest.raises(DatabaseError, match=f"column 'c1' in row 1 .*{words}"):
        decode([[NULL, NULL], [NULL, value]], [None, kind])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (data_set([], 3), "has 3 columns, not 2"),
        (data_set([[NULL, NULL], [NULL]], 2), "row 1 of the reply has 1 columns, not 2"),
        (DataSet([b"a", b"b"], [Row([NULL, NULL]), Row()]), "no list of values"),
        (DataSet([b"a", b"\xff"], []), "name of column 1"),
    ],
)
def test_a_wrong_shape_is_an_error(data, words):
    with pytest.raises(DatabaseError, match=words):
        execute(frame(encode(result_of(data))), [pa.int8()] * 2)


@pytest.mark.parametrize("kind", [pa.uint8(), pa.timestamp("s"), pa.timestamp("us", "UTC")])
def test_other_types_are_refused(kind):
    with pytest.raises(TypeError, match="cannot be read as"):
        execute(b"", [kind])


def test_the_other_fields_of_a_response_are_kept():
    result = result_of(data_set([[Value(iVal=4)]], 1), space_name=b"nba", comment=b"fine")
    response, rows = execute(frame(encode(result), TRANSFORM.ZLIB), [pa.int64()])
    assert response == ExecutionResponse(0, 5, space_name=b"nba", comment=b"fine")
    assert rows.batch.to_pydict() == {"c0": [4]}


@pytest.mark.parametrize(
    ("code", "data"),
    [
        (ErrorCode.SUCCEEDED, None),
        (ErrorCode.E_SESSION_INVALID, None),
        (ErrorCode.E_PARTIAL_SUCCEEDED, data_set([[NULL]], 1)),
        (ErrorCode.E_EXECUTION_ERROR, data_set([[NULL] * 3], 3)),
    ],
)
def test_a_failure_or_no_data_gives_no_rows(code, data):
    answer = execute(frame(encode(result_of(data, code, error_msg=b"why"))), [pa.int8()])
    assert answer == (ExecutionResponse(code, 5, error_msg=b"why"), None)


@pytest.mark.parametrize(
    ("asked", "method"), [(ScanVertexRequest(), "scanVertex"), (ScanEdgeRequest(), "scanEdge")]
)
def test_scans(asked, method):
    fine, cursors, types = ResponseCommon([], 1), {3: ScanCursor(b"\0next")}, [None, pa.int8()]
    data = data_set([[EMPTY, Value(iVal=-7)]], 2)
    response, rows = scan(ScanResponse(fine, data, cursors), types, asked, method)
    assert response == ScanResponse(fine, None, cursors)
    assert (rows.batch.to_pydict(), rows.has_empty.tolist()) == ({"c1": [-7]}, [False])

    moved = PartitionResult(ErrorCode.E_LEADER_CHANGED, 3, HostAddr("storaged1", 9779))
    failed = ResponseCommon([moved], 1)
    answer = scan(ScanResponse(failed, data, {}), types, asked, method)
    assert answer == (ScanResponse(failed, None, {}), None)


@pytest.mark.parametrize("data", [DataSet([], []), DataSet()])
def test_an_empty_page_needs_no_column_names(data):
    types = [pa.string(), pa.bool_()]
    batch = scan(ScanResponse(ResponseCommon([], 1), data, {}), types)[1].batch
    batch.validate(full=True)
    assert (batch.num_rows, batch.schema.types) == (0, types)


def with_unknown_fields(known):
    """Has the struct written as a later version of the server might."""

    def write(protocol):
        def begin(name):
            del protocol.writeStructBegin
            protocol.writeStructBegin(name)
            for number, kind, write_value in [
                (40, TType.BOOL, lambda: protocol.writeBool(False)),
                (41, TType.FLOAT, lambda: protocol.writeFloat(0.5)),
                (-3, TType.STRUCT, lambda: data_set([[Value(fVal=1.0)]], 1).write(protocol)),
                (300, TType.SET, write_bools),
            ]:
                protocol.writeFieldBegin("", kind, number)
                write_value()
                protocol.writeFieldEnd()

        def write_bools():
            protocol.writeSetBegin(TType.BOOL, 20)
            for at in range(20):
                protocol.writeBool(at % 2)
            protocol.writeSetEnd()

        protocol.writeStructBegin = begin
        type(known).write(known, protocol)

    known.write = write
    return known


def test_unknown_fields_are_skipped_at_every_level():
    later = with_unknown_fields
    data = later(DataSet([b"day"], [later(Row([Value(dVal=later(Date(2024, 2, 29)))]))] * 2))
    result = later(GraphService.executeWithParameter_result(later(ExecutionResponse(0, 5, data))))
    response, rows = execute(frame(encode(result)), [pa.date32()])
    assert response == ExecutionResponse(0, 5)
    assert rows.batch.to_pydict() == {"day": [datetime.date(2024, 2, 29)] * 2}


def test_deep_nesting_is_an_error():
    value = NULL
    for _ in range(30):
        value = Value(lVal=NList([value]))
    with pytest.raises(DatabaseError, match="nested too deeply"):
        decode([[value]], [None])


def test_every_truncation_is_an_error():
    now = datetime.datetime(2024, 5, 6, 7, 8, 9, 10)
    row = [Value(sVal=b"id"), Value(fVal=1.0), Value(iVal=2**40), as_instant(now), NULL, EMPTY]
    types = [pa.string(), pa.float32(), pa.int64(), INSTANT, None, pa.bool_()]
    message = encode(result_of(data_set([row] * 2, 6), space_name=b"nba"))
    whole = frame(message)
    assert execute(whole, types)[1].batch.num_rows == 2
    for size in range(1, len(message)):
        with pytest.raises(DatabaseError, match=r"cut short|too short"):
            execute(frame(message[:size]), types)
    for size in range(len(whole)):
        with pytest.raises(TTransportException, match="closed the connection"):
            execute(whole[:size], types)


FINE = result_of(data_set([], 0))
UNKNOWN_METHOD = TApplicationException(TApplicationException.UNKNOWN_METHOD, "no such method")


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (encode(UNKNOWN_METHOD, kind=TMessageType.EXCEPTION), "could not run .* no such method"),
        (encode(GraphService.executeWithParameter_result()), "has no result"),
        (encode(result_of(data_set([], 0), code=None)), "whether it succeeded"),
        (encode(FINE, method="authenticate"), "call 0 of b'authenticate'"),
        (encode(FINE, sequence=9), "call 9 of"),
        (encode(FINE, kind=TMessageType.CALL), "other kind of message"),
        (encode(FINE, version=3), "unknown version"),
        (encode(FINE) + b"\0", "goes on after its end"),
        (b"\x80\x01\x00\x02", "not in Thrift's compact protocol"),
        (b"", "0 bytes"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_message_that_is_no_answer(message, words):
    with pytest.raises(DatabaseError, match=words):
        execute(frame(message), [])


def test_damaged_compression_is_an_error():
    with pytest.raises(DatabaseError, match="cannot be unpacked"):
        execute(frame(encode(FINE), TRANSFORM.ZLIB)[:-4] + b"oops", [])


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 400 Bad Request",
        struct.pack("!IH8x", 2**31, 0x0FFF),
        struct.pack("!IH6xH", 20, 0x0FFF, 3),
    ],
)
def test_a_false_frame_is_a_fault_of_the_transport(start):
    with pytest.raises(TTransportException, match="not a Thrift frame"):
        execute(start, [])


def test_a_silent_server_times_out():
    with pytest.raises(TimeoutError):
        execute(frame(encode(FINE))[:-1], [], hang_up=False)


def test_the_client_can_go_on_with_the_connection():
    connection = Connection()
    first, second = (frame(encode(result_of(data_set([[Value(iVal=n)]], 1)))) for n in (1, 2))
    with answered_with(first + second) as (connection._connection, _):
        _, rows = replies.execute(connection, 1, b"YIELD 1", [pa.int8()])
        assert connection.execute(1, b"YIELD 2").data.rows[0].values[0].get_iVal() == 2
    assert rows.batch[0].to_pylist() == [1]
